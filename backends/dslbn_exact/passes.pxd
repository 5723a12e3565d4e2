from cpython.object cimport PyObject
from cpython.pythread cimport PyThread_type_lock

from dslbn_exact.crew cimport MOST_HANDS
from dslbn_exact.steps cimport Worker


cdef class Passes(Worker):
    cdef list team  # the other workers, on which the hands run branches
    cdef PyObject* workers[MOST_HANDS]  # the same, for use without the GIL
    cdef PyObject* leader  # of such a worker
    cdef PyThread_type_lock turn  # guards `next_branch`
    cdef int next_branch

    cdef int enlist(self, int count) except -1
    cdef int attempt(self, bint backward) except -1 nogil
    cdef int run_branches(self) except -1 nogil
