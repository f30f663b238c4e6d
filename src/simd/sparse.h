/* The loops over a run of one sparse row's entries. They take the ordinary ones, whose column is in
 * range and whose value is within 0..highest, and leave any other to the caller. */
enum {
    NEAR_BYTES = 1 << 22, /* the common words of a table this small stay in the core's own cache */
    LOOK_AHEAD = 64,      /* entries, for the lines of a larger one */
    STREAM_AHEAD = 256    /* entries, for the rows themselves */
};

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

/* total[column] += weight * value, up to the first entry that is not ordinary. Returns its number.
 * As many entries of a `later` row are fetched, a few at a time so that no fetch waits for another. */
static ptrdiff_t scatter(const cnb_run *given, const cnb_entries_at *later, double weight, double *total)
{
    const cnb_run run = *given;
    const cnb_entries_at next = *later;
    ptrdiff_t i = 0;
    for (; i + 8 <= run.count; i += 8) {
        cnb_prefetch_bytes(next.indices, i * next.index_step, 1);
        cnb_prefetch_bytes(next.values, i * next.value_step, 1);
        CNB_UNROLL
        for (int at = 0; at < 8; at++) {
            if (!is_ordinary(&run, i + at)) return i + at;
            total[run.columns[i + at]] += weight * run.values[i + at];
        }
    }
    cnb_prefetch_bytes(next.indices, i * next.index_step, 128);
    cnb_prefetch_bytes(next.values, i * next.value_step, 128);
    for (; i < run.count && is_ordinary(&run, i); i++)
        total[run.columns[i]] += weight * run.values[i];
    return i;
}

/* Returns 0, with nothing done, if the entry's column is out of range. */
CNB_INLINE int add_entry(int n_classes, int fetch, const cnb_run *run, ptrdiff_t i,
                         const double *table, ptrdiff_t class_stride, vec *sums)
{
    const uint32_t column = (uint32_t)run->columns[i];
    if (column >= run->limit) return 0;
    const double *line = table + column * class_stride;
    const vec x = v_set(run->values[i]);
    if (fetch) cnb_prefetch_bytes(table, (uint32_t)run->columns[i + LOOK_AHEAD] * class_stride * 8, n_classes * 8);
    CNB_UNROLL
    for (int k = 0; k < n_classes; k += LANES)
        sums[k / LANES] = v_fma(x, v_load_line(line + k, n_classes), sums[k / LANES]);
    return 1;
}

/* Even and odd entries have their own sums, so that the additions overlap. */
CNB_INLINE int gather_classes(int n_classes, int fetch, const cnb_run *given, const double *table,
                              ptrdiff_t class_stride, double *row)
{
    const cnb_run run = *given;
    mask spoilt = NO_LANE;
    vec even[24 / LANES], odd[24 / LANES];
    CNB_UNROLL
    for (int k = 0; k < n_classes; k += LANES) even[k / LANES] = odd[k / LANES] = ZERO;
    ptrdiff_t i = 0;
    for (; i + 1 < run.count; i += 2)
        if (!add_entry(n_classes, fetch, &run, i, table, class_stride, even) ||
            !add_entry(n_classes, fetch, &run, i + 1, table, class_stride, odd))
            return 0;
    if (i < run.count && !add_entry(n_classes, fetch, &run, i, table, class_stride, even)) return 0;
    CNB_UNROLL
    for (int k = 0; k < n_classes; k += LANES) {
        const vec sum = v_add(v_load_line(row + k, n_classes), v_add(even[k / LANES], odd[k / LANES]));
        spoilt = m_or(spoilt, m_nan(sum));
        v_store_line(row + k, n_classes, sum);
    }
    return !m_bits(spoilt);
}

CNB_INLINE int gather_line(int fetch, const cnb_run *run, const double *table, ptrdiff_t class_stride,
                            double *row)
{
    switch (class_stride) { /* constant strides save the multiplications */
    case 2: return gather_classes(2, fetch, run, table, 2, row);
    case 4: return gather_classes(4, fetch, run, table, 4, row);
    case 8: return gather_classes(8, fetch, run, table, 8, row);
    case 16: return gather_classes(16, fetch, run, table, 16, row);
    case 24: return gather_classes(24, fetch, run, table, 24, row);
    }
    if (LANES <= 4 && class_stride == 12) return gather_classes(12, fetch, run, table, 12, row);
    if (LANES <= 4 && class_stride == 20) return gather_classes(20, fetch, run, table, 20, row);
    ptrdiff_t k = 0;
    for (; k + 24 <= class_stride; k += 24)
        if (!gather_classes(24, fetch, run, table + k, class_stride, row + k)) return 0;
    for (; k + 8 <= class_stride; k += 8)
        if (!gather_classes(8, fetch, run, table + k, class_stride, row + k)) return 0;
    return k == class_stride || gather_classes(4, fetch, run, table + k, class_stride, row + k);
}

/* row += value * table[column]. Returns 0, with `row` spoilt, unless every entry is ordinary and
 * every sum a number: a stored zero times an infinity is not. */
static int gather(const cnb_run *run, const double *table, ptrdiff_t class_stride, double *row)
{
    const cnb_rule rule = {0, run->highest, NAN};
    const int large = (ptrdiff_t)run->limit * class_stride * (ptrdiff_t)sizeof(double) > NEAR_BYTES;
    cnb_prefetch_bytes(run->values, STREAM_AHEAD * 8, run->count * 8);
    cnb_prefetch_bytes(run->columns, STREAM_AHEAD * 4, run->count * 4);
    if (!is_plain(run->values, run->count, &rule)) return 0;
    if (large && run->readable >= run->count + LOOK_AHEAD)
        return gather_line(1, run, table, class_stride, row);
    return gather_line(0, run, table, class_stride, row);
}
