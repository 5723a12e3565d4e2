"""The two passes over a program: its branches are collected before the trunk, and distributed after it."""

from cpython.pythread cimport PyThread_free_lock, PyThread_release_lock

from dslbn_exact.crew cimport held_lock, wait
from dslbn_exact.kernels cimport out_of_range
from dslbn_exact.program cimport KEPT, SPACES, Span


cdef class Passes(Worker):
    def __dealloc__(self):
        if self.turn != NULL:
            PyThread_free_lock(self.turn)

    cdef int enlist(self, int count) except -1:
        """Make the other workers, which have no memory yet."""
        cdef int i
        if self.turn == NULL:
            self.turn = held_lock()
            PyThread_release_lock(self.turn)
        self.team = [Passes() for _ in range(count)]
        for i in range(count):
            self.workers[i] = <PyObject*>self.team[i]
        return 0

    cdef int attempt(self, bint backward) except -1 nogil:
        """False if the numbers have left their range."""
        cdef int i
        out_of_range()
        self.shift = self.done = self.reported = 0
        self.out_of_range = self.backward = False
        self.run_branches()
        for i in reversed(range(self.program.branch_count + 1)):
            self.run_span(&self.program.trunk[i])
        cdef double shift = self.shift
        if backward and self.program.steps[0].wanted and not self.failed():
            self.turn_back()
            for i in range(self.program.branch_count + 1):
                self.run_span(&self.program.trunk[i])
            self.run_branches()
        self.shift = shift
        return not self.failed()

    cdef int run_branches(self) except -1 nogil:
        """Each worker takes the next branch until none is left. Between two, this one hears Ctrl-C."""
        cdef int i, count = min(self.size, self.program.workers - 1)
        if not self.program.branch_count:
            return 0
        self.next_branch = 0
        for i in range(count):
            follow(<Passes>self.workers[i], self)
            self.send(i, self.workers[i])
        try:
            while take_branch(self, self):
                self.advance(0)
        finally:
            while claim_branch(self) != NULL:
                pass
            for i in range(count):
                self.recall(i)
                self.shift += (<Passes>self.workers[i]).shift
                self.done += (<Passes>self.workers[i]).done
                self.out_of_range |= (<Passes>self.workers[i]).out_of_range
        return 0

    cdef void errand(self) noexcept nogil:
        while take_branch(self, <Passes>self.leader):
            pass


cdef void follow(Passes worker, Passes leader) noexcept nogil:
    """Give a worker all but the stacks and the totals, which are its own."""
    cdef int space
    for space in range(KEPT, SPACES):
        worker.spaces[space] = leader.spaces[space]
    worker.leader, worker.wide = <PyObject*>leader, leader.wide
    worker.maximise, worker.backward = leader.maximise, leader.backward
    worker.chosen, worker.shifts = leader.chosen, leader.shifts
    worker.beliefs, worker.posteriors = leader.beliefs, leader.posteriors
    worker.shift = worker.done = 0
    worker.out_of_range = False


cdef Span* claim_branch(Passes leader) noexcept nogil:
    wait(leader.turn)
    cdef int branch = leader.next_branch
    leader.next_branch += 1
    PyThread_release_lock(leader.turn)
    return &leader.program.branches[branch] if branch < leader.program.branch_count else NULL


cdef bint take_branch(Passes worker, Passes leader) noexcept nogil:
    cdef Span* branch = claim_branch(leader)
    if branch != NULL:
        worker.apart = True
        worker.run_span(branch)
        worker.apart = False
    return branch != NULL
