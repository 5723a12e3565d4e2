"""The loop that finds the combination of states of each plain row."""

import numpy as np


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
