from typing import Any

from numpy.typing import NDArray

from onetui.kernels_cy.kernel import Kernel

class BlockwiseProduct(Kernel):
    def __init__(
        self,
        rows: int,
        weights: NDArray[Any],
        scales: NDArray[Any],
        bias: NDArray[Any],
        low: float,
        high: float,
    ) -> None: ...
