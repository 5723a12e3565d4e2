"""Answers from the one program that a small network keeps. They take microseconds, so Python stays out."""

cimport numpy as cnp
from libc.math cimport INFINITY, exp

from dslbn_exact.factors cimport Factors, integers, states_of
from dslbn_exact.pool cimport Pool
from dslbn_exact.program cimport Program
from dslbn_exact.sweep cimport Sweep

from dslbn.ir import Joint, Marginals, Modes
from dslbn.ir.answers import TIE_TOLERANCE
from dslbn_exact import trace
from dslbn_exact.planning import planning_work

cnp.import_array()

cdef double SLACK = 1 + 1e-6  # on a bound: far more than its rounding error, or than a tie
cdef object new_tuple = tuple.__new__  # makes a named tuple in a third of the time of its own constructor
cdef tuple AFTER_MARGINALS = tuple(Marginals._field_defaults.values())
cdef tuple AFTER_JOINT = tuple(Joint._field_defaults.values())


cdef class Standing:
    """Its methods are an engine's, and return None where a request needs a plan of its own."""

    cdef object planner
    cdef Program program  # the planner's, once a request has needed it
    cdef Factors factors
    cdef double log_scale
    cdef double runs  # of the program, which take as long as a plan

    def __init__(self, planner, double log_scale):
        self.planner, self.factors, self.log_scale = planner, planner.factors, log_scale

    cpdef Program suited(self, findings, options):
        """The program, if there is one and it can take the request."""
        if findings.log_likelihoods:
            return None
        if self.program is None:
            self.program = self.planner.standing
        if self.program is None or self.program.most_memory > <double>options.memory:
            return None
        return self.program

    cdef Sweep sweep(self, request):
        _, findings, options = <tuple>request
        cdef Program program = self.suited(findings, options)
        return None if program is None else Sweep.__new__(Sweep, program, options, findings.states)

    def marginals(self, request):
        cdef Sweep sweep = self.sweep(request)
        if sweep is None:
            return None
        beliefs = self.factors.select(sweep.distribute()[1], request.nodes)
        return new_tuple(Marginals, (beliefs,) + AFTER_MARGINALS)

    def joint(self, request):
        """Without any finding a plan of its own prunes every node, and gives exactly ln 1."""
        nodes = request.nodes
        cdef Sweep sweep = self.sweep(request) if len(nodes) < 2 else None
        cdef double log_weight
        if sweep is None or not (len(nodes) or sweep.observed):
            return None
        if len(nodes):
            log_weight, beliefs, _ = sweep.distribute()
            table = self.factors.select(beliefs, nodes)
        else:
            log_weight, table = sweep.collect(), cnp.PyArray_EMPTY(0, NULL, cnp.NPY_DOUBLE, 0)
            (<double*>(<cnp.ndarray>table).data)[0] = 1
        return new_tuple(Joint, (table, log_weight + self.log_scale) + AFTER_JOINT)

    def map(self, request):
        nodes = request.nodes
        cdef Sweep sweep = self.sweep(request) if request.options.top == 1 else None
        if sweep is None:
            return None
        if len(nodes) + sweep.observed >= self.factors.nodes and (modes := mode_of_all(sweep, nodes)):
            return modes
        if not self.runs:
            self.runs = planning_work(sweep.program.problem) / (sweep.program.work + 100)
        return mode_of_few(sweep, nodes, self.runs)


cdef mode_of_all(Sweep sweep, nodes):
    """By a maximising collection. None unless every node is among `nodes` or has a finding."""
    cdef cnp.ndarray asked = cnp.PyArray_ContiguousFromAny(nodes, cnp.NPY_INTP, 1, 1)
    cdef cnp.npy_intp* positions = <cnp.npy_intp*>asked.data
    cdef int i, count = len(asked), covered = sweep.observed, total = sweep.program.problem.network.nodes
    for i in range(count):
        covered += sweep.findings[positions[i]] < 0
    if covered < total:
        return None
    cdef double log_total = sweep.collect(), log_best = sweep.collect(True)
    cdef cnp.ndarray everything, best = one_row(count)
    everything, tied = trace.best(sweep)
    for i in range(count):
        (<int*>best.data)[i] = (<int*>everything.data)[positions[i]]
    return one_mode(best, log_best - log_total, tied)


