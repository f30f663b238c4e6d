"""Finds a file's columns by the names that the user or a model has for them."""

from collections import defaultdict
from collections.abc import Sequence

from cnb.cli.terminal import listed, quoted
from cnb.data.categories import fold


def column_names(header: Sequence[str]) -> list[str]:
    """A column with no name is called by its place: column1, column2 and so on."""
    return [name.strip() or f"column{place}" for place, name in enumerate(header, 1)]


class ColumnFinder:
    def __init__(self, names: Sequence[str], headed: bool) -> None:
        self.names, self.headed = names, headed
        self._exact: dict[str, list[int]] = defaultdict(list)
        self._folded: dict[str, list[int]] = defaultdict(list)
        for place, name in enumerate(names):
            self._exact[name].append(place)
            self._folded[fold(name)].append(place)

    def matches(self, name: str) -> list[int]:
        """The places of the columns with this name or, if there are none, with a spelling of it."""
        return self._exact.get(name) or self._folded.get(fold(name)) or []

    def one(self, name: str) -> int:
        found = self.matches(name)
        if not found and not self.headed:
            place = {"first": "1", "last": len(self.names)}.get(name, name)
            found = self.matches(f"column{place}")
        if len(found) == 1:
            return found[0]
        if found:
            raise ValueError(
                f"The file has {len(found)} columns named {quoted(name)}. Rename them."
            )
        if not self.headed:
            raise ValueError(
                f"There is no column {quoted(name)}. With --no-header, the columns are 1 to "
                f"{len(self.names)}, or first and last."
            )
        fix = "If that row is data, pass --no-header"
        if len(self.names) == 1:
            fix += "; if it is several columns, name their --separator"
        raise ValueError(f"There is no column {quoted(name)} among {listed(self.names)}. {fix}.")

    def all(self, given: Sequence[str]) -> list[int]:
        """Each of `given` is a name, or several with commas between them."""
        parts = [part for own in given for part in ([own] if self.matches(own) else own.split(","))]
        return list(dict.fromkeys(map(self.one, parts)))
