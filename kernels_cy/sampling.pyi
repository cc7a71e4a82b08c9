from onetui.kernels_cy.kernel import Kernel

class Sampler(Kernel):
    blocks: int

class Noise(Sampler):
    def __init__(self, seeds: tuple[int, int], count: int, normal: bool) -> None: ...

class Multinomial(Sampler):
    def __init__(self, seeds: tuple[int, int], batch: int, classes: int, samples: int) -> None: ...
