"""Matrix products."""

from __future__ import annotations

import math

import numpy as np

from onetui.ir import Array, DType, Node, TensorType, Value, require
from onetui.ir.dtypes import BYTES
from onetui.kernels_cy.chain import Chain, Pick
from onetui.kernels_cy.kernel import Kernel
from onetui.kernels_cy.matmul import MatrixProduct, PlainProduct
from onetui.kernels_cy.rescale import DequantizeSums, QuantizeRows, Requantize
from onetui.runtime.arithmetic import Arithmetic
from onetui.runtime.arithmetic.rounding import SUMS, OutputStage, Rounding, output_stage
from onetui.runtime.binding import Binding, Native, kernel
from onetui.runtime.binding_support import filled
from onetui.runtime.linear import POINT, ConvGeometry, Filters, linear, zero_point, zeros_and_scales

_PLAIN = (DType.F64, DType.I32, DType.I64, DType.U32, DType.U64)


@kernel("batch_matmul", on=(DType.F32, DType.I16, *BYTES, *_PLAIN), rounds=True)
def batch_matmul(node: Node, arithmetic: Arithmetic) -> Binding:
    if node.input(0).dtype in BYTES and node.output.dtype is DType.I32:
        node = node.mapped(_as_stored)  # LiteRT multiplies the bytes, and ignores quantization
    x, y, result = node.input(0), node.input(1), node.output
    if x.type.size == 0:  # sums without terms
        return filled(node, result.zero_point if result.type.is_quantized else 0)
    # A hybrid product quantizes at run time, so each result row needs its own row of `x`.
    hybrid = x.dtype is DType.F32 and y.dtype.kind in "iu"
    batch = result.dims[:-2] if hybrid else x.dims[:-2]
    rounding = arithmetic.layer_rounding(node)
    reads: tuple[int, ...]
    if x.dtype not in _PLAIN and y.constant and math.prod(y.dims[:-2]) == 1:
        product, reads = _dense(node, rounding), (0,)
    else:
        product = _Products(node, batch, rounding).kernel()
        reads = tuple(range(len(product.sizes) - 1))
    if node["adj_x"] or math.prod(batch) != math.prod(x.dims[:-2]):
        pick = _rows_of(x, node["adj_x"], batch)
        product = Chain((pick, 0, "rows"), (product, "rows", *reads[1:], len(reads)))
    return Native(product, reads)


def _as_stored(value: Value) -> Value:
    return value.with_type(TensorType(value.dtype, value.type.shape))


def _rows_of(x: Value, transposed: bool, batch: tuple[int, ...]) -> Kernel:
    table = np.arange(x.type.size).reshape(x.dims)
    table = table.swapaxes(-1, -2) if transposed else table
    table = np.broadcast_to(table, batch + table.shape[-2:])
    return Pick(table, x.type.size, x.dtype.numpy.itemsize)


def _dense(node: Node, rounding: Rounding) -> Kernel:
    """With one constant matrix on the right, the batch is only more rows."""
    x, y = node.input(0), node.input(1)
    axis = y.rank - 2 if node["adj_y"] else y.rank - 1
    filters = Filters.of(y, None, x.dtype, axis=axis).reshaped(1, 1, -1)
    depth = filters.weights.shape[3]
    geometry = ConvGeometry.of_rows(x.type.size // depth, depth)
    return linear(geometry, filters, x, node.output, "none", rounding)


class _Products:
    """Builds the kernel for a right operand that is not one constant matrix.

    `batch` is the batch shape of the left operand, whose matrices are not transposed.
    """

    def __init__(self, node: Node, batch: tuple[int, ...], rounding: Rounding) -> None:
        self.rounding = rounding
        self.node = node
        self.x, self.y = node.input(0), node.input(1)
        self.result = node.output
        self.rows, self.columns = self.result.dims[-2:]
        self.depth = self.x.dims[-2 if node["adj_x"] else -1]
        self.left_rows = math.prod(batch) * self.rows
        self.result_rows = self.result.type.size // self.columns
        if math.prod(self.y.dims[:-2]) == 1:
            batch = ()
            self.rows = self.left_rows
        numbered = (np.arange(math.prod(b)).reshape(b) for b in (batch, self.y.dims[:-2]))
        self.pairs: Array = np.stack(np.broadcast_arrays(*numbered), -1).reshape(-1, 2)

    def kernel(self) -> Kernel:
        x, y, result = self.x, self.y, self.result
        if x.dtype is y.dtype is result.dtype and x.dtype in (DType.F32, *_PLAIN):
            return self._packed(x.dtype, SUMS) if x.dtype is DType.F32 else self._plain()
        if x.dtype is DType.F32 and y.dtype is DType.I8:
            return self._hybrid()
        integers = y.dtype in BYTES or x.dtype is y.dtype is DType.I16
        require(
            integers and x.dtype in (DType.I16, *BYTES),
            f"there is no kernel for {x.dtype} with {y.dtype} into {result.dtype}",
        )
        scale = np.array([y.scale if y.type.is_quantized else 1], np.float32)
        stage = output_stage(x, scale, result, "none", self.rounding.mode)
        if x.dtype in BYTES and (result.dtype in BYTES or stage is SUMS):
            return self._packed(x.dtype, stage)
        if y.dtype is DType.I16:
            require(zero_point(x) == zero_point(y) == 0, "the zero points must be 0")
            product, sums = self._plain(), DType.I64
        else:
            largest = max(abs(limit - zero_point(y)) for limit in y.dtype.limits)
            fits = x.dtype in BYTES or self.depth * largest < 2**16
            require(fits, f"sums of {self.depth} terms of i16 need one constant right operand")
            product, sums = self._packed(x.dtype, SUMS), DType.I32
        finish = Requantize(
            self.result_rows, self.columns, sums.numpy, result.dtype.numpy, 0, *stage
        )
        operands = tuple(range(len(product.sizes) - 1))
        return Chain((product, *operands, "sums"), (finish, "sums", len(operands)))

    def _plain(self) -> Kernel:
        shape = self.rows, self.depth, self.columns
        return PlainProduct(self.pairs, *shape, self.node["adj_y"], self.x.dtype.numpy)

    def _packed(self, left: DType, stage: OutputStage) -> Kernel:
        shape = self.left_rows, POINT, POINT, self.depth, self.columns
        product = MatrixProduct(*shape, left.numpy, zero_point(self.x))
        transposed, dtype, zero = self.node["adj_y"], self.y.dtype.numpy, zero_point(self.y)
        product.prepare_product(self.pairs, self.rows, transposed, dtype, zero, *stage)
        if self.y.constant:
            product.fix_right(self.y.array)
        return product

    def _hybrid(self) -> Kernel:
        axis = self.y.rank - 2 if self.node["adj_y"] else self.y.rank - 1
        zeros, scales = zeros_and_scales(self.y, axis)
        if scales.size > 1:
            require(not zeros.any(), f"the zero points of {self.y} must be 0")
            self.y = _as_stored(self.y)
        rows, product = self.result_rows, self._packed(DType.I16, SUMS)
        rest = tuple(range(1, len(product.sizes)))
        finish = DequantizeSums(rows, 1, self.columns, scales, 0, -np.inf, np.inf)
        return Chain(
            (QuantizeRows(rows, self.depth, self.rounding.asymmetric), 0, "quantized", "scales"),
            (product, "quantized", *rest),
            (finish, "scales", rest[-1]),
        )
