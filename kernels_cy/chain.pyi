from typing import Any

from numpy.typing import ArrayLike

from onetui.kernels_cy.kernel import Kernel

class Chain(Kernel):
    def __init__(self, *steps: tuple[Any, ...]) -> None: ...

class Pick(Kernel):
    def __init__(self, table: ArrayLike, chunks: int, chunk_size: int) -> None: ...
