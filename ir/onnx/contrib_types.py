"""The result types of ONNX Runtime's own ops, for when their shapes cannot be inferred yet."""

from __future__ import annotations

from onetui.ir.dtypes import DType
from onetui.ir.graph import Node
from onetui.ir.onnx.schemas import domain_and_type
from onetui.ir.types import TensorType

# For each result: its dtype, or the operand that has it. All others are like operand 0.
_DTYPES: dict[str, tuple[int | DType, ...]] = {
    "DequantizeLinear": (1,),
    "EmbedLayerNormalization": (2, DType.I32, 2),
    "MatMulIntegerToFloat": (2,),
    "QGemm": (8,),
    "QLinearConcat": (1,),
    "QLinearWhere": (1,),
    "QuantizeLinear": (2,),
    "SimplifiedLayerNormalization": (1, DType.F32),
    "SkipLayerNormalization": (0, DType.F32, DType.F32),
    "SkipSimplifiedLayerNormalization": (0, DType.F32, DType.F32),
}
_IF_OMITTED = {"QuantizeLinear": DType.U8}


def contrib_types(node: Node) -> list[TensorType]:
    """Returns a type of unknown shape for each result of an op that ONNX has no schema for."""
    name = domain_and_type(node.op)[1]
    sources = dict(enumerate(_DTYPES.get(name, ())))

    def dtype(source: int | DType) -> DType:
        if isinstance(source, DType):
            return source
        operand = node.optional(source)
        return operand.dtype if operand else _IF_OMITTED.get(name, DType.F32)

    return [TensorType(dtype(sources.get(i, 0)), None) for i in range(len(node.outputs) or 1)]
