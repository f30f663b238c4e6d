"""Scores a row so far from the training data that plain sums overflow or round the lead away.

Classes are compared term by term, so whatever two of them share cancels exactly.
"""

from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, copysign, fabs, isinf, isnan, ldexp

from cnb._core.terms cimport LINEAR, LOOKUP, QUADRATIC, read_as, slot_of


cdef struct Lead:
    double plain
    double huge  # products that would overflow, scaled down


cdef inline void add_product(Lead* lead, double a, double b) noexcept nogil:
    if a == 0 or b == 0 or isnan(a) or isnan(b):
        return
    if fabs(a * b) < 1e280:
        lead.plain += a * b
    else:
        lead.huge += (ldexp(copysign(min(fabs(a), DBL_MAX), a), -550)
                      * ldexp(copysign(min(fabs(b), DBL_MAX), b), -550))


cdef inline const double* line_for(const Model* model, const Group* group, Py_ssize_t index,
                                   double x) noexcept nogil:
    if group.kind == LOOKUP:
        index = slot_of(group.axes + index, x)
    return group.factor + index * model.width


cdef void add_lead(Lead* lead, const Model* model, const Group* group, Py_ssize_t index, double x,
                   Py_ssize_t k, Py_ssize_t rival) noexcept nogil:
    cdef Py_ssize_t line = index * model.width
    cdef const double* factor
    cdef const double* mean
    if isnan(x):
        return
    x = read_as(group, x)
    factor = line_for(model, group, index, x)
    if group.base != NULL:
        lead.plain += group.base[line + k] - group.base[line + rival]
    if group.kind == QUADRATIC:
        mean = group.mean + line
        # A difference of squares, as (z_rival - z_k) * (z_rival + z_k).
        add_product(lead, z_difference(x, mean[rival], factor[rival], mean[k], factor[k]),
                    (x - mean[rival]) * factor[rival] + (x - mean[k]) * factor[k])
    elif group.kind == LOOKUP or x != 0:
        if isinf(factor[k]) or isinf(factor[rival]):
            lead.plain += factor[k] - factor[rival]
        else:
            add_product(lead, x if group.kind == LINEAR else 1, factor[k] - factor[rival])


cdef inline double total(Lead lead) noexcept nogil:
    return copysign(1e290, lead.huge) if lead.huge != 0 else lead.plain


cdef double log_odds_of_cell(const Model* model, const Group* group, Py_ssize_t index,
                             double x) noexcept nogil:
    """One cell's term for the second class less that for the first."""
    cdef Lead lead = Lead(0, 0)
    add_lead(&lead, model, group, index, x, 1, 0)
    return total(lead)


cdef double lead_over(const Model* model, const double* row, const double* extra, Py_ssize_t k,
                      Py_ssize_t rival) noexcept nogil:
    """The score of class `k` less that of `rival`; neither may have an infinite term."""
    cdef Lead lead = Lead(model.bias[k] - model.bias[rival], 0)
    cdef const Group* group
    cdef Py_ssize_t number, index
    if extra != NULL:
        lead.plain += extra[k] - extra[rival]
    for number in range(model.group_count):
        group = model.groups + number
        for index in range(group.count):
            add_lead(&lead, model, group, index, row[group.columns[index]], k, rival)
    return total(lead)


cdef inline double z_difference(double x, double mean, double scale, double other_mean,
                                double other_scale) noexcept nogil:
    if scale <= other_scale:
        return (x - other_mean) * (scale - other_scale) + (other_mean - mean) * scale
    return (x - mean) * (scale - other_scale) + (other_mean - mean) * other_scale


cdef void find_infinities(const Model* model, const double* row, const double* extra,
                          double* scores) noexcept nogil:
    """Sets each score to the infinity among its terms, else 0. Impossible outranks certain."""
    cdef const Group* group
    cdef const double* factor
    cdef Py_ssize_t number, index, k
    cdef double x
    for k in range(model.classes):
        x = model.bias[k] + (extra[k] if extra != NULL else 0)
        scores[k] = -INFINITY if isnan(x) else x if isinf(x) else 0
    for number in range(model.group_count):
        group = model.groups + number
        for index in range(group.count if group.kind != QUADRATIC else 0):
            x = row[group.columns[index]]
            if isnan(x) or (group.kind == LINEAR and read_as(group, x) == 0):
                continue
            factor = line_for(model, group, index, read_as(group, x))
            for k in range(model.classes):
                if isinf(factor[k]) and scores[k] != -INFINITY:
                    scores[k] = factor[k]


cdef void rescore(const Model* model, const double* row, const double* extra,
                  double* scores) noexcept nogil:
    """Writes scores relative to the best class: at least one is finite, and none is +inf."""
    cdef Py_ssize_t k, best = -1
    cdef bint certain = False
    find_infinities(model, row, extra, scores)
    for k in range(model.classes):
        certain |= scores[k] == INFINITY
        if scores[k] == 0 and (best < 0 or lead_over(model, row, extra, k, best) > 0):
            best = k
    for k in range(model.classes):
        if certain:
            scores[k] = 0 if scores[k] == INFINITY else -INFINITY
        elif best < 0:
            scores[k] = model.log_prior[k]
        elif scores[k] == 0 and k != best:
            scores[k] = lead_over(model, row, extra, k, best)
