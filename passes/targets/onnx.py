"""The target whose files are ONNX's."""

from __future__ import annotations

from collections.abc import Sequence

from onetui.ir import Builder, Error, Node, Value
from onetui.ir.declaration import Expansion
from onetui.passes.targets.target import Target

RAISING_PASS = "raise_to_onnx"
OPSET_OPTION = "opset"  # its key in a pass context's options
DEFAULT_OPSET = 21  # the first with int16, int4 and blockwise quantization
OLDEST_OPSET = 13  # the first with a scale for each channel


def check_opset(opset: int) -> int:
    from onetui.ir.onnx.schemas import newest_opset  # importing onnx is slow

    if not (isinstance(opset, int) and OLDEST_OPSET <= opset <= newest_opset("")):
        raise Error(f"the opset must be from {OLDEST_OPSET} to {newest_opset('')}, not {opset}")
    return opset


def _raised(b: Builder, node: Node) -> Sequence[Value]:
    from onetui.ir.onnx.raising import raised
    from onetui.ir.onnx.raising_builder import RaisingBuilder

    inner = RaisingBuilder(DEFAULT_OPSET)
    results = raised(inner, node)
    b.nodes += inner.nodes
    return results


class Onnx(Target):
    name = "onnx"
    runtime = "onnxruntime"

    def format_refusal(self, node: Node) -> str | None:
        return None if node.is_onnx else f"ONNX has no form of {node.op}"

    def decomposition(self, node: Node) -> Expansion | None:
        from onetui.ir.onnx.raising import raisings

        return _raised if node.op in raisings() else super().decomposition(node)

    def legalizing_passes(self, refused: Sequence[Node]) -> list[str]:
        return [RAISING_PASS]
