import shutil
import subprocess

import numpy as np
import pytest
from export_targets import CompiledSource, assert_matches, through_source
from exported_models import example

import cnb
from cnb.export.float32 import _as_edges


def test_far_rows_and_refused_ones(rng, tmp_path):
    X, y = rng.normal(size=(60, 5)), np.arange(60) % 3
    model = cnb.GaussianNB().fit(X, y)
    X = (X * 10 ** rng.uniform(0, 37, (60, 1))).astype(np.float32)
    source = CompiledSource(model, tmp_path, "c++", dtype="float32")
    assert_matches(source.answers(X)[:2], model, X, 1e-4)
    assert source.answers([[0, 0, 0, 0, np.inf]])[0] == [-1]


def test_large_counts(rng):
    X = rng.poisson(40, (60, 200)).astype(float)
    model = cnb.MultinomialNB().fit(X, np.arange(60) % 4)
    assert_matches(through_source(model, X[::-1] + 1, "float32"), model, X[::-1] + 1, 1e-4)


def test_a_value_keeps_its_side_of_an_edge():
    values = np.array([0.1, 0.7, 0, -2.3, 1.7e9, 5])
    assert (np.float32(values) <= _as_edges(values)).all()
    assert (np.float32(values) > _as_edges(np.nextafter(values, -np.inf))).all()


def test_what_float32_cannot_hold(tmp_path):
    for model, message in [
        (cnb.GaussianNB().fit([[0], [1e60], [3e60], [5e60]], [0, 0, 1, 1]), "beyond the range"),
        (cnb.CategoricalNB().fit([[2**24], [2**24 + 1]], [0, 1]), "'x0' has categories that"),
    ]:
        with pytest.raises(ValueError, match=f"{message}.*float64"):
            model.export_c(tmp_path, dtype="float32")


@pytest.mark.parametrize("name", ["every term, 4", "text column"])
def test_it_has_no_double_arithmetic(name, tmp_path):
    example(name)[0].export_c(tmp_path, dtype=np.float32)
    if not shutil.which("clang"):
        pytest.skip("there is no clang")
    command = ["clang", "-S", "-emit-llvm", "-o", "-", tmp_path / "model.c"]
    code = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert " float " in code
    assert " double" not in code
