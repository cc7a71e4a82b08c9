"""The targets whose files are TFLite's or Circle's flatbuffers."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from onetui.formats.tflite.operators import obstacle
from onetui.formats.tflite.schema import schema
from onetui.formats.tflite.versions import data_operand
from onetui.ir import DType, Node
from onetui.ir.declaration import Expansion
from onetui.passes.targets.integer_formulas import BOOL_FORMULAS, INTEGER_FORMULAS
from onetui.passes.targets.real_formulas import REAL_FORMULAS
from onetui.passes.targets.retyping import computed_in, exact_substitute
from onetui.passes.targets.target import Target


class FlatbufferTarget(Target):
    format: str  # the schema's name
    decomposing_pass: str

    def format_refusal(self, node: Node) -> str | None:
        return obstacle(schema(self.format), node)

    def decomposition(self, node: Node) -> Expansion | None:
        return super().decomposition(node) or formula(node)

    def legalizing_passes(self, refused: Sequence[Node]) -> list[str]:
        lowering = ["lower_onnx", "fold_constants"] if any(n.is_onnx for n in refused) else []
        return [*lowering, self.decomposing_pass]


def formula(node: Node) -> Expansion | None:
    """Returns the op written with other ops, if there is a formula for its dtype."""
    data = data_operand(node)
    if data is None or data.type.is_quantized:
        return None
    if data.dtype is DType.BOOL:
        return BOOL_FORMULAS.get(node.op)
    if data.dtype.kind in "iu":
        return INTEGER_FORMULAS.get(node.op)
    if data.dtype is DType.F32:
        return REAL_FORMULAS.get(node.op)
    if node.op in REAL_FORMULAS and (wider := exact_substitute(node)):
        return functools.partial(computed_in, wider)
    return None


class Circle(FlatbufferTarget):
    name = format = "circle"
    decomposing_pass = "decompose_for_circle"


class Recipe(Circle):
    format = "recipe"
