/* The loops over a run of one sparse row's entries. They take the ordinary ones, whose column is in
 * range and whose value is within 0..highest, and leave any other to the caller. */
enum { LOOK_AHEAD = 32 }; /* entries; a large table's lines are far from the core */

/* Non-negative doubles are ordered as their bits are, and all others come after them. */
CNB_INLINE uint64_t order_of(const double *x)
{
    uint64_t bits;
    memcpy(&bits, x, sizeof bits);
    return bits;
}

CNB_INLINE int is_ordinary(const cnb_run *run, ptrdiff_t i)
{
    return (uint32_t)run->columns[i] < run->limit &&
           order_of(run->values + i) <= order_of(&run->highest);
}

/* total[column] += weight * value, up to the first entry that is not ordinary. Returns its number. */
static ptrdiff_t scatter(const cnb_run *given, double weight, double *total)
{
    const cnb_run run = *given;
    ptrdiff_t i = 0;
    for (; i < run.count && is_ordinary(&run, i); i++)
        total[run.columns[i]] += weight * run.values[i];
    return i;
}

CNB_INLINE void add_entry(int classes, int fetch, const cnb_run *run, ptrdiff_t i,
                          const double *table, ptrdiff_t width, vec *sums, double *few)
{
    const double *line = table + run->columns[i] * width, x = run->values[i];
    if (fetch) cnb_prefetch_bytes(table, (uint32_t)run->columns[i + LOOK_AHEAD] * width * 8, classes * 8);
    if (classes < LANES)
        for (int k = 0; k < classes; k++) few[k] += x * line[k];
    for (int v = 0; v < classes / LANES; v++)
        sums[v] = v_fma(v_set(x), v_load(line + v * LANES), sums[v]);
}

/* Even and odd entries have their own sums, so that the additions overlap. */
CNB_INLINE int gather_classes(int classes, int fetch, const cnb_run *given, const double *table,
                              ptrdiff_t width, double *row)
{
    const cnb_run run = *given;
    vec even[24 / LANES], odd[24 / LANES];
    double few_even[4] = {0}, few_odd[4] = {0};
    for (int v = 0; v < classes / LANES; v++) even[v] = odd[v] = ZERO;
    ptrdiff_t i = 0;
    for (; i + 1 < run.count; i += 2) {
        if (!is_ordinary(&run, i) || !is_ordinary(&run, i + 1)) return 0;
        add_entry(classes, fetch, &run, i, table, width, even, few_even);
        add_entry(classes, fetch, &run, i + 1, table, width, odd, few_odd);
    }
    if (i < run.count) {
        if (!is_ordinary(&run, i)) return 0;
        add_entry(classes, fetch, &run, i, table, width, even, few_even);
    }
    if (classes < LANES)
        for (int k = 0; k < classes; k++) row[k] += few_even[k] + few_odd[k];
    for (int v = 0; v < classes / LANES; v++)
        v_store(row + v * LANES, v_add(v_load(row + v * LANES), v_add(even[v], odd[v])));
    return 1;
}

CNB_INLINE int gather_width(int fetch, const cnb_run *run, const double *table, ptrdiff_t width,
                            double *row)
{
    switch (width) { /* constant widths save the multiplications */
    case 2: return gather_classes(2, fetch, run, table, 2, row);
    case 4: return gather_classes(4, fetch, run, table, 4, row);
    case 8: return gather_classes(8, fetch, run, table, 8, row);
    case 16: return gather_classes(16, fetch, run, table, 16, row);
    case 24: return gather_classes(24, fetch, run, table, 24, row);
    }
    ptrdiff_t k = 0;
    for (; k + 24 <= width; k += 24)
        if (!gather_classes(24, fetch, run, table + k, width, row + k)) return 0;
    for (; k < width; k += 8)
        if (!gather_classes(8, fetch, run, table + k, width, row + k)) return 0;
    return 1;
}

/* row += value * table[column]. Returns 0, with `row` spoilt, unless every entry is ordinary. */
static int gather(const cnb_run *run, const double *table, ptrdiff_t width, double *row)
{
    int large = (ptrdiff_t)run->limit * width > 1 << 17;
    if (large && run->readable >= run->count + LOOK_AHEAD)
        return gather_width(1, run, table, width, row);
    return gather_width(0, run, table, width, row);
}
