from libc.stdint cimport int64_t

from dslbn_exact.loops cimport Axis, Loops, Row
from dslbn_exact.numbers cimport assign, below, number, plus, times

cdef enum Operation:
    SUM  # c += a * b
    MAX  # c = max(c, a * b)
    SET  # c = a * b
    DERIVE  # with the derivative for `c`: da += c * b, db += c * a, totals[state] += a * b * c
    CLEAR  # c = 0


cdef struct Task:
    Operation operation
    bint wide
    Loops* loops
    void* a
    void* b
    void* c
    void* da  # these three may be NULL
    void* db
    void* totals
    int64_t first, last  # blocks, or entries to clear
    int low, high  # states
    bint fresh  # `c`, or else `da`, has not been cleared: the first row to reach an entry sets it


cdef void execute(Task* task) noexcept nogil
cdef bint out_of_range() noexcept nogil


cdef inline void clear(number* values, int64_t count) noexcept nogil:
    cdef int64_t i
    for i in range(count):
        assign(values + i, 0)


cdef inline void combine(number* target, number value, Operation operation) noexcept nogil:
    if operation == SUM:
        target[0] = plus(target[0], value)
    elif operation == MAX:
        target[0] = value if below(target[0], value) else target[0]
    else:
        target[0] = value


cdef inline void multiply_rows(
    Row* row, Row* end, number* a, number* b, number* c, Operation operation
) noexcept nogil:
    while row < end:
        combine(c + row.c, times(a[row.a], b[row.b]), operation)
        row += 1


cdef inline void reduce_rows(
    Loops* loops, number* a, number* b, number* c, Operation operation
) noexcept nogil:
    """As `multiply_rows` where no row is left out, with each entry of `c` set once."""
    cdef Row* row = loops.rows
    cdef Row* end = row + loops.c_size
    cdef Axis axis = loops.bucket
    cdef int64_t state
    cdef number total
    while row < end:
        total = times(a[row.a], b[row.b])
        for state in range(1, axis.size):
            combine(&total, times(a[row.a + state * axis.a], b[row.b + state * axis.b]), operation)
        c[row.c] = total
        row += 1


cdef inline number derive_rows(
    Row* row, Row* end, number* a, number* b, number* c, number* da, number* db, Operation on_da
) noexcept nogil:
    cdef number left, slope, share, total
    assign(&total, 0)
    while row < end:
        left, slope = a[row.a], c[row.c]
        share = times(slope, b[row.b])
        total = plus(total, times(share, left))
        if da != NULL:
            combine(da + row.a, share, on_da)
        if db != NULL:
            combine(db + row.b, times(slope, left), SUM)
        row += 1
    return total


cdef inline number dot(number* a, number* b, number* c, int64_t count) noexcept nogil:
    """The sum of a * b, times `c` unless it is NULL. Four partial sums, whatever the vector width."""
    cdef number sums[4]
    cdef number total
    cdef int64_t i, lane
    clear(&sums[0], 4)
    for i in range(count >> 2):
        for lane in range(4):
            sums[lane] = plus(sums[lane], product_at(a, b, c, 4 * i + lane))
    total = plus(plus(sums[0], sums[2]), plus(sums[1], sums[3]))
    for i in range(count & 3):
        total = plus(total, product_at(a, b, c, count - 1 - i))
    return total


cdef inline number product_at(number* a, number* b, number* c, int64_t i) noexcept nogil:
    return times(a[i], b[i]) if c == NULL else times(times(a[i], b[i]), c[i])
