from cnb_api cimport cnb_column, cnb_model, cnb_scorer, cnb_text
from libc.stddef cimport ptrdiff_t

from cnb._core.terms cimport TiledModel
from cnb._core.text_likelihood cimport TextModel, TextScorer


cdef struct MissingValue:
    Py_ssize_t column
    double value


# What a cnb_scorer points at.
cdef struct Handle:
    void* owner  # the Snapshot
    const TiledModel* tiled  # for text, the priors
    TextModel text
    cnb_model description
    const unsigned char* kinds
    const cnb_text* column_names  # or NULL
    const Py_ssize_t* category_starts  # by column, and one more
    const cnb_text* category_names
    const double* category_keys
    const MissingValue* missing_values
    Py_ssize_t missing_value_count


cdef class Snapshot:
    cdef Handle handle
    cdef list owners
    cdef TextScorer pinned
    cdef void* allocate(self, size_t size) except NULL
    cdef const cnb_text* hold_names(self, list names) except NULL
    cdef int hold_columns(self, description) except -1


cdef int describe(const cnb_scorer* scorer, cnb_model* model) noexcept nogil
cdef int describe_column(const cnb_scorer* scorer, ptrdiff_t index,
                         cnb_column* column) noexcept nogil
cdef int category_key(const cnb_scorer* scorer, ptrdiff_t index, cnb_text name,
                      double* key) noexcept nogil


cdef inline bint is_array(const void* data, ptrdiff_t count, size_t item) noexcept nogil:
    return count == 0 or (count > 0 and data != NULL and <size_t>data & (item - 1) == 0)
