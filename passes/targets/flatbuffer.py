"""The targets whose files are TFLite's or Circle's flatbuffers."""

from __future__ import annotations

from collections.abc import Sequence

from onetui.formats.tflite.operators import obstacle
from onetui.formats.tflite.schema import schema
from onetui.ir import Node
from onetui.ir.declaration import Expansion
from onetui.passes.targets.crops import cropped_afterwards, crops_too_far
from onetui.passes.targets.target import Target


class FlatbufferTarget(Target):
    format: str  # the schema's name
    decomposing_pass: str

    def format_refusal(self, node: Node) -> str | None:
        return obstacle(schema(self.format), node)

    def legalizing_passes(self, refused: Sequence[Node]) -> list[str]:
        lowering = ["lower_onnx", "fold_constants"] if any(n.is_onnx for n in refused) else []
        return [*lowering, self.decomposing_pass]


class Circle(FlatbufferTarget):
    name = format = "circle"
    decomposing_pass = "decompose_for_circle"


class Recipe(Circle):
    format = "recipe"


class LiteRt(FlatbufferTarget):
    name = runtime = "litert"
    format = "tflite"
    decomposing_pass = "decompose_for_tflite"

    def runtime_refusal(self, node: Node) -> str | None:
        return (
            "LiteRT does not crop a transposed convolution so far" if crops_too_far(node) else None
        )

    def decomposition(self, node: Node) -> Expansion | None:
        return cropped_afterwards if crops_too_far(node) else super().decomposition(node)
