"""The target whose files are TFLite's, and which TFLite Micro runs on a microcontroller."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from onetui.formats.tflite.versions import data_operand
from onetui.ir import Builder, DType, InvalidNode, Module, Node, Value, constant
from onetui.ir.declaration import Expansion
from onetui.ir.graph import provisional_id
from onetui.ir.inference import infer
from onetui.ir.sparsity import SparseConstant
from onetui.ir.working_sizes import stored_sizes
from onetui.passes.targets import micro_formulas as formulas
from onetui.passes.targets import micro_kernels as kernels
from onetui.passes.targets import ranks
from onetui.passes.targets.crops import cropped_afterwards, has_odd_size
from onetui.passes.targets.flatbuffer import formula
from onetui.passes.targets.obstacles import (
    IN_FLOAT,
    Obstacle,
    TfliteTarget,
    described,
    elements_of,
    fixed_result_obstacles,
    skips_axes,
)
from onetui.passes.targets.retyping import computed_in, exact_substitute

SIGNING_PASS = "convert_uint8_to_int8"
DEQUANTIZING_PASS = "convert_dynamic_range_to_float"
# Forms of the ops that rescale their result on other runtimes.
_RESCALING: dict[str, Expansion] = {
    "concatenation": formulas.joined_in_groups,
    **dict.fromkeys(("relu6", "reduce_max", "reduce_min"), IN_FLOAT),
}


class TfliteMicro(TfliteTarget):
    name = runtime = "tflite-micro"
    decomposing_pass = "decompose_for_micro"

    def first_obstacle(self, node: Node) -> Obstacle | None:
        if node.op not in kernels.OPS:
            return Obstacle(f"TFLite Micro has no {node.op}", _other_ops(node))
        checks = [_storage_obstacles]
        if node.op in kernels.ELEMENTS and data_operand(node) and node.outputs:
            checks += (_dtype_obstacles, _weight_obstacles, _quantization_obstacles)
        if node.decl and node.outputs:
            checks += (_operand_obstacles, _rank_obstacles, _form_obstacles, _shape_obstacles)
        return next((found for check in checks for found in check(node)), None)

    def module_refusal(self, module: Module) -> str | None:
        if "weights_outside" in module.properties:
            return "TFLite Micro does not read weights that are stored after the flatbuffer"
        return None

    def legalizing_passes(self, refused: Sequence[Node]) -> list[str]:
        *lowering, decomposing = super().legalizing_passes(refused)
        return [*lowering, SIGNING_PASS, DEQUANTIZING_PASS, decomposing]


def _data(node: Node) -> Value:
    return data_operand(node) or node.output


def _has_kernel(op: str, elements: str) -> bool:
    return elements in kernels.ELEMENTS.get(op, ())


def _other_ops(node: Node) -> Expansion | None:
    """Returns a form of a node whose op is missing, at least for its dtype."""
    data = data_operand(node)
    if found := formulas.ANY_DTYPE.get(node.op) or (node.decl and node.decl.expand):
        return found
    if data is None or elements_of(data) == "qu8":
        return None  # as int8, it may have a kernel
    if data.type.is_quantized:
        runs_in_float = _has_kernel(node.op, "f32") or (node.op, DType.F32) in formulas.BY_DTYPE
        return IN_FLOAT if runs_in_float and exact_substitute(node) else None
    if found := formulas.BY_DTYPE.get((node.op, data.dtype)):
        return found
    wider = exact_substitute(node)
    if data.dtype is DType.BOOL and node.traits.shares_scale:  # it only moves them
        wider = DType.I8
    if wider and _has_kernel(node.op, str(wider)) and _has_kernel("cast", str(data.dtype)):
        return functools.partial(computed_in, wider)
    return formula(node)


def _with_operands(change: Callable[[Value], Value], b: Builder, node: Node) -> Sequence[Value]:
    """Builds the same op on other operands."""
    inputs = tuple(value and change(value) for value in node.inputs)
    outputs = tuple(Value(provisional_id(), value.type) for value in node.outputs)
    b.nodes.append(Node(node.op, inputs, outputs, node.attrs, node.name))
    return outputs


def _dense(value: Value) -> Value:
    is_sparse = isinstance(value.constant, SparseConstant)
    return constant(value.array, value.type.quant, value.name) if is_sparse else value


def _as_i32(value: Value) -> Value:
    """Narrows constant indices. An end beyond every axis stays beyond it."""
    if value.dtype is not DType.I64 or not value.is_fixed or value.type.is_quantized:
        return value
    return constant(np.clip(value.array, *DType.I32.limits).astype(np.int32), name=value.name)


def _as_i64(value: Value) -> Value:
    return constant(value.array.astype(np.int64), value.type.quant, value.name)


def _storage_obstacles(node: Node) -> Iterator[Obstacle]:
    if any(isinstance(value.constant, SparseConstant) for value in node.operands):
        densified = functools.partial(_with_operands, _dense)
        yield Obstacle("TFLite Micro does not read sparse weights", densified)


def _dtype_obstacles(node: Node) -> Iterator[Obstacle]:
    op, data, result = node.op, _data(node), node.output
    if op == "custom.TFLite_Detection_PostProcess":
        data = next((value for value in node.operands if value.type.is_quantized), data)
        if data.type.is_quantized:
            yield Obstacle("TFLite Micro's detection post-processing takes only f32", IN_FLOAT)
    if not _has_kernel(op, elements_of(data)):
        yield Obstacle(f"TFLite Micro has no {op} for {described(data)}", _other_ops(node))
    if op == "quantize" and str(result.dtype) not in kernels.QUANTIZES_TO[elements_of(data)]:
        yield Obstacle(f"TFLite Micro does not quantize {described(data)} to {result.dtype}")
    if op == "cast" and str(result.dtype) not in kernels.CASTS_TO:
        yield Obstacle(f"TFLite Micro has no cast to {result.dtype}")
    if op in ("arg_max", "arg_min") and result.dtype is not DType.I32:
        advice = "for an output of the model, use the pass set_output_type=int32"
        yield Obstacle(f"TFLite Micro's {op} gives only i32, not {result.dtype}; {advice}")


def _weight_obstacles(node: Node) -> Iterator[Obstacle]:
    op, data = node.op, _data(node)
    if data.dtype is DType.F32 and any(value.type.is_quantized for value in node.operands):
        yield Obstacle(f"TFLite Micro has no dynamic-range {op}, with f32 data and integer weights")
    slots = node.traits.weights
    if op in kernels.LAYERS and slots and (weights := node.optional(slots.weights)):
        quant = weights.type.quant
        if elements_of(weights) not in kernels.WEIGHTS[elements_of(data)]:
            pair = f"{described(data)} data and {described(weights)} weights"
            yield Obstacle(f"TFLite Micro has no {op} for {pair}")
        elif quant and weights.type.is_quantized and quant.block:
            yield Obstacle("TFLite Micro does not read weights that are quantized in blocks")
    bias = node.optional(slots.bias) if slots and slots.bias else None
    needs_wide_bias = data.dtype is DType.I16 and op in kernels.NEEDS_I64_BIAS
    if needs_wide_bias and bias and bias.dtype is DType.I32:
        widened = functools.partial(_with_operands, lambda v: _as_i64(v) if v is bias else v)
        yield Obstacle(f"TFLite Micro's int16 {op} needs an i64 bias", widened)


def _quantization_obstacles(node: Node) -> Iterator[Obstacle]:
    op, data, result = node.op, _data(node), node.output
    tensors = [v for v in (*node.operands, *node.outputs) if v.type.is_quantized]
    if not all(v.type.quant and v.type.quant.per_tensor for v in tensors):
        if op in ("quantize", "dequantize"):
            yield Obstacle(f"TFLite Micro's {op} takes one scale, not one for each channel")
        return
    if result.dtype is data.dtype:
        yield from fixed_result_obstacles("TFLite Micro", kernels.FIXED_RESULTS, node)
    alike = [value for value in tensors if value.dtype is data.dtype]
    is_symmetric = data.dtype is DType.I16 and op in kernels.SYMMETRIC_INT16
    if is_symmetric and any(value.zero_point for value in alike):
        yield Obstacle(f"TFLite Micro's int16 {op} needs the zero point 0", IN_FLOAT)
    keeps_scale = elements_of(data) in kernels.KEEPS_SCALE.get(op, ())
    if keeps_scale and len({(v.scale, v.zero_point) for v in alike}) > 1:
        reason = f"TFLite Micro's {op} needs one scale and zero point for its data and result"
        yield Obstacle(reason, _RESCALING.get(op))
    if op in kernels.LAYERS and data.type.is_quantized and result.dtype is not data.dtype:
        yield Obstacle(f"TFLite Micro's {op} does not turn {data.dtype} into {result.dtype}")


def _operand_obstacles(node: Node) -> Iterator[Obstacle]:
    op, decl = node.op, node.decl
    for index, value in enumerate(node.inputs):
        slot = decl.operand_at(index) if decl else None
        if value is None or slot is None:
            continue
        if index in kernels.CONSTANT_OPERANDS.get(op, ()) and not value.constant:
            yield Obstacle(f"TFLite Micro's {op} needs a constant for its {slot.name}")
        is_wide_index = slot.family == "integral" and value.dtype is DType.I64
        if is_wide_index and op not in kernels.TAKES_I64_INDICES:
            narrowed = functools.partial(_with_operands, _as_i32) if value.is_fixed else None
            yield Obstacle(f"TFLite Micro's {op} needs i32 for its {slot.name}, not i64", narrowed)


def _rank_obstacles(node: Node) -> Iterator[Obstacle]:
    op, limit = node.op, kernels.MAX_RANK.get(node.op)
    rank = max(len(value.type.shape or ()) for value in (*node.operands, *node.outputs))
    is_unlimited = op == "prelu" and node.output.type.is_quantized
    if limit and rank > limit and not is_unlimited:
        workaround = formulas.prelu_by_clamps if op == "prelu" else ranks.ON_FEWER_AXES.get(op)
        yield Obstacle(f"TFLite Micro's {op} takes at most {limit} axes, not {rank}", workaround)


def _form_obstacles(node: Node) -> Iterator[Obstacle]:
    match node.op:
        case "concatenation" if len(node.operands) > kernels.MAX_CONCATENATED:
            reason = f"TFLite Micro concatenates at most {kernels.MAX_CONCATENATED} tensors"
            yield Obstacle(reason, formulas.joined_in_groups)
        case "concatenation" if node["act"] != "none":
            reason = "TFLite Micro's concatenation has no fused activation"
            yield Obstacle(reason, formulas.joined_in_groups)
        case "strided_slice" if not _has_plain_entries(node):
            reason = "TFLite Micro's strided_slice needs one plain begin and end for each axis"
            yield Obstacle(reason, ranks.sliced_axis_by_axis)
        case "reverse_v2" if skips_axes(node.input(0), node.optional(1)):
            yield Obstacle("TFLite Micro reverses only adjacent axes", ranks.reversed_axis_by_axis)
        case "transpose_conv" if has_odd_size(node):
            reason = "TFLite Micro does not give a transposed convolution a result of this size"
            yield Obstacle(reason, cropped_afterwards)
        case "fully_connected" if node["weights_format"] != "default":
            yield Obstacle("TFLite Micro does not read shuffled weights")
        case "svdf" if not node.optional(3):
            yield Obstacle("TFLite Micro's svdf needs a bias", formulas.with_zero_bias)
        case "unidirectional_sequence_lstm":
            yield from _lstm_obstacles(node)


def _has_plain_entries(node: Node) -> bool:
    shape = node.input(0).type.shape
    is_complete = shape is None or node.input(1).type.shape == (len(shape),)
    return is_complete and not (node["ellipsis_mask"] or node["new_axis_mask"] or node["offset"])


def _lstm_obstacles(node: Node) -> Iterator[Obstacle]:
    advice = "; unroll_unidirseqlstm writes a float one with other ops"
    if not node.optional(1):
        yield Obstacle(f"TFLite Micro's LSTM needs an input gate{advice}")
    for index, feature in ((10, "peepholes"), (16, "projection")):
        if node.optional(index):
            yield Obstacle(f"TFLite Micro's LSTM has no {feature}{advice}")
    if node["act"] != "tanh":
        yield Obstacle(f"TFLite Micro's LSTM takes only the activation tanh{advice}")
    if node.optional(21):
        yield Obstacle("TFLite Micro's LSTM does not normalize its gates")


def _at_stored_sizes(value: Value) -> Value:
    return value.with_type(value.type.with_shape(stored_sizes(value)))


def _shape_obstacles(node: Node) -> Iterator[Obstacle]:
    """TFLite Micro infers no shapes. It trusts the sizes in the file, also of dynamic axes."""
    if node.graphs or not node.is_pure:
        return
    stored = node.mapped(_at_stored_sizes)
    start, advice = "TFLite Micro infers no shapes", "fix the inputs' shapes with --shape"
    try:
        types = infer(stored)
    except InvalidNode as error:
        if not all(value.type.is_static for value in node.operands):
            yield Obstacle(f"{start}, and at the sizes in the file {error}; {advice}")
        return
    for value, type in zip(stored.outputs, types, strict=False):
        if node.traits.only_moves and not type.is_static:
            type = stored.input(0).type  # the shape is computed, but not the number of elements
        if value.type.size == 0:
            yield Obstacle(f"TFLite Micro has no empty tensors, and the file stores {value.type}")
        elif type.is_static and type.size != value.type.size:
            stores = f"the file stores {value.type} for {type.size} elements"
            yield Obstacle(f"{start}, and {stores}; {advice}")
