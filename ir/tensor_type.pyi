from collections.abc import Iterable
from dataclasses import dataclass

from onetui.ir.dims import Dim
from onetui.ir.dtypes import DType
from onetui.ir.types import Quantization, Shape

@dataclass(frozen=True)
class TensorType:
    dtype: DType
    shape: Shape | None  # None when even the rank is unknown
    quant: Quantization | None = None

    @property
    def is_static(self) -> bool: ...
    @property
    def is_quantized(self) -> bool:
        """Whether stored integers stand for real numbers. A float with a range is not."""
    @property
    def dims(self) -> tuple[int, ...]: ...
    @property
    def rank(self) -> int: ...
    @property
    def size(self) -> int: ...
    @property
    def nbytes(self) -> int:
        """The size of its array in memory."""
    @property
    def default_dims(self) -> tuple[int, ...]:
        """The shape with each dynamic dimension at its default."""
    def with_shape(self, shape: Iterable[Dim] | None) -> TensorType: ...
    def admits(self, shape: Shape | None) -> bool:
        """Whether some tensor could have both this type's shape and `shape`."""
