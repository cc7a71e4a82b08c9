from collections.abc import Sequence
from typing import Any, TypeAlias

from numpy.typing import NDArray

from onetui.kernels_cy.kernel import Kernel

_Layout: TypeAlias = tuple[tuple[int, ...], int]

def has_loop(name: str) -> bool: ...

class Elementwise(Kernel):
    def __init__(
        self,
        name: str,
        operands: Sequence[_Layout],
        result: _Layout,
        *,
        constants: Sequence[NDArray[Any]] = ...,
        scalar: bool = ...,
        failure: str | None = ...,
        bounds: tuple[float, float] = ...,
        alpha: float = ...,
        zero_points: Sequence[int] = ...,
        rescales: Sequence[tuple[int, int]] = ...,
        headroom: int = ...,
        shortcut: Sequence[int] = ...,
        table: NDArray[Any] | None = ...,
    ) -> None: ...
