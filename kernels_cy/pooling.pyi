from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from onetui.kernels_cy.kernel import Kernel

_DType: TypeAlias = np.dtype[Any]

class Pool(Kernel):
    def __init__(
        self,
        batch: int,
        rows: object,
        columns: object,
        channels: int,
        dtype: _DType,
        statistic: str,
        low: float,
        high: float,
    ) -> None: ...

class ArgMaxPool(Kernel):
    def __init__(
        self,
        batch: int,
        rows: object,
        columns: object,
        channels: int,
        index_dtype: _DType,
        within: str,
        bounds: NDArray[Any],
    ) -> None: ...

class MaxUnpool(Kernel):
    def __init__(
        self,
        batch: int,
        rows: object,
        columns: object,
        channels: int,
        height: int,
        width: int,
        dtype: _DType,
        index_dtype: _DType,
    ) -> None: ...
