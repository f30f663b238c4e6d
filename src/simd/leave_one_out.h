/* Leave-one-out for Gaussian columns. Here columns lie across the lanes. */

/* The change in one class's score of a row when `weight` of that row leaves the class, and the
 * variance added to all goes from `added` to `now_added`. NaN if a share under `least` is left.
 *
 * `lines` has the class's means, and the reciprocals of its weights, squares and variances: each
 * `width` long, a multiple of CNB_WIDEST. Zeros leave a column out. `cells` is as long.
 */
static double without_row(const double *cells, const double *lines, ptrdiff_t width, double weight,
                          double added, double now_added, double least)
{
    vec change = ZERO, widening = ONE, all_kept = ONE, less = v_set(-weight);
    mask inexact = NO_LANE;
    for (ptrdiff_t j = 0; j < width; j += LANES) {
        vec distance = v_sub(v_load(cells + j), v_load(lines + j));
        mask present = m_present(distance);
        vec square = v_keep(present, v_mul(distance, distance));
        vec per_variance = v_keep(present, v_load(lines + 3 * width + j));
        /* The share of the class's weight that stays, and that times the share of its squares. */
        vec kept = v_fma(less, v_keep(present, v_load(lines + width + j)), ONE);
        vec left = v_fma(less, v_mul(square, v_load(lines + 2 * width + j)), kept);
        inexact = m_or(inexact, m_less(left, v_set(least)));
        vec more = v_fma(v_set(now_added), v_mul(kept, kept), v_mul(v_set(-added), left));
        left = v_fma(more, per_variance, left);
        change = v_fma(v_mul(square, per_variance), v_div(v_sub(ONE, left), left), change);
        widening = v_mul(widening, left);
        all_kept = v_mul(all_kept, kept);
        /* One logarithm serves many factors, but not so many that they could underflow. */
        if (j + LANES == width || j / LANES % 32 == 31) {
            change = v_add(change, v_log(v_div(widening, v_mul(all_kept, all_kept))));
            widening = all_kept = ONE;
        }
    }
    double lanes[LANES], total = 0;
    v_store(lanes, change);
    for (int lane = 0; lane < LANES; lane++)
        total += lanes[lane];
    return m_bits(inexact) ? NAN : -0.5 * total;
}
