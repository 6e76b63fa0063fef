# cython: language_level=3
"""Score rows, and supply a loss, from Cython code that runs without the GIL."""

from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_New
from libc.math cimport NAN
from libcpp cimport bool


cdef extern from "bindings/c_api.h" namespace "pyboost" nogil:
    const char* kPredictorCapsule
    const char* kLossCapsule

    cdef cppclass CorePredictor "pyboost::Predictor":
        size_t width, answers
        bool score(const CorePredictor&, const double*, size_t, double*) const

    ctypedef struct LossFunctions:
        void* self
        void (*gradients)(
            void*, const double*, const double*, double*, double*, size_t, size_t
        ) noexcept
        bool (*losses)(void*, const double*, const double*, double*, size_t, size_t) noexcept


cdef class Predictor:
    """A fitted model, for scoring without the GIL. Refitting the model does not change it.

    Its answers are a classifier's probabilities or a regressor's predictions, or with `raw`, the
    summed scores.
    """

    def __cinit__(self, model, *, bint raw=False):
        if not hasattr(model, "_compiled_predictor"):
            raise TypeError(f"model must be a pyboost model, not {type(model).__name__}")
        self._owners = forest, capsule = model._compiled_predictor(raw)
        cdef CorePredictor* core = <CorePredictor*>PyCapsule_GetPointer(capsule, kPredictorCapsule)
        self._core, self.width, self.answers = core, core.width, core.answers

    cdef int score_row(self, const double* row, double* answers) except -1 nogil:
        return Predictor.score_rows(self, row, 1, answers)

    cdef int score_rows(self, const double* rows, size_t count, double* answers) except -1 nogil:
        cdef const CorePredictor* core = <const CorePredictor*>self._core
        if not core.score(core[0], rows, count, answers):
            with gil:
                raise MemoryError
        return 0


cdef class Loss:
    """Subclass this in Cython, override `gradients`, and pass an instance as `objective`.

    The engine calls it from several threads at once, and more than once for a row in a round, so
    its results must depend on its arguments alone.
    """

    cdef void gradients(
        self, const double* y, const double* scores, double* g, double* h,
        size_t rows, size_t outputs,
    ) noexcept nogil:
        for i in range(rows * outputs):
            g[i] = h[i] = NAN  # which the engine reports

    cdef bint losses(
        self, const double* y, const double* scores, double* losses, size_t rows, size_t outputs
    ) noexcept nogil:
        return False

    def start(self, y, weights):
        """The score that trees set out from, or one per output. None for the best constant."""
        return None


cdef void _gradients(
    void* loss, const double* y, const double* scores, double* g, double* h,
    size_t rows, size_t outputs,
) noexcept nogil:
    (<Loss>loss).gradients(y, scores, g, h, rows, outputs)


cdef bool _losses(
    void* loss, const double* y, const double* scores, double* losses, size_t rows, size_t outputs
) noexcept nogil:
    return (<Loss>loss).losses(y, scores, losses, rows, outputs)


cdef class _LossHandle:
    """A loss as the core takes it. The capsule is valid while the handle lives."""

    cdef Loss _loss
    cdef LossFunctions _functions
    cdef readonly object capsule

    def __cinit__(self, Loss loss not None):
        self._loss = loss
        self._functions.self = <void*>loss
        self._functions.gradients = _gradients
        self._functions.losses = _losses
        self.capsule = PyCapsule_New(&self._functions, kLossCapsule, NULL)
