from numpy.typing import ArrayLike

from onetui.kernels_cy.kernel import Kernel

class Activate(Kernel):
    def __init__(self, act: str, count: int) -> None: ...

class Recurrence(Kernel):
    def __init__(
        self,
        steps: int,
        batch: int,
        time_major: bool,
        backward: bool,
        inputs: int,
        gates: int,
        cells: int,
        width: int,
        floats: bool,
        feedback: Kernel,
        projection: Kernel | None,
    ) -> None: ...
    def prepare(
        self,
        act: str,
        clip: float,
        peepholes: ArrayLike | None,
        norms: ArrayLike | None,
        bias: ArrayLike,
    ) -> None: ...
    def prepare_scales(
        self,
        peepholes: ArrayLike,
        norms: ArrayLike,
        cell_exponent: int,
        hidden: float,
        hidden_zero: int,
    ) -> None: ...
