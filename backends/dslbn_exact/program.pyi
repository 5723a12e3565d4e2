from dslbn_exact.tree import Tree

class Program:
    tree: Tree
    lanes: int
    work: float
    most_memory: float
    branch_count: int
    def __init__(self, tree: Tree, backward: bool, lanes: int = 1, stretch: float = ...) -> None: ...
    def memory(self, wide: bool = False) -> tuple[float, float]: ...
