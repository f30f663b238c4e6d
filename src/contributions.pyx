"""The terms that scoring sums, kept apart by column."""

from cnb._core.stable_rescore cimport log_odds_of_cell
from cnb._core.likelihood cimport Query, point_at, read_row
from cnb._core.terms cimport Group, Model, Tables, add_term, refuses

import numpy as np


def fill(Tables tables not None, matrix, double[:, :, ::1] out):
    """Adds terms to `out` by row, column and class; of two classes, the one log-odds.

    False on a cell that the model refuses.
    """
    cdef const Model* model = &tables.model
    cdef const Group* group
    cdef Query query
    cdef Py_ssize_t rows = point_at(model, matrix, &query), row, number, index, column
    cdef double[::1] cells = np.empty(model.columns + 1)
    cdef bint refused = False
    if (out.shape[0] != rows or out.shape[1] != model.columns
            or out.shape[2] != (1 if model.classes == 2 else model.classes)):
        raise ValueError("The output does not fit the rows.")
    with nogil:
        for row in range(rows):
            read_row(&query, row, &cells[0])
            for number in range(model.group_count):
                group = model.groups + number
                for index in range(group.count):
                    column = group.columns[index]
                    refused |= refuses(group, cells[column])
                    if model.classes == 2:
                        out[row, column, 0] += log_odds_of_cell(model, group, index, cells[column])
                    else:
                        add_term(model, group, index, cells[column], 1, &out[row, column, 0])
    return not refused
