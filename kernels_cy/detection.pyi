from typing import Any, TypeAlias

import numpy as np

from onetui.kernels_cy.kernel import Kernel

_DType: TypeAlias = np.dtype[Any]

class Suppression(Kernel):
    def __init__(self, count: int, limit: int, soft: bool) -> None: ...

class DetectionPostProcess(Kernel):
    def __init__(
        self,
        count: int,
        coordinates: int,
        columns: int,
        operands: list[tuple[_DType, float, int]],
        options: object,
    ) -> None: ...
