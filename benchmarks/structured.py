"""Structured models on one core: a long HMM from parsing to JSON, against hmmlearn, and noisy-OR diagnosis.

`--networks` is a folder with `diagnosis.bn`.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import common
import numpy as np
from common import format_ratio, format_seconds, print_header, print_row

import dslbn

STEPS = (10_000, 100_000)
SYMBOLS = 6
SPRINKLER = Path(__file__).parents[1] / "examples" / "sprinkler.bn"


class Hmm:
    """Random tables and readings, and the model as a user would write it."""

    def __init__(self, states: int, steps: int) -> None:
        rng = np.random.default_rng(1)
        self.move = 0.7 * np.eye(states) + 0.3 * rng.dirichlet(np.ones(states), states)
        self.emit = rng.dirichlet(np.ones(SYMBOLS), states)
        self.readings = rng.integers(SYMBOLS, size=steps)
        move, emit = (
            "; ".join(f"{s} -> {row}" for s, row in enumerate(t.tolist())) for t in (self.move, self.emit)
        )
        self.chain = f"""
            table move {{ {move} }}
            node X[1]: 0..{states - 1} ~ uniform
            for t in 2..{steps} {{ node X[t]: 0..{states - 1} | X[t - 1] ~ move }}
        """
        self.text = f"""{self.chain}
            table emit {{ {emit} }}
            for t in 1..{steps} {{ node Y[t]: 0..{SYMBOLS - 1} | X[t] ~ emit }}
        """


def diagnosis(arguments: argparse.Namespace) -> None:
    files = SPRINKLER, arguments.networks / "diagnosis.bn"
    small, wide = np.min([[common.run_command(file)[0] for file in files] for _ in range(7)], axis=0)
    print_header("sprinkler.bn", "diagnosis.bn", "Ratio")
    print_row(format_seconds(small), format_seconds(wide), f"{wide / small:.2f}")
    print()


def whole_command(_: argparse.Namespace) -> None:
    """All marginals and `loglik`, with the readings in a CSV file."""
    print_header("Steps", "Time", "Peak memory")
    for steps in STEPS:
        hmm = Hmm(4, steps)
        with tempfile.TemporaryDirectory() as folder:
            np.savetxt(Path(folder, "y.csv"), hmm.readings, "%d", header="y", comments="")
            questions = f"for t in 1..{steps} {{ evidence Y[t] = y[t] }}\nquery marginals\nquery loglik"
            Path(folder, "hmm.bn").write_text(f'let y = column("y.csv", "y")\n{hmm.text}\n{questions}')
            seconds, megabytes, answers = common.run_command(Path(folder, "hmm.bn"))
        assert len(answers[0]["value"]) == 2 * steps
        print_row(f"{steps:,}", format_seconds(seconds), f"{megabytes:.0f} MB")
    print()


def against_hmmlearn(_: argparse.Namespace) -> None:
    """hmmlearn runs in its faster mode, with scaling. Our times include reading the dict of findings."""
    from hmmlearn.hmm import CategoricalHMM

    print_header(
        "Task", "States", "Steps", "hmmlearn", "dslbn, first call", "later calls", "Later ÷ hmmlearn"
    )
    for states, steps in ((2, STEPS[1]), (4, STEPS[0]), (4, STEPS[1]), (32, STEPS[1])):
        hmm, peer = Hmm(states, steps), CategoricalHMM(states, implementation="scaling")
        peer.startprob_, peer.transmat_, peer.emissionprob_ = np.full(states, 1 / states), hmm.move, hmm.emit
        model, column = dslbn.parse(hmm.text), hmm.readings[:, None]
        evidence = {f"Y[{t}]": str(y) for t, y in enumerate(hmm.readings, 1)}
        found = []
        for task, ours, theirs in (
            ("smoothing", model.marginals, peer.predict_proba),
            ("Viterbi", model.map, peer.decode),
        ):
            first, result = common.timed(partial(ours, evidence))
            peers, later = (
                common.best_time(partial(theirs, column)),
                common.best_time(partial(ours, evidence)),
            )
            times = map(format_seconds, (peers, first, later))
            print_row(task, str(states), f"{steps:,}", *times, format_ratio(later / peers))
            found.append(result)
        np.testing.assert_allclose(
            found[0].to_numpy()[: states * steps], peer.predict_proba(column).ravel(), 1e-8
        )
        np.testing.assert_allclose(
            found[1].log_probability, peer.decode(column)[0] - peer.score(column), 1e-8
        )
    print()


def gaussian_emissions(_: argparse.Namespace) -> None:
    """Smoothing with real readings, each of which reaches the junction tree as a likelihood."""
    from hmmlearn.hmm import GaussianHMM

    steps, hmm, peer = STEPS[1], Hmm(2, STEPS[1]), GaussianHMM(2, implementation="scaling")
    peer.startprob_, peer.transmat_ = np.full(2, 0.5), hmm.move
    peer.means_, peer.covars_ = np.array([[0.0], [2.0]]), np.ones((2, 1))
    emit = "node Y[t] | X[t] { 0 -> normal(0, sd = 1); 1 -> normal(2, sd = 1) }"
    model = dslbn.parse(f"{hmm.chain}\nfor t in 1..{steps} {{ {emit} }}")
    readings = np.random.default_rng(1).normal(1, 1.5, (steps, 1))
    evidence = {f"Y[{t}]": y for t, y in enumerate(readings.ravel().tolist(), 1)}
    first, result = common.timed(partial(model.marginals, evidence))
    np.testing.assert_allclose(result.to_numpy(), peer.predict_proba(readings).ravel(), 1e-8)
    peers = common.best_time(partial(peer.predict_proba, readings))
    later = common.best_time(partial(model.marginals, evidence))
    print_header("Gaussian emissions, steps", "hmmlearn", "dslbn, first call", "later calls")
    print_row(f"{steps:,}", *map(format_seconds, (peers, first, later)))
    print()


PARTS = {
    "diagnosis": diagnosis,
    "command": whole_command,
    "hmmlearn": against_hmmlearn,
    "emissions": gaussian_emissions,
}

if __name__ == "__main__":
    parser = common.parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=list(PARTS), default=list(PARTS))
    arguments = parser.parse_args()
    common.use_one_core()
    for part in arguments.parts:
        PARTS[part](arguments)
