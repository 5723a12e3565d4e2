"""Coverage-guided fuzzing with atheris: python tests/fuzz/fuzz.py TARGET [FOLDER] -max_total_time=60

The target is `bn` or a reader, such as `bif`. It stops at the first file that breaks a rule of checks.py.
"""

import shutil
import sys
import tempfile
import warnings
from functools import partial
from importlib import import_module
from pathlib import Path
from random import Random

import atheris
from plausible import DATA, ODDITIES, plausible

TARGET = sys.argv.pop(1)
with atheris.instrument_imports(include=["dslbn" if TARGET == "bn" else "dslbn.formats"]):
    import checks

    from dslbn import formats, limits

    module = import_module(f"dslbn.formats.{TARGET}")


def check_language(model, data):
    model.write_bytes(data)
    checks.answers(model)
    checks.formats(data.decode(errors="replace"))
    checks.same_without_short_cuts(data.decode(errors="replace"))


def mutate(data, size, seed):
    """Half the changes swap a whole word, since changed bytes seldom get past the parser."""
    random, words = Random(seed), data.split(b" ")
    if random.random() < 0.5:
        return atheris.Mutate(data, size)
    words[random.randrange(len(words))] = random.choice([*words, *map(str.encode, ODDITIES)])
    return b" ".join(words)[:size]


warnings.simplefilter("error", RuntimeWarning)
limits.MODEL_ENTRIES = limits.MODEL_STATES = limits.Limit(20_000, "entries or states, to keep each run short")
with tempfile.TemporaryDirectory() as folder, checks.few_samples():
    corpus = Path(folder, "corpus")
    corpus.mkdir()
    if TARGET == "bn":
        check = partial(check_language, Path(folder, "model.bn"))
        Path(folder, "data.csv").write_text(DATA)
        for number in range(30):
            (corpus / str(number)).write_text(plausible(Random()))
    else:
        check = partial(checks.reads, module)
        for sample in (Path(__file__).parents[1] / "formats" / "samples").iterdir():
            if formats.READERS[sample.suffix] == TARGET:
                shutil.copy(sample, corpus)
    atheris.Setup([*sys.argv, str(corpus)], check, custom_mutator=mutate)
    atheris.Fuzz()
