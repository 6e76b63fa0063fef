# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""A user's module for the Cython API. Build it with `cythonize -i compiled.pyx`."""

import numpy as np

from libc.math cimport exp

from pyboost.cython_api cimport Loss, Predictor


def score_each(Predictor predictor not None, const double[:, ::1] rows):
    """Scores rows one by one, as a simulation or a server would."""
    if <size_t>rows.shape[1] != predictor.width:
        raise ValueError("the rows have the wrong width")
    cdef double[:, ::1] answers = np.empty((rows.shape[0], predictor.answers))
    cdef Py_ssize_t i
    with nogil:
        for i in range(rows.shape[0]):
            predictor.score_row(&rows[i, 0], &answers[i, 0])
    return np.asarray(answers)


def score_all(Predictor predictor not None, const double[:, ::1] rows):
    if <size_t>rows.shape[1] != predictor.width:
        raise ValueError("the rows have the wrong width")
    cdef double[:, ::1] answers = np.empty((rows.shape[0], predictor.answers))
    with nogil:
        predictor.score_rows(&rows[0, 0], rows.shape[0], &answers[0, 0])
    return np.asarray(answers)


cdef class SquaredError(Loss):
    cdef void gradients(
        self, const double* y, const double* scores, double* g, double* h,
        size_t rows, size_t outputs,
    ) noexcept nogil:
        for i in range(rows):
            g[i] = scores[i] - y[i]
            h[i] = 1


cdef class Poisson(Loss):
    """The model's predictions are then the logarithms of the expected counts."""

    def start(self, y, weights):
        return np.log(np.average(y, weights=weights))

    cdef void gradients(
        self, const double* y, const double* scores, double* g, double* h,
        size_t rows, size_t outputs,
    ) noexcept nogil:
        for i in range(rows):
            h[i] = exp(scores[i])
            g[i] = h[i] - y[i]

    cdef bint losses(
        self, const double* y, const double* scores, double* losses, size_t rows, size_t outputs
    ) noexcept nogil:
        for i in range(rows):
            losses[i] = exp(scores[i]) - y[i] * scores[i]
        return True


cdef class Softmax(Loss):
    """For a classifier with three or more classes, where `y` is the class's index."""

    cdef void gradients(
        self, const double* y, const double* scores, double* g, double* h,
        size_t rows, size_t outputs,
    ) noexcept nogil:
        cdef double total, p
        cdef size_t i, k
        for i in range(rows):
            total = 0
            for k in range(outputs):
                total += exp(scores[k * rows + i])
            for k in range(outputs):
                p = exp(scores[k * rows + i]) / total
                g[k * rows + i] = p - (y[i] == k)
                h[k * rows + i] = 2 * p * (1 - p)
