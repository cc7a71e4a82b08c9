from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from onetui.kernels_cy.kernel import Kernel

_DType: TypeAlias = np.dtype[Any]

class Resize(Kernel):
    def __init__(
        self, shape: tuple[int, ...], dtype: _DType, rows: NDArray[Any], columns: NDArray[Any]
    ) -> None: ...

class Nearest(Resize): ...
class Bilinear(Resize): ...
