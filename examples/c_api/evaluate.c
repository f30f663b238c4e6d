/* A plain C extension: evaluate.confusion(model, X, y) predicts and counts, without the GIL.
 * X is a 2-D array of float64, and y holds int32 class numbers. It returns {(actual, predicted):
 * count}, by class name. */
#include <Python.h>

#include "cnb.h"

static const cnb_api *api;

enum { BLOCK = 1024 };

static int count(const cnb_scorer *scorer, const Py_buffer *X, const int32_t *actual,
                 ptrdiff_t classes, int64_t *counts)
{
    int32_t predicted[BLOCK];
    int status = CNB_OK;
    for (ptrdiff_t first = 0; first < X->shape[0] && status == CNB_OK; first += BLOCK) {
        ptrdiff_t left = X->shape[0] - first;
        cnb_dense rows = {(const char *)X->buf + first * X->strides[0], CNB_FLOAT64,
                          left < BLOCK ? left : BLOCK, X->shape[1], X->strides[0], X->strides[1]};
        status = api->score_dense(scorer, &rows, CNB_PREDICT, predicted, sizeof predicted);
        if (status == CNB_OK)
            status = api->count_confusion(actual + first, predicted, rows.rows, classes, counts,
                                          classes * classes * sizeof *counts);
    }
    return status;
}

static PyObject *by_name(const cnb_model *model, const int64_t *counts)
{
    PyObject *result = PyDict_New();
    for (ptrdiff_t at = 0; result && at < model->classes * model->classes; at++) {
        PyObject *pair = Py_BuildValue("ss", model->class_names[at / model->classes].data,
                                       model->class_names[at % model->classes].data);
        PyObject *number = pair ? PyLong_FromLongLong(counts[at]) : NULL;
        if (!number || PyDict_SetItem(result, pair, number) < 0) Py_CLEAR(result);
        Py_XDECREF(pair);
        Py_XDECREF(number);
    }
    return result;
}

static PyObject *tabulate(const cnb_scorer *scorer, const Py_buffer *X, const Py_buffer *y)
{
    if (X->ndim != 2 || strcmp(X->format, "d") || y->itemsize != 4 || !strchr("il", y->format[0]) ||
        y->len != 4 * X->shape[0])
        return PyErr_Format(PyExc_TypeError, "Expected rows of float64, and an int32 for each.");
    cnb_model model;
    api->describe(scorer, &model);
    int64_t *counts = calloc(model.classes * model.classes, sizeof *counts);
    if (!counts) return PyErr_NoMemory();
    int status;
    Py_BEGIN_ALLOW_THREADS
    status = count(scorer, X, y->buf, model.classes, counts);
    Py_END_ALLOW_THREADS
    PyObject *result = status == CNB_OK ? by_name(&model, counts) : NULL;
    if (status != CNB_OK) PyErr_SetString(PyExc_ValueError, api->status_text(status));
    free(counts);
    return result;
}

static PyObject *confusion(PyObject *module, PyObject *arguments)
{
    PyObject *model, *rows, *labels, *result = NULL;
    Py_buffer X = {0}, y = {0};
    cnb_scorer *scorer = NULL;
    (void)module;
    if (PyArg_ParseTuple(arguments, "OOO", &model, &rows, &labels) &&
        PyObject_GetBuffer(rows, &X, PyBUF_RECORDS_RO) == 0 &&
        PyObject_GetBuffer(labels, &y, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) == 0 &&
        (scorer = api->open(model)))
        result = tabulate(scorer, &X, &y);
    api->close(scorer);
    PyBuffer_Release(&X);
    PyBuffer_Release(&y);
    return result;
}

static PyMethodDef methods[] = {{"confusion", confusion, METH_VARARGS, NULL}, {0}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "evaluate", .m_methods = methods};

PyMODINIT_FUNC PyInit_evaluate(void)
{
    api = cnb_import();
    return api ? PyModule_Create(&definition) : NULL;
}
