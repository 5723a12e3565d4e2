"""The loop over lines like `low, "b" -> [0.2, 0.8]`."""

from array import array

from cpython cimport array as arrays
from libc.math cimport INFINITY

from dslbn.text cimport END, Text, char_at, is_digit, read_decimal, substring, text_of

cdef arrays.array INTS = array("i"), DOUBLES = array("d")


cdef inline Py_ssize_t past_spaces(const Text* text, Py_ssize_t at) noexcept:
    while char_at(text, at) == c' ' or char_at(text, at) == c'\t':
        at += 1
    return at


cdef inline bint is_arrow(const Text* text, Py_ssize_t at) noexcept:
    return char_at(text, at) == c'-' and char_at(text, at + 1) == c'>'


cdef Py_ssize_t past_state(const Text* text, Py_ssize_t at) noexcept:
    """The end of what may be a state: a string, or anything up to a space, a comma or an arrow."""
    cdef bint quoted = char_at(text, at) == c'"'
    cdef unsigned int c
    at += quoted
    while True:
        c = char_at(text, at)
        if quoted and c == c'"':
            return at + 1
        if c == END or c == c'\n' or (not quoted and (c <= c' ' or c == c',' or is_arrow(text, at))):
            return at
        at += 1


cdef Py_ssize_t take_states(const Text* text, Py_ssize_t at, list columns, is_state, arrays.array codes) except -1:
    """Take a row up to its list. Give where that starts, or 0. `columns` number the spellings seen so far."""
    cdef Py_ssize_t column = 0, end
    cdef bint first = not len(codes)
    cdef dict known
    cdef int code
    while True:
        if column == len(columns):
            if not first:
                return 0
            columns.append({})
        known, end = columns[column], past_state(text, at)
        spelling = substring(text, at, end)
        found = known.get(spelling)
        if found is None:
            if not is_state(spelling):
                return 0
            found = known[spelling] = len(known)
        code = found
        arrays.extend_buffer(codes, <char*> &code, 1)
        column += 1
        at = past_spaces(text, end)
        if char_at(text, at) != c',':
            return past_spaces(text, at + 2) if is_arrow(text, at) and column == len(columns) else 0
        at = past_spaces(text, at + 1)


cdef Py_ssize_t take_list(const Text* text, Py_ssize_t at, arrays.array numbers) except -1:
    """Take a list of numbers as the language has them. Give its end, or 0."""
    cdef Py_ssize_t start, end
    cdef unsigned int c, opener = c'['
    cdef double value = 0
    while char_at(text, at) == opener:
        start = past_spaces(text, at + 1)
        end = read_decimal(text, start, &value)
        if end == start or value == INFINITY:
            return 0
        for at in range(start, end):  # a point has a digit after it, and only a zero may come out as 0
            c = char_at(text, at)
            if c | 32 == c'e':
                break
            if (c == c'.' and not is_digit(char_at(text, at + 1))) or (value == 0 and c > c'0'):
                return 0
        arrays.extend_buffer(numbers, <char*> &value, 1)
        at, opener = past_spaces(text, end), c','
    return at + 1 if opener == c',' and char_at(text, at) == c']' else 0


def scan(str string not None, Py_ssize_t start, Py_ssize_t limit, is_state):
    """The run of rows of one shape, each on the next line, that lies between `start` and `limit`.

    The result has its end, the number of rows, the spellings in each column, and for each row the numbers of
    its spellings and its entries. If `is_state` is None, the run is one list with no states before it.
    """
    cdef Text text = text_of(string, limit)
    cdef arrays.array codes = arrays.clone(INTS, 0, False), numbers = arrays.clone(DOUBLES, 0, False)
    cdef Py_ssize_t at = start, end = start, rows = 0, width = 0
    cdef unsigned int after
    cdef list columns = []
    while True:
        if is_state is not None:
            at = take_states(&text, at, columns, is_state, codes)
        at = at and take_list(&text, at, numbers)
        after = char_at(&text, past_spaces(&text, at))
        if not at or after not in (c'\n', c';', c'#', c'}', END):
            break
        width = width or len(numbers)
        if len(numbers) != (rows + 1) * width:
            break
        rows, end = rows + 1, at
        if after != c'\n' or is_state is None:
            break
        at = past_spaces(&text, past_spaces(&text, at) + 1)
    arrays.resize(codes, rows * len(columns))
    arrays.resize(numbers, rows * width)
    return end, rows, columns, codes, numbers
