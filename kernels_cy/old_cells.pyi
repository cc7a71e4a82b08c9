from numpy.typing import ArrayLike

from onetui.kernels_cy.kernel import Kernel

class BasicCell(Kernel):
    def __init__(self, batch: int, cells: int, floats: bool) -> None: ...

class ByteGateCell(Kernel):
    def __init__(
        self,
        batch: int,
        cells: int,
        clip: int,
        to_bytes: ArrayLike,
        zeros: ArrayLike,
        to_gates: ArrayLike,
        norms: ArrayLike,
        norm_scales: ArrayLike,
        bias: ArrayLike,
    ) -> None: ...
