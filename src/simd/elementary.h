/* exp and log on vectors, to a few units in the last place. */
#define LN2_HIGH 0x1.62e42fee00000p-1 /* its product with an exponent is exact */
#define LN2_LOW 0x1.a39ef35793c76p-33
#define ROUNDER 0x1.8p52 /* adding it rounds to an integer, held in the lowest bits */

/* For x <= 0. Results below the normal range become 0. */
CNB_INLINE vec v_exp(vec x)
{
    static const double series[] = {
        1.0 / 6227020800, 1.0 / 479001600, 1.0 / 39916800, 1.0 / 3628800, 1.0 / 362880,
        1.0 / 40320, 1.0 / 5040, 1.0 / 720, 1.0 / 120, 1.0 / 24, 1.0 / 6, 1.0 / 2, 1, 1};
    mask normal = m_less(v_set(-708.0), x);
    x = v_keep(normal, x);
    vec biased = v_fma(x, v_set(1.4426950408889634), v_set(ROUNDER + 1023));
    vec power = v_sub(biased, v_set(ROUNDER + 1023));
    vec rest = v_fma(power, v_set(-LN2_LOW), v_fma(power, v_set(-LN2_HIGH), x));
    vec sum = v_set(series[0]);
    for (int i = 1; i < 14; i++) sum = v_fma(sum, rest, v_set(series[i]));
    return v_keep(normal, v_mul(sum, v_bits_up(biased)));
}

/* For finite x >= 0, by log(m) = 2 atanh((m - 1) / (m + 1)) on the mantissa m. */
CNB_INLINE vec v_log(vec x)
{
    mask subnormal = m_less(x, v_set(0x1p-1022));
    vec scaled = v_select(subnormal, v_mul(x, v_set(0x1p54)), x);
    vec power = v_sub(v_or(v_bits_down(scaled), v_set(0x1p52)), v_set(0x1p52 + 1023));
    vec mantissa = v_or(v_and(scaled, v_set(0x1.fffffffffffffp0)), ONE);
    mask high = m_less(v_set(1.4142135623730951), mantissa);
    mantissa = v_select(high, v_mul(mantissa, v_set(0.5)), mantissa);
    power = v_sub(v_add(power, v_keep(high, ONE)), v_keep(subnormal, v_set(54.0)));

    vec ratio = v_div(v_sub(mantissa, ONE), v_add(mantissa, ONE)), square = v_mul(ratio, ratio);
    vec sum = v_set(2.0 / 21);
    for (int odd = 19; odd > 0; odd -= 2) sum = v_fma(sum, square, v_set(2.0 / odd));
    vec result = v_fma(power, v_set(LN2_HIGH), v_fma(power, v_set(LN2_LOW), v_mul(sum, ratio)));
    return v_select(m_equal(x, ZERO), v_set(-HUGE_VAL), result);
}

static void logarithm(double *values, ptrdiff_t count)
{
    ptrdiff_t i = 0;
    for (; i + LANES <= count; i += LANES) v_store(values + i, v_log(v_load(values + i)));
    if (i < count) {
        double last[LANES];
        v_store(last, v_log(v_load_part(values + i, count - i)));
        memcpy(values + i, last, (size_t)(count - i) * sizeof(double));
    }
}
