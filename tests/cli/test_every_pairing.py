"""However a table is saved and read, it gives one model and one set of answers."""

import csv
import io
from datetime import UTC, date, datetime, time, timedelta
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import cnb

pa = pytest.importorskip("pyarrow")
pa_csv = pytest.importorskip("pyarrow.csv")
parquet = pytest.importorskip("pyarrow.parquet")

ROWS = 150


def generated(seed):
    """Every type of column, each with a signal and with gaps."""
    rng = np.random.default_rng(seed)
    y = rng.integers(0, 2, ROWS)

    def column(make):
        values = (rng.normal(size=ROWS) + y + 4).clip(0.2, 8).tolist()
        return [None if rng.random() < 0.08 else make(own) for own in values]

    return {
        "price": column(lambda x: round(x**4 * 9.7, 2)),
        "share": column(lambda x: round(x * 10) / 100),
        "weight": column(lambda x: round(x * 3, 1)),
        "count": column(lambda x: int(x * 2)),
        "member": column(lambda x: x > 4.5),
        "city": column(lambda x: ["Zürich", "New York", "Oslo", "İzmir"][int(x) % 4]),
        "rooms": column(lambda x: str(int(x)) if x < 5 else "5+"),
        "day": column(lambda x: date(2023, 1, 1) + timedelta(int(x * 60))),
        "seen": column(lambda x: datetime(2023, 1, 1) + timedelta(seconds=int(x * 4e6))),
        "sent": column(lambda x: datetime(2023, 1, 1, tzinfo=UTC) + timedelta(0, int(x * 1e6))),
        "at": column(lambda x: time(int(x * 2), int(x * 600) % 60)),
        "wait": column(lambda x: timedelta(seconds=int(x * 30_000))),
        "label": np.array(["no", "yes"])[y].tolist(),
    }


def european(number):
    return f"{number:,.2f}".translate(str.maketrans(",.", ".,"))


# A separator, a missing marker, and how some columns are spelt.
DIALECTS = {
    "plain": (",", "", {}),
    "american": (
        ",",
        "NA",
        {
            "price": "${:,.2f}".format,
            "share": "{:.0%}".format,
            "count": "{:.1f}".format,
            "member": lambda x: str(x).upper(),
            "city": lambda x: f" {x.upper()}",
            "day": "{:%m/%d/%Y}".format,
            "at": "{:%I:%M %p}".format,
        },
    ),
    "european": (
        ";",
        r"\N",
        {
            "price": european,
            "share": european,
            "weight": lambda x: f"{european(x)} kg",
            "day": "{:%d.%m.%Y}".format,
            "seen": "{:%d %b %Y %H:%M:%S}".format,
            "sent": lambda x: f"{x + timedelta(hours=2):%Y-%m-%dT%H:%M:%S}+02:00",
        },
    ),
}


def save(columns, name):
    if name == "parquet":
        parquet.write_table(pa.table(columns), "parquet")
        return
    separator, marker, spellings = DIALECTS[name]
    spelt = [
        [marker if cell is None else spellings.get(key, str)(cell) for cell in cells]
        for key, cells in columns.items()
    ]
    with open(name, "w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([columns, *zip(*spelt, strict=True)])


def as_read(name):
    """By pandas, Polars, Arrow and the standard library, each with its defaults."""
    if name == "parquet":
        table = parquet.read_table(name)
        return [pd.read_parquet(name), pl.read_parquet(name), table, table.to_pylist()]
    separator, text = DIALECTS[name][0], io.StringIO(Path(name).read_text("utf-8"))
    return [
        pd.read_csv(name, sep=separator),
        pl.read_csv(name, separator=separator),
        pa_csv.read_csv(name, parse_options=pa_csv.ParseOptions(delimiter=separator)),
        list(csv.DictReader(text, delimiter=separator)),
    ]


def without_label(X):
    if isinstance(X, list):
        return [{key: row[key] for key in row if key != "label"} for row in X]
    return X.drop(columns="label") if isinstance(X, pd.DataFrame) else X.drop("label")


@pytest.mark.parametrize("seed", [0])
def test_every_way_to_train_with_every_way_to_predict(run, seed):
    columns, models, inputs = generated(seed), [], []
    for name in [*DIALECTS, "parquet"]:
        save(columns, name)
        run(f"train {name} --target label -o {name}.cnb")
        models.append((name, cnb.load(f"{name}.cnb")))
        for X in as_read(name):
            inputs.append((name, X))
            models.append((name, cnb.NaiveBayes().fit(without_label(X), columns["label"])))
    expected = models[-1][1].predict_proba(columns)
    assert "ignore" not in models[-1][1].kinds_.values()

    for (trained, model), (asked, X) in product(models, inputs):
        try:
            assert_allclose(model.predict_proba(X), expected, atol=1e-9)
        except ValueError as error:
            assert_refusal(str(error), trained, asked)
    for trained, model in models[::3]:
        model.save("model")
        for asked in [*DIALECTS, "parquet"]:
            out, err = run(f"predict model {asked}", status=None)
            if not out:
                assert_refusal(err, trained, asked)
                continue
            answers = pd.read_csv(io.StringIO(out))
            assert_allclose(answers[["P(no)", "P(yes)"]], expected, atol=1e-9)


def assert_refusal(message, trained, asked):
    """Only a convention that training did not see may be refused."""
    assert asked in ("american", "european")
    assert trained != asked
    assert any(f"column {name!r}" in message.lower() for name in ("price", "weight", "day"))
