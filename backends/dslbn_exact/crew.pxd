from cpython.object cimport PyObject
from cpython.pythread cimport PyThread_type_lock

from dslbn_exact.kernels cimport Task

cdef enum:
    MOST_HANDS = 31
    WORTH_SHARING = 15000  # a task's work, in about nanoseconds


cdef class Crew:
    cdef list hired
    cdef PyObject* hands[MOST_HANDS]
    cdef int size
    cdef object progress
    cdef double done, total, reported
    cdef bint out_of_range
    cdef bint apart  # whether it works alone for now, and without the GIL

    cdef int hire(self, int count) except -1
    cdef int dismiss(self) except -1
    cdef int perform(self, Task* task, double work) except -1 nogil
    cdef void share(self, Task* task) noexcept nogil
    cdef void together(self, Task* parts, int count) noexcept nogil
    cdef void errand(self) noexcept nogil
    cdef void send(self, int hand, PyObject* worker) noexcept nogil
    cdef bint recall(self, int hand) noexcept nogil
    cdef int advance(self, double work) except -1 nogil


cdef PyThread_type_lock held_lock() except NULL
cdef void wait(PyThread_type_lock lock) noexcept nogil
