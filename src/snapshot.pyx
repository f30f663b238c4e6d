"""What a handle of the C API points at, kept alive and unchanged, and what it tells of itself."""

cimport cython
from cnb_api cimport CNB_BAD_ARGUMENT, CNB_BAD_INDEX, CNB_COLUMN_CATEGORY, CNB_OK, CNB_WRONG_INPUT
from libc.math cimport NAN
from libc.string cimport memcmp

from cnb._core.runtime cimport cnb_scoring_model
from cnb._core.terms cimport Tables

import sys

import numpy as np


@cython.final
@cython.auto_pickle(False)
cdef class Snapshot:
    """`scorer` is a compiled scorer of rows, or of text whose word table the caller has pinned."""

    def __cinit__(self, scorer, description):
        cdef Handle* handle = &self.handle
        cdef TextScorer text = scorer if isinstance(scorer, TextScorer) else None
        cdef Tables tables = scorer if text is None else text.finisher
        self.owners = [scorer, description]
        handle.owner, handle.tiled = <void*>self, &tables.tiled
        cdef const cnb_scoring_model* model = &tables.tiled.model
        if (len(description.class_names) != model.n_classes
                or len(description.kinds) != model.n_features):
            raise ValueError("The description does not fit the scorer.")
        handle.description = cnb_model(text is not None, model.n_classes, model.n_features,
                                       self.hold_names(description.class_names))
        if text is None:
            self.hold_columns(description)
            return
        text.expect(sys.maxsize // 2)  # a handle is for many texts, so tabulate the terms now
        if not text.open(&handle.text):
            raise RuntimeError("The model has learnt more since this scorer was made.")
        self.pinned = text

    def __dealloc__(self):
        if self.pinned is not None:
            self.pinned.close()

    cdef void* allocate(self, size_t size) except NULL:
        cdef double[::1] memory = np.zeros(size // sizeof(double) + 1)
        self.owners.append(memory)
        return &memory[0]

    cdef const cnb_text* hold_names(self, list names) except NULL:
        cdef cnb_text* texts = <cnb_text*>self.allocate(len(names) * sizeof(cnb_text))
        cdef Py_ssize_t i
        cdef bytes name
        names = [bytes(given) for given in names]
        self.owners.append(names)
        for i, name in enumerate(names):
            texts[i] = cnb_text(name, len(name))
        return texts

    cdef int hold_columns(self, description) except -1:
        cdef Handle* handle = &self.handle
        cdef const unsigned char[::1] kinds = description.kinds
        cdef Py_ssize_t i
        handle.kinds = &kinds[0] if kinds.shape[0] else NULL
        if description.column_names is not None:
            handle.column_names = self.hold_names(description.column_names)

        sizes, categories = np.zeros(kinds.shape[0] + 1, np.intp), []
        for column, own in sorted(description.categories.items()):
            sizes[column + 1] = len(own)
            categories += own
        cdef const Py_ssize_t[::1] starts = sizes.cumsum()
        cdef const double[::1] keys = np.array([category.key for category in categories] + [0.0])
        self.owners += [starts, keys]
        handle.category_starts, handle.category_keys = &starts[0], &keys[0]
        handle.category_names = self.hold_names([category.name for category in categories])

        pairs = [(j, cell) for j, own in description.missing_values.items() for cell in own]
        cdef MissingValue* missing_values = <MissingValue*>self.allocate(
            len(pairs) * sizeof(MissingValue))
        for i, (column, cell) in enumerate(pairs):
            missing_values[i] = MissingValue(column, cell)
        handle.missing_values, handle.missing_value_count = missing_values, len(pairs)
        return 0


cdef int describe(const cnb_scorer* scorer, cnb_model* model) noexcept nogil:
    if scorer == NULL or model == NULL:
        return CNB_BAD_ARGUMENT
    model[0] = (<const Handle*>scorer).description
    return CNB_OK


cdef int describe_column(const cnb_scorer* scorer, ptrdiff_t index,
                         cnb_column* column) noexcept nogil:
    cdef const Handle* handle = <const Handle*>scorer
    if handle == NULL or column == NULL:
        return CNB_BAD_ARGUMENT
    if not 0 <= index < handle.description.columns:
        return CNB_BAD_INDEX
    cdef Py_ssize_t start = handle.category_starts[index]
    column[0] = cnb_column(
        handle.kinds[index], cnb_text(NULL, 0), handle.category_starts[index + 1] - start,
        handle.category_names + start, handle.category_keys + start)
    if handle.column_names != NULL:
        column.name = handle.column_names[index]
    return CNB_OK


cdef inline ptrdiff_t compare(cnb_text one, cnb_text other) noexcept nogil:
    cdef ptrdiff_t shared = min(one.size, other.size)
    cdef int order = memcmp(one.data, other.data, shared) if shared else 0
    return order if order else one.size - other.size


cdef int category_key(const cnb_scorer* scorer, ptrdiff_t index, cnb_text name,
                      double* key) noexcept nogil:
    cdef cnb_column column
    cdef int status = describe_column(scorer, index, &column)
    if status != CNB_OK:
        return status
    if key == NULL or not is_array(name.data, name.size, 1):
        return CNB_BAD_ARGUMENT
    if column.kind != CNB_COLUMN_CATEGORY:
        return CNB_WRONG_INPUT
    cdef ptrdiff_t low = 0, high = column.categories, middle
    while low < high:
        middle = (low + high) // 2
        if compare(column.category_names[middle], name) < 0:
            low = middle + 1
        else:
            high = middle
    key[0] = NAN
    if name.data != NULL and low < column.categories:
        if compare(column.category_names[low], name) == 0:
            key[0] = column.category_keys[low]
    return CNB_OK
