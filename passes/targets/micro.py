"""The target whose files are TFLite's, and which TFLite Micro runs on a microcontroller."""

from __future__ import annotations


from onetui.formats.tflite.versions import data_operand
from onetui.ir import Module, Node, Value
from onetui.passes.targets import micro_kernels as kernels
from onetui.passes.targets.flatbuffer import FlatbufferTarget
from onetui.passes.targets.litert import Obstacle
from onetui.passes.targets.micro_kernels import resolver_method

__all__ = ["TfliteMicro", "resolver_method"]


class TfliteMicro(FlatbufferTarget):
    name = runtime = "tflite-micro"
    format = "tflite"
    decomposing_pass = "decompose_for_tflite"

    def runtime_refusal(self, node: Node) -> str | None:
        found = _first_obstacle(node)
        return found.reason if found else None

    def module_refusal(self, module: Module) -> str | None:
        if "weights_outside" in module.properties:
            return "TFLite Micro does not read weights that are stored after the flatbuffer"
        return None


def _elements(value: Value) -> str:
    return f"q{value.dtype}" if value.type.is_quantized else str(value.dtype)


def _first_obstacle(node: Node) -> Obstacle | None:
    if node.op not in kernels.OPS:
        return Obstacle(f"TFLite Micro has no {node.op}")
    data = data_operand(node)
    if data and node.op in kernels.ELEMENTS and _elements(data) not in kernels.ELEMENTS[node.op]:
        return Obstacle(f"TFLite Micro has no {node.op} for {_elements(data)}")
    return None
