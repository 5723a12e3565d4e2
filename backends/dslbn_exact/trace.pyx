"""A walk down a collected tree that chooses a state for each variable: the best, or a random one."""

cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint32_t

from dslbn_exact.loops cimport Axis, Loops
from dslbn_exact.numbers cimport Wide, number
from dslbn_exact.numbers cimport assign, below, is_zero, logarithm, narrowed, over, plus, times, widened
from dslbn_exact.passes cimport at
from dslbn_exact.pool cimport Pool
from dslbn_exact.problem cimport Problem, Variable
from dslbn_exact.program cimport CONSTANT, Step
from dslbn_exact.sweep cimport Sweep, fixed_state

import numpy as np

from dslbn.ir.answers import TIE_TOLERANCE

cnp.import_array()


cdef struct Walk:
    uint32_t* entries  # for each step, the chosen entry of its `a` and of its `b`
    int* states  # for each node
    double* uniforms  # for each variable; NULL to choose by rank
    int* ranks  # for each choice in turn: 0 takes the best state, 1 the next best; NULL for all 0
    double* gaps  # for each choice in turn, ln(weight of the next rank / weight of this one); may be NULL
    double closest  # the greatest of those ratios


def best(Sweep sweep):
    """After a maximising collection: the best assignment, and whether another is as good."""
    cdef Walk walk = Walk(NULL, NULL, NULL, NULL, NULL, 0)
    states = walked(sweep, &walk)
    return states, walk.closest >= 1 - TIE_TOLERANCE


def ranked(Sweep sweep, tuple changes):
    """The assignment that goes down one rank at a choice each time that `changes` lists it, and its gaps."""
    cdef cnp.ndarray all_ranks = np.zeros(sweep.program.problem.count, np.int32)
    cdef cnp.ndarray gaps = np.full(sweep.program.problem.count, -INFINITY)
    for choice in changes:
        all_ranks[choice] += 1
    cdef Walk walk = Walk(NULL, NULL, NULL, <int*>all_ranks.data, <double*>gaps.data, 0)
    return walked(sweep, &walk), gaps


def drawn(Sweep sweep, generator, int rows):
    """After a summing collection: rows of states from the posterior."""
    cdef cnp.ndarray uniforms = generator.random((rows, sweep.program.problem.count))
    cdef Walk walk = Walk(NULL, NULL, <double*>uniforms.data, NULL, NULL, 0)
    return walked(sweep, &walk, rows)


cdef walked(Sweep sweep, Walk* walk, cnp.npy_intp rows=1):
    cdef Problem problem = sweep.program.problem
    cdef Pool scratch = Pool()
    cdef cnp.npy_intp[2] shape = [rows, problem.network.nodes]
    cdef cnp.ndarray states = cnp.PyArray_EMPTY(2, shape, cnp.NPY_INT32, 0)
    cdef int node
    walk.entries = <uint32_t*>scratch.take(2 * sweep.program.count * sizeof(uint32_t))
    walk.states = <int*>states.data
    with nogil:
        for _ in range(rows):
            for node in range(shape[1]):
                walk.states[node] = fixed_state(sweep, node)
            if sweep.wide:
                descend(sweep, walk, <Wide**>sweep.spaces)
            else:
                descend(sweep, walk, <double**>sweep.spaces)
            walk.states += shape[1]
            if walk.uniforms != NULL:
                walk.uniforms += problem.count
    return states


cdef void descend(Sweep sweep, Walk* walk, number** spaces) noexcept nogil:
    cdef number* weights = <number*>sweep.totals
    cdef Step* step
    cdef Loops* loops
    cdef Axis* axis
    cdef Variable* variable
    cdef uint32_t entry, digit, a, b
    cdef int i, j, state, choice = 0
    for i in range(sweep.program.count):
        step = &sweep.program.steps[i]
        if not step.wanted:
            continue
        if step.sums and step.a & 7 == step.b & 7 == CONSTANT and sweep.chosen[step.variable] >= 0:
            continue  # an observed leaf
        entry, a, b, loops = walk.entries[step.source] if i else 0, 0, 0, step.loops
        for j in range(loops.axis_count + (not step.sums)):
            axis, digit = &loops.axes[j] if j < loops.axis_count else &loops.bucket, entry
            if axis.size < loops.c_size:
                digit = entry // <uint32_t>axis.c % <uint32_t>axis.size
            a, b = a + digit * axis.a, b + digit * axis.b
        if step.sums:
            axis, state = &loops.bucket, sweep.chosen[step.variable]
            if state < 0:
                for j in range(axis.size):
                    weights[j] = times(at(spaces, step.a)[a + j * axis.a], at(spaces, step.b)[b + j * axis.b])
                if walk.uniforms != NULL:
                    state = draw(weights, axis.size, walk.uniforms[step.variable])
                else:
                    state = choose(weights, axis.size, walk, choice)
                    choice += 1
                variable = &sweep.program.problem.variables[step.variable]
                walk.states[variable.node] = variable.states[state]
            a, b = a + state * axis.a, b + state * axis.b
        walk.entries[2 * i], walk.entries[2 * i + 1] = a, b


cdef inline int draw(number* weights, int count, double uniform) noexcept nogil:
    cdef int state, last = 0
    cdef number point
    for state in range(1, count):
        last = last if is_zero(weights[state]) else state
        weights[state] = plus(weights[state], weights[state - 1])
    assign(&point, uniform)
    point = times(point, weights[count - 1])
    cdef int passed = 0
    for state in range(last):
        passed += not below(point, weights[state])
    return passed


cdef inline int choose(number* weights, int count, Walk* walk, int choice) noexcept nogil:
    cdef number weight, following
    cdef int state = greatest(weights, count, &weight, &following)
    for _ in range(0 if walk.ranks == NULL else walk.ranks[choice]):
        assign(&weights[state], 0)
        state = greatest(weights, count, &weight, &following)
    walk.closest = max(walk.closest, narrowed(over(following, weight)))
    if walk.gaps != NULL and not is_zero(following):
        walk.gaps[choice] = logarithm(over(widened(following), widened(weight)), 0)
    return state


cdef inline int greatest(number* weights, int count, number* first, number* second) noexcept nogil:
    """The first state with the greatest weight. It sets that weight, and the greatest of the others."""
    cdef int state, best = 0
    first[0] = weights[0]
    assign(second, 0)
    for state in range(1, count):
        if below(first[0], weights[state]):
            best, first[0], second[0] = state, weights[state], first[0]
        elif below(second[0], weights[state]):
            second[0] = weights[state]
    return best
