"""Every target gives Python's answers: to 1e-9, or 1e-4 in float32."""

import export_targets as targets
import pytest
from export_targets import assert_matches
from exported_models import TABLES, TEXTS, example


@pytest.mark.parametrize("name", [*TABLES, *TEXTS])
def test_the_runtime(name):
    assert_matches(targets.through_runtime(*example(name)), *example(name))


@pytest.mark.parametrize("name", ["table, 2", "bernoulli pairs", "text column"])
def test_c_source(name):
    assert_matches(targets.through_source(*example(name)), *example(name))


@pytest.mark.parametrize(
    "name",
    [
        "BernoulliNB",
        "unsmoothed MultinomialNB",
        "constant column",
        "every term, 2",
        "table, 3",
        "text",
    ],
)
def test_c_source_in_float32(name):
    assert_matches(targets.through_source(*example(name), "float32"), *example(name), 1e-4)


@pytest.mark.parametrize("name", TABLES)
def test_onnx(name):
    assert_matches(targets.through_onnx(*example(name)), *example(name))


@pytest.mark.parametrize("name", TABLES)
def test_sql(name, database):
    assert_matches(targets.through_sql(database, *example(name)), *example(name))
