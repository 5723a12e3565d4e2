from dslbn.ir import Floats
from dslbn_gaussian.ragged import Indices

def mix(weights: Floats, moments: Floats, targets: Indices) -> Floats: ...
