from onetui.kernels_cy.kernel import Kernel

class RealFourier(Kernel):
    def __init__(self, batch: int, rows: int, columns: int, height: int, width: int) -> None: ...
