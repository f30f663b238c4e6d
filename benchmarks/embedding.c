/* Calls a model once for each of some rows, as a C program would. Loaded by embedding.py. */
#include <Python.h>

#include "cnb.h"
#include "model.h"

/* `chained` makes each call wait for the answer before it, so that calls cannot overlap. */
static const double *row_at(const double *X, int row, const double *out, int chained)
{
    return X + row * MODEL_COLUMNS + (chained && row ? (int)(out[row * MODEL_CLASSES - 1] - 0.5) : 0);
}

void through_api(PyObject *model, const double *X, int rows, int rounds, int chained, double *out)
{
    const cnb_api *api = cnb_import();
    cnb_scorer *scorer = api ? api->open(model) : NULL;
    for (int round = 0; scorer && round < rounds; round++)
        for (int row = 0; row < rows; row++) {
            cnb_dense one = {row_at(X, row, out, chained), CNB_FLOAT64, 1, MODEL_COLUMNS, 0, 8};
            api->score_dense(scorer, &one, CNB_PREDICT_PROBA, out + row * MODEL_CLASSES,
                             MODEL_CLASSES * sizeof *out);
        }
    if (scorer) api->close(scorer);
}

void exported(PyObject *model, const double *X, int rows, int rounds, int chained, double *out)
{
    (void)model;
    for (int round = 0; round < rounds; round++)
        for (int row = 0; row < rows; row++)
            model_predict_proba(row_at(X, row, out, chained), out + row * MODEL_CLASSES);
}
