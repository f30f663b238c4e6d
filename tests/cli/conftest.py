import io
import sys

import pytest

from cnb.cli import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs the command in an empty folder, with `data` as data.csv, and gives its two outputs."""
    pytest.importorskip("pyarrow")
    pytest.importorskip("tqdm")
    monkeypatch.chdir(tmp_path)

    def run(command, data=None, status=0, piped=None):
        if data is not None:
            (tmp_path / "data.csv").write_bytes(data.encode() if isinstance(data, str) else data)
        if piped is not None:
            monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(piped)))
        found = main(command.split() if isinstance(command, str) else command)
        out, err = capsys.readouterr()
        assert status in (found, None), err
        if found and err:
            assert (out, err.count("\n")) == ("", 1)
        return out, err

    return run
