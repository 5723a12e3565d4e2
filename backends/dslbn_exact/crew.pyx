"""Long work in slices: each is shared between threads, and between two of them Ctrl-C is heard."""

from cpython.exc cimport PyErr_CheckSignals
from cpython.pythread cimport (
    NOWAIT_LOCK,
    WAIT_LOCK,
    PyThread_acquire_lock,
    PyThread_allocate_lock,
    PyThread_free_lock,
    PyThread_release_lock,
    PyThread_type_lock,
)
from libc.stdint cimport int64_t

from dslbn_exact.kernels cimport DERIVE, execute, out_of_range

cdef double SLICE = 1e7  # work, in about nanoseconds
cdef int SPINS = 30000  # steps follow each other faster than a sleeping thread wakes


cdef class Hand:
    """A thread that performs a task each time that `start` is released, and then releases `finish`."""

    cdef PyThread_type_lock start, finish
    cdef Task task
    cdef PyObject* worker  # instead of the task, a crew whose errand to run
    cdef bint out_of_range, dismissed
    cdef object thread

    def __cinit__(self):
        self.start = held_lock()
        self.finish = held_lock()

    def __dealloc__(self):
        if self.start != NULL:
            PyThread_free_lock(self.start)
        if self.finish != NULL:
            PyThread_free_lock(self.finish)

    def serve(self):
        with nogil:
            out_of_range()
            wait(self.start)
            while not self.dismissed:
                if self.worker == NULL:
                    execute(&self.task)
                else:
                    (<Crew>self.worker).errand()
                self.out_of_range = out_of_range()
                PyThread_release_lock(self.finish)
                wait(self.start)


cdef class Crew:
    """No two threads add to the same number, and each sum keeps its order, so the digits are those of one."""

    cdef int hire(self, int count) except -1:
        from threading import Thread

        cdef Hand hand
        self.hired = [Hand() for _ in range(min(count, MOST_HANDS))]
        for hand in self.hired:
            hand.thread = Thread(target=hand.serve, daemon=True)
            self.hands[self.size] = <PyObject*>hand
            self.size += 1
            try:
                hand.thread.start()
            except RuntimeError:  # the system has no more threads
                self.size -= 1
                break
        return 0

    cdef int dismiss(self) except -1:
        if not self.size:
            return 0
        cdef list hired = self.hired[: self.size]
        cdef Hand hand
        self.size = 0
        for hand in hired:
            hand.dismissed = True
            PyThread_release_lock(hand.start)
        for hand in hired:
            if hand.thread.is_alive():
                hand.thread.join()
            hand.thread = None
        return 0

    cdef int perform(self, Task* task, double work) except -1 nogil:
        cdef int64_t count = task.last, stride = max(1, <int64_t>(count * min(1, SLICE / work)))
        while task.first < count:
            task.last = min(count, task.first + stride)
            if self.size and work > WORTH_SHARING and not self.apart:
                self.share(task)
            else:
                execute(task)
            self.advance(work * (task.last - task.first) / count)
            task.first = task.last
        return 0

    cdef void share(self, Task* task) noexcept nogil:
        """Blocks write to their own part of a product, and states to their own part of a derivative."""
        cdef Task parts[MOST_HANDS + 1]
        cdef bint by_state = task.operation == DERIVE and task.loops.states > 1
        cdef int64_t count = task.high - task.low if by_state else task.last - task.first
        cdef int i, ways = min(count, self.size + 1)
        if task.operation == DERIVE and not by_state and not (task.fresh and task.db == NULL):
            ways = 1  # outside the buckets, only a transposition has blocks that do not overlap
        if by_state and count % ways == 1 and task.da != NULL and task.db != NULL:
            count -= 1  # the odd state's two derivatives go to two threads
            parts[0] = parts[1] = task[0]
            parts[0].low = parts[1].low = task.high - 1
            parts[0].da = parts[1].db = NULL
            self.together(parts, 2)
        for i in range(ways):
            parts[i] = task[0]
            if by_state:
                parts[i].low = task.low + count * i // ways
                parts[i].high = task.low + count * (i + 1) // ways
            else:
                parts[i].first = task.first + count * i // ways
                parts[i].last = task.first + count * (i + 1) // ways
        self.together(parts, ways)

    cdef void together(self, Task* parts, int count) noexcept nogil:
        cdef int i
        for i in range(count - 1):
            (<Hand>self.hands[i]).task = parts[i]
            self.send(i, NULL)
        execute(&parts[count - 1])
        for i in range(count - 1):
            if not self.recall(i):
                execute(&parts[i])

    cdef void errand(self) noexcept nogil:
        """What a worker does on a thread of its own."""

    cdef void send(self, int hand, PyObject* worker) noexcept nogil:
        (<Hand>self.hands[hand]).worker = worker
        PyThread_release_lock((<Hand>self.hands[hand]).start)

    cdef bint recall(self, int hand) noexcept nogil:
        """Wait for a hand. False if it has not begun: it is asleep, or has no core."""
        if PyThread_acquire_lock((<Hand>self.hands[hand]).start, NOWAIT_LOCK):
            return False
        wait((<Hand>self.hands[hand]).finish)
        self.out_of_range |= (<Hand>self.hands[hand]).out_of_range
        return True

    cdef int advance(self, double work) except -1 nogil:
        self.done += work
        if self.done - self.reported > SLICE and not self.apart:
            self.reported = self.done
            self.out_of_range |= out_of_range()
            with gil:
                PyErr_CheckSignals()
                if self.progress is not None:
                    self.progress(min(1.0, self.done / self.total))
            out_of_range()
        return 0


cdef PyThread_type_lock held_lock() except NULL:
    cdef PyThread_type_lock lock = PyThread_allocate_lock()
    if lock == NULL:
        raise MemoryError
    PyThread_acquire_lock(lock, NOWAIT_LOCK)
    return lock


cdef void wait(PyThread_type_lock lock) noexcept nogil:
    for _ in range(SPINS):
        if PyThread_acquire_lock(lock, NOWAIT_LOCK):
            return
    PyThread_acquire_lock(lock, WAIT_LOCK)
