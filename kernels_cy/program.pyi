from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from onetui.kernels_cy.kernel import Kernel

class Arena:
    def __buffer__(self, flags: int, /) -> memoryview: ...

class Pool:
    def __init__(self, size: int) -> None: ...
    def take(self) -> Arena: ...

class Program:
    def __init__(
        self, calls: Sequence[tuple[Kernel, Sequence[int | NDArray[Any]]]], scratch_offset: int
    ) -> None: ...
    def run(self, arena: Arena, seconds: list[float] | None = None) -> int: ...
    def repeat(self, arena: Arena, flag: NDArray[Any], seconds: float) -> tuple[int, int]: ...
