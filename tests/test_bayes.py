import math
import runpy
from pathlib import Path

import pandas as pd
import pytest

from cnb import evidence, posterior


def test_disease_test_by_test():
    prior, positive = [0.01, 0.99], [0.99, 0.01]
    assert evidence(prior, positive) == pytest.approx(0.0198)
    once = posterior(prior, positive)
    assert once == pytest.approx([0.5, 0.5])
    assert posterior(once, positive) == pytest.approx([0.99, 0.01])
    assert posterior(prior, positive, positive) == pytest.approx([0.99, 0.01])


def test_mappings_are_matched_by_key():
    words = [
        {"spam": 0.1, "ham": 0.01},
        {"ham": 0.05, "spam": 0.2},
        pd.Series({"ham": 0.2, "spam": 0.1}),
    ]
    assert posterior({"spam": 0.5, "ham": 0.5}, *words) == pytest.approx(
        {"spam": 20 / 21, "ham": 1 / 21}
    )


def test_counts_serve_as_a_prior():
    assert posterior([200, 150]) == pytest.approx([4 / 7, 3 / 7])


def test_no_underflow():
    features = [[1e-3, 2e-3]] * 2000
    first, second = posterior([1, 1], *features, log=True)
    assert second - first == pytest.approx(2000 * math.log(2))
    assert posterior([1, 1], *features).tolist() == [0, 1]
    assert evidence([1, 1], *features, log=True) == pytest.approx(
        2000 * math.log(2e-3) - math.log(2)
    )


def test_impossible_observations_leave_the_prior():
    assert posterior([1, 3], [0, 1], [1, 0]) == pytest.approx([0.25, 0.75])
    assert evidence([1, 3], [0, 0]) == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([[-1, 2]], "the prior gives -1.0 for hypothesis 0"),
        ([[0, 0]], "above zero"),
        ([{"a": 1}, {"a": None}], "likelihood 1 gives nan for hypothesis 'a'"),
        ([[1, 1], [1, 1], [1]], "2 hypotheses, but likelihood 2 has 1"),
        ([{"a": 1}, {"b": 1}], r"likelihood 1 names \['b'\]"),
        ([[1], {"a": 1}], "name them in the prior too"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(ValueError, match=message):
        posterior(*arguments)


def test_the_example_prints_the_worked_answers(capsys):
    runpy.run_path(str(Path(__file__).parents[1] / "examples" / "bayes_rule.py"))
    printed = capsys.readouterr().out
    for answer in ("evidence 0.0198, P(sick) = 0.5000", "P(sick) = 0.9900", f"{20 / 21:.4f}"):
        assert answer in printed
