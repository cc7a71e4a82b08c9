from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from onetui.kernels_cy.kernel import Kernel

_DType: TypeAlias = np.dtype[Any]

class Softmax(Kernel):
    def __init__(
        self, rows: int, length: int, dtype: _DType, beta: float, logarithm: bool
    ) -> None: ...

class ByteSoftmax(Kernel):
    def __init__(
        self,
        rows: int,
        length: int,
        dtype: _DType,
        target_dtype: _DType,
        scale: float,
        logarithm: bool,
    ) -> None: ...

class Int16Softmax(Kernel):
    def __init__(
        self, rows: int, length: int, scale: float, exps: NDArray[Any], reciprocals: NDArray[Any]
    ) -> None: ...

class UnitLength(Kernel):
    def __init__(self, rows: int, length: int, dtype: _DType, zero_point: int = 0) -> None: ...

class LocalResponse(Kernel):
    def __init__(
        self,
        rows: int,
        length: int,
        dtype: _DType,
        radius: int,
        bias: float,
        alpha: float,
        beta: float,
    ) -> None: ...
