"""Lays a model's log terms out as the read-only tables that every scoring loop reads."""

from libc.float cimport DBL_MAX
from libc.math cimport NAN, fabs, isinf
from libc.stdlib cimport calloc, free
from libc.string cimport memset

from cnb._core.axes cimport Axes
from cnb._core.simd cimport CNB_CHUNK, aligned, kernels

import numpy as np

KINDS = {"quadratic": QUADRATIC, "linear": LINEAR, "lookup": LOOKUP}

# Taking off a term of up to this size costs a score no more than about 1e-12.
cdef double TOUCHY = 1e4


cdef Py_ssize_t width_for(Py_ssize_t classes) noexcept:
    cdef Py_ssize_t step = 2 if classes <= 2 else 4 if classes <= 4 else max(kernels.lanes, 4)
    return (classes + step - 1) // step * step


cdef double* zeros(list owners, Py_ssize_t count) except NULL:
    cdef double[::1] memory = np.zeros(count + CNB_WIDEST)
    owners.append(memory)
    return aligned(&memory[0])


cdef bint has_infinity(const double* table, Py_ssize_t count) noexcept:
    cdef cnb_rule finite = cnb_rule(-DBL_MAX, DBL_MAX, NAN)
    with nogil:
        return not kernels.is_plain(table, count, &finite)


cdef class Padded:
    """The memory behind a table that is laid out as the loops read it, and so needs no copy."""

    def __cinit__(self, Py_ssize_t lines, Py_ssize_t classes):
        self.width = width_for(classes)
        self.memory = np.empty(lines * self.width + CNB_WIDEST)
        self.first = aligned(&self.memory[0])
        self.shape = lines, classes

    @property
    def __array_interface__(self):
        return {"shape": self.shape, "strides": (8 * self.width, 8), "typestr": np.dtype(float).str,
                "data": (<size_t>self.first, False), "version": 3}


cdef class Tables:
    """`terms` (see cnb.model.terms), padded to the vector width."""

    def __cinit__(self, Py_ssize_t columns, terms, bias, log_prior, double cutoff):
        cdef Model* model = &self.model
        cdef Py_ssize_t number
        self.owners = []
        model.classes, model.columns, model.cutoff = len(bias), columns, cutoff
        if model.classes < 1 or columns < 0:
            raise ValueError("A scorer needs a class.")
        model.width = width_for(model.classes)
        model.bias, model.log_prior = self.hold(bias[None], 1), self.hold(log_prior[None], 1)
        self.groups = <Group*>calloc(len(terms) + 1, sizeof(Group))
        self.places = <Place*>calloc(columns + 1, sizeof(Place))
        if self.groups == NULL or self.places == NULL:
            raise MemoryError()
        model.groups, model.places = self.groups, self.places
        for number in range(len(terms)):
            if len(terms[number].columns):
                self.add_group(&self.groups[model.group_count], terms[number])
                model.group_count += 1
        self.place_columns()
        self.score_zeros()

    def __dealloc__(self):
        free(self.groups)
        free(self.places)

    @property
    def classes(self):
        return self.model.classes

    @property
    def additive(self):
        return self.model.additive

    cdef const double* hold(self, object table, Py_ssize_t lines) except NULL:
        cdef const double[:, :] given = table
        cdef Py_ssize_t line, k
        if given.shape[0] != lines or given.shape[1] != self.model.classes:
            raise ValueError("A table of terms has the wrong shape.")
        if isinstance(table.base, Padded) and (<Padded>table.base).shape == table.shape:
            self.owners.append(table.base)
            return (<Padded>table.base).first
        cdef double* padded = zeros(self.owners, lines * self.model.width)
        with nogil:
            for line in range(lines):
                for k in range(given.shape[1]):
                    padded[line * self.model.width + k] = given[line, k]
        return padded

    cdef int add_group(self, Group* group, object terms) except -1:
        cdef const Py_ssize_t[::1] columns = np.array(terms.columns, np.intp)
        cdef Py_ssize_t j, k, width = self.model.width
        cdef Axes axes
        cdef double* sums
        self.owners.append(columns)
        group.kind, group.count, group.columns = KINDS[terms.kind], columns.shape[0], &columns[0]
        group.rule.lowest, group.rule.highest, group.rule.threshold = terms.rule
        if group.kind == LOOKUP:
            axes = <Axes?>terms.axes()
            if axes is None or axes.count != group.count:
                raise ValueError("A lookup needs one axis per column.")
            self.owners.append(axes)
            slots = np.zeros((axes.slots, self.model.classes))
            slots[axes.known] = terms.factor
            group.axes, group.factor = axes.axes, self.hold(slots, axes.slots)
            return 0
        group.factor = self.hold(terms.factor, group.count)
        group.has_infinity = has_infinity(group.factor, group.count * width)
        if group.kind == QUADRATIC:
            group.mean = self.hold(terms.mean, group.count)
        if terms.base is not None:
            group.base = self.hold(terms.base, group.count)
            group.base_sums = sums = zeros(self.owners, (group.count // CNB_CHUNK + 1) * width)
            for j in range(group.count):
                for k in range(width):
                    sums[j // CNB_CHUNK * width + k] += group.base[j * width + k]
        return 0

    cdef int place_columns(self) except -1:
        cdef Py_ssize_t number, index, column
        cdef const Group* group
        for column in range(self.model.columns):
            self.places[column] = Place(-1, -1, -1)
        self.model.additive = True
        for number in range(self.model.group_count):
            group = &self.groups[number]
            self.model.additive &= (
                group.kind == LINEAR and group.base == NULL and isnan(group.rule.threshold))
            for index in range(group.count):
                column = group.columns[index]
                if (not 0 <= column < self.model.columns or self.places[column].group >= 0
                        or (index and column < group.columns[index - 1])):
                    raise ValueError("The terms' columns must ascend, and each be read once.")
                self.places[column] = Place(number, index, -1)
        return 0

    cdef int score_zeros(self) except -1:
        """A sparse row starts from the scores of a row of zeros, and corrects for its entries."""
        cdef Model* model = &self.model
        cdef Py_ssize_t[::1] touchy = np.empty(model.columns + 1, np.intp)
        cdef double* total = zeros(self.owners, 2 * model.width)
        cdef double* term = total + model.width
        cdef const Group* group
        cdef Place* place
        cdef Py_ssize_t number, chunk, column, k
        cdef bint large
        self.owners.append(touchy)
        model.zero_row, model.touchy = total, &touchy[0]
        for number in range(model.group_count):
            group = &self.groups[number]
            if group.kind == LINEAR and read_as(group, 0) == 0 and group.base != NULL:
                for chunk in range(group.count // CNB_CHUNK + 1):
                    for k in range(model.classes):
                        total[k] += group.base_sums[chunk * model.width + k]
        for column in range(model.columns):
            place = &self.places[column]
            if place.group < 0:
                continue
            group = &self.groups[place.group]
            if group.kind == LINEAR and read_as(group, 0) == 0:
                continue
            memset(term, 0, model.width * sizeof(double))
            add_term(model, group, place.index, 0, 1, term)
            large = False
            for k in range(model.classes):
                large |= isinf(term[k]) or (group.kind == QUADRATIC and fabs(term[k]) > TOUCHY)
            if large:
                place.touchy, touchy[model.touchy_count] = model.touchy_count, column
                model.touchy_count += 1
            else:
                for k in range(model.classes):
                    total[k] += term[k]
        return 0
