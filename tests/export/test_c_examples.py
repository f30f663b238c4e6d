import importlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from compiling import compile_as

import cnb
from reference import sample


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    """Built away from the source tree, so that only `get_include()` can find the header."""
    folder = tmp_path_factory.mktemp("examples") / "c_api"
    shutil.copytree(Path(__file__).parents[2] / "examples/c_api", folder)
    command = [sys.executable, "setup.py", "build_ext", "--inplace"]
    environment = {**os.environ, "CFLAGS": "-O0"}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        yield importlib.import_module


@pytest.mark.filterwarnings("ignore:The global interpreter lock")
def test_the_cython_example(examples):
    model = cnb.TextNB().fit(["free prize", "lunch at noon", "무료 대출"], ["spam", "ham", "spam"])
    Filter = examples("spam_scores").Filter
    for message in ["free 대출", "lunch?", ""]:
        assert Filter(model).log_odds(message.encode()) == model.decision_function([message])[0]
    with pytest.raises(cnb.NotFittedError):
        Filter(cnb.TextNB())
    with pytest.raises(ValueError, match="another kind of input"):
        Filter(cnb.GaussianNB().fit([[0], [1]], [0, 1])).log_odds(b"free")


@pytest.mark.filterwarnings("ignore:The global interpreter lock")
def test_the_plain_c_example(examples, rng):
    X, y = sample(rng, 2500)
    labels, confusion = np.array(["a", "b", "ç"]), examples("evaluate").confusion
    model = cnb.PoissonNB().fit(X, labels[y])
    counts = cnb.confusion_matrix(labels[y], model.predict(X))
    expected = {(labels[i], labels[j]): count for (i, j), count in np.ndenumerate(counts)}
    assert confusion(model, X, y.astype(np.int32)) == expected
    with pytest.raises(ValueError, match="negative count"):
        confusion(model, -X, y.astype(np.int32))


@pytest.mark.parametrize("language", ["c", "c++"])
def test_the_header_needs_no_python(language, tmp_path):
    source = tmp_path / "alone.c"
    source.write_text(
        '#include "cnb.h"\nint version(const cnb_api *api) { return api->version; }\n'
    )
    compile_as(language, "-fsyntax-only", "-I", cnb.get_include(), source)
