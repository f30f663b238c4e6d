from pathlib import Path

import pytest

import cnb


@pytest.fixture
def model(run):
    fitted = cnb.GaussianNB().fit([[0], [2], [4], [6]], [0, 0, 1, 1])
    fitted.save("m.cnb")
    return fitted


def test_each_target_is_what_the_library_writes(run, model):
    model.export_binary("expected.binary")
    model.export_onnx("expected.onnx")
    for target in "binary", "onnx":
        run(f"export m.cnb --to {target} -o found")
        assert Path("found").read_bytes() == Path(f"expected.{target}").read_bytes()
    model.export_c("expected", "chip", "float32")
    run("export m.cnb --to c -o source --name chip --dtype float32")
    assert Path("source/chip.c").read_text() == Path("expected/chip.c").read_text()
    command = "export m.cnb --to sql --table sales --table orders --dialect sqlite --keep id"
    run(f"{command} -o query.sql")
    query = model.to_sql(["sales", "orders"], "sqlite", "id") + ";\n"
    assert run(command)[0] == Path("query.sql").read_text() == query


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("m.cnb --to sql", "needs --table"),
        ("m.cnb --to onnx", "needs --output"),
        ("m.cnb --to binary -o x --dtype float32", "--dtype goes with --to c"),
        ("m.cnb --to binary -o m.cnb", "would overwrite the input"),
        ("text.cnb --to sql --table t -o x", "cannot express a TextNB"),
    ],
)
def test_a_mistake_writes_nothing(options, message, run, model):
    cnb.TextNB().fit(["a", "b"], [0, 1]).save("text.cnb")
    assert message in run(f"export {options}", status=1)[1]
    assert sorted(path.name for path in Path().iterdir()) == ["m.cnb", "text.cnb"]
    assert cnb.load("m.cnb").predict([[5]]) == 1
