"""Characters and decimal numbers of a string, read in place. Every scanner is built on these."""

from cpython.conversion cimport PyOS_string_to_double
from cpython.unicode cimport PyUnicode_DATA, PyUnicode_KIND, PyUnicode_READ, PyUnicode_Substring
from libc.stdint cimport int64_t, uint64_t

cdef enum:
    END = 0x110000  # past the last code point
    EXACT_POWERS = 23  # 1e22 is the last power of ten that a double holds exactly

cdef struct Text:  # valid while `string` is kept alive
    void* string
    void* data
    int kind
    Py_ssize_t size


cdef inline Text text_of(str string, Py_ssize_t end) noexcept:
    return Text(<void*> string, <void*> PyUnicode_DATA(string), PyUnicode_KIND(string), min(end, len(string)))


cdef inline unsigned int char_at(const Text* text, Py_ssize_t at) noexcept:
    return <unsigned int> PyUnicode_READ(text.kind, text.data, at) if at < text.size else END


cdef inline str substring(const Text* text, Py_ssize_t start, Py_ssize_t end):
    return PyUnicode_Substring(<object> text.string, start, end)


cdef inline bint is_digit(unsigned int c) noexcept:
    return c - 48 < 10


cdef inline Py_ssize_t read_decimal(const Text* text, Py_ssize_t start, double* value) except -1:
    """Read a number without a sign. Give its end, which is `start` if there is none."""
    cdef Py_ssize_t at = start, digits = 0, power = 0, exponent = 0
    cdef uint64_t mantissa = 0
    cdef double divisor = 1
    cdef bint point = False, downwards
    while True:
        if is_digit(char_at(text, at)):
            mantissa = mantissa * 10 + (char_at(text, at) - 48)
            digits += 1
            power -= point
        elif char_at(text, at) == c'.' and not point:
            point = True
        else:
            break
        at += 1
    if not digits:
        return start
    if char_at(text, at) | 32 == c'e':
        downwards = char_at(text, at + 1) == c'-'
        at += 1 + (downwards or char_at(text, at + 1) == c'+')
        if not is_digit(char_at(text, at)):
            return start
        while is_digit(char_at(text, at)):
            exponent = min(exponent * 10 + (char_at(text, at) - 48), 10_000)
            at += 1
        power += -exponent if downwards else exponent
    # With both operands exact, one division rounds rightly (Clinger).
    if digits < 20 and mantissa >> 53 == 0 and 0 <= -power < <int> EXACT_POWERS:
        for exponent in range(-power):
            divisor *= 10
        value[0] = <int64_t> mantissa / divisor
    else:
        value[0] = PyOS_string_to_double(substring(text, start, at).encode("ascii"), NULL, NULL)
    return at
