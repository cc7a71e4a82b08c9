"""The arena's tail: what TFLite Micro keeps for as long as the interpreter lives.

The sizes are those of its portable kernels with 64-bit pointers, measured on the real runtime.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from onetui.ir import DType, Error, Graph, Module, Node, Value
from onetui.passes.arena.scratch import option, scratch_sizes
from onetui.passes.arena.sizes import POINTER, aligned, element_bytes, tensor_bytes

_ALLOCATOR = 496
_PER_GRAPH, _PER_TENSOR, _PER_OP = 24, 24, 64
_PER_INTERFACE_TENSOR, _QUANTIZATION = 72, 32
_PER_RESOURCE = 48

# By its aligned size in bytes, the ops whose parsed options and kernel state take that much.
_STATE = {
    0: """add_n batch_to_space_nd broadcast_args broadcast_to ceil cos dynamic_update_slice exp
        expand_dims fill floor floor_div floor_mod log logical_and logical_not logical_or maximum
        minimum neg read_variable reverse_v2 round shape sin slice sqrt square transpose
        zeros_like""",
    16: """arg_max arg_min assign_variable cast cumsum gather_nd logistic pack relu6 select_v2
        resize_bilinear resize_nearest_neighbor space_to_batch_nd split split_v tanh unpack""",
    32: """abs call_once dequantize equal greater greater_equal hard_swish if l2_normalization less
        less_equal not_equal prelu quantize relu rsqrt var_handle while""",
    48: "depth_to_space div gather leaky_relu reshape space_to_depth squeeze",
    64: "mean mirror_pad mul pad padv2 reduce_all reduce_max reduce_min sum svdf",
    80: "add average_pool_2d l2_pool_2d max_pool_2d sub",
    96: "concatenation softmax",
    112: "conv_2d depthwise_conv_2d fully_connected squared_difference",
    128: "strided_slice transpose_conv custom.TFLite_Detection_PostProcess",
    192: "batch_matmul",
    256: "elu",
    704: "unidirectional_sequence_lstm",
}
_STATE_BY_OP = {op: size for size, ops in _STATE.items() for op in ops.split()}
_OTHER_STATE = 96


class Tail(NamedTuple):
    structures: int  # of the allocator, the tensors and the ops
    kernels: int  # options, multipliers and tables
    variables: int


def tail(module: Module) -> Tail:
    nodes, graphs = list(module.nodes()), module.graphs.values()
    structures = _ALLOCATOR + _PER_GRAPH * len(graphs) + _PER_OP * len(nodes)
    structures += _PER_TENSOR * sum(map(tensor_count, graphs))
    structures += POINTER * sum(len(scratch_sizes(node)) for node in nodes)
    structures += interface_bytes(module)
    return Tail(structures, sum(map(_kernel_bytes, nodes)), sum(_variable_sizes(module)))


def interface_bytes(module: Module) -> int:
    values = (*module.roots[0].inputs, *module.roots[0].outputs)
    return sum(_PER_INTERFACE_TENSOR + (_QUANTIZATION if v.type.quant else 0) for v in values)


def tensor_count(graph: Graph) -> int:
    intermediates = (node.attrs.get("intermediates", ()) for node in graph.nodes)
    return len(graph.values) + sum(map(len, intermediates))


def variable_name(graph: Graph, handle: Value) -> tuple[str, str] | None:
    """Identifies the resource variable behind a handle, unless the handle is passed in."""
    node = graph.producers.get(handle.id)
    if node is None or node.op != "var_handle":
        return None
    return node.attrs.get("container", ""), node.attrs.get("shared_name", "")


def _variable_sizes(module: Module) -> Iterator[int]:
    resources: dict[object, int] = {}
    for graph in module.graphs.values():
        yield from (aligned(tensor_bytes(v)) for v in graph.values.values() if v.variable)
        for node in graph.nodes:
            if node.op == "assign_variable" and len(node.operands) == 2:
                handle, value = node.operands
                key = variable_name(graph, handle) or handle.id
                resources[key] = max(resources.get(key, 0), tensor_bytes(value))
    yield from (_PER_RESOURCE + aligned(size) for size in resources.values())


def _kernel_bytes(node: Node) -> int:
    try:
        tables = _TABLES[node.op](node) if node.op in _TABLES else []
    except (Error, LookupError):  # an invalid op, which the runtime refuses
        tables = []
    return _STATE_BY_OP.get(node.op, _OTHER_STATE) + sum(map(aligned, tables))


def _channel_multipliers(node: Node) -> list[int]:
    """A multiplier and a shift for each channel. Float convolutions reserve them too."""
    return [4 * node.output.type.default_dims[-1]] * 2


def _dense_multipliers(node: Node) -> list[int]:
    quant = node.input(1).type.quant
    return _channel_multipliers(node) if quant and not quant.per_tensor else []


def _transposed_operands(node: Node) -> list[int]:
    is_transposed = (node["adj_x"], not node["adj_y"])
    return [tensor_bytes(node.input(index)) for index in (0, 1) if is_transposed[index]]


def _fourier_tables(node: Node) -> list[int]:
    return [288 + 5 * option(node, "fft_length") * element_bytes(node.input(0)) // 2]


def _sample_buffers(node: Node, samples: int) -> list[int]:
    """A ring buffer of int16 for each channel, which holds every sample twice."""
    *outer, _ = node.input(0).type.default_dims
    return [aligned(96 + 4 * samples) * math.prod(outer)]


_TABLES: dict[str, Callable[[Node], list[int]]] = {
    "conv_2d": _channel_multipliers,
    "depthwise_conv_2d": _channel_multipliers,
    "transpose_conv": _channel_multipliers,
    "fully_connected": _dense_multipliers,
    "batch_matmul": _transposed_operands,
    "softmax": lambda node: [1026] * 2 if node.input(0).dtype is DType.I16 else [],
    "custom.SignalRfft": _fourier_tables,
    "custom.SignalIrfft": _fourier_tables,
    "custom.SignalFilterBank": lambda node: [8 * (option(node, "num_channels") + 1)],
    "custom.SignalFilterBankSpectralSubtraction": lambda node: [4 * option(node, "num_channels")],
    "custom.SignalFramer": lambda node: _sample_buffers(
        node, option(node, "frame_size") + option(node, "frame_step")
    ),
    "custom.SignalDelay": lambda node: _sample_buffers(
        node, option(node, "delay_length") + node.input(0).type.default_dims[-1]
    ),
    "custom.SignalStacker": lambda node: [96 + 2 * tensor_bytes(node.output)],
    "custom.SignalOverlapAdd": lambda node: [tensor_bytes(node.input(0))],
}
