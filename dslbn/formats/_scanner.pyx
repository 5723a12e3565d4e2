"""The loops of reading: cutting text into tokens, and turning runs of numbers into arrays."""

import numpy as np

cimport numpy as cnp
from libc.stdint cimport int64_t

from dslbn.text cimport END, Text, char_at, read_decimal, substring, text_of

cnp.import_array()

cdef enum:
    MARKS_IN_STATE = 2  # the comma and the parenthesis of an interval


cdef inline bint is_space(unsigned int c) noexcept:
    return c == 32 or 9 <= c <= 13 or c == 0xA0


cdef class Scanner:
    """A cursor in a text. The last token taken lies between `start` and `at`.

    A token is one of the `marks`, a string in double quotes, or a run of any other characters.
    `comment` starts a comment to the line's end; with `//` comes `/* */`.
    """

    cdef readonly str text
    cdef public Py_ssize_t start, at
    cdef Text chars
    cdef Py_ssize_t allowance
    cdef unsigned int comment
    cdef bint[128] marks

    def __init__(self, str text not None, str marks not None, str comment not None, Py_ssize_t most):
        self.allowance = most
        self.text, self.chars = text, text_of(text, len(text))
        self.comment = ord(comment[0]) if comment else END + 1
        self.set_marks(marks)

    cpdef set_marks(self, str marks):
        """From here on, these ASCII characters are tokens of their own."""
        cdef int c
        for c in range(128):
            self.marks[c] = False
        for c in marks.encode("ascii"):
            self.marks[c] = True

    cdef inline unsigned int char(self, Py_ssize_t at) noexcept:
        return char_at(&self.chars, at)

    cdef inline bint starts_comment(self, Py_ssize_t at) noexcept:
        if self.char(at) != self.comment:
            return False
        return self.comment != c'/' or self.char(at + 1) == c'/' or self.char(at + 1) == c'*'

    cdef inline bint ends_word(self, Py_ssize_t at) noexcept:
        cdef unsigned int c = self.char(at)
        return is_space(c) or c == END or (c < 128 and self.marks[c]) or self.starts_comment(at)

    cdef inline unsigned int skip_blank(self) noexcept:
        """Move past spaces and comments, and give the next character. An unclosed comment ends the text."""
        cdef Py_ssize_t at = self.at
        while True:
            while is_space(self.char(at)):
                at += 1
            if not self.starts_comment(at):
                self.at = at
                return self.char(at)
            if self.comment == c'/' and self.char(at + 1) == c'*':
                at += 2
                while at < self.chars.size and not (self.char(at) == c'*' and self.char(at + 1) == c'/'):
                    at += 1
                at = min(at + 2, self.chars.size)
            else:
                while at < self.chars.size and self.char(at) != c'\n':
                    at += 1

    cdef inline bint take_mark(self, unsigned int mark) noexcept:
        if self.skip_blank() != mark:
            return False
        self.start = self.at
        self.at += 1
        return True

    def peek(self):
        """The first character of the next token; empty at the end."""
        cdef unsigned int c = self.skip_blank()
        return "" if c == END else chr(c)

    def accept(self, Py_UCS4 mark):
        """Take the next character if it is `mark`."""
        return self.take_mark(mark)

    def take(self):
        """The next token as it is written; empty at the end. An unclosed string is its opening quote."""
        self.allowance -= 1
        if self.allowance < 0:
            self.exhausted()
        return self.cut()

    cdef str cut(self):
        cdef unsigned int c = self.skip_blank()
        cdef Py_ssize_t at = self.at + (c != END)
        if c == c'"':
            while at < self.chars.size and self.char(at) != c'"':
                at += 2 if self.char(at) == c'\\' else 1
            at = at + 1 if at < self.chars.size else self.at + 1
        elif not self.ends_word(self.at):
            while not self.ends_word(at):
                at += 1
        self.start, self.at = self.at, at
        return substring(&self.chars, self.start, at)

    cdef int take_number(self, double* value) except -1:
        """Take the next token if it is a decimal number."""
        cdef bint negative = self.char(self.at) == c'-'
        cdef Py_ssize_t first = self.at + (negative or self.char(self.at) == c'+')
        cdef Py_ssize_t at = read_decimal(&self.chars, first, value)
        if at == first or not self.ends_word(at):
            return False
        if negative:
            value[0] = -value[0]
        self.start, self.at = self.at, at
        return True

    cdef Py_ssize_t fill(self, double* values, Py_ssize_t most, bint nested) except -1:
        """Take up to `most` numbers, past commas and, if `nested`, parentheses. Give how many there were."""
        cdef Py_ssize_t count = 0
        cdef unsigned int c
        while count < most:
            c = self.skip_blank()
            if (c == c',' and self.marks[c]) or (nested and (c == c'(' or c == c')')):
                self.at += 1
            elif self.take_number(values + count):
                count += 1
            else:
                break
        return count

    def numbers(self, Py_ssize_t most=-1, bint nested=False):
        """The run of numbers that comes next, or its first `most`. Memory follows what the text holds."""
        cdef Py_ssize_t count = 0, room = 0
        cdef cnp.ndarray part
        parts = []
        if most < 0:
            most = self.chars.size
        while count == room and (most or not parts):
            room = min(most, max(256, 4 * room))
            part = np.empty(room)
            count = self.fill(<double*> cnp.PyArray_DATA(part), room, nested)
            parts.append(part[:count])
            most -= count
        return np.concatenate(parts)

    cdef object take_state(self, dict bare, dict quoted):
        """The number of the state that comes next in a row's label. A bare one may be like `a b` or `[0, 1)`."""
        cdef unsigned int c = self.skip_blank()
        cdef Py_ssize_t at = self.at, end
        if c == c'"':
            return quoted.get(self.unquote(self.cut()))
        for _ in range(MARKS_IN_STATE + 1):
            while c != c',' and c != c')' and c != c'\n' and c != END:
                at += 1
                c = self.char(at)
            end = at
            while end > self.at and is_space(self.char(end - 1)):
                end -= 1
            state = bare.get(substring(&self.chars, self.at, end))
            if state is not None:
                self.start, self.at = self.at, end
                return state
            if c == c'\n' or c == END:
                break
            at += 1
            c = self.char(at)
        return bare.get(self.cut())

    def rows(self, list bare not None, list quoted not None, double[:, ::1] table, int64_t[::1] places):
        """Take rows like `(a, b) 0.1, 0.9;` into `table`, noting in `places` where each starts.

        For each parent, `bare` and `quoted` give the state that a label stands for. The result is None,
        or the fault at the last token, with a number: the parent's slot, or the length of the row.
        """
        cdef Py_ssize_t row, slot, count, first
        cdef double spare
        while self.take_mark(c'('):
            first, row = self.start, 0
            for slot in range(len(quoted)):
                state = self.take_state(bare[slot], quoted[slot])
                if state is None:
                    return "state", slot
                row = row * len(<dict> quoted[slot]) + <Py_ssize_t> state
                self.take_mark(c',')
            if not self.take_mark(c')'):
                return "label", 0
            if places[row]:
                self.start = first
                return "twice", 0
            places[row] = first
            if not self.take_mark(c':'):
                self.take_mark(c'=')
            count = self.fill(&table[row, 0], table.shape[1], False)
            while self.fill(&spare, 1, False):
                count += 1
            if not self.take_mark(c';'):
                return "number", 0
            if count != table.shape[1]:
                self.start = first
                return "length", count
        return None

    def unquote(self, str token):
        """What a string token stands for."""
        raise NotImplementedError

    def exhausted(self):
        """Called when more than `most` tokens have been taken."""
        raise NotImplementedError
