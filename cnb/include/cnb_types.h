/* What the C API (cnb.h) and the runtime (cnb_runtime.h) share. */
#ifndef CNB_TYPES_H
#define CNB_TYPES_H

#include <stddef.h>
#include <stdint.h>

/* Statuses. After a failure, scores may be partly written; counts are as they were. */
enum {
    CNB_OK = 0,
    CNB_BAD_ARGUMENT = 1, /* a null or misaligned pointer, a negative size, an unknown constant */
    CNB_WRONG_INPUT = 2,  /* rows for a model of text, text for a model of rows, other columns */
    CNB_SHORT_OUTPUT = 3, /* the output has no room for every row */
    CNB_BAD_VALUE = 4,    /* a cell or weight that Python refuses: infinity, a negative count */
    CNB_BAD_INDEX = 5,    /* a column, row boundary or label out of range */
    CNB_TOO_LONG = 6,     /* a text of more than 2^28 bytes */
    CNB_NO_MEMORY = 7,
    CNB_UNREADABLE = 8,   /* the file cannot be opened or read; errno may say why */
    CNB_BAD_FILE = 9,     /* it was not written by export_binary, or it is damaged */
    CNB_BAD_VERSION = 10  /* it was written for another version of the runtime */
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
    CNB_COLUMN_UNUSED = 3,   /* anything */
    CNB_COLUMN_TEXT = 4      /* a model that has one takes only rows of cnb_cell */
};

/* UTF-8. Text from cnb is also ended by a NUL, and lasts until its model is closed. */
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

/* One cell of a row. Text is read as Python reads it, so "1,200" or "2024-03-01" will do. */
typedef struct {
    const char *column; /* its name; if NULL, the cell's place in the row says which it is */
    cnb_text text;      /* if `data` is NULL, the cell is `number` */
    double number;      /* NaN if the cell is missing; seconds for a date */
} cnb_cell;

#endif
