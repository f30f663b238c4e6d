/* cnb's C API: scores a fitted model from compiled code, without the GIL and from any threads.
 *
 * There is nothing to link. Include Python.h first in the one file that calls cnb_import(); any
 * other file needs this header alone. The caller owns every buffer, and none is kept after a call.
 *
 * Later versions only append: functions to cnb_api, and constants to the enums.
 */
#ifndef CNB_H
#define CNB_H

#include "cnb_types.h"

#ifdef __cplusplus
extern "C" {
#endif

#define CNB_API_VERSION 2
#define CNB_API_CAPSULE "cnb.capi.table"

/* A snapshot of a model. Nothing that later happens to the model changes it. */
typedef struct cnb_scorer cnb_scorer;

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
    /* The cell for the category of this name. An unseen one gets a cell that is no evidence. */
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

    /* Since version 2. Scores one row of a table from its cells, which may hold text. */
    int (*score_cells)(const cnb_scorer *scorer, const cnb_cell *cells, ptrdiff_t count, int output,
                       void *out, size_t out_bytes);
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
