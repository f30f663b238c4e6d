"""Calls the C API through ctypes, as any foreign caller would. All but `open` drop the GIL.

The layouts and numbers here are those of version 2, written out again so that a change shows.
"""

import ctypes
from ctypes import c_char_p, c_double, c_int, c_size_t, c_ssize_t, c_void_p

import numpy as np

import cnb

OK, BAD_ARGUMENT, WRONG_INPUT, SHORT_OUTPUT, BAD_VALUE, BAD_INDEX, TOO_LONG, NO_MEMORY = range(8)
UNREADABLE, BAD_FILE, BAD_VERSION = range(8, 11)
NUMBER, CATEGORY, DATE, UNUSED, TEXT = range(5)
OUTPUTS = [
    "predict",
    "predict_proba",
    "predict_log_proba",
    "predict_joint_log_proba",
    "decision_function",
]
TYPES = ["float64", "float32", "int64", "int32", "uint8"]


def struct(*fields):
    pairs = [(name, kind) for kind, names in fields for name in names.split()]
    return type("Struct", (ctypes.Structure,), {"_fields_": pairs})


Text = struct((c_void_p, "data"), (c_ssize_t, "size"))
Names = ctypes.POINTER(Text)
Model = struct((c_int, "reads_text"), (c_ssize_t, "classes columns"), (Names, "class_names"))
Column = struct(
    (c_int, "kind"),
    (Text, "name"),
    (c_ssize_t, "categories"),
    (Names, "category_names"),
    (ctypes.POINTER(c_double), "category_keys"),
)
Dense = struct(
    (c_void_p, "values"), (c_int, "type"), (c_ssize_t, "rows columns row_stride column_stride")
)
Sparse = struct(
    (c_void_p, "values indices starts"),
    (c_int, "type index_type"),
    (c_ssize_t, "rows columns stored"),
)
Cell = struct((c_char_p, "column"), (Text, "text"), (c_double, "number"))


def returning_status(*arguments):
    return ctypes.CFUNCTYPE(c_int, *arguments)


POINTER, BUFFER = c_void_p, (c_void_p, c_size_t)
FUNCTIONS = {
    "open": ctypes.PYFUNCTYPE(POINTER, ctypes.py_object),
    "close": ctypes.CFUNCTYPE(None, POINTER),
    "status_text": ctypes.CFUNCTYPE(c_char_p, c_int),
    "describe": returning_status(POINTER, POINTER),
    "describe_column": returning_status(POINTER, c_ssize_t, POINTER),
    "category_key": returning_status(POINTER, c_ssize_t, Text, POINTER),
    "score_dense": returning_status(POINTER, POINTER, c_int, *BUFFER),
    "score_sparse": returning_status(POINTER, POINTER, c_int, *BUFFER),
    "score_text": returning_status(POINTER, POINTER, c_ssize_t, c_int, *BUFFER),
    "count_confusion": returning_status(POINTER, POINTER, c_ssize_t, c_ssize_t, *BUFFER),
    "weigh_confusion": returning_status(POINTER, POINTER, POINTER, c_ssize_t, c_ssize_t, *BUFFER),
    "score_cells": returning_status(POINTER, POINTER, c_ssize_t, c_int, *BUFFER),
}
Table = struct((c_int, "version"), *((kind, name) for name, kind in FUNCTIONS.items()))
find = ctypes.PYFUNCTYPE(c_void_p, c_char_p, c_int)(("PyCapsule_Import", ctypes.pythonapi))
api = Table.from_address(find(f"{cnb.__name__}.capi.table".encode(), 0))


class Failure(Exception):
    pass


def check(status):
    if status != OK:
        raise Failure(status)


def status_of(call, *arguments, **options):
    try:
        call(*arguments, **options)
    except Failure as failure:
        return failure.args[0]
    return OK


def text(data):
    """The caller keeps `data` alive."""
    return Text(ctypes.cast(data, c_void_p), len(data or b""))


def read(name):
    return None if name.data is None else ctypes.string_at(name.data, name.size)


def cells_of(frame):
    """Each row for `Scorer.cells`. Dates and booleans go as text."""
    plain = frame.astype(object).where(frame.notna(), np.nan)
    for row in plain.itertuples(index=False, name=None):
        values = [own if type(own) in (int, float) else str(own) for own in row]
        yield list(zip(map(str, frame.columns), values, strict=True))


def changed(rows, changes):
    for field, value in changes.items():
        setattr(rows, field, value)
    return ctypes.byref(rows)


class Scorer:
    """Keyword arguments overwrite fields of the rows' description."""

    api = api

    def __init__(self, model):
        self.handle = None
        self.handle, self.model = api.open(model), Model()
        self.scoring_handle = self.handle
        check(api.describe(self.handle, ctypes.byref(self.model)))

    def __del__(self):
        api.close(self.handle)

    def column(self, index):
        column = Column()
        check(self.api.describe_column(self.handle, index, ctypes.byref(column)))
        return column

    def key(self, index, name):
        key = c_double()
        check(self.api.category_key(self.handle, index, text(name), ctypes.byref(key)))
        return key.value

    def dense(self, X, output="predict_proba", **changes):
        rows = Dense(X.ctypes.data, TYPES.index(X.dtype.name), *X.shape, *X.strides)
        return self._score(self.api.score_dense, len(X), output, changed(rows, changes))

    def sparse(self, X, output="predict_proba", **changes):
        pointers = (array.ctypes.data for array in (X.data, X.indices, X.indptr))
        types = (TYPES.index(array.dtype.name) for array in (X.data, X.indices))
        rows = Sparse(*pointers, *types, *X.shape, len(X.data))
        return self._score(self.api.score_sparse, X.shape[0], output, changed(rows, changes))

    def texts(self, messages, output="predict_proba"):
        texts = [item if isinstance(item, Text) else text(item) for item in messages]
        count = len(texts)
        return self._score(self.api.score_text, count, output, (Text * count)(*texts), count)

    def cells(self, pairs, output="predict_proba"):
        """One row, from pairs of a name (or None) and a string or number."""
        pairs = [[own.encode() if isinstance(own, str) else own for own in pair] for pair in pairs]
        cells = [
            Cell(name, text(own), 0) if isinstance(own, bytes) else Cell(name, text(None), own)
            for name, own in pairs
        ]
        given = (Cell * len(cells))(*cells), len(cells)
        return self._score(self.api.score_cells, 1, output, *given)[0]

    def _score(self, function, rows, output, *given):
        classes = self.model.classes
        is_flat = output == "predict" or (output == "decision_function" and classes == 2)
        out = np.empty(rows if is_flat else (rows, classes), "i4" if output == "predict" else "f8")
        check(function(self.scoring_handle, *given, OUTPUTS.index(output), out.ctypes, out.nbytes))
        return out
