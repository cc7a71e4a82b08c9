"""The scratch buffers that TFLite Micro's portable kernels request. Each lives for one op."""

from __future__ import annotations

from collections.abc import Callable

from onetui.ir import DType, Error, Node
from onetui.ir.custom_options import flex_options
from onetui.passes.arena.sizes import POINTER, element_bytes, element_count, tensor_bytes


def scratch_sizes(node: Node) -> list[int]:
    """Returns the size of each buffer, in the order of the requests."""
    try:
        return _SCRATCH[node.op](node) if node.op in _SCRATCH else []
    except (Error, LookupError):  # an invalid op, which the runtime refuses before it plans
        return []


def option(node: Node, name: str) -> int:
    """Returns a size among a custom op's options. The runtime reads a missing one as 0."""
    found = flex_options(node).get(name)
    return max(found, 0) if isinstance(found, int) else 0


def _unpacked_weights(node: Node) -> list[int]:
    weights = node.input(1)
    return [element_count(weights)] if weights.dtype is DType.I4 else []


def _transposed_convolution(node: Node) -> list[int]:
    accumulator = {DType.I8: 4, DType.I16: 8}.get(node.input(2).dtype)
    if accumulator is None:
        return []
    sizes = [accumulator * element_count(node.output)]
    if (bias := node.optional(3)) and bias.dtype is DType.I16:
        sizes.append(accumulator * element_count(bias))
    return sizes


def _index_per_axis(node: Node) -> int:
    return 4 * len(node.input(0).type.default_dims)


def _reduction(node: Node) -> list[int]:
    return [_index_per_axis(node), 4 * element_count(node.input(1))]


def _summing_reduction(node: Node) -> list[int]:
    if node.input(0).dtype in (DType.I8, DType.I16):
        return [4 * element_count(node.output), *_reduction(node)]
    return _reduction(node)


def _svdf(node: Node) -> list[int]:
    batch, filters = node.input(0).type.default_dims[0], node.input(1).type.default_dims[0]
    if node.input(0).dtype is DType.F32:
        return [4 * batch * filters]
    return [4 * batch * filters, 4 * element_count(node.output)]


def _detection(node: Node) -> list[int]:
    boxes = node.input(0).type.default_dims[1]
    detections = option(node, "max_detections")
    classes = option(node, "num_classes")
    words_per_box = [1, 1, detections, detections, 1, detections]
    words_per_box += [max(classes, detections), min(boxes, detections)]
    scores = 4 * element_count(node.input(1))
    return [boxes, 16 * boxes, scores, *(4 * boxes * words for words in words_per_box)]


_LSTM_CELL_STATE = 19
_SCRATCH: dict[str, Callable[[Node], list[int]]] = {
    "add_n": lambda node: [POINTER * len(node.inputs)],
    "conv_2d": _unpacked_weights,
    "depthwise_conv_2d": _unpacked_weights,
    "fully_connected": _unpacked_weights,
    "transpose_conv": _transposed_convolution,
    "mean": _summing_reduction,
    "sum": _summing_reduction,
    "reduce_all": _reduction,
    "reduce_max": _reduction,
    "reduce_min": _reduction,
    "mirror_pad": lambda node: [_index_per_axis(node)] * 2,
    "svdf": _svdf,
    "unidirectional_sequence_lstm": lambda node: [tensor_bytes(node.input(_LSTM_CELL_STATE))] * 4,
    "custom.SignalRfft": lambda node: [option(node, "fft_length") * element_bytes(node.input(0))],
    "custom.TFLite_Detection_PostProcess": _detection,
}
