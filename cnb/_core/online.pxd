cdef list as_list(values, Py_ssize_t most)
cdef Py_ssize_t class_of(label, dict index) except -2
