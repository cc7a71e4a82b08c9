from collections.abc import Sequence
from typing import Any

import numpy as np

from onetui.kernels_cy.kernel import Kernel

class Gather(Kernel):
    def __init__(
        self,
        batch: int,
        outer: int,
        dims: Sequence[int],
        size: int,
        count: int,
        index_dtype: np.dtype[Any],
    ) -> None: ...

class ScatterAdd(Kernel):
    def __init__(
        self,
        dims: Sequence[int],
        width: int,
        dtype: np.dtype[Any],
        count: int,
        index_dtype: np.dtype[Any],
    ) -> None: ...

class Overwrite(Kernel):
    def __init__(
        self,
        dims: Sequence[int],
        part: Sequence[int],
        dtype: np.dtype[Any],
        index_dtype: np.dtype[Any],
    ) -> None: ...
