import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd

STUDY = Path(__file__).resolve().parents[1] / "examples" / "diabetes_study.py"


def test_the_study_runs_on_a_table_of_its_shape(rng, tmp_path, monkeypatch, capsys):
    y = np.arange(120) % 3 == 0
    names = ["Glucose", "BloodPressure", "SkinThickness", "Insulin", "BMI"]
    table = pd.DataFrame(rng.normal(50, 5, (120, 5)) + 3 * y[:, None], columns=names)
    table.loc[:6, "Insulin"] = 0
    table.assign(Outcome=y.astype(int)).to_csv(tmp_path / "table.csv", index=False)
    monkeypatch.setattr(sys, "argv", ["study", str(tmp_path / "table.csv")])
    runpy.run_path(str(STUDY), run_name="__main__")
    output = capsys.readouterr().out
    assert "The 7 impossible zeros" in output
    assert "40 of 120 are positive" in output
