"""Testing a saved model, and deciding by thresholds, costs and priors."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import cnb

RNG = np.random.default_rng(0)
Y = np.where(np.arange(600) % 15, "well", "ill")
X = pd.DataFrame(RNG.normal(0.6 * (Y == "ill")[:, None], 1, (600, 2)), columns=["a", "b"])
CSV = X.assign(note="x", state=Y).to_csv(index=False)
TRAIN = "train data.csv --target state --ignore note -o model"


def results(run, command):
    out, err = run(f"{command} --json")
    return json.loads(out), err


def recall(found):
    row = found["counts"][at := found["labels"].index("ill")]
    return row[at] / sum(row)


def test_it_scores_a_saved_model_as_the_library_does(run):
    run(TRAIN, CSV)
    model = cnb.load("model")
    for target in ("", "--target state"):
        found, _ = results(run, f"test model data.csv {target} --top 2")
        assert found["counts"] == cnb.confusion_matrix(Y, model.predict(X)).tolist()
        assert found["log_loss"] == pytest.approx(cnb.log_loss(Y, model.predict_proba(X)))
        assert found["top_2_accuracy"] == 1
    err = run("test model data.csv", CSV.replace("well", "WELL").replace("ill", "gone", 2))[1]
    assert "no class 'gone', so it gets 2 rows wrong" in err
    assert "--target" in run("test model data.csv", X.to_csv(index=False), status=1)[1]


def test_a_class_that_is_never_predicted_gets_advice_that_works(run):
    evaluate = "evaluate data.csv --target state --ignore note"
    assert "--positive 'ill' with --min-recall" in run(evaluate, CSV)[1]
    for option in ("--positive ILL --min-recall 0.8", "--priors uniform"):
        found, err = results(run, f"{evaluate} {option}")
        assert recall(found) >= (0.8 if "recall" in option else 0.5)
        assert "To find it" not in err


@pytest.mark.parametrize(
    "option", ["--threshold 0.1", "--false-negative-cost 9", "--false-positive-cost 0.11111111111"]
)
def test_a_threshold_is_kept_or_given_later(run, option):
    run(f"{TRAIN} --positive ill {option}", CSV)
    kept = run("predict model data.csv")[0]
    answers = pd.read_csv(io.StringIO(kept))
    assert ((answers["prediction"] == "ill") == (answers["P(ill)"] >= 0.1)).all()
    assert set(answers["prediction"]) == {"ill", "well"}
    run(TRAIN)
    assert run(f"predict model data.csv --positive ill {option}")[0] == kept


def test_training_to_a_recall_and_with_priors(run):
    run(f"{TRAIN} --positive ill --min-recall 0.9", CSV)
    assert recall(results(run, "test model data.csv")[0]) >= 0.85
    run(f"{TRAIN} --priors well=0.25,ILL=0.75")
    assert_allclose(cnb.load("model").class_prior_, [0.75, 0.25])


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--threshold 0.2 --min-recall 0.9", "one way"),
        ("--positive sick", "among the classes: 'ill', 'well'"),
        ("--priors ill=0.5", "sum to 1"),
        ("--priors ill=0.5,ill=0.5", "one share for each"),
        ("--word-ngrams 2", "lone column of text"),
    ],
)
def test_bad_decisions(run, option, cause):
    assert cause in run(f"{TRAIN} {option}", CSV, status=1)[1]


def test_the_likeliest_of_many_classes(run):
    run(
        "train data.csv --target y -o model",
        "x,y\n" + "".join(f"{i % 9},c{i % 9}\n" for i in range(90)),
    )
    every, top = (
        pd.read_csv(io.StringIO(run(f"predict model data.csv {own}")[0])) for own in ("", "--top 2")
    )
    assert list(top) == ["prediction", "top1", "P(top1)", "top2", "P(top2)"]
    assert top["top1"].equals(every["prediction"])
    assert_allclose(top[["P(top2)", "P(top1)"]], np.sort(every.iloc[:, 1:])[:, -2:])
    assert "two classes" in run("predict model data.csv --threshold 0.2", status=1)[1]


@pytest.mark.parametrize(
    ("option", "said"), [("", "near-copies"), ("--group customer", "200 groups")]
)
def test_repeated_noise_scores_as_noise(run, option, said):
    noise = pd.DataFrame(RNG.normal(size=(200, 5)).round(4)).assign(y=RNG.integers(0, 2, 200))
    noise = noise.assign(customer=noise.index) if option else noise
    pd.concat([noise.assign(month=month) for month in range(5)]).to_csv("a.csv", index=False)
    found, err = results(run, f"evaluate a.csv --target y {option}")
    assert found["roc_auc"] < 0.62
    assert said in err


def test_a_report(run, tmp_path):
    pytest.importorskip("matplotlib")
    run(TRAIN, CSV)
    run("test model data.csv --report a.html --positive ill")
    assert "ill" in (tmp_path / "a.html").read_text("utf-8")
    assert ".html" in run("test model data.csv --report a.txt", status=1)[1]


@pytest.mark.parametrize("option", ["--group id", "--ignore id"])
def test_the_interval_allows_for_groups_and_copies(run, option):
    rows = X.assign(id=range(600), state=np.where(X["a"] > RNG.normal(size=600), "ill", "well"))
    csv = pd.concat([rows[:100]] * 9).to_csv(index=False)
    found = json.loads(run(f"evaluate data.csv --target state {option} --json", csv)[0])
    once = cnb.ConfusionMatrix.from_counts(np.divide(found["counts"], 9))
    assert_allclose(found["accuracy_interval"], once.accuracy_interval(), atol=0.01)
