/* The one body of the kernels, compiled once per instruction set over the operations of scalar.h.
 * Kernels work on whole vectors, so a tile's rows are padded with zeros up to CNB_WIDEST. */
#define ZERO v_set(0.0)
#define ONE v_set(1.0)
#define NO_LANE m_less(ONE, ZERO)
#define m_present(x) m_equal(x, x)

#include "elementary.h"
#include "tiles.h"
#include "accumulate.h"
#include "terms.h"
#include "lone_row.h"
#include "sparse.h"
#include "posterior.h"
#include "left_out.h"

const cnb_kernels KERNELS = {
    .name = NAME,
    .convert = convert,
    .transpose = transpose,
    .inspect = inspect,
    .binarize = binarize,
    .mark_present = mark_present,
    .locate = locate,
    .moments = moments,
    .totals = totals,
    .quadratic = quadratic,
    .linear = linear,
    .lookup = lookup,
    .lone_row = lone_row,
    .lone_pair = lone_pair,
    .scatter = scatter,
    .gather = gather,
    .rank = rank,
    .softmax = softmax,
    .log_softmax = log_softmax,
    .logarithm = logarithm,
    .without_row = without_row,
};
