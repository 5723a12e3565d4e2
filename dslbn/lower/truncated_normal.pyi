from typing import TypeAlias

from dslbn.ir import Floats

_Numbers: TypeAlias = Floats | float

def log_masses(lows: _Numbers, highs: _Numbers, means: _Numbers, sds: _Numbers) -> Floats: ...
def quantiles(
    levels: Floats, lows: _Numbers, highs: _Numbers, means: _Numbers = 0.0, sds: _Numbers = 1.0
) -> Floats: ...
def standard_moments(lows: Floats, highs: Floats, widths: Floats) -> Floats: ...
