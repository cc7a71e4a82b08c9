from typing import Any

from numpy.typing import NDArray

def instruction_sets() -> tuple[str, ...]: ...
def instruction_set() -> str: ...

class Kernel:
    sizes: tuple[int, ...]
    scratch_size: int
    failure: str
    def __call__(self, *arrays: NDArray[Any]) -> None: ...
