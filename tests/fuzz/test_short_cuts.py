"""The fast ways through the parser and the compiler against the general one."""

from random import Random
from unittest.mock import patch

import checks
import pytest

import dslbn
from dslbn.compile.bodies import Bodies
from dslbn.errors import Source
from dslbn.syntax import tree
from dslbn.syntax.parser import parse_file

PLAIN = """\
let Sky = {dry, wet}
node Age: {young, "very, old"} ~ [0.25, .75]
node `Blood pressure`: -1..1 ~ [0.5, 0.5, 0]; node Día[1, 2]: Sky ~ [1e-20, 1]  # a comment

node X[1]: {-1, 2.50, 1e3} | `Blood pressure`, Y {
  1, "a b"  -> [0.5, 0.25, 0.25]  # a comment

  -1, "a b" -> [0, 1.0, 0]
  0,"a b"->[ 2.5e-1,0.75 , 0 ]
}
node Y: {"a b"} ~ [1]
node Ill: {false, true} | Age { young -> [0.875, 0.125]; "very, old" -> [0, 1] }
node Z: Sky | Ill, Día[1,2] {
  true, wet  -> [0.1, 0.9]
  false, wet -> [0.2, 0.8]
  true, dry  -> [0.3, 0.7]
  false, dry -> [0.4, 0.6]
}
node W: Sky | X[1] {
  2.5 -> [0.1, 0.9]
  -1  -> [0.2, 0.8]
  else -> dry
}
"""
PATCHES = [*' \n\t,."`{}[]-+01e_#;|\\', "", "", "if", "e-999", "e999", "\xa0", "\x85", "Sky", "true"]


def test_plain_nodes_are_read_in_bulk():
    nodes = [one for one in parse_file(Source("", PLAIN)) if isinstance(one, tree.Node)]
    assert [isinstance(node.body.rows[-1], tree.PlainRows) for node in nodes] == [True] * 7 + [False]
    assert isinstance(nodes[-1].body.rows[0], tree.PlainRows)
    assert dslbn.parse(PLAIN)["Z"].table[..., 0].tolist() == [[0.4, 0.2], [0.3, 0.1]]


@pytest.mark.parametrize("seed", range(4))
def test_damaged_plain_tables(seed):
    random, whole = Random(seed), 0
    for _ in range(60):
        at = random.randrange(len(PLAIN))
        text = PLAIN[:at] + random.choice(PATCHES) + PLAIN[at + random.randrange(3) :]
        whole += checks.same_without_short_cuts(text)
    assert whole >= 3


START = """
let seen = [a = a for a in 1..40]
let y = [i / 4 for i in 1..40]
let sky = [if i < 9 then "dry" else "wet" for i in 1..40]
table drift { dry -> [0.7, 0.3]; wet -> [0.4, 0.6] }
for t in 0..40 { node D[t]: {dry, wet} ~ uniform; node R[t] ~ normal(0, sd = 1) }
"""
LOOPS = [
    "node X[0]: {dry, wet} ~ uniform; for t in 1..30 { node X[t]: {dry, wet} | X[t - 1] ~ drift }",
    "node X[0]: {wet, dry} ~ uniform; for t in 1..30 { node X[t]: {dry, wet} | X[t - 1] ~ drift }",
    "for t in 2..20 { node X[t] ~ normal(R[t - 1] - 2 * R[2 * t], sd = 1); evidence X[t] = y[t + 1] }",
    "for t in 1..30 { node X[t] ~ normal(R[t] - 2 * R[31 - t] + 3 * R[5], sd = 1) }",
    "for t in 1..29 { node X[t] ~ normal(R[t] - 2 * R[30 - t], sd = 1) }",
    "for t in 1..30 { node X[t] ~ normal(R[t] - 2 * R[11], sd = 1); node Y[t] = X[t] > R[21] }",
    "for t in 1..30 { node X[t] ~ normal(R[t] * y[t] + t, sd = 1) }",
    "for t in 1..30 { node X[t] | D[t] { dry -> bernoulli(0.1); wet -> R[t] > 0 }; evidence X[t] = seen[t] }",
    "for t in 1..30 { node X[t] ~ noisy_or(D[t] = wet: 0.5, D[7] = dry: 0.2); evidence X[t] = true }",
    "for t in 1..30 { node X[t]: 0..t ~ uniform; evidence X[t] = 1, D[t] = sky[t] }",
    "for k in {a, b} { for t in 1..20 { node X[k, t]: {dry, wet} | D[t] ~ drift; evidence X[k, t] = wet } }",
    "for t in 1..30 { node X[t]: {dry, wet} | D[t] ~ drift }; replace node X[5..25]: {a, b} ~ uniform",
    "for t in 1..30 { node X[t]: {dry, wet} | D[t] ~ drift }; replace node D[7]: {wet, dry} ~ uniform",
    'for t in 1..30 { node X[t]: {dry, wet, "D[3]"} = D[t] }',
    "for t in 1..30 { evidence D[t] = dry }; query loglik; for t in 1..30 { evidence R[t] = 0 }",
]
WRONG_LOOPS = [
    "for t in 1..30 { node X[t] ~ normcl(R[t], sd = 1) }",
    "for t in 1..30 { node X[t]: {dry, wet} | D[t - 2] ~ drift }",
    "for t in 1..30 { node X[t] | D[t], D[4] ~ bernoulli(0.5) }",
    "for t in 1..30 { node X[t / 2] ~ bernoulli(0.5) }",
    "for t in 1..30 { node X[t * (30 - t)] ~ bernoulli(0.5) }",
    "for t in 30..50 { node D[t] ~ bernoulli(0.5) }",
    "for t in 0..30 { evidence R[t] = y[t] }",
    "for t in 1..30 { evidence D[t] = y[t] }",
    "for t in 1..30 { node X[t] ~ normal(X[t], sd = 1) }",
]


@pytest.mark.parametrize("loop", [*LOOPS, *WRONG_LOOPS])
def test_long_loops(loop):
    assert checks.same_without_short_cuts(START + loop) == (loop in LOOPS)


@pytest.mark.parametrize("loop", LOOPS[:3])
def test_a_regular_loop_compiles_only_a_few_of_its_rounds(loop):
    with patch.object(Bodies, "compile", autospec=True, side_effect=Bodies.compile) as compiled:
        dslbn.parse(START + loop)
    assert compiled.call_count <= 8
