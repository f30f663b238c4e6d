import csv
from xml.etree import ElementTree

import numpy as np
import pytest

from cnb import ConfusionMatrix


def with_labels(labels):
    return ConfusionMatrix.from_counts(np.eye(len(labels), dtype=int), labels)


def test_wide_and_combining_letters_line_up():
    text = ConfusionMatrix.from_counts(np.arange(9).reshape(3, 3), ["스팸", "正常邮件", "e\u0301"])
    assert str(text).splitlines()[1:5] == [
        "actual \\ predicted  스팸  正常邮件  e\u0301",
        "스팸                   0         1  2",
        "正常邮件               3         4  5",
        "e\u0301                      6         7  8",
    ]


def test_undefined_ratios_are_shown_as_nan():
    matrix = ConfusionMatrix([0, 1], [0, 0])
    assert "1 NaN 0.000 1.000 0.500 0.000 1" in " ".join(str(matrix).split())
    assert "NaN" in matrix.to_text("pred").splitlines()[2]
    assert "NaN" in str(ConfusionMatrix([], []))


@pytest.mark.parametrize("classes", [8, 25, 1000])
def test_many_classes_stay_readable(classes):
    counts = np.eye(classes, dtype=int)
    counts[3, 5] = 777
    names = [f"a rather long name for class {number}" for number in range(classes)]
    matrix = ConfusionMatrix.from_counts(counts, names)
    lines = str(matrix).splitlines()
    assert max(map(len, lines)) <= 100
    assert len(lines) < 80
    assert any("class 3" in line and "777" in line for line in lines)
    assert len(matrix.to_html()) < 100_000


def test_labels_cannot_drive_a_terminal():
    text = str(with_labels(["a\nb", "\x1b[2J", "\u202eabc"]))
    assert r"a\nb" in text
    assert text.replace("\n", "").isprintable()


def test_labels_stay_text_in_html():
    label = "<script>a&b</script>"
    page = ElementTree.fromstring(with_labels([label, "$x$"])._repr_html_())
    assert page.find(".//script") is None
    assert label in [cell.text for cell in page.iter("th")]
    assert "mathjax_ignore" in page.get("class")


def test_labels_stay_text_in_a_spreadsheet(tmp_path):
    active = ["=1+1", "+a", "-a", "@a", "\t=a", "007", "1/2", "1e5", "TRUE", "MARCH1", "2-Sep"]
    plain = ["스팸", 'a,"b"\nc', "a;=b", "may", "3 stars"]
    with_labels(active + plain).to_csv(tmp_path / "matrix.csv")
    with open(tmp_path / "matrix.csv", encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["actual \\ predicted", *(f"'{label}" for label in active), *plain]
    assert [row[0] for row in rows] == header[1:]
    assert rows[0][1:3] == ["1", "0"]
    assert with_labels([-1, 1]).to_csv().splitlines()[1] == "-1,1,0"
