/* A libFuzzer target: opens a file as the C runtime would, and scores with whatever opens.
 * .ci/fuzz-runtime builds and runs it. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cnb_runtime.h"

static const char *const TEXTS[] = {"free PRIZE! 0800123456", " Red ", "1.0", "1,234.5 kg", "2020-02-20", "NA", "",
                                    "\353\254\264\353\243\214 \305\214saka \377\342\202"};
static const double NUMBERS[] = {0, 1, 0.1, 3, -999.9, 1.58e9, NAN, 1e300};
static volatile size_t sink;

static void touch(cnb_text text) { sink += text.data ? strlen(text.data) + (size_t)text.data[text.size] : 0; }

static void ask_more(cnb_workspace *work, double *out, size_t size)
{
    cnb_reason reasons[3];
    ptrdiff_t count = 0;
    for (int output = CNB_PREDICT; output <= CNB_DECISION_FUNCTION; output++) cnb_last_output(work, output, out, size);
    cnb_top_reasons(work, -1, reasons, 3, &count);
    for (ptrdiff_t i = 0; i < count; i++) touch(reasons[i].name);
}

static void score(const cnb_predictor *predictor, cnb_model model, cnb_text text, int turn)
{
    const size_t n = (size_t)model.columns, size = (size_t)model.classes * sizeof(double);
    cnb_workspace *work = cnb_workspace_new(predictor);
    double *out = malloc(size);
    float *row = malloc(n * sizeof *row);
    cnb_cell *cells = calloc(n, sizeof *cells);
    const int32_t starts[] = {0, 3}, indices[] = {0, (int32_t)n - 1, 0};
    const cnb_dense dense = {row, CNB_FLOAT32, 1, model.columns, 0, sizeof *row};
    const cnb_sparse sparse = {NUMBERS + turn % 5, indices, starts, CNB_FLOAT64, CNB_INT32, 1, model.columns, 3};
    for (size_t j = 0; j < n; j++) {
        cnb_column column;
        double key;
        cnb_describe_column(predictor, (ptrdiff_t)j, &column);
        touch(column.name);
        if (column.categories) touch(column.category_names[column.categories - 1]);
        cnb_category_key(predictor, (ptrdiff_t)j, text, &key);
        row[j] = (float)NUMBERS[(j + (size_t)turn) % 7];
        cells[j].column = turn % 2 ? column.name.data : NULL;
        cells[j].number = NUMBERS[turn % 8];
        if (column.kind == CNB_COLUMN_TEXT || column.kind == CNB_COLUMN_CATEGORY || j == (size_t)turn) cells[j].text = text;
    }
    if (!cnb_score_text(work, &text, 1, CNB_PREDICT, out, size)) ask_more(work, out, size);
    if (!cnb_score_dense(work, &dense, CNB_PREDICT, out, size)) ask_more(work, out, size);
    if (!cnb_score_sparse(work, &sparse, CNB_PREDICT, out, size)) ask_more(work, out, size);
    if (!cnb_score_cells(work, cells, model.columns, CNB_PREDICT, out, size)) ask_more(work, out, size);
    free(out), free(row), free(cells);
    cnb_workspace_free(work);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cnb_predictor *predictor;
    cnb_model model;
    if (cnb_open_memory(data, size, &predictor)) return 0;
    cnb_describe(predictor, &model);
    touch(model.class_names[model.classes - 1]);
    for (int turn = 0; turn < 8; turn++) {
        const cnb_text text = {TEXTS[turn], (ptrdiff_t)strlen(TEXTS[turn])};
        score(predictor, model, text, turn);
    }
    /* The two sums are not checked in this build, so they are free to be a text. */
    const cnb_text any = {(const char *)data + 24, 16};
    score(predictor, model, any, (int)(size / 8 % 8));
    cnb_close(predictor);
    return 0;
}
