from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from onetui.kernels_cy.kernel import Kernel

_DType: TypeAlias = np.dtype[Any]
_Shape: TypeAlias = tuple[int, int, int]

class Reduce(Kernel):
    def __init__(
        self,
        shape: _Shape,
        dtype: _DType,
        fold: str,
        scale: float = 1.0,
        zero_points: tuple[int, int] = (0, 0),
    ) -> None: ...

class SlidingFold(Kernel):
    def __init__(
        self, outer: int, window: object, inner: int, dtype: _DType, fold: str
    ) -> None: ...

class QuantizedProduct(Kernel):
    def __init__(
        self,
        shape: _Shape,
        dtype: _DType,
        scales: tuple[float, float],
        zero_points: tuple[int, int],
    ) -> None: ...

class Position(Kernel):
    def __init__(
        self, shape: _Shape, dtype: _DType, index_dtype: _DType, smallest: bool
    ) -> None: ...

class RunningTotal(Kernel):
    def __init__(self, shape: _Shape, dtype: _DType, exclusive: bool, reverse: bool) -> None: ...

class SegmentFold(Kernel):
    def __init__(
        self,
        rows: int,
        inner: int,
        segments: int,
        index_dtype: _DType,
        fold: str,
        initial: NDArray[Any],
    ) -> None: ...

class TopK(Kernel):
    def __init__(
        self, rows: int, length: int, k: int, dtype: _DType, index_dtype: _DType
    ) -> None: ...
