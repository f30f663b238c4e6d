"""Finds the winners of a large Gaussian model in float32, and proves them or gives up.

A class's score is its base less S, the sum of z * z, where z = (x - mean) * factor. In float32,
measured from a centre between the means, z is off by at most 4u(|z| + |m|), where u = 2 ** -24 and
m is the centre's own z. A chunk of 64 squares adds 64u of their sum. So S is off by under
77u(S + M), M being the sum of m * m. A winner is sure if its least score beats every other's most.
"""

from libc.float cimport DBL_MAX
from libc.math cimport fabs, isfinite, isnan, sqrt

from cnb._core.dense_view cimport fetch_some, load_tile
from cnb._core.simd cimport CNB_CHUNK, CNB_TILE, kernels
from cnb._core.terms cimport QUADRATIC, Group

import numpy as np

cdef double ERROR = 1e-5  # twice 77u

cdef enum:
    MIN_CLASSES = 16  # with fewer of either, the proof costs what float32 saves
    MIN_COLUMNS = 32
    MAX_CELLS = 1 << 24


cdef bint is_suited(const Model* model) noexcept:
    cdef const Group* group = model.groups
    return (model.group_count == 1 and group.kind == QUADRATIC and group.base != NULL
            and model.classes >= MIN_CLASSES and group.count >= MIN_COLUMNS
            and model.classes * group.count <= MAX_CELLS and isnan(group.rule.threshold)
            and group.rule.lowest == -DBL_MAX and group.rule.highest == DBL_MAX)


cdef int prepare(Model* model, list owners) except -1:
    """Fills in `model.rough`, if the model suits it."""
    if not is_suited(model):
        return 0
    cdef const Group* group = model.groups
    cdef Py_ssize_t j, k, at, classes = model.classes, columns = group.count
    cdef float[:, :, ::1] terms = np.zeros((classes + classes % 2, columns, 2), np.float32)
    cdef double[:, ::1] by_column = np.zeros((2, columns)), by_class = np.zeros((2, classes))
    cdef double* centre = &by_column[0, 0]
    cdef double* unit = &by_column[1, 0]
    cdef double* most = &by_class[0, 0]
    cdef double* slack = &by_class[1, 0]
    cdef double share, m, shrink = sqrt(1 - ERROR)
    for j in range(columns):
        for at in range(j * model.width, j * model.width + classes):
            centre[j] += group.mean[at] / classes
            unit[j] = max(unit[j], group.factor[at])
        for k in range(classes):
            at = j * model.width + k
            share = group.factor[at] / unit[j] if unit[j] > 0 else 0
            m = (centre[j] - group.mean[at]) * group.factor[at]
            if not fabs(m) < 1e15 or 0 < share < 1e-15:  # beyond float32's range
                return 0
            terms[k, j, 0], terms[k, j, 1] = share * shrink, m * shrink
            most[k] += group.base[at]
            slack[k] += ERROR * m * m + 1e-9 * (1 + fabs(group.base[at]))
    for k in range(classes):
        if isfinite(model.bias[k]):
            slack[k] += 1e-9 * fabs(model.bias[k])
        most[k] += model.bias[k] + slack[k]
    owners.extend((terms, by_column, by_class))
    model.rough = Rough(&terms[0, 0, 0], centre, unit, most, slack)
    return 0


cdef bint find_winners(const Model* model, const Cells* cells, Py_ssize_t row, Ahead* ahead,
                       double* tile, float* narrowed, double* scores,
                       int32_t* winners) noexcept nogil:
    """For a full tile of rows. False unless all are sure, which one with a missing cell is not."""
    cdef const Rough* rough = &model.rough
    cdef Py_ssize_t k, first = 0, columns = model.groups.count
    cdef double[CNB_TILE] top
    cdef int32_t[CNB_TILE] again
    cdef int count, r
    kernels.constant(rough.most, model.classes, CNB_TILE, True, scores)
    while first < columns:
        count = min(CNB_CHUNK, columns - first)
        load_tile(cells, model.groups.columns, first, count, row, CNB_TILE, ahead, tile)
        kernels.narrow(tile, count, rough.centre + first, rough.unit + first, narrowed)
        for k in range(0, model.classes, 2):
            fetch_some(ahead)
            kernels.rough_pair(narrowed, count, rough.terms + 2 * (k * columns + first),
                               2 * columns, scores + k * CNB_TILE)
        first += count
    if kernels.rank(scores, model.classes, CNB_TILE, top, winners):
        return False
    for r in range(CNB_TILE):
        k = winners[r]
        if top[r] < -1e30:  # another class's sum may have overflowed by little
            return False
        scores[k * CNB_TILE + r] -= 2 * rough.slack[k] + 2.1 * ERROR * (rough.most[k] - top[r])
    kernels.rank(scores, model.classes, CNB_TILE, top, again)
    for r in range(CNB_TILE):
        if again[r] != winners[r]:
            return False
    return True
