# Declarations of cnb.h, which documents them. Pass cnb.get_include() to both Cython and C.

from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int32_t, int64_t


cdef extern from "cnb.h":
    const char* CNB_API_CAPSULE

    enum:
        CNB_API_VERSION
        CNB_OK, CNB_BAD_ARGUMENT, CNB_WRONG_INPUT, CNB_SHORT_OUTPUT, CNB_BAD_VALUE, CNB_BAD_INDEX
        CNB_TOO_LONG, CNB_NO_MEMORY, CNB_UNREADABLE, CNB_BAD_FILE, CNB_BAD_VERSION
        CNB_PREDICT, CNB_PREDICT_PROBA, CNB_PREDICT_LOG_PROBA, CNB_PREDICT_JOINT_LOG_PROBA
        CNB_DECISION_FUNCTION
        CNB_FLOAT64, CNB_FLOAT32, CNB_INT64, CNB_INT32, CNB_UINT8
        CNB_COLUMN_NUMBER, CNB_COLUMN_CATEGORY, CNB_COLUMN_DATE, CNB_COLUMN_UNUSED, CNB_COLUMN_TEXT

    ctypedef struct cnb_scorer:
        pass

    ctypedef struct cnb_text:
        const char* data
        ptrdiff_t size

    ctypedef struct cnb_model:
        int reads_text
        ptrdiff_t classes, columns
        const cnb_text* class_names

    ctypedef struct cnb_column:
        int kind
        cnb_text name
        ptrdiff_t categories
        const cnb_text* category_names
        const double* category_keys

    ctypedef struct cnb_dense:
        const void* values
        int type
        ptrdiff_t rows, columns, row_stride, column_stride

    ctypedef struct cnb_sparse:
        const void* values
        const void* indices
        const void* starts
        int type, index_type
        ptrdiff_t rows, columns, stored

    ctypedef struct cnb_cell:
        const char* column
        cnb_text text
        double number

    ctypedef struct cnb_api:
        int version
        cnb_scorer* (*open)(void* model) except NULL
        void (*close)(cnb_scorer* scorer) noexcept nogil
        const char* (*status_text)(int status) noexcept nogil
        int (*describe)(const cnb_scorer* scorer, cnb_model* model) noexcept nogil
        int (*describe_column)(
            const cnb_scorer* scorer, ptrdiff_t index, cnb_column* column) noexcept nogil
        int (*category_key)(
            const cnb_scorer* scorer, ptrdiff_t index, cnb_text name, double* key) noexcept nogil
        int (*score_dense)(const cnb_scorer* scorer, const cnb_dense* rows, int output, void* out,
                           size_t out_bytes) noexcept nogil
        int (*score_sparse)(const cnb_scorer* scorer, const cnb_sparse* rows, int output, void* out,
                            size_t out_bytes) noexcept nogil
        int (*score_text)(const cnb_scorer* scorer, const cnb_text* texts, ptrdiff_t count,
                          int output, void* out, size_t out_bytes) noexcept nogil
        int (*count_confusion)(
            const int32_t* actual, const int32_t* predicted, ptrdiff_t rows, ptrdiff_t classes,
            int64_t* counts, size_t counts_bytes) noexcept nogil
        int (*weigh_confusion)(
            const int32_t* actual, const int32_t* predicted, const double* weights, ptrdiff_t rows,
            ptrdiff_t classes, double* counts, size_t counts_bytes) noexcept nogil
        int (*score_cells)(const cnb_scorer* scorer, const cnb_cell* cells, ptrdiff_t count,
                           int output, void* out, size_t out_bytes) noexcept nogil

    const cnb_api* cnb_import() except NULL
