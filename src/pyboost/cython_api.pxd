# The declarations that your own Cython code cimports. docs/api.md has examples.

cdef class Predictor:
    cdef readonly size_t width    # cells in a row
    cdef readonly size_t answers  # numbers written for a row
    cdef object _owners
    cdef const void* _core

    # Rows lie one after another, as in a C-ordered array from `model.encode`, and so do their
    # answers. These run on the calling thread, and any number of threads may call them at once.
    cdef int score_row(self, const double* row, double* answers) except -1 nogil
    cdef int score_rows(self, const double* rows, size_t count, double* answers) except -1 nogil


cdef class Loss:
    # In `scores`, `g` and `h`, output k of row i is at [k * rows + i]. The engine applies weights.
    cdef void gradients(
        self, const double* y, const double* scores, double* g, double* h,
        size_t rows, size_t outputs,
    ) noexcept nogil

    # Optional: write each row's loss, and return True. Their weighted mean is then the metric.
    cdef bint losses(
        self, const double* y, const double* scores, double* losses, size_t rows, size_t outputs
    ) noexcept nogil
