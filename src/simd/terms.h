/* Adds the three kinds of log term to scores. Each row's sum runs over the columns in order, so a
 * row scores the same, to the bit, alone or in any batch. */
typedef enum { SQUARE, SQUARE_GUARDED, PRODUCT, PRODUCT_GUARDED } term_form;

/* `vectors` (1 or 4) of rows against `classes` (1 or 2): up to eight sums held in registers. */
CNB_INLINE void add_block(term_form form, int vectors, int classes, const double *tile, int columns,
                          const double *mean, const double *factor, ptrdiff_t width, double *scores)
{
    const int square = form == SQUARE || form == SQUARE_GUARDED;
    vec sums[2][4];
    for (int k = 0; k < classes; k++)
        for (int v = 0; v < vectors; v++) sums[k][v] = ZERO;
    for (int j = 0; j < columns; j++)
        for (int k = 0; k < classes; k++) {
            vec by = v_set(factor[j * width + k]);
            vec centre = square ? v_set(mean[j * width + k]) : ZERO;
            for (int v = 0; v < vectors; v++) {
                vec x = v_load(tile + j * CNB_TILE + v * LANES);
                if (square) {
                    /* Subtracting first keeps z exact for a column far from zero. */
                    vec z = v_mul(v_sub(x, centre), by);
                    if (form == SQUARE_GUARDED) z = v_keep(m_present(x), z);
                    sums[k][v] = v_fma(z, z, sums[k][v]);
                } else if (form == PRODUCT_GUARDED) {
                    mask counted = m_less(ZERO, x); /* 0 * -inf and NaN add nothing */
                    sums[k][v] = v_select(counted, v_fma(x, by, sums[k][v]), sums[k][v]);
                } else {
                    sums[k][v] = v_fma(x, by, sums[k][v]);
                }
            }
        }
    for (int k = 0; k < classes; k++)
        for (int v = 0; v < vectors; v++) {
            double *at = scores + k * CNB_TILE + v * LANES;
            v_store(at, square ? v_sub(v_load(at), sums[k][v]) : v_add(v_load(at), sums[k][v]));
        }
}

CNB_INLINE void add_classes(term_form form, int vectors, const double *tile, int columns,
                            const double *mean, const double *factor, ptrdiff_t width,
                            ptrdiff_t classes, double *scores)
{
    ptrdiff_t k = 0;
    for (; k + 2 <= classes; k += 2)
        add_block(form, vectors, 2, tile, columns, mean + k, factor + k, width,
                  scores + k * CNB_TILE);
    if (k < classes)
        add_block(form, vectors, 1, tile, columns, mean + k, factor + k, width,
                  scores + k * CNB_TILE);
}

CNB_INLINE void add_rows(term_form form, const double *tile, int columns, int rows,
                         const double *mean, const double *factor, ptrdiff_t width,
                         ptrdiff_t classes, double *scores)
{
    int r = 0;
    for (; r + 4 * LANES <= rows; r += 4 * LANES)
        add_classes(form, 4, tile + r, columns, mean, factor, width, classes, scores + r);
    for (; r < rows; r += LANES)
        add_classes(form, 1, tile + r, columns, mean, factor, width, classes, scores + r);
}

/* scores -= ((x - mean) * scale)^2; with `gaps`, NaN cells are skipped. */
static void quadratic(const double *tile, int columns, int rows, int gaps, const double *mean,
                      const double *scale, ptrdiff_t width, ptrdiff_t classes, double *scores)
{
    if (gaps) add_rows(SQUARE_GUARDED, tile, columns, rows, mean, scale, width, classes, scores);
    else add_rows(SQUARE, tile, columns, rows, mean, scale, width, classes, scores);
}

/* scores += x * slope; if `guarded`, only where x > 0. */
static void linear(const double *tile, int columns, int rows, int guarded, const double *slope,
                   ptrdiff_t width, ptrdiff_t classes, double *scores)
{
    if (guarded) add_rows(PRODUCT_GUARDED, tile, columns, rows, slope, slope, width, classes, scores);
    else add_rows(PRODUCT, tile, columns, rows, slope, slope, width, classes, scores);
}

/* The other two kernels put classes across the lanes. A table's width is 2, 4 or a multiple of 8. */
CNB_INLINE void lookup_narrow(int width, const int32_t *slots, int columns, int rows,
                              const double *table, double *by_row)
{
    for (int r = 0; r < rows; r++) {
        double sums[4] = {0};
        for (int j = 0; j < columns; j++)
            for (int k = 0; k < width; k++)
                sums[k] += table[(ptrdiff_t)slots[j * CNB_TILE + r] * width + k];
        for (int k = 0; k < width; k++) by_row[r * width + k] += sums[k];
    }
}

