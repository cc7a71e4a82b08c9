from collections.abc import Iterable, Sequence
from typing import Any

from numpy.typing import NDArray

from onetui.kernels_cy.kernel import Kernel

class StridedCopy(Kernel):
    def __init__(
        self, arrays: Sequence[NDArray[Any]], moves: Iterable[tuple[NDArray[Any], Any]]
    ) -> None: ...
