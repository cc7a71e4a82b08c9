"""Non-max suppression."""

from __future__ import annotations

from onetui.ir import DType, Node, require
from onetui.ir.ops.detection import DetectionOptions
from onetui.kernels_cy.detection import DetectionPostProcess, Suppression
from onetui.runtime.binding import Binding, Native, kernel
from onetui.runtime.binding_support import QUANTIZABLE


@kernel("non_max_suppression_v4", "non_max_suppression_v5", on=(DType.F32,))
def suppression(node: Node) -> Binding:
    reads = (0, 1, *range(3, len(node.inputs)))
    for value in map(node.input, reads):
        require(value.dtype is DType.F32, f"there is no kernel for f32 with {value.dtype}")
    soft = node.op.endswith("v5")
    return Native(Suppression(node.input(1).dims[0], node.output.dims[0], soft), reads)


@kernel("custom.TFLite_Detection_PostProcess", on=(DType.F32, *QUANTIZABLE))
def detection_post_process(node: Node) -> Binding:
    operands = [
        (v.dtype.numpy, *((v.scale, v.zero_point) if v.type.is_quantized else (1.0, 0)))
        for v in node.operands
    ]
    (_, count, coordinates), columns = node.input(0).dims, node.input(1).dims[2]
    options = DetectionOptions.of(node)
    return Native(DetectionPostProcess(count, coordinates, columns, operands, options), (0, 1, 2))
