from array import array
from collections.abc import Callable

def scan(
    string: str, start: int, limit: int, is_state: Callable[[str], bool] | None
) -> tuple[int, int, list[dict[str, int]], array[int], array[float]]: ...
