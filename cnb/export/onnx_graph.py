"""A model's arithmetic as ONNX nodes, in operators that have not changed since opset 13."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from cnb.arrays import Array, Floats
from cnb.export import columns, portable
from cnb.export.portable import PortableModel
from cnb.model.covariance_term import CovarianceTerm
from cnb.model.groups import JointGroup
from cnb.model.terms import Terms

OPSET, OTHER_OPSETS = 13, {"LabelEncoder": 2, "RegexFullMatch": 20}
INT64, DOUBLE = 7, 11  # of TensorProto


class Node(NamedTuple):
    operator: str
    inputs: list[str]
    output: str
    domain: str
    attributes: dict[str, Any]

    @property
    def opset(self) -> int:
        return OTHER_OPSETS.get(self.operator, OPSET)


class Graph:
    """Nodes and constants, whose names begin with `prefix`."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.nodes: list[Node] = []
        self.constants: dict[str, Array] = {}

    def __call__(self, operator: str, *inputs: Any, domain: str = "", **attributes: Any) -> str:
        """Adds a node, and returns the name of its output. An input is a name or a constant."""
        names = [own if isinstance(own, str) else self._constant(own) for own in inputs]
        output = f"{self.prefix}{operator}{len(self.nodes)}"
        self.nodes.append(Node(operator, names, output, domain, attributes))
        return output

    def opsets(self) -> dict[str, int]:
        """The least that each domain needs."""
        return dict(sorted({(node.domain, node.opset) for node in self.nodes}))

    def _constant(self, value: Any) -> str:
        name, array = f"{self.prefix}constant{len(self.constants)}", np.asarray(value)
        self.constants[name] = array.astype(np.int64) if array.dtype.kind == "i" else array
        return name


