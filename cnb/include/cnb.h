/* cnb's C API: scores a fitted model from compiled code, without the GIL and from any threads.
 *
 * There is nothing to link. Include Python.h first in the one file that calls cnb_import(); any
 * other file needs this header alone. The caller owns every buffer, and none is kept after a call.
 *
 * Later versions only append: functions to cnb_api, and constants to the enums.
 */
#ifndef CNB_H
#define CNB_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define CNB_API_VERSION 1
#define CNB_API_CAPSULE "cnb.capi.table"

/* Statuses. After a failure, scores may be partly written; counts are as they were. */
enum {
    CNB_OK = 0,
    CNB_BAD_ARGUMENT = 1, /* a null or misaligned pointer, a negative size, an unknown constant */
    CNB_WRONG_INPUT = 2,  /* rows for a model of text, text for a model of rows, other columns */
    CNB_SHORT_OUTPUT = 3, /* the output has no room for every row */
    CNB_BAD_VALUE = 4,    /* a cell or weight that Python refuses: infinity, a negative count */
    CNB_BAD_INDEX = 5,    /* a column, row boundary or label out of range */
    CNB_TOO_LONG = 6,     /* a text of more than 2^28 bytes */
    CNB_NO_MEMORY = 7
};

/* Outputs, named for the Python methods. Each is a double per class and row, except as noted. */
enum {
    CNB_PREDICT = 0, /* one int32_t per row: the class's number, under the model's threshold */
    CNB_PREDICT_PROBA = 1,
    CNB_PREDICT_LOG_PROBA = 2,
    CNB_PREDICT_JOINT_LOG_PROBA = 3,
    CNB_DECISION_FUNCTION = 4 /* one double per row if there are two classes */
};

/* Types of values and indices, in the machine's byte order. */
enum { CNB_FLOAT64 = 0, CNB_FLOAT32 = 1, CNB_INT64 = 2, CNB_INT32 = 3, CNB_UINT8 = 4 };

/* What a column's cells hold. In each, NaN is a missing cell. */
enum {
    CNB_COLUMN_NUMBER = 0,
    CNB_COLUMN_CATEGORY = 1, /* the category's key */
    CNB_COLUMN_DATE = 2,     /* seconds since 1970 in UTC, or the seconds of a duration */
    CNB_COLUMN_UNUSED = 3    /* anything */
};

/* A snapshot of a model. Nothing that later happens to the model changes it. */
typedef struct cnb_scorer cnb_scorer;

/* UTF-8. Text from cnb is also ended by a NUL, and lasts until its scorer is closed. */
typedef struct {
    const char *data;
    ptrdiff_t size;
} cnb_text;

typedef struct {
    int reads_text; /* if so, it has no columns */
    ptrdiff_t classes, columns;
    const cnb_text *class_names;
} cnb_model;

typedef struct {
    int kind;
    cnb_text name; /* its data is NULL if the model was trained on an array */
    ptrdiff_t categories;
    const cnb_text *category_names;
    const double *category_keys;
} cnb_column;

/* Strides are in bytes, as in NumPy, so any layout is read where it lies. */
typedef struct {
    const void *values;
    int type;
    ptrdiff_t rows, columns, row_stride, column_stride;
} cnb_dense;

/* Compressed sparse rows, as in SciPy: `stored` values and column indices, and rows + 1 starts.
 * Indices and starts are both CNB_INT32 or both CNB_INT64. Repeated entries are added up. */
typedef struct {
    const void *values, *indices, *starts;
    int type, index_type;
    ptrdiff_t rows, columns, stored;
} cnb_sparse;

typedef struct {
    int version;

    /* Takes a snapshot of a fitted model, given as a PyObject *. This alone needs the GIL.
     * On failure it returns NULL with a Python exception set. */
    cnb_scorer *(*open)(void *model);
    /* Call it once, after the last use and before Python exits. It takes the GIL if need be. */
    void (*close)(cnb_scorer *scorer);

    /* A sentence for any status. It is never freed. */
    const char *(*status_text)(int status);

    int (*describe)(const cnb_scorer *scorer, cnb_model *model);
    int (*describe_column)(const cnb_scorer *scorer, ptrdiff_t index, cnb_column *column);
    /* The cell for the category of this name. For an unseen one it is NaN: no evidence. */
    int (*category_key)(const cnb_scorer *scorer, ptrdiff_t index, cnb_text name, double *key);

    /* Each writes one of the outputs to `out`, row after row, on the calling thread. */
    int (*score_dense)(const cnb_scorer *scorer, const cnb_dense *rows, int output, void *out,
                       size_t out_bytes);
    int (*score_sparse)(const cnb_scorer *scorer, const cnb_sparse *rows, int output, void *out,
                        size_t out_bytes);
    int (*score_text)(const cnb_scorer *scorer, const cnb_text *texts, ptrdiff_t count, int output,
                      void *out, size_t out_bytes);

    /* Each adds to counts[actual * classes + predicted]: 1 per row, or the row's weight. */
    int (*count_confusion)(const int32_t *actual, const int32_t *predicted, ptrdiff_t rows,
                           ptrdiff_t classes, int64_t *counts, size_t counts_bytes);
    int (*weigh_confusion)(const int32_t *actual, const int32_t *predicted, const double *weights,
                           ptrdiff_t rows, ptrdiff_t classes, double *counts, size_t counts_bytes);
} cnb_api;

/* The one part that needs Python's header, and appears only if that came first. */
#ifdef Py_PYTHON_H
/* Call it with the GIL. The table lasts for good. On failure: NULL, with an exception set. */
static inline const cnb_api *cnb_import(void)
{
    const cnb_api *api = (const cnb_api *)PyCapsule_Import(CNB_API_CAPSULE, 0);
    if (api && api->version < CNB_API_VERSION) {
        PyErr_Format(PyExc_ImportError,
                     "This module needs version %d of cnb's C API, but the installed cnb has "
                     "version %d. Upgrade cnb.", CNB_API_VERSION, api->version);
        return NULL;
    }
    return api;
}
#endif

#ifdef __cplusplus
}
#endif

#endif
