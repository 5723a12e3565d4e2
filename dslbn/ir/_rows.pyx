"""The loops over the rows of a table that is being read: placing them, and rescaling them."""

import numpy as np

from libc.math cimport INFINITY, fabs


def place(list labels not None, const int[:, ::1] codes, list positions not None, choice, int first):
    """Write the number of each row, counted from `first`, into its cell of `choice`.

    Column c of a row has the state `positions[c][labels[c][codes[row, c]]]`. If one is unknown or a cell is
    taken, `choice` is left as it was and the result is False.
    """
    cdef int[::1] cells = choice.reshape(-1)
    cdef Py_ssize_t[::1] places = np.zeros(codes.shape[0], np.intp)
    cdef Py_ssize_t row, column, undone
    cdef list states
    cdef dict known
    for column in range(codes.shape[1]):
        known = positions[column]
        states = [known.get(label) for label in labels[column]]
        if None in states:
            return False
        for row in range(codes.shape[0]):
            places[row] = places[row] * len(known) + <Py_ssize_t> states[codes[row, column]]
    for row in range(codes.shape[0]):
        if cells[places[row]] >= 0:
            for undone in range(row):
                cells[places[undone]] = -1
            return False
        cells[places[row]] = first + row
    return True


def rescale(double[:, ::1] rows, double tolerance):
    """Make each row sum to 1. Give the row that was furthest from it, and how far.

    A row that is further than `tolerance`, or has a negative entry, is left as it is and ends the work.
    """
    cdef Py_ssize_t row, column, worst = 0
    cdef double total, gap, widest = 0
    with nogil:
        for row in range(rows.shape[0]):
            total = 0
            for column in range(rows.shape[1]):
                total += rows[row, column] if rows[row, column] >= 0 else INFINITY
            gap = fabs(total - 1)
            if gap > widest:
                worst, widest = row, gap
            if gap > tolerance:
                break
            # A sum that is off by rounding alone stays, so that a file read and written keeps its digits.
            if gap > 2.3e-16 * rows.shape[1]:
                for column in range(rows.shape[1]):
                    rows[row, column] /= total
    return worst, widest