cdef struct Choice:  # one of a few nodes
    int node
    double* left  # for each state, the probability of its assignments that have not been weighed
    int* rivals  # the states that may be in the best assignment, the most probable first
    int count


cdef mode_of_few(Sweep sweep, nodes, double most):
    """By weighing assignments one at a time. None if over `most` could beat that of the likeliest states.

    No assignment is more probable than what is left of any one of its states, which rules most of them out.
    """
    cdef Factors network = sweep.program.problem.network
    cdef int i, number = 0, count = len(nodes)
    if count > most:
        return None
    cdef double log_total, log_weight, weight, log_best = -INFINITY, log_second = -INFINITY, total = 1
    cdef cnp.ndarray beliefs, best = one_row(count)
    log_total, beliefs, _ = sweep.distribute()
    sweep.states = cnp.PyArray_Copy(sweep.states)
    cdef int* states = states_of(sweep.states, network.nodes)
    cdef Pool scratch = Pool()
    cdef int* asked = integers(scratch, nodes)
    cdef Choice* choices = <Choice*>scratch.take(count * sizeof(Choice))
    for i in range(count):
        choices[i] = Choice(asked[i], <double*>beliefs.data + network.starts[asked[i]], NULL, 1)
        start_choice(&choices[i], network.sizes[asked[i]], scratch)

    while number < total:
        if choose(choices, count, number, states) > exp(log_best):
            sweep.observe()
            sweep.propagate(False)
            log_weight = sweep.log_weight(0) - log_total
            weight, log_second = exp(log_weight), max(log_second, min(log_weight, log_best))
            for i in range(count):
                choices[i].left[states[asked[i]]] -= weight
                if log_weight > log_best:
                    (<int*>best.data)[i] = states[asked[i]]
            log_best = max(log_best, log_weight)
        if number == 0:
            for i in range(count):
                total *= add_rivals(&choices[i], network.sizes[asked[i]], exp(log_best))
            if total > most:
                return None
        number += 1
    return one_mode(best, log_best, log_best - log_second <= TIE_TOLERANCE)


cdef int start_choice(Choice* choice, int size, Pool scratch) except -1:
    cdef int state
    choice.rivals = scratch.ints(size, 0)
    for state in range(size):
        choice.left[state] *= SLACK
        if choice.left[state] > choice.left[choice.rivals[0]]:
            choice.rivals[0] = state
    return 0


cdef int add_rivals(Choice* choice, int size, double least) noexcept:
    cdef int state
    for state in range(size):
        if state != choice.rivals[0] and choice.left[state] > least:
            choice.rivals[choice.count] = state
            choice.count += 1
    return choice.count


cdef double choose(Choice* choices, int count, int number, int* states) noexcept:
    """Set the states of the assignment with this number, and return a bound on its probability."""
    cdef double bound = INFINITY
    cdef int i, state
    for i in range(count):
        state, number = choices[i].rivals[number % choices[i].count], number // choices[i].count
        states[choices[i].node], bound = state, min(bound, choices[i].left[state])
    return bound


cdef cnp.ndarray one_row(cnp.npy_intp length):
    cdef cnp.npy_intp[2] shape = [1, length]
    return cnp.PyArray_EMPTY(2, shape, cnp.NPY_INT32, 0)


cdef one_mode(cnp.ndarray states, double log_probability, tied):
    cdef cnp.npy_intp one = 1
    cdef cnp.ndarray logs = cnp.PyArray_EMPTY(1, &one, cnp.NPY_DOUBLE, 0)
    (<double*>logs.data)[0] = min(log_probability, 0)
    return new_tuple(Modes, (states, logs, tied, None))
