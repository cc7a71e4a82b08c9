from numpy.typing import ArrayLike, DTypeLike

from onetui.kernels_cy.kernel import Kernel

class QuantizeRows(Kernel):
    def __init__(self, rows: int, size: int, asymmetric: bool) -> None: ...

class DequantizeRows(Kernel):
    def __init__(self, rows: int, size: int) -> None: ...

class DequantizeSums(Kernel):
    def __init__(
        self,
        batch: int,
        rows: int,
        columns: int,
        scales: ArrayLike,
        bias: ArrayLike,
        low: float,
        high: float,
    ) -> None: ...

class AddBias(Kernel):
    def __init__(
        self, rows: int, columns: int, bias: ArrayLike, low: float, high: float
    ) -> None: ...

class Requantize(Kernel):
    def __init__(
        self,
        rows: int,
        columns: int,
        sums: DTypeLike,
        dtype: DTypeLike,
        bias: ArrayLike,
        low: float,
        high: float,
        rounding: str,
        scales: ArrayLike,
        zero_point: int,
    ) -> None: ...
