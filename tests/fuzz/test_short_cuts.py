"""The fast ways through the parser and the compiler against the general one."""

from random import Random

import checks
import pytest

import dslbn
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
