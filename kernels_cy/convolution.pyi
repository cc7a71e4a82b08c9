from typing import Any, Protocol

from numpy.typing import ArrayLike, DTypeLike, NDArray

from onetui.kernels_cy.kernel import Kernel

class _Window(Protocol):
    @property
    def steps(self) -> int: ...

class Layer(Kernel):
    def __init__(
        self,
        batch: int,
        rows: _Window,
        columns: _Window,
        channels: int,
        filters: int,
        dtype: DTypeLike,
        zero_point: int = 0,
    ) -> None: ...
    def prepare(
        self,
        weights: NDArray[Any],
        bias: ArrayLike,
        low: float,
        high: float,
        rounding: str = "fixed_point",
        scales: ArrayLike = 1.0,
        zero_point: int = 0,
    ) -> None: ...
    def prepare_without_weights(self, depth: int, low: float, high: float) -> None: ...

class Convolution(Layer): ...
