"""Matrix products."""

from __future__ import annotations

from typing import TYPE_CHECKING

from onetui.ir.custom_options import flex_options
from onetui.ir.declaration import op
from onetui.ir.errors import require
from onetui.ir.geometry import broadcast
from onetui.ir.graph import Node, Value
from onetui.ir.ops.layers import accumulated
from onetui.ir.traits import Traits
from onetui.ir.types import Shape

if TYPE_CHECKING:
    from onetui.ir.builder import Builder


def _product_shape(node: Node, adj_x: bool, adj_y: bool) -> Shape:
    x, y = node.input(0), node.input(1)
    require(min(x.rank, y.rank) >= 2, "each operand must have at least 2 dimensions")
    rows, depth = x.dims[:-3:-1] if adj_x else x.dims[-2:]
    height, columns = y.dims[:-3:-1] if adj_y else y.dims[-2:]
    require(depth == height, f"rows of {depth} cannot multiply columns of {height}")
    return *broadcast(x.dims[:-2], y.dims[:-2]), rows, columns


def _product_macs(node: Node) -> int:
    return node.output.type.size * node.input(0).dims[-2 if node["adj_x"] else -1]


@op(
    "batch_matmul",
    "x:number y:number",
    "Multiplies matrices in the last two axes, either transposed first. Other axes broadcast.",
    "z[…,i,j] = Σ x[…,i,k]·y[…,k,j]",
    attrs={"adj_x": False, "adj_y": False, "asymmetric_quantize_inputs": False},
    result=accumulated,
    traits=Traits(layer=True, macs=_product_macs),
)
def batch_matmul(node: Node) -> Shape:
    return _product_shape(node, node["adj_x"], node["adj_y"])


def _declare_tensorflow_product(name: str, meaning: str, flags: tuple[str, str]) -> None:
    def transposed(node: Node) -> tuple[bool, bool]:
        options = flex_options(node)
        return bool(options.get(flags[0])), bool(options.get(flags[1]))

    def expand(b: Builder, node: Node) -> Value:
        adj_x, adj_y = transposed(node)
        return b.batch_matmul(*node.inputs, adj_x=adj_x, adj_y=adj_y)

    formula = "z[…,i,j] = Σ x[…,i,k]·y[…,k,j]"
    declare = op(name, "x:number y:number", meaning, formula, attrs={"options": b""}, expand=expand)
    declare(lambda node: _product_shape(node, *transposed(node)))


_declare_tensorflow_product(
    "custom.MatMul", "TensorFlow's product of two matrices.", ("transpose_a", "transpose_b")
)
_declare_tensorflow_product(
    "custom.BatchMatMulV2", "TensorFlow's product of batches of matrices.", ("adj_x", "adj_y")
)