class Scoring:
    """`cells` is a matrix of doubles, with the model's `columns` in that order."""

    def __init__(
        self, model: PortableModel, graph: Graph, cells: str, columns: Sequence[int]
    ) -> None:
        self.model, self.add, self.columns = model, graph, list(columns)
        self.cells = self._without_missing_values(cells)

    def outputs(self) -> tuple[str, str]:
        """Each row's label and its probabilities."""
        add, model = self.add, self.model
        below = add("Less", self.cells, model.lowest[self.columns])
        outside = add("Or", below, add("Greater", self.cells, model.highest[self.columns]))
        n_outside = add("ReduceSum", add("Cast", outside, to=DOUBLE), [1])
        refused = add("Greater", n_outside, 0.0)
        scores = add("Add", add("Where", refused, math.nan, 0.0), model.bias)
        for terms in self._terms():
            scores = add("Add", scores, terms)
        if model.has_infinity:
            top = add("GatherElements", scores, add("ArgMax", scores, axis=1), axis=1)
            hopeless = add("Less", top, portable.IMPOSSIBLE / 2)
            scores = add("Where", hopeless, model.log_prior, add("Min", scores, portable.CERTAIN))
        shares = add("Where", refused, math.nan, add("Softmax", scores, axis=1))
        winners = add("Where", refused, len(model.bias), self._winners(scores))
        return add("Gather", labels_of(model), add("Reshape", winners, [-1])), shares

    def _winners(self, scores: str) -> str:
        add = self.add
        if len(self.model.bias) != 2 or not self.model.cutoff:
            return add("ArgMax", scores, axis=1)
        first, second = (add("Gather", scores, [k], axis=1) for k in (0, 1))
        return add("Cast", add("Greater", add("Sub", second, first), self.model.cutoff), to=INT64)

    def _without_missing_values(self, cells: str) -> str:
        own = [self.model.missing_values.get(column, []) for column in self.columns]
        for turn in range(max(map(len, own))):
            values = [values[turn] if turn < len(values) else math.nan for values in own]
            cells = self.add("Where", self.add("Equal", cells, values), math.nan, cells)
        return cells

    def _take(self, columns: Array) -> str:
        places = np.searchsorted(self.columns, columns)
        if np.array_equal(places, range(len(self.columns))):
            return self.cells
        return self.add("Gather", self.cells, places, axis=1)

    def _terms(self) -> Iterator[str]:
        """Each is by row and class."""
        add = self.add
        if self.model.lookups is not None:
            yield self._lookups(self.model.lookups)
        yield from map(self._covariance, self.model.covariances)
        for terms in self.model.quadratic + self.model.linear:
            x = self._take(terms.columns)
            is_missing = add("IsNaN", x)
            if terms.base is not None:
                yield add("MatMul", add("Where", is_missing, 0.0, 1.0), terms.base)
            if terms.kind == "quadratic":
                yield self._quadratic(terms, x, is_missing)
                continue
            if not math.isnan(terms.rule.threshold):
                x = add("Cast", add("Greater", x, float(terms.rule.threshold)), to=DOUBLE)
            slopes, steps = portable.split_infinite(terms.factor)
            yield add("MatMul", add("Where", is_missing, 0.0, x), slopes)
            if steps.any():
                yield add("MatMul", add("Cast", add("Greater", x, 0.0), to=DOUBLE), steps)

    def _quadratic(self, terms: Terms, x: str, is_missing: str) -> str:
        """Less each column's least square, so that one far from every class cancels exactly."""
        add = self.add
        z = add("Mul", add("Sub", add("Unsqueeze", x, [2]), terms.mean), terms.factor)
        squares = add("Where", add("Unsqueeze", is_missing, [2]), 0.0, add("Mul", z, z))
        least = add("GatherElements", squares, add("ArgMin", squares, axis=2), axis=2)
        return add("ReduceSum", add("Sub", least, squares), [1], keepdims=0)

    def _covariance(self, term: CovarianceTerm) -> str:
        """Its tensors are by class, row and column until the end."""
        add, x, low = self.add, self._take(term.columns), term.knots[:, :-1]
        is_missing = add("IsNaN", x)
        present = add("Where", is_missing, 0.0, 1.0)
        filled = add("Unsqueeze", add("Where", is_missing, 0.0, x), [2])
        held = add("Sub", add("Min", add("Max", filled, low), term.knots[:, 1:]), low)
        z = add("ReduceSum", add("Mul", held, term.slopes), [2], keepdims=0)
        whitening = portable.whitening_matrices(term).transpose(0, 2, 1)
        errors = add("MatMul", add("Mul", add("Sub", z, term.means[:, None]), present), whitening)
        losses = whitening**2 * term.variances[:, :, None]
        lost = add("Mul", add("MatMul", add("Sub", 1.0, present), losses), present)
        growth = add("Add", add("Mul", lost, term.saturation[:, None]), 1.0)
        variances = add("Add", add("Mul", lost, growth), 1.0)
        squares = add("Mul", add("Div", add("Mul", errors, errors), variances), present)
        ratio = add(
            "Add", add("Div", add("ReduceSum", squares, [2], keepdims=0), float(term.dof)), 1.0
        )
        power = add("Add", add("ReduceSum", present, [1], keepdims=0), float(term.dof))
        widening = add("ReduceSum", add("Log", variances), [2], keepdims=0)
        decay = add(
            "Transpose", add("Add", add("Mul", add("Log", ratio), power), widening), perm=[1, 0]
        )
        log_scale = add("MatMul", present, term.log_scales.T)
        return add("Mul", add("Sub", log_scale, add("Mul", decay, 0.5)), float(term.weight))

    def _lookups(self, group: JointGroup) -> str:
        add, sizes = self.add, np.diff(group.starts)
        levels = np.concatenate([axis.places() for axis in group.shared_axes])
        found = add("Gather", levels, self._slots(group))
        lines: Any = group.first_lines
        for turn in range(sizes.max()):
            members = group.starts[:-1] + np.minimum(turn, sizes - 1)
            own = add("Gather", found, group.members[members], axis=1)
            lines = add("Add", add("Mul", own, group.strides[members] * (turn < sizes)), lines)
        return add(
            "ReduceSum", add("Gather", portable.finite(group.factor), lines), [1], keepdims=0
        )

    def _slots(self, group: JointGroup) -> str:
        """A binary search of every axis at once. `keys` has one for each slot, or NaN."""
        add, axes, x = self.add, group.shared_axes, self._take(group.columns)
        keys = np.concatenate([_padded(axis.keys, axis.n_slots) for axis in axes])
        ends = np.cumsum([axis.n_slots for axis in axes])
        slots: Any = ends - [axis.n_slots for axis in axes]
        for bit in reversed(range(max(len(axis.keys) for axis in axes).bit_length() or 1)):
            probe = add("Min", add("Add", slots, 2**bit - 1), ends - 1)
            is_above = add("Less", add("Gather", keys, probe), x)
            slots = add("Where", is_above, add("Add", probe, 1), slots)
        is_key = add("Equal", add("Gather", keys, slots), x)
        slots = add(
            "Where", add("Or", is_key, [bool(axis.binned) for axis in axes]), slots, ends - 1
        )
        return add("Where", add("IsNaN", x), ends - 2, slots)


def labels_of(model: PortableModel) -> Array:
    """The classes as ONNX can hold them, and then the label of a row that is refused."""
    classes = model.model.classes
    kind = np.array(list(classes)).dtype.kind if classes.dtype == object else classes.dtype.kind
    if kind in "biu" and max(classes) < 2**63:
        return np.array([*map(int, classes), min(int(min(classes)) - 1, -1)], np.int64)
    if kind == "f":
        return np.array([*classes, math.nan], float)
    return np.array([*map(columns.text_of, classes), ""], object)


def _padded(keys: Floats, size: int) -> Floats:
    return np.append(keys, np.full(size - len(keys), math.nan))