/* `rows` (1 or 4) at a time, so that the additions do not wait for one another. */
CNB_INLINE void lookup_wide(int rows, const int32_t *slots, int columns, const double *table,
                            ptrdiff_t width, double *by_row)
{
    for (ptrdiff_t k = 0; k < width; k += LANES) {
        vec sums[4] = {ZERO, ZERO, ZERO, ZERO};
        for (int j = 0; j < columns; j++)
            for (int r = 0; r < rows; r++)
                sums[r] = v_add(sums[r], v_load(table + slots[j * CNB_TILE + r] * width + k));
        for (int r = 0; r < rows; r++)
            v_store(by_row + r * width + k, v_add(v_load(by_row + r * width + k), sums[r]));
    }
}

/* by_row[row][class] += table[slot][class] for each column's slot. */
static void lookup(const int32_t *slots, int columns, int rows, const double *table,
                   ptrdiff_t width, double *by_row)
{
    if (width == 2 && LANES > 2) {
        lookup_narrow(2, slots, columns, rows, table, by_row);
    } else if (width == 4 && LANES > 4) {
        lookup_narrow(4, slots, columns, rows, table, by_row);
    } else {
        int r = 0;
        for (; width == 8 && r + 4 <= rows; r += 4) /* a constant width saves a multiplication */
            lookup_wide(4, slots + r, columns, table, 8, by_row + r * 8);
        for (; r + 4 <= rows; r += 4)
            lookup_wide(4, slots + r, columns, table, width, by_row + r * width);
        for (; r < rows; r++) lookup_wide(1, slots + r, columns, table, width, by_row + r * width);
    }
}

enum { LOOK_AHEAD = 32 }; /* entries; a large table's lines are far from the core */

/* Runs `add` for each entry that is not zero; leaves the function if one is out of the ordinary. */
#define FOR_ENTRIES(add)                                                \
    for (ptrdiff_t i = 0; i < count; i++) {                             \
        const double x = values[i];                                     \
        if ((uint32_t)columns[i] >= limit) return 0;                    \
        if (!(x > 0 && x <= highest)) {                                 \
            if (x == 0) continue;                                       \
            return 0;                                                   \
        }                                                               \
        const double *line = table + (ptrdiff_t)columns[i] * width;     \
        if (i + LOOK_AHEAD < readable)                                  \
            cnb_prefetch_bytes(table, (uint32_t)columns[i + LOOK_AHEAD] * width * 8, classes * 8); \
        add;                                                            \
    }

#define ENTRY_PARAMETERS                                                                   \
    const int32_t *columns, const double *values, ptrdiff_t count, ptrdiff_t readable,     \
    uint32_t limit, double highest, const double *table, ptrdiff_t width, double *row
#define ENTRIES_FROM(k) columns, values, count, readable, limit, highest, table + k, width, row + k

CNB_INLINE int sparse_narrow(int classes, ENTRY_PARAMETERS)
{
    double sums[4] = {0};
    width = classes;
    FOR_ENTRIES(for (int k = 0; k < classes; k++) sums[k] += x * line[k])
    for (int k = 0; k < classes; k++) row[k] += sums[k];
    return 1;
}

CNB_INLINE int sparse_wide(int classes, ENTRY_PARAMETERS)
{
    vec sums[24 / LANES];
    for (int v = 0; v < classes / LANES; v++) sums[v] = v_load(row + v * LANES);
    FOR_ENTRIES(for (int v = 0; v < classes / LANES; v++)
                    sums[v] = v_fma(v_set(x), v_load(line + v * LANES), sums[v]))
    for (int v = 0; v < classes / LANES; v++) v_store(row + v * LANES, sums[v]);
    return 1;
}

/* row += value * table[column] over `count` entries; `readable` columns may be looked at. Returns
 * 0, with `row` spoilt, on a column outside 0..limit-1 or a value not within 0..highest. */
static int sparse(ENTRY_PARAMETERS)
{
    if (width == 2) return sparse_narrow(2, ENTRIES_FROM(0));
    if (width == 4) return sparse_narrow(4, ENTRIES_FROM(0));
    int fine = 1;
    for (ptrdiff_t k = 0; fine && k < width; k += 24)
        fine = width - k == 8    ? sparse_wide(8, ENTRIES_FROM(k))
               : width - k == 16 ? sparse_wide(16, ENTRIES_FROM(k))
                                 : sparse_wide(24, ENTRIES_FROM(k));
    return fine;
}
