from typing import Any

from numpy.typing import ArrayLike, DTypeLike, NDArray

from onetui.kernels_cy.convolution import Layer
from onetui.kernels_cy.kernel import Kernel

class MatrixProduct(Layer):
    def prepare_product(
        self,
        pairs: NDArray[Any],
        rows: int,
        transposed: bool,
        dtype: DTypeLike,
        right_zero: int,
        low: float,
        high: float,
        rounding: str,
        scales: ArrayLike,
        zero_point: int,
    ) -> None: ...
    def fix_right(self, matrices: NDArray[Any]) -> None: ...

class PlainProduct(Kernel):
    def __init__(
        self,
        pairs: NDArray[Any],
        rows: int,
        depth: int,
        columns: int,
        transposed: bool,
        dtype: DTypeLike,
    ) -> None: ...
