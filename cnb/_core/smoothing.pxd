from libc.stdint cimport uint8_t


# Tables of terms have a line of `stride` numbers for each value or column. Shapes are trusted.
cdef void fill_log_shares(const double[:, ::1] counts, const Py_ssize_t[::1] starts,
                          const double[::1] pseudo, bint pool_empty, double* totals, double* logs,
                          Py_ssize_t stride) noexcept nogil
cdef double fill_gaussian_parameters(const double[:, :, :] moments, const double[::1] shares,
                                     double[:, ::1] overall, double[:, ::1] means,
                                     double[:, ::1] variances, uint8_t[::1] varies) noexcept nogil
cdef void fill_normal_terms(const double[:, ::1] means, const double[:, ::1] variances,
                            const uint8_t[::1] varies, double* mean, double* factor, double* base,
                            Py_ssize_t stride) noexcept nogil
cdef void fill_poisson_rates(const double[:, :, ::1] totals, const double[::1] alpha, double m,
                             double* rates, Py_ssize_t stride) noexcept nogil
