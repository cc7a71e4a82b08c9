"""The target whose files are ONNX's."""

from __future__ import annotations

from onetui.ir import Node
from onetui.passes.targets.target import Target


class Onnx(Target):
    name = "onnx"
    runtime = "onnxruntime"

    def format_refusal(self, node: Node) -> str | None:
        return None if node.is_onnx else "onetui does not turn TFLite's ops into ONNX's"
