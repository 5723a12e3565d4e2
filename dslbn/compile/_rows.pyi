from dslbn.ir import Ints

def place(
    labels: list[list[str]], codes: Ints, positions: list[dict[str, int]], choice: Ints, first: int
) -> bool: ...
