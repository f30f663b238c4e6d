"""Asks each export target for a model's labels and probabilities, on a frame, array or texts."""

import ctypes
import tempfile
from ctypes import c_char_p, c_double, c_float, c_int, c_size_t
from functools import partial
from pathlib import Path

import c_api
import numpy as np
import pandas as pd
from c_runtime import Predictor, exported
from compiling import compile_as

import cnb


class CompiledSource:
    def __init__(self, model, folder, language="c", level="-O0", dtype="float64"):
        model.export_c(folder, dtype=dtype)
        flags = [level, "-shared", "-fPIC", "-o", folder / "model.so"]
        flags += ["-Wdouble-promotion"] * (dtype == "float32")
        compile_as(language, *flags, folder / "model.c", "-lm")
        self.model, self.dtype, self.library = model, dtype, ctypes.CDLL(str(folder / "model.so"))
        self.library.model_category_key.argtypes = c_int, c_char_p, c_size_t
        self.library.model_category_key.restype = c_double if dtype == "float64" else c_float

    def answers(self, X):
        return self.ask([[row.ctypes] for row in np.array(X, self.dtype, order="C")])

    def ask(self, calls):
        """Class numbers, probabilities and their logs, for each list of arguments."""
        shares, logs = np.empty((2, len(calls), len(self.model.classes_)), self.dtype)
        for given, share, log in zip(calls, shares, logs, strict=True):
            self.library.model_predict_proba(*given, share.ctypes)
            self.library.model_predict_log_proba(*given, log.ctypes)
        return [self.library.model_predict(*given) for given in calls], shares, logs

    def name(self, what, *numbers):
        function = getattr(self.library, f"model_{what}_name")
        function.restype = c_api.Text
        return c_api.read(function(*numbers))

    def key(self, column, name):
        return self.library.model_category_key(column, name, len(name))


def encoded(cells):
    return [None if pd.isna(own) else str(own).encode() for own in cells]


def as_numbers(column):
    if column.dtype.kind == "M":
        column = (column - pd.Timestamp(0)).dt.total_seconds()
    return column.to_numpy(float, na_value=np.nan)


def through_source(model, X, dtype="float64"):
    with tempfile.TemporaryDirectory() as folder:
        source = CompiledSource(model, Path(folder), dtype=dtype)
    if isinstance(model, cnb.TextNB):
        numbers, shares, _ = source.ask([[own, c_size_t(len(own or b""))] for own in encoded(X)])
        return model.classes_[numbers], shares
    frame, scorer = pd.DataFrame(X), c_api.Scorer(model)
    rows, texts = np.zeros(frame.shape, dtype), []
    for j, (_, column) in enumerate(frame.items()):
        if (kind := scorer.column(j).kind) == c_api.TEXT:
            texts.append(encoded(column))
        elif kind == c_api.CATEGORY:
            rows[:, j] = [np.nan if own is None else source.key(j, own) for own in encoded(column)]
        elif kind != c_api.UNUSED:
            rows[:, j] = as_numbers(column)
    Texts = c_api.Text * len(texts)
    more = [Texts(*(c_api.text(own[i]) for own in texts)) for i in range(len(rows))]
    calls = [[row.ctypes, own][: 1 + bool(texts)] for row, own in zip(rows, more, strict=True)]
    numbers, shares, _ = source.ask(calls)
    return model.classes_[numbers], shares


def through_runtime(model, X):
    predictor = Predictor(exported(model))
    if isinstance(X, pd.DataFrame):
        rows = [(predictor.cells(row), predictor.last("predict")) for row in c_api.cells_of(X)]
        shares, numbers = map(np.array, zip(*rows, strict=True))
        return model.classes_[numbers], shares
    ask = partial(predictor.dense, X)
    if isinstance(model, cnb.TextNB):
        ask = partial(predictor.texts, encoded(X))
    return model.classes_[ask("predict")], ask("predict_proba")


def onnx_session(contents):
    import onnx
    import onnxruntime

    onnx.checker.check_model(contents, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(contents, options)


def onnx_of(model):
    with tempfile.TemporaryDirectory() as folder:
        model.export_onnx(Path(folder, "model.onnx"))
        return onnx_session(Path(folder, "model.onnx").read_bytes())


def through_onnx(model, X):
    session, inputs = onnx_of(model), {"X": X}
    if isinstance(X, pd.DataFrame):
        inputs = {}
        for wanted in session.get_inputs():
            column = X.rename(columns=str)[wanted.name]
            if wanted.type == "tensor(string)":
                values = np.array([(own or b"").decode() for own in encoded(column)], object)
            inputs[wanted.name] = (values if "string" in wanted.type else as_numbers(column))[
                :, None
            ]
    return session.run(["label", "probabilities"], inputs)


def through_sql(database, model, X):
    database.load(X if isinstance(X, pd.DataFrame) else pd.DataFrame(X).add_prefix("x"))
    rows = sorted(map(tuple, database.run(model.to_sql("rows", database.dialect, "row_number_"))))
    return [row[1] for row in rows], np.array([row[2:] for row in rows], float)


def assert_matches(answers, model, X, tolerance=1e-9):
    """Where the best two classes are within the tolerance, either may be predicted."""
    (labels, shares), expected = answers, model.predict_proba(X)
    np.testing.assert_allclose(shares, expected, 0, tolerance)
    best = np.sort(expected)[:, -2:]
    is_clear = (best[:, -1] - best[:, 0] > 2 * tolerance) | (len(model.classes_) == 1)
    assert np.array(labels, object)[is_clear].tolist() == model.predict(X)[is_clear].tolist()
