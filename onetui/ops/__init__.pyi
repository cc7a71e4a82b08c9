# Written by scripts/generate_reference.py; do not edit.
# ruff: noqa
# fmt: off
# A Value is never an ArrayLike, though a subclass could be.
# mypy: disable-error-code="overload-overlap"
from collections.abc import Sequence
from typing import Any, Literal, overload

from numpy.typing import ArrayLike, DTypeLike

from onetui.ir import Array, DType, Quantization, Value
from onetui.model import Model
from onetui.ops.graphs import GraphBuilder as GraphBuilder, constant as constant, graph as graph, name_scope as name_scope

@overload
def abs(input: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Drops each element's sign.\n\ny = |x|\n\ninput: floating or integral"""
@overload
def abs(input: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Drops each element's sign.\n\ny = |x|\n\ninput: floating or integral"""
@overload
def acos(input: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """The angle that has this cosine.\n\ny = acos(x)\n\ninput: floating"""
@overload
def acos(input: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """The angle that has this cosine.\n\ny = acos(x)\n\ninput: floating"""
@overload
def acosh(input: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """The inverse of cosh.\n\ny = ln(x + √(x² − 1))\n\ninput: floating"""
@overload
def acosh(input: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """The inverse of cosh.\n\ny = ln(x + √(x² − 1))\n\ninput: floating"""
@overload
def add(a: ArrayLike, b: ArrayLike, *, act: Literal['none', 'relu', 'relu_n1_to_1', 'relu6', 'tanh', 'sign_bit'] = ..., pot_scale_int16: bool = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Adds two tensors.\n\ny = act(a + b)\n\na: number, b: number"""
@overload
def add(a: Value | ArrayLike, b: Value | ArrayLike, *, act: Literal['none', 'relu', 'relu_n1_to_1', 'relu6', 'tanh', 'sign_bit'] = ..., pot_scale_int16: bool = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Adds two tensors.\n\ny = act(a + b)\n\na: number, b: number"""
@overload
def add_n(*inputs: ArrayLike, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Adds any number of tensors of one shape.\n\ny = x₀ + x₁ + …\n\ninputs...: number"""
@overload
def add_n(*inputs: Value | ArrayLike, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Adds any number of tensors of one shape.\n\ny = x₀ + x₁ + …\n\ninputs...: number"""
@overload
def arg_max(input: ArrayLike, axis: ArrayLike, *, output_type: DType | DTypeLike = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Finds where the largest element along an axis is. The first of equals wins.\n\ny = the first i with x[…, i, …] = max of x\n\ninput: number or bool, axis: integral"""
@overload
def arg_max(input: Value | ArrayLike, axis: Value | ArrayLike, *, output_type: DType | DTypeLike = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Finds where the largest element along an axis is. The first of equals wins.\n\ny = the first i with x[…, i, …] = max of x\n\ninput: number or bool, axis: integral"""
@overload
def arg_min(input: ArrayLike, axis: ArrayLike, *, output_type: DType | DTypeLike = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Finds where the smallest element along an axis is. The first of equals wins.\n\ny = the first i with x[…, i, …] = min of x\n\ninput: number or bool, axis: integral"""
@overload
def arg_min(input: Value | ArrayLike, axis: Value | ArrayLike, *, output_type: DType | DTypeLike = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Finds where the smallest element along an axis is. The first of equals wins.\n\ny = the first i with x[…, i, …] = min of x\n\ninput: number or bool, axis: integral"""
@overload
def asin(input: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """The angle that has this sine.\n\ny = asin(x)\n\ninput: floating"""
@overload
def asin(input: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """The angle that has this sine.\n\ny = asin(x)\n\ninput: floating"""
@overload
def asinh(input: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """The inverse of sinh.\n\ny = ln(x + √(x² + 1))\n\ninput: floating"""
@overload
def asinh(input: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """The inverse of sinh.\n\ny = ln(x + √(x² + 1))\n\ninput: floating"""
@overload
def assign_variable(variable: ArrayLike, value: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> tuple[Array, ...]:
    """Stores a tensor in a variable.\n\n*variable = value\n\nvariable: resource, value"""
@overload
def assign_variable(variable: Value | ArrayLike, value: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> tuple[Value, ...]:
    """Stores a tensor in a variable.\n\n*variable = value\n\nvariable: resource, value"""
@overload
def atan(input: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """The angle that has this tangent.\n\ny = atan(x)\n\ninput: floating"""
@overload
def atan(input: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """The angle that has this tangent.\n\ny = atan(x)\n\ninput: floating"""
@overload
def atan2(a: ArrayLike, b: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """The angle of the point (b, a), from −π to π.\n\ny = arg(b + a·i)\n\na: floating, b: floating"""
@overload
def atan2(a: Value | ArrayLike, b: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """The angle of the point (b, a), from −π to π.\n\ny = arg(b + a·i)\n\na: floating, b: floating"""
@overload
def atanh(input: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """The inverse of tanh.\n\ny = ln((1 + x) / (1 − x)) / 2\n\ninput: floating"""
@overload
def atanh(input: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """The inverse of tanh.\n\ny = ln((1 + x) / (1 − x)) / 2\n\ninput: floating"""
@overload
def average_pool_2d(input: ArrayLike, *, filter: int | Sequence[int] = ..., stride: int | Sequence[int] = ..., padding: Literal['valid', 'same'] = ..., act: Literal['none', 'relu', 'relu_n1_to_1', 'relu6', 'tanh', 'sign_bit'] = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Takes the mean of each window of a channels-last image. Padding does not count.\n\ny[n,h,w,c] = act(mean of x[n, h·stride + i, w·stride + j, c])\n\ninput: number"""
@overload
def average_pool_2d(input: Value | ArrayLike, *, filter: int | Sequence[int] = ..., stride: int | Sequence[int] = ..., padding: Literal['valid', 'same'] = ..., act: Literal['none', 'relu', 'relu_n1_to_1', 'relu6', 'tanh', 'sign_bit'] = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Takes the mean of each window of a channels-last image. Padding does not count.\n\ny[n,h,w,c] = act(mean of x[n, h·stride + i, w·stride + j, c])\n\ninput: number"""
@overload
def batch_matmul(x: ArrayLike, y: ArrayLike, *, adj_x: bool = ..., adj_y: bool = ..., asymmetric_quantize_inputs: bool = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Multiplies matrices in the last two axes, either transposed first. Other axes broadcast.\n\nz[…,i,j] = Σ x[…,i,k]·y[…,k,j]\n\nx: number, y: number"""
@overload
def batch_matmul(x: Value | ArrayLike, y: Value | ArrayLike, *, adj_x: bool = ..., adj_y: bool = ..., asymmetric_quantize_inputs: bool = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Multiplies matrices in the last two axes, either transposed first. Other axes broadcast.\n\nz[…,i,j] = Σ x[…,i,k]·y[…,k,j]\n\nx: number, y: number"""
@overload
def batch_to_space_nd(input: ArrayLike, block_shape: ArrayLike, crops: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Interleaves separate images into the blocks of one, then crops it.\n\nuncropped[n, h·B + i, w·B + j] = x[(i·B + j)·N + n, h, w]\n\ninput, block_shape: integral, crops: integral"""
@overload
def batch_to_space_nd(input: Value | ArrayLike, block_shape: Value | ArrayLike, crops: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Interleaves separate images into the blocks of one, then crops it.\n\nuncropped[n, h·B + i, w·B + j] = x[(i·B + j)·N + n, h, w]\n\ninput, block_shape: integral, crops: integral"""
@overload
def bidirectional_sequence_lstm(input: ArrayLike, forward_input_to_input: ArrayLike | None = ..., forward_input_to_forget: ArrayLike | None = ..., forward_input_to_cell: ArrayLike | None = ..., forward_input_to_output: ArrayLike | None = ..., forward_recurrent_to_input: ArrayLike | None = ..., forward_recurrent_to_forget: ArrayLike | None = ..., forward_recurrent_to_cell: ArrayLike | None = ..., forward_recurrent_to_output: ArrayLike | None = ..., forward_cell_to_input: ArrayLike | None = ..., forward_cell_to_forget: ArrayLike | None = ..., forward_cell_to_output: ArrayLike | None = ..., forward_input_bias: ArrayLike | None = ..., forward_forget_bias: ArrayLike | None = ..., forward_cell_bias: ArrayLike | None = ..., forward_output_bias: ArrayLike | None = ..., forward_projection: ArrayLike | None = ..., forward_projection_bias: ArrayLike | None = ..., backward_input_to_input: ArrayLike | None = ..., backward_input_to_forget: ArrayLike | None = ..., backward_input_to_cell: ArrayLike | None = ..., backward_input_to_output: ArrayLike | None = ..., backward_recurrent_to_input: ArrayLike | None = ..., backward_recurrent_to_forget: ArrayLike | None = ..., backward_recurrent_to_cell: ArrayLike | None = ..., backward_recurrent_to_output: ArrayLike | None = ..., backward_cell_to_input: ArrayLike | None = ..., backward_cell_to_forget: ArrayLike | None = ..., backward_cell_to_output: ArrayLike | None = ..., backward_input_bias: ArrayLike | None = ..., backward_forget_bias: ArrayLike | None = ..., backward_cell_bias: ArrayLike | None = ..., backward_output_bias: ArrayLike | None = ..., backward_projection: ArrayLike | None = ..., backward_projection_bias: ArrayLike | None = ..., forward_output_state: ArrayLike | None = ..., forward_cell_state: ArrayLike | None = ..., backward_output_state: ArrayLike | None = ..., backward_cell_state: ArrayLike | None = ..., auxiliary: ArrayLike | None = ..., forward_auxiliary_to_input: ArrayLike | None = ..., forward_auxiliary_to_forget: ArrayLike | None = ..., forward_auxiliary_to_cell: ArrayLike | None = ..., forward_auxiliary_to_output: ArrayLike | None = ..., backward_auxiliary_to_input: ArrayLike | None = ..., backward_auxiliary_to_forget: ArrayLike | None = ..., backward_auxiliary_to_cell: ArrayLike | None = ..., backward_auxiliary_to_output: ArrayLike | None = ..., *, act: Literal['none', 'relu', 'relu_n1_to_1', 'relu6', 'tanh', 'sign_bit'] = ..., asymmetric_quantize_inputs: bool = ..., cell_clip: float = ..., proj_clip: float = ..., intermediates: Sequence[Any] = ..., time_major: bool = ..., merge_outputs: bool = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> tuple[Array, ...]:
    """Runs two long short-term memory layers along a sequence, one from each end.\n\ncₜ = f·cₜ₋₁ + i·g, hₜ = o·act(cₜ); i, f, o = logistic(W·xₜ + R·hₜ₋₁ + b), g = act(…)\n\ninput: number, forward_input_to_input?: number, forward_input_to_forget?: number, forward_input_to_cell?: number, forward_input_to_output?: number, forward_recurrent_to_input?: number, forward_recurrent_to_forget?: number, forward_recurrent_to_cell?: number, forward_recurrent_to_output?: number, forward_cell_to_input?: number, forward_cell_to_forget?: number, forward_cell_to_output?: number, forward_input_bias?: number, forward_forget_bias?: number, forward_cell_bias?: number, forward_output_bias?: number, forward_projection?: number, forward_projection_bias?: number, backward_input_to_input?: number, backward_input_to_forget?: number, backward_input_to_cell?: number, backward_input_to_output?: number, backward_recurrent_to_input?: number, backward_recurrent_to_forget?: number, backward_recurrent_to_cell?: number, backward_recurrent_to_output?: number, backward_cell_to_input?: number, backward_cell_to_forget?: number, backward_cell_to_output?: number, backward_input_bias?: number, backward_forget_bias?: number, backward_cell_bias?: number, backward_output_bias?: number, backward_projection?: number, backward_projection_bias?: number, forward_output_state?: number, forward_cell_state?: number, backward_output_state?: number, backward_cell_state?: number, auxiliary?: number, forward_auxiliary_to_input?: number, forward_auxiliary_to_forget?: number, forward_auxiliary_to_cell?: number, forward_auxiliary_to_output?: number, backward_auxiliary_to_input?: number, backward_auxiliary_to_forget?: number, backward_auxiliary_to_cell?: number, backward_auxiliary_to_output?: number"""
@overload
def bidirectional_sequence_lstm(input: Value | ArrayLike, forward_input_to_input: Value | ArrayLike | None = ..., forward_input_to_forget: Value | ArrayLike | None = ..., forward_input_to_cell: Value | ArrayLike | None = ..., forward_input_to_output: Value | ArrayLike | None = ..., forward_recurrent_to_input: Value | ArrayLike | None = ..., forward_recurrent_to_forget: Value | ArrayLike | None = ..., forward_recurrent_to_cell: Value | ArrayLike | None = ..., forward_recurrent_to_output: Value | ArrayLike | None = ..., forward_cell_to_input: Value | ArrayLike | None = ..., forward_cell_to_forget: Value | ArrayLike | None = ..., forward_cell_to_output: Value | ArrayLike | None = ..., forward_input_bias: Value | ArrayLike | None = ..., forward_forget_bias: Value | ArrayLike | None = ..., forward_cell_bias: Value | ArrayLike | None = ..., forward_output_bias: Value | ArrayLike | None = ..., forward_projection: Value | ArrayLike | None = ..., forward_projection_bias: Value | ArrayLike | None = ..., backward_input_to_input: Value | ArrayLike | None = ..., backward_input_to_forget: Value | ArrayLike | None = ..., backward_input_to_cell: Value | ArrayLike | None = ..., backward_input_to_output: Value | ArrayLike | None = ..., backward_recurrent_to_input: Value | ArrayLike | None = ..., backward_recurrent_to_forget: Value | ArrayLike | None = ..., backward_recurrent_to_cell: Value | ArrayLike | None = ..., backward_recurrent_to_output: Value | ArrayLike | None = ..., backward_cell_to_input: Value | ArrayLike | None = ..., backward_cell_to_forget: Value | ArrayLike | None = ..., backward_cell_to_output: Value | ArrayLike | None = ..., backward_input_bias: Value | ArrayLike | None = ..., backward_forget_bias: Value | ArrayLike | None = ..., backward_cell_bias: Value | ArrayLike | None = ..., backward_output_bias: Value | ArrayLike | None = ..., backward_projection: Value | ArrayLike | None = ..., backward_projection_bias: Value | ArrayLike | None = ..., forward_output_state: Value | ArrayLike | None = ..., forward_cell_state: Value | ArrayLike | None = ..., backward_output_state: Value | ArrayLike | None = ..., backward_cell_state: Value | ArrayLike | None = ..., auxiliary: Value | ArrayLike | None = ..., forward_auxiliary_to_input: Value | ArrayLike | None = ..., forward_auxiliary_to_forget: Value | ArrayLike | None = ..., forward_auxiliary_to_cell: Value | ArrayLike | None = ..., forward_auxiliary_to_output: Value | ArrayLike | None = ..., backward_auxiliary_to_input: Value | ArrayLike | None = ..., backward_auxiliary_to_forget: Value | ArrayLike | None = ..., backward_auxiliary_to_cell: Value | ArrayLike | None = ..., backward_auxiliary_to_output: Value | ArrayLike | None = ..., *, act: Literal['none', 'relu', 'relu_n1_to_1', 'relu6', 'tanh', 'sign_bit'] = ..., asymmetric_quantize_inputs: bool = ..., cell_clip: float = ..., proj_clip: float = ..., intermediates: Sequence[Any] = ..., time_major: bool = ..., merge_outputs: bool = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> tuple[Value, ...]:
    """Runs two long short-term memory layers along a sequence, one from each end.\n\ncₜ = f·cₜ₋₁ + i·g, hₜ = o·act(cₜ); i, f, o = logistic(W·xₜ + R·hₜ₋₁ + b), g = act(…)\n\ninput: number, forward_input_to_input?: number, forward_input_to_forget?: number, forward_input_to_cell?: number, forward_input_to_output?: number, forward_recurrent_to_input?: number, forward_recurrent_to_forget?: number, forward_recurrent_to_cell?: number, forward_recurrent_to_output?: number, forward_cell_to_input?: number, forward_cell_to_forget?: number, forward_cell_to_output?: number, forward_input_bias?: number, forward_forget_bias?: number, forward_cell_bias?: number, forward_output_bias?: number, forward_projection?: number, forward_projection_bias?: number, backward_input_to_input?: number, backward_input_to_forget?: number, backward_input_to_cell?: number, backward_input_to_output?: number, backward_recurrent_to_input?: number, backward_recurrent_to_forget?: number, backward_recurrent_to_cell?: number, backward_recurrent_to_output?: number, backward_cell_to_input?: number, backward_cell_to_forget?: number, backward_cell_to_output?: number, backward_input_bias?: number, backward_forget_bias?: number, backward_cell_bias?: number, backward_output_bias?: number, backward_projection?: number, backward_projection_bias?: number, forward_output_state?: number, forward_cell_state?: number, backward_output_state?: number, backward_cell_state?: number, auxiliary?: number, forward_auxiliary_to_input?: number, forward_auxiliary_to_forget?: number, forward_auxiliary_to_cell?: number, forward_auxiliary_to_output?: number, backward_auxiliary_to_input?: number, backward_auxiliary_to_forget?: number, backward_auxiliary_to_cell?: number, backward_auxiliary_to_output?: number"""
@overload
def bidirectional_sequence_rnn(input: ArrayLike, forward_weights: ArrayLike, forward_recurrent_weights: ArrayLike, forward_bias: ArrayLike, forward_state: ArrayLike, backward_weights: ArrayLike, backward_recurrent_weights: ArrayLike, backward_bias: ArrayLike, backward_state: ArrayLike, auxiliary: ArrayLike | None = ..., forward_auxiliary_weights: ArrayLike | None = ..., backward_auxiliary_weights: ArrayLike | None = ..., *, act: Literal['none', 'relu', 'relu_n1_to_1', 'relu6', 'tanh', 'sign_bit'] = ..., asymmetric_quantize_inputs: bool = ..., time_major: bool = ..., merge_outputs: bool = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> tuple[Array, ...]:
    """Runs two plain recurrent layers along a sequence, one from each end.\n\nhₜ = act(weights·xₜ + recurrent·hₜ₋₁ + bias)\n\ninput: number, forward_weights: number, forward_recurrent_weights: number, forward_bias: number, forward_state: number, backward_weights: number, backward_recurrent_weights: number, backward_bias: number, backward_state: number, auxiliary?: number, forward_auxiliary_weights?: number, backward_auxiliary_weights?: number"""
@overload
def bidirectional_sequence_rnn(input: Value | ArrayLike, forward_weights: Value | ArrayLike, forward_recurrent_weights: Value | ArrayLike, forward_bias: Value | ArrayLike, forward_state: Value | ArrayLike, backward_weights: Value | ArrayLike, backward_recurrent_weights: Value | ArrayLike, backward_bias: Value | ArrayLike, backward_state: Value | ArrayLike, auxiliary: Value | ArrayLike | None = ..., forward_auxiliary_weights: Value | ArrayLike | None = ..., backward_auxiliary_weights: Value | ArrayLike | None = ..., *, act: Literal['none', 'relu', 'relu_n1_to_1', 'relu6', 'tanh', 'sign_bit'] = ..., asymmetric_quantize_inputs: bool = ..., time_major: bool = ..., merge_outputs: bool = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> tuple[Value, ...]:
    """Runs two plain recurrent layers along a sequence, one from each end.\n\nhₜ = act(weights·xₜ + recurrent·hₜ₋₁ + bias)\n\ninput: number, forward_weights: number, forward_recurrent_weights: number, forward_bias: number, forward_state: number, backward_weights: number, backward_recurrent_weights: number, backward_bias: number, backward_state: number, auxiliary?: number, forward_auxiliary_weights?: number, backward_auxiliary_weights?: number"""
@overload
def bitcast(input: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Reads the same bytes as another dtype. A last axis comes or goes if the widths differ.\n\ny.bytes = x.bytes\n\ninput: number or bool"""
@overload
def bitcast(input: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Reads the same bytes as another dtype. A last axis comes or goes if the widths differ.\n\ny.bytes = x.bytes\n\ninput: number or bool"""
@overload
def bitwise_and(a: ArrayLike, b: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """The bits that are set in both.\n\ny = a & b\n\na: integral or bool, b: integral or bool"""
@overload
def bitwise_and(a: Value | ArrayLike, b: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """The bits that are set in both.\n\ny = a & b\n\na: integral or bool, b: integral or bool"""
@overload
def bitwise_not(input: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Flips every bit.\n\ny = ~x\n\ninput: integral"""
@overload
def bitwise_not(input: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Flips every bit.\n\ny = ~x\n\ninput: integral"""
@overload
def bitwise_or(a: ArrayLike, b: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """The bits that are set in either.\n\ny = a | b\n\na: integral or bool, b: integral or bool"""
@overload
def bitwise_or(a: Value | ArrayLike, b: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """The bits that are set in either.\n\ny = a | b\n\na: integral or bool, b: integral or bool"""
@overload
def bitwise_xor(a: ArrayLike, b: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """The bits that are set in exactly one.\n\ny = a ^ b\n\na: integral or bool, b: integral or bool"""
@overload
def bitwise_xor(a: Value | ArrayLike, b: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """The bits that are set in exactly one.\n\ny = a ^ b\n\na: integral or bool, b: integral or bool"""
@overload
def broadcast_args(first: ArrayLike, second: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """The shape that two shapes broadcast to.\n\ny[i] = second[i] if first[i] = 1, else first[i]\n\nfirst: integral, second: integral"""
@overload
def broadcast_args(first: Value | ArrayLike, second: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """The shape that two shapes broadcast to.\n\ny[i] = second[i] if first[i] = 1, else first[i]\n\nfirst: integral, second: integral"""
@overload
def broadcast_to(input: ArrayLike, shape: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Repeats axes of size 1, and adds leading axes, to reach a shape.\n\ny[i, j] = x[0, j]\n\ninput, shape: integral"""
@overload
def broadcast_to(input: Value | ArrayLike, shape: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Repeats axes of size 1, and adds leading axes, to reach a shape.\n\ny[i, j] = x[0, j]\n\ninput, shape: integral"""
@overload
def bucketize(input: ArrayLike, *, boundaries: Sequence[Any] = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Finds which interval between sorted boundaries each element lies in.\n\ny = the number of boundaries ≤ x\n\ninput: floating or integral"""
@overload
def bucketize(input: Value | ArrayLike, *, boundaries: Sequence[Any] = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Finds which interval between sorted boundaries each element lies in.\n\ny = the number of boundaries ≤ x\n\ninput: floating or integral"""
@overload
def call(*inputs: ArrayLike, subgraph: Model, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> tuple[Array, ...]:
    """Runs a graph on the inputs.\n\ny = subgraph(x)\n\ninputs..."""
@overload
def call(*inputs: Value | ArrayLike, subgraph: Model, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> tuple[Value, ...]:
    """Runs a graph on the inputs.\n\ny = subgraph(x)\n\ninputs..."""
def call_once(*, init: Model, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> tuple[Value, ...]:
    """Runs a graph in the first run only, to set up variables and tables.\n\nif first run: init()"""
@overload
def cast(input: ArrayLike, *, in_data_type: DType | DTypeLike = ..., out_data_type: DType | DTypeLike = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Converts stored elements to another dtype. A float loses its fraction, and saturates.\n\ny = dtype(x)\n\ninput: number or bool or string"""
@overload
def cast(input: Value | ArrayLike, *, in_data_type: DType | DTypeLike = ..., out_data_type: DType | DTypeLike = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Converts stored elements to another dtype. A float loses its fraction, and saturates.\n\ny = dtype(x)\n\ninput: number or bool or string"""
@overload
def ceil(input: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Rounds up.\n\ny = ⌈x⌉\n\ninput: floating or integral"""
@overload
def ceil(input: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Rounds up.\n\ny = ⌈x⌉\n\ninput: floating or integral"""
@overload
def complex_abs(input: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """The magnitude of complex numbers.\n\ny = √(Re(x)² + Im(x)²)\n\ninput: complex"""
@overload
def complex_abs(input: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """The magnitude of complex numbers.\n\ny = √(Re(x)² + Im(x)²)\n\ninput: complex"""
@overload
def concatenation(*inputs: ArrayLike, axis: int = ..., act: Literal['none', 'relu', 'relu_n1_to_1', 'relu6', 'tanh', 'sign_bit'] = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Joins tensors end to end along an axis.\n\ny = act([x₀, x₁, …])\n\ninputs..."""
@overload
def concatenation(*inputs: Value | ArrayLike, axis: int = ..., act: Literal['none', 'relu', 'relu_n1_to_1', 'relu6', 'tanh', 'sign_bit'] = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Joins tensors end to end along an axis.\n\ny = act([x₀, x₁, …])\n\ninputs..."""
@overload
def conv_2d(input: ArrayLike, weights: ArrayLike, bias: ArrayLike | None = ..., *, stride: int | Sequence[int] = ..., dilation: int | Sequence[int] = ..., padding: Literal['valid', 'same'] = ..., act: Literal['none', 'relu', 'relu_n1_to_1', 'relu6', 'tanh', 'sign_bit'] = ..., quantized_bias_type: DType | DTypeLike = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Slides filters [out, height, width, in] over a channels-last image.\n\ny[n,h,w,o] = act(bias[o] + Σ x[n, h·stride + i, w·stride + j, c]·weights[o,i,j,c])\n\ninput: number, weights: number, bias?: number"""
@overload
def conv_2d(input: Value | ArrayLike, weights: Value | ArrayLike, bias: Value | ArrayLike | None = ..., *, stride: int | Sequence[int] = ..., dilation: int | Sequence[int] = ..., padding: Literal['valid', 'same'] = ..., act: Literal['none', 'relu', 'relu_n1_to_1', 'relu6', 'tanh', 'sign_bit'] = ..., quantized_bias_type: DType | DTypeLike = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Slides filters [out, height, width, in] over a channels-last image.\n\ny[n,h,w,o] = act(bias[o] + Σ x[n, h·stride + i, w·stride + j, c]·weights[o,i,j,c])\n\ninput: number, weights: number, bias?: number"""
@overload
def conv_3d(input: ArrayLike, weights: ArrayLike, bias: ArrayLike | None = ..., *, stride: int | Sequence[int] = ..., dilation: int | Sequence[int] = ..., padding: Literal['valid', 'same'] = ..., act: Literal['none', 'relu', 'relu_n1_to_1', 'relu6', 'tanh', 'sign_bit'] = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Slides filters [depth, height, width, in, out] through a channels-last volume.\n\ny[n,p,o] = act(bias[o] + Σ x[n, p·stride + t, c]·weights[t,c,o]), p and t in three axes\n\ninput: number, weights: number, bias?: number"""
@overload
def conv_3d(input: Value | ArrayLike, weights: Value | ArrayLike, bias: Value | ArrayLike | None = ..., *, stride: int | Sequence[int] = ..., dilation: int | Sequence[int] = ..., padding: Literal['valid', 'same'] = ..., act: Literal['none', 'relu', 'relu_n1_to_1', 'relu6', 'tanh', 'sign_bit'] = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Slides filters [depth, height, width, in, out] through a channels-last volume.\n\ny[n,p,o] = act(bias[o] + Σ x[n, p·stride + t, c]·weights[t,c,o]), p and t in three axes\n\ninput: number, weights: number, bias?: number"""
@overload
def conv_3d_transpose(output_shape: ArrayLike, weights: ArrayLike, input: ArrayLike, bias: ArrayLike | None = ..., *, stride: int | Sequence[int] = ..., dilation: int | Sequence[int] = ..., padding: Literal['valid', 'same'] = ..., act: Literal['none', 'relu', 'relu_n1_to_1', 'relu6', 'tanh', 'sign_bit'] = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Spreads each voxel over a larger volume through filters [depth, height, width, out, in].\n\ny[n, p·stride + t, o] = act(bias[o] + Σ x[n,p,c]·weights[t,o,c]), p and t in three axes\n\noutput_shape: integral, weights: number, input: number, bias?: number"""
@overload
def conv_3d_transpose(output_shape: Value | ArrayLike, weights: Value | ArrayLike, input: Value | ArrayLike, bias: Value | ArrayLike | None = ..., *, stride: int | Sequence[int] = ..., dilation: int | Sequence[int] = ..., padding: Literal['valid', 'same'] = ..., act: Literal['none', 'relu', 'relu_n1_to_1', 'relu6', 'tanh', 'sign_bit'] = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Spreads each voxel over a larger volume through filters [depth, height, width, out, in].\n\ny[n, p·stride + t, o] = act(bias[o] + Σ x[n,p,c]·weights[t,o,c]), p and t in three axes\n\noutput_shape: integral, weights: number, input: number, bias?: number"""
@overload
def cos(input: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """The cosine of an angle in radians.\n\ny = cos(x)\n\ninput: floating or integral"""
@overload
def cos(input: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """The cosine of an angle in radians.\n\ny = cos(x)\n\ninput: floating or integral"""
@overload
def cosh(input: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """The hyperbolic cosine.\n\ny = (eˣ + e⁻ˣ) / 2\n\ninput: floating"""
@overload
def cosh(input: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """The hyperbolic cosine.\n\ny = (eˣ + e⁻ˣ) / 2\n\ninput: floating"""
@overload
def cumsum(input: ArrayLike, axis: ArrayLike, *, exclusive: bool = ..., reverse: bool = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Gives the running total along an axis.\n\ny[i] = Σ x[j] for j ≤ i; j < i if exclusive; from the far end if reverse\n\ninput: number, axis: integral"""
@overload
def cumsum(input: Value | ArrayLike, axis: Value | ArrayLike, *, exclusive: bool = ..., reverse: bool = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Gives the running total along an axis.\n\ny[i] = Σ x[j] for j ≤ i; j < i if exclusive; from the far end if reverse\n\ninput: number, axis: integral"""
@overload
def custom_addv2(a: ArrayLike, b: ArrayLike, *, options: bytes = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """TensorFlow's addition, left unconverted.\n\ny = a + b\n\na: number, b: number"""
@overload
def custom_addv2(a: Value | ArrayLike, b: Value | ArrayLike, *, options: bytes = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """TensorFlow's addition, left unconverted.\n\ny = a + b\n\na: number, b: number"""
@overload
def custom_all(input: ArrayLike, axes: ArrayLike, *, options: bytes = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """TensorFlow's name for reduce_all.\n\ny = x₀ and x₁ and …\n\ninput: bool or number, axes: integral"""
@overload
def custom_all(input: Value | ArrayLike, axes: Value | ArrayLike, *, options: bytes = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """TensorFlow's name for reduce_all.\n\ny = x₀ and x₁ and …\n\ninput: bool or number, axes: integral"""
@overload
def custom_batchmatmulv2(x: ArrayLike, y: ArrayLike, *, options: bytes = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """TensorFlow's product of batches of matrices.\n\nz[…,i,j] = Σ x[…,i,k]·y[…,k,j]\n\nx: number, y: number"""
@overload
def custom_batchmatmulv2(x: Value | ArrayLike, y: Value | ArrayLike, *, options: bytes = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """TensorFlow's product of batches of matrices.\n\nz[…,i,j] = Σ x[…,i,k]·y[…,k,j]\n\nx: number, y: number"""
@overload
def custom_broadcastto(input: ArrayLike, shape: ArrayLike, *, options: bytes = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """TensorFlow's own broadcast_to.\n\ny[i, j] = x[0, j]\n\ninput, shape: integral"""
@overload
def custom_broadcastto(input: Value | ArrayLike, shape: Value | ArrayLike, *, options: bytes = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """TensorFlow's own broadcast_to.\n\ny[i, j] = x[0, j]\n\ninput, shape: integral"""
@overload
def custom_convolution2dtransposebias(input: ArrayLike, weights: ArrayLike, bias: ArrayLike, *, options: bytes, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """MediaPipe's transposed convolution, which works out its result's shape itself.\n\ny[n, h·stride + i, w·stride + j, o] = bias[o] + Σ x[n,h,w,c]·weights[o,i,j,c]\n\ninput: floating, weights: floating, bias: floating"""
@overload
def custom_convolution2dtransposebias(input: Value | ArrayLike, weights: Value | ArrayLike, bias: Value | ArrayLike, *, options: bytes, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """MediaPipe's transposed convolution, which works out its result's shape itself.\n\ny[n, h·stride + i, w·stride + j, o] = bias[o] + Σ x[n,h,w,c]·weights[o,i,j,c]\n\ninput: floating, weights: floating, bias: floating"""
@overload
def custom_erf(input: ArrayLike, *, options: bytes = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """TensorFlow's error function, left unconverted.\n\ny = erf(x)\n\ninput: floating"""
@overload
def custom_erf(input: Value | ArrayLike, *, options: bytes = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """TensorFlow's error function, left unconverted.\n\ny = erf(x)\n\ninput: floating"""
@overload
def custom_flexerf(input: ArrayLike, *, options: bytes = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """TensorFlow's error function, left unconverted.\n\ny = erf(x)\n\ninput: floating"""
@overload
def custom_flexerf(input: Value | ArrayLike, *, options: bytes = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """TensorFlow's error function, left unconverted.\n\ny = erf(x)\n\ninput: floating"""
@overload
def custom_matmul(x: ArrayLike, y: ArrayLike, *, options: bytes = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """TensorFlow's product of two matrices.\n\nz[…,i,j] = Σ x[…,i,k]·y[…,k,j]\n\nx: number, y: number"""
@overload
def custom_matmul(x: Value | ArrayLike, y: Value | ArrayLike, *, options: bytes = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """TensorFlow's product of two matrices.\n\nz[…,i,j] = Σ x[…,i,k]·y[…,k,j]\n\nx: number, y: number"""
@overload
def custom_matrixbandpart(input: ArrayLike, lower: ArrayLike, upper: ArrayLike, *, options: bytes = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Keeps a band around the diagonal of matrices. A negative width keeps that whole triangle.\n\ny[i, j] = x[i, j] if −lower ≤ j − i ≤ upper, else 0\n\ninput, lower: integral, upper: integral"""
@overload
def custom_matrixbandpart(input: Value | ArrayLike, lower: Value | ArrayLike, upper: Value | ArrayLike, *, options: bytes = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Keeps a band around the diagonal of matrices. A negative width keeps that whole triangle.\n\ny[i, j] = x[i, j] if −lower ≤ j − i ≤ upper, else 0\n\ninput, lower: integral, upper: integral"""
@overload
def custom_maxpoolwithargmax(input: ArrayLike, *, options: bytes = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> tuple[Array, ...]:
    """TensorFlow's max pooling that also returns where in the flattened image each maximum is.\n\ny = max of x[n, h·stride + i, w·stride + j, c]; index = (row·width + column)·channels + c\n\ninput: number"""
@overload
def custom_maxpoolwithargmax(input: Value | ArrayLike, *, options: bytes = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> tuple[Value, ...]:
    """TensorFlow's max pooling that also returns where in the flattened image each maximum is.\n\ny = max of x[n, h·stride + i, w·stride + j, c]; index = (row·width + column)·channels + c\n\ninput: number"""
@overload
def custom_maxpoolingwithargmax2d(input: ArrayLike, *, options: bytes = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> tuple[Array, ...]:
    """MediaPipe's max pooling that also returns where in its window each maximum is.\n\ny = act(max of x[n, h·stride + i, w·stride + j, c]); index = i·filter width + j\n\ninput: number"""
@overload
def custom_maxpoolingwithargmax2d(input: Value | ArrayLike, *, options: bytes = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> tuple[Value, ...]:
    """MediaPipe's max pooling that also returns where in its window each maximum is.\n\ny = act(max of x[n, h·stride + i, w·stride + j, c]); index = i·filter width + j\n\ninput: number"""
@overload
def custom_maxunpooling2d(input: ArrayLike, indices: ArrayLike, *, options: bytes = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Puts each element back where MaxPoolingWithArgmax2D found it, among zeros.\n\ny[n, h·stride + i, w·stride + j, c] = x[n,h,w,c], where indices = i·filter width + j\n\ninput: number, indices: number"""
@overload
def custom_maxunpooling2d(input: Value | ArrayLike, indices: Value | ArrayLike, *, options: bytes = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Puts each element back where MaxPoolingWithArgmax2D found it, among zeros.\n\ny[n, h·stride + i, w·stride + j, c] = x[n,h,w,c], where indices = i·filter width + j\n\ninput: number, indices: number"""
@overload
def custom_signaldelay(input: ArrayLike, *, options: bytes = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Delays a stream, which starts with zeros.\n\ny[t] = x[t − delay_length]\n\ninput: integral"""
@overload
def custom_signaldelay(input: Value | ArrayLike, *, options: bytes = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Delays a stream, which starts with zeros.\n\ny[t] = x[t − delay_length]\n\ninput: integral"""
@overload
def custom_signalenergy(input: ArrayLike, *, options: bytes = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """The energy of each frequency from start_index up to end_index. The others are 0.\n\ny[k] = x[2k]² + x[2k + 1]²\n\ninput: integral"""
@overload
def custom_signalenergy(input: Value | ArrayLike, *, options: bytes = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """The energy of each frequency from start_index up to end_index. The others are 0.\n\ny[k] = x[2k]² + x[2k + 1]²\n\ninput: integral"""
@overload
def custom_signalfftautoscale(input: ArrayLike, *, options: bytes = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> tuple[Array, ...]:
    """Shifts a frame left as far as it fits in 16 bits, so that its FFT loses less to rounding.\n\ny, bits = x << bits, 15 − bit_length(max |x|)\n\ninput: integral"""
@overload
def custom_signalfftautoscale(input: Value | ArrayLike, *, options: bytes = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> tuple[Value, ...]:
    """Shifts a frame left as far as it fits in 16 bits, so that its FFT loses less to rounding.\n\ny, bits = x << bits, 15 − bit_length(max |x|)\n\ninput: integral"""
@overload
def custom_signalfilterbank(input: ArrayLike, weights: ArrayLike, unweights: ArrayLike, frequency_starts: ArrayLike, weight_starts: ArrayLike, widths: ArrayLike, *, options: bytes = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Sums energies through overlapping triangular filters, such as those of the mel scale.\n\ny[c] = Σ unweights·x over band c + Σ weights·x over band c + 1\n\ninput: integral, weights: integral, unweights: integral, frequency_starts: integral, weight_starts: integral, widths: integral"""
@overload
def custom_signalfilterbank(input: Value | ArrayLike, weights: Value | ArrayLike, unweights: Value | ArrayLike, frequency_starts: Value | ArrayLike, weight_starts: Value | ArrayLike, widths: Value | ArrayLike, *, options: bytes = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Sums energies through overlapping triangular filters, such as those of the mel scale.\n\ny[c] = Σ unweights·x over band c + Σ weights·x over band c + 1\n\ninput: integral, weights: integral, unweights: integral, frequency_starts: integral, weight_starts: integral, widths: integral"""
@overload
def custom_signalfilterbanklog(input: ArrayLike, *, options: bytes = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """The natural logarithm of each channel, in fixed point.\n\ny = output_scale·ln(x << input_correction_bits), or 0 where x is 0\n\ninput: integral"""
@overload
def custom_signalfilterbanklog(input: Value | ArrayLike, *, options: bytes = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """The natural logarithm of each channel, in fixed point.\n\ny = output_scale·ln(x << input_correction_bits), or 0 where x is 0\n\ninput: integral"""
@overload
def custom_signalfilterbankspectralsubtraction(input: ArrayLike, *, options: bytes = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> tuple[Array, ...]:
    """Subtracts a running estimate of each channel's noise, and returns that estimate too.\n\nnoise ← smoothing·x + (1 − smoothing)·noise; y = max(x − noise, min_signal_remaining·x)\n\ninput: integral"""
@overload
def custom_signalfilterbankspectralsubtraction(input: Value | ArrayLike, *, options: bytes = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> tuple[Value, ...]:
    """Subtracts a running estimate of each channel's noise, and returns that estimate too.\n\nnoise ← smoothing·x + (1 − smoothing)·noise; y = max(x − noise, min_signal_remaining·x)\n\ninput: integral"""
@overload
def custom_signalfilterbanksquareroot(input: ArrayLike, bits: ArrayLike, *, options: bytes = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Turns energies into amplitudes, and undoes the shift that came before the FFT.\n\ny = round(√x) >> bits\n\ninput: integral, bits: integral"""
@overload
def custom_signalfilterbanksquareroot(input: Value | ArrayLike, bits: Value | ArrayLike, *, options: bytes = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Turns energies into amplitudes, and undoes the shift that came before the FFT.\n\ny = round(√x) >> bits\n\ninput: integral, bits: integral"""
@overload
def custom_signalframer(input: ArrayLike, *, options: bytes = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> tuple[Array, ...]:
    """Cuts a stream into overlapping frames. A flag says whether enough samples have arrived.\n\nframes[i] = stream[i·frame_step : i·frame_step + frame_size]\n\ninput: integral"""
@overload
def custom_signalframer(input: Value | ArrayLike, *, options: bytes = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> tuple[Value, ...]:
    """Cuts a stream into overlapping frames. A flag says whether enough samples have arrived.\n\nframes[i] = stream[i·frame_step : i·frame_step + frame_size]\n\ninput: integral"""
@overload
def custom_signalirfft(input: ArrayLike, *, options: bytes = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """The inverse Fourier transform of pairs of real and imaginary parts.\n\ny[t] = Σ x[k]·exp(2πi·k·t / fft_length) / fft_length\n\ninput: number"""
@overload
def custom_signalirfft(input: Value | ArrayLike, *, options: bytes = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """The inverse Fourier transform of pairs of real and imaginary parts.\n\ny[t] = Σ x[k]·exp(2πi·k·t / fft_length) / fft_length\n\ninput: number"""
@overload
def custom_signaloverlapadd(frames: ArrayLike, *, options: bytes = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Joins overlapping frames into a stream, by adding them where they overlap.\n\nstream[i·frame_step + j] += frames[i, j]\n\nframes: number"""
@overload
def custom_signaloverlapadd(frames: Value | ArrayLike, *, options: bytes = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Joins overlapping frames into a stream, by adding them where they overlap.\n\nstream[i·frame_step + j] += frames[i, j]\n\nframes: number"""
@overload
def custom_signalpcan(input: ArrayLike, noise: ArrayLike, gains: ArrayLike, *, options: bytes = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Per-channel amplitude normalization: each channel's gain follows from its noise.\n\ns = x·gain(noise) >> snr_shift; y = s²/4 below 2, and s − 1 from there\n\ninput: integral, noise: integral, gains: integral"""
@overload
def custom_signalpcan(input: Value | ArrayLike, noise: Value | ArrayLike, gains: Value | ArrayLike, *, options: bytes = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Per-channel amplitude normalization: each channel's gain follows from its noise.\n\ns = x·gain(noise) >> snr_shift; y = s²/4 below 2, and s − 1 from there\n\ninput: integral, noise: integral, gains: integral"""
@overload
def custom_signalrfft(input: ArrayLike, *, options: bytes = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """The Fourier transform of each frame, padded with zeros, as pairs of real and imaginary parts.\n\ny[k] = Σ x[t]·exp(−2πi·k·t / fft_length); integers are divided by fft_length\n\ninput: number"""
@overload
def custom_signalrfft(input: Value | ArrayLike, *, options: bytes = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """The Fourier transform of each frame, padded with zeros, as pairs of real and imaginary parts.\n\ny[k] = Σ x[t]·exp(−2πi·k·t / fft_length); integers are divided by fft_length\n\ninput: number"""
@overload
def custom_signalstacker(input: ArrayLike, *, options: bytes = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> tuple[Array, ...]:
    """Joins a frame to those before and after it. A flag says whether they have all arrived.\n\ny = [xₜ₋ₗ, …, xₜ₊ᵣ] for l = stacker_left_context and r = stacker_right_context\n\ninput: integral"""
@overload
def custom_signalstacker(input: Value | ArrayLike, *, options: bytes = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> tuple[Value, ...]:
    """Joins a frame to those before and after it. A flag says whether they have all arrived.\n\ny = [xₜ₋ₗ, …, xₜ₊ᵣ] for l = stacker_left_context and r = stacker_right_context\n\ninput: integral"""
@overload
def custom_signalwindow(input: ArrayLike, weights: ArrayLike, *, options: bytes = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Multiplies each frame by a window.\n\ny = saturate(x·weights >> shift)\n\ninput: integral, weights: integral"""
@overload
def custom_signalwindow(input: Value | ArrayLike, weights: Value | ArrayLike, *, options: bytes = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Multiplies each frame by a window.\n\ny = saturate(x·weights >> shift)\n\ninput: integral, weights: integral"""
@overload
def custom_splitv(input: ArrayLike, sizes: ArrayLike, axis: ArrayLike, *, options: bytes = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> tuple[Array, ...]:
    """TensorFlow's own split_v.\n\nyₖ = x[startₖ : startₖ + sizes[k]]\n\ninput, sizes: integral, axis: integral"""
@overload
def custom_splitv(input: Value | ArrayLike, sizes: Value | ArrayLike, axis: Value | ArrayLike, *, options: bytes = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> tuple[Value, ...]:
    """TensorFlow's own split_v.\n\nyₖ = x[startₖ : startₖ + sizes[k]]\n\ninput, sizes: integral, axis: integral"""
@overload
def custom_tflite_detection_postprocess(encodings: ArrayLike, scores: ArrayLike, anchors: ArrayLike, *, options: bytes = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> tuple[Array, ...]:
    """An SSD detector's last step: decodes boxes against anchors and keeps the best that differ.\n\nboxes, classes, scores, count = non-max suppression of anchors moved and scaled by encodings\n\nencodings: number, scores: number, anchors: number"""
@overload
def custom_tflite_detection_postprocess(encodings: Value | ArrayLike, scores: Value | ArrayLike, anchors: Value | ArrayLike, *, options: bytes = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> tuple[Value, ...]:
    """An SSD detector's last step: decodes boxes against anchors and keeps the best that differ.\n\nboxes, classes, scores, count = non-max suppression of anchors moved and scaled by encodings\n\nencodings: number, scores: number, anchors: number"""
@overload
def densify(input: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Unpacks a constant that is stored without its zeros.\n\ny[i] = x[i] where it is stored, else 0\n\ninput"""
@overload
def densify(input: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Unpacks a constant that is stored without its zeros.\n\ny[i] = x[i] where it is stored, else 0\n\ninput"""
@overload
def depth_to_space(input: ArrayLike, *, block_size: int = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Spreads each pixel's channels over a square of pixels.\n\ny[n, h·B + i, w·B + j, c] = x[n, h, w, (i·B + j)·C + c]\n\ninput"""
@overload
def depth_to_space(input: Value | ArrayLike, *, block_size: int = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Spreads each pixel's channels over a square of pixels.\n\ny[n, h·B + i, w·B + j, c] = x[n, h, w, (i·B + j)·C + c]\n\ninput"""
@overload
def depthwise_conv_2d(input: ArrayLike, weights: ArrayLike, bias: ArrayLike | None = ..., *, stride: int | Sequence[int] = ..., dilation: int | Sequence[int] = ..., padding: Literal['valid', 'same'] = ..., act: Literal['none', 'relu', 'relu_n1_to_1', 'relu6', 'tanh', 'sign_bit'] = ..., depth_multiplier: int = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Slides filters [1, height, width, in × m] over each channel on its own.\n\ny[n,h,w,o] = act(bias[o] + Σ x[n, h·stride + i, w·stride + j, o / m]·weights[0,i,j,o])\n\ninput: number, weights: number, bias?: number"""
@overload
def depthwise_conv_2d(input: Value | ArrayLike, weights: Value | ArrayLike, bias: Value | ArrayLike | None = ..., *, stride: int | Sequence[int] = ..., dilation: int | Sequence[int] = ..., padding: Literal['valid', 'same'] = ..., act: Literal['none', 'relu', 'relu_n1_to_1', 'relu6', 'tanh', 'sign_bit'] = ..., depth_multiplier: int = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Slides filters [1, height, width, in × m] over each channel on its own.\n\ny[n,h,w,o] = act(bias[o] + Σ x[n, h·stride + i, w·stride + j, o / m]·weights[0,i,j,o])\n\ninput: number, weights: number, bias?: number"""
@overload
def dequantize(input: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Turns stored integers, or narrow floats, into the real numbers that they stand for.\n\ny = scale·(x − zero point)\n\ninput: floating or integral"""
@overload
def dequantize(input: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Turns stored integers, or narrow floats, into the real numbers that they stand for.\n\ny = scale·(x − zero point)\n\ninput: floating or integral"""
@overload
def dilate(input: ArrayLike, dilations: ArrayLike, value: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Spreads the elements apart and fills the gaps with one value.\n\ny[i·dilation] = x[i], and value elsewhere\n\ninput, dilations: integral, value"""
@overload
def dilate(input: Value | ArrayLike, dilations: Value | ArrayLike, value: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Spreads the elements apart and fills the gaps with one value.\n\ny[i·dilation] = x[i], and value elsewhere\n\ninput, dilations: integral, value"""
@overload
def div(a: ArrayLike, b: ArrayLike, *, act: Literal['none', 'relu', 'relu_n1_to_1', 'relu6', 'tanh', 'sign_bit'] = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Divides; a quotient of integers is rounded toward zero.\n\ny = act(a / b)\n\na: number, b: number"""
@overload
def div(a: Value | ArrayLike, b: Value | ArrayLike, *, act: Literal['none', 'relu', 'relu_n1_to_1', 'relu6', 'tanh', 'sign_bit'] = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Divides; a quotient of integers is rounded toward zero.\n\ny = act(a / b)\n\na: number, b: number"""
@overload
def dynamic_update_slice(input: ArrayLike, update: ArrayLike, start: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Overwrites a box. Its start is moved back as far as it takes for the box to fit.\n\ny = x; y[start : start + update.shape] = update\n\ninput, update, start: integral"""
@overload
def dynamic_update_slice(input: Value | ArrayLike, update: Value | ArrayLike, start: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Overwrites a box. Its start is moved back as far as it takes for the box to fit.\n\ny = x; y[start : start + update.shape] = update\n\ninput, update, start: integral"""
@overload
def elu(input: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Bends negative elements smoothly toward −1.\n\ny = x if x ≥ 0, else eˣ − 1\n\ninput: floating or integral"""
@overload
def elu(input: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Bends negative elements smoothly toward −1.\n\ny = x if x ≥ 0, else eˣ − 1\n\ninput: floating or integral"""
@overload
def embedding_lookup(ids: ArrayLike, table: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Picks rows of a table. Quantized rows become real numbers if the result is float.\n\ny[i] = table[ids[i]]\n\nids: integral, table: number"""
@overload
def embedding_lookup(ids: Value | ArrayLike, table: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Picks rows of a table. Quantized rows become real numbers if the result is float.\n\ny[i] = table[ids[i]]\n\nids: integral, table: number"""
@overload
def embedding_lookup_sparse(ids: ArrayLike, indices: ArrayLike, dense_shape: ArrayLike, weights: ArrayLike, table: ArrayLike, *, combiner: Literal['sum', 'mean', 'sqrtn'] = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Combines weighted rows of a table: those whose indices agree in all but the last coordinate.\n\ny[bag] = Σ weights[i]·table[ids[i]], over Σ weights (mean) or √Σ weights² (sqrtn)\n\nids: integral, indices: integral, dense_shape: integral, weights: floating, table: floating"""
@overload
def embedding_lookup_sparse(ids: Value | ArrayLike, indices: Value | ArrayLike, dense_shape: Value | ArrayLike, weights: Value | ArrayLike, table: Value | ArrayLike, *, combiner: Literal['sum', 'mean', 'sqrtn'] = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Combines weighted rows of a table: those whose indices agree in all but the last coordinate.\n\ny[bag] = Σ weights[i]·table[ids[i]], over Σ weights (mean) or √Σ weights² (sqrtn)\n\nids: integral, indices: integral, dense_shape: integral, weights: floating, table: floating"""
@overload
def equal(a: ArrayLike, b: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """True where a equals b.\n\ny = (a = b)\n\na, b"""
@overload
def equal(a: Value | ArrayLike, b: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """True where a equals b.\n\ny = (a = b)\n\na, b"""
@overload
def erf(input: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Gauss's error function.\n\ny = 2/√π · ∫₀ˣ exp(−t²) dt\n\ninput: floating"""
@overload
def erf(input: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Gauss's error function.\n\ny = 2/√π · ∫₀ˣ exp(−t²) dt\n\ninput: floating"""
@overload
def exp(input: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """The exponential.\n\ny = eˣ\n\ninput: floating or integral"""
@overload
def exp(input: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """The exponential.\n\ny = eˣ\n\ninput: floating or integral"""
@overload
def expand_dims(input: ArrayLike, axis: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Inserts an axis of size 1.\n\ny.flat[i] = x.flat[i]\n\ninput, axis: integral"""
@overload
def expand_dims(input: Value | ArrayLike, axis: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Inserts an axis of size 1.\n\ny.flat[i] = x.flat[i]\n\ninput, axis: integral"""
@overload
def fake_quant(input: ArrayLike, *, min: float = ..., max: float = ..., num_bits: int = ..., narrow_range: bool = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Rounds floats to the levels that quantizing the range min to max would leave.\n\ny = low + step·round((clamp(x, low, high) − low) / step), with the range nudged to hold 0\n\ninput: floating"""
@overload
def fake_quant(input: Value | ArrayLike, *, min: float = ..., max: float = ..., num_bits: int = ..., narrow_range: bool = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Rounds floats to the levels that quantizing the range min to max would leave.\n\ny = low + step·round((clamp(x, low, high) − low) / step), with the range nudged to hold 0\n\ninput: floating"""
@overload
def fill(shape: ArrayLike, value: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """A tensor full of one value.\n\ny[i] = value\n\nshape: integral, value"""
@overload
def fill(shape: Value | ArrayLike, value: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """A tensor full of one value.\n\ny[i] = value\n\nshape: integral, value"""
@overload
def floor(input: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Rounds down.\n\ny = ⌊x⌋\n\ninput: floating or integral"""
@overload
def floor(input: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Rounds down.\n\ny = ⌊x⌋\n\ninput: floating or integral"""
@overload
def floor_div(a: ArrayLike, b: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Divides and rounds down.\n\ny = ⌊a / b⌋\n\na: floating or integral, b: floating or integral"""
@overload
def floor_div(a: Value | ArrayLike, b: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Divides and rounds down.\n\ny = ⌊a / b⌋\n\na: floating or integral, b: floating or integral"""
@overload
def floor_mod(a: ArrayLike, b: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """The remainder, with the divisor's sign.\n\ny = a − b·⌊a / b⌋\n\na: floating or integral, b: floating or integral"""
@overload
def floor_mod(a: Value | ArrayLike, b: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """The remainder, with the divisor's sign.\n\ny = a − b·⌊a / b⌋\n\na: floating or integral, b: floating or integral"""
@overload
def fmod(a: ArrayLike, b: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """The remainder, with the dividend's sign.\n\ny = a − b·trunc(a / b)\n\na: floating or integral, b: floating or integral"""
@overload
def fmod(a: Value | ArrayLike, b: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """The remainder, with the dividend's sign.\n\ny = a − b·trunc(a / b)\n\na: floating or integral, b: floating or integral"""
@overload
def fully_connected(input: ArrayLike, weights: ArrayLike, bias: ArrayLike | None = ..., *, act: Literal['none', 'relu', 'relu_n1_to_1', 'relu6', 'tanh', 'sign_bit'] = ..., keep_num_dims: bool = ..., asymmetric_quantize_inputs: bool = ..., weights_format: Literal['default', 'shuffled4x16int8', 'shuffled16x1float32'] = ..., quantized_bias_type: DType | DTypeLike = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Multiplies each row of the input by weights [out, in] and adds a bias.\n\ny[n,o] = act(bias[o] + Σ x[n,i]·weights[o,i])\n\ninput: number, weights: number, bias?: number"""
@overload
def fully_connected(input: Value | ArrayLike, weights: Value | ArrayLike, bias: Value | ArrayLike | None = ..., *, act: Literal['none', 'relu', 'relu_n1_to_1', 'relu6', 'tanh', 'sign_bit'] = ..., keep_num_dims: bool = ..., asymmetric_quantize_inputs: bool = ..., weights_format: Literal['default', 'shuffled4x16int8', 'shuffled16x1float32'] = ..., quantized_bias_type: DType | DTypeLike = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Multiplies each row of the input by weights [out, in] and adds a bias.\n\ny[n,o] = act(bias[o] + Σ x[n,i]·weights[o,i])\n\ninput: number, weights: number, bias?: number"""
@overload
def gather(input: ArrayLike, indices: ArrayLike, *, axis: int = ..., batch_dims: int = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Picks positions along one axis. The first batch_dims axes have their own indices each.\n\ny[a, i, b] = x[a, indices[i], b]\n\ninput, indices: integral"""
@overload
def gather(input: Value | ArrayLike, indices: Value | ArrayLike, *, axis: int = ..., batch_dims: int = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Picks positions along one axis. The first batch_dims axes have their own indices each.\n\ny[a, i, b] = x[a, indices[i], b]\n\ninput, indices: integral"""
@overload
def gather_nd(input: ArrayLike, indices: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Picks elements or slices by their coordinates, which lie along the indices' last axis.\n\ny[i] = x[indices[i, 0], indices[i, 1], …]\n\ninput, indices: integral"""
@overload
def gather_nd(input: Value | ArrayLike, indices: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Picks elements or slices by their coordinates, which lie along the indices' last axis.\n\ny[i] = x[indices[i, 0], indices[i, 1], …]\n\ninput, indices: integral"""
@overload
def gelu(input: ArrayLike, *, approximate: bool = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Weighs each element by the share of a normal distribution below it.\n\ny = x·(1 + erf(x / √2)) / 2, or approximately x·(1 + tanh(√(2/π)·(x + 0.044715·x³))) / 2\n\ninput: floating or integral"""
@overload
def gelu(input: Value | ArrayLike, *, approximate: bool = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Weighs each element by the share of a normal distribution below it.\n\ny = x·(1 + erf(x / √2)) / 2, or approximately x·(1 + tanh(√(2/π)·(x + 0.044715·x³))) / 2\n\ninput: floating or integral"""
@overload
def greater(a: ArrayLike, b: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """True where a is greater than b.\n\ny = (a > b)\n\na, b"""
@overload
def greater(a: Value | ArrayLike, b: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """True where a is greater than b.\n\ny = (a > b)\n\na, b"""
@overload
def greater_equal(a: ArrayLike, b: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """True where a is at least b.\n\ny = (a ≥ b)\n\na, b"""
@overload
def greater_equal(a: Value | ArrayLike, b: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """True where a is at least b.\n\ny = (a ≥ b)\n\na, b"""
@overload
def gru(input: ArrayLike, hidden_hidden: ArrayLike, hidden_hidden_bias: ArrayLike | None, hidden_input: ArrayLike, hidden_input_bias: ArrayLike | None, state: ArrayLike, *, act: Literal['none', 'relu', 'relu_n1_to_1', 'relu6', 'tanh', 'sign_bit'] = ..., return_sequences: bool = ..., time_major: bool = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Runs a gated recurrent unit along the first axis, from a given state.\n\nhₜ = z·hₜ₋₁ + (1 − z)·tanh(Wₙxₜ + r·Rₙhₜ₋₁), with z, r = logistic(W·xₜ + R·hₜ₋₁)\n\ninput: floating, hidden_hidden: number, hidden_hidden_bias?: floating, hidden_input: number, hidden_input_bias?: floating, state: floating"""
@overload
def gru(input: Value | ArrayLike, hidden_hidden: Value | ArrayLike, hidden_hidden_bias: Value | ArrayLike | None, hidden_input: Value | ArrayLike, hidden_input_bias: Value | ArrayLike | None, state: Value | ArrayLike, *, act: Literal['none', 'relu', 'relu_n1_to_1', 'relu6', 'tanh', 'sign_bit'] = ..., return_sequences: bool = ..., time_major: bool = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Runs a gated recurrent unit along the first axis, from a given state.\n\nhₜ = z·hₜ₋₁ + (1 − z)·tanh(Wₙxₜ + r·Rₙhₜ₋₁), with z, r = logistic(W·xₜ + R·hₜ₋₁)\n\ninput: floating, hidden_hidden: number, hidden_hidden_bias?: floating, hidden_input: number, hidden_input_bias?: floating, state: floating"""
@overload
def hard_swish(input: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """A cheap stand-in for x·logistic(x).\n\ny = x·relu6(x + 3) / 6\n\ninput: floating or integral"""
@overload
def hard_swish(input: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """A cheap stand-in for x·logistic(x).\n\ny = x·relu6(x + 3) / 6\n\ninput: floating or integral"""
def hashtable(*, table_id: int = ..., key_dtype: DType | DTypeLike = ..., value_dtype: DType | DTypeLike = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Names a table of keys and values.\n\ny = &tables[table_id]"""
@overload
def hashtable_find(table: ArrayLike, keys: ArrayLike, default: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Looks keys up in a table.\n\ny[i] = table[keys[i]] if it is there, else default\n\ntable: resource, keys: integral or string, default"""
@overload
def hashtable_find(table: Value | ArrayLike, keys: Value | ArrayLike, default: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Looks keys up in a table.\n\ny[i] = table[keys[i]] if it is there, else default\n\ntable: resource, keys: integral or string, default"""
@overload
def hashtable_import(table: ArrayLike, keys: ArrayLike, values: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> tuple[Array, ...]:
    """Fills a table, unless it has been filled before.\n\ntable[keys[i]] = values[i]\n\ntable: resource, keys: integral or string, values"""
@overload
def hashtable_import(table: Value | ArrayLike, keys: Value | ArrayLike, values: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> tuple[Value, ...]:
    """Fills a table, unless it has been filled before.\n\ntable[keys[i]] = values[i]\n\ntable: resource, keys: integral or string, values"""
@overload
def hashtable_lookup(lookups: ArrayLike, keys: ArrayLike, values: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> tuple[Array, ...]:
    """Picks the rows of values whose keys match, or zeros, and says which keys were found.\n\ny[i] = values[k] where keys[k] = lookups[i]\n\nlookups: integral, keys: integral, values"""
@overload
def hashtable_lookup(lookups: Value | ArrayLike, keys: Value | ArrayLike, values: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> tuple[Value, ...]:
    """Picks the rows of values whose keys match, or zeros, and says which keys were found.\n\ny[i] = values[k] where keys[k] = lookups[i]\n\nlookups: integral, keys: integral, values"""
@overload
def hashtable_size(table: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """The number of keys in a table.\n\ny = [len(table)]\n\ntable: resource"""
@overload
def hashtable_size(table: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """The number of keys in a table.\n\ny = [len(table)]\n\ntable: resource"""
@overload
def if_(condition: ArrayLike, *inputs: ArrayLike, then: Model, otherwise: Model, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> tuple[Array, ...]:
    """Runs one of two graphs on the inputs.\n\ny = then(x) if condition, else otherwise(x)\n\ncondition: bool, inputs..."""
@overload
def if_(condition: Value | ArrayLike, *inputs: Value | ArrayLike, then: Model, otherwise: Model, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> tuple[Value, ...]:
    """Runs one of two graphs on the inputs.\n\ny = then(x) if condition, else otherwise(x)\n\ncondition: bool, inputs..."""
@overload
def imag(input: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """The imaginary part of complex numbers.\n\ny = Im(x)\n\ninput: complex"""
@overload
def imag(input: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """The imaginary part of complex numbers.\n\ny = Im(x)\n\ninput: complex"""
@overload
def instance_norm(input: ArrayLike, gamma: ArrayLike, beta: ArrayLike, *, epsilon: float = ..., act: Literal['none', 'relu', 'relu_n1_to_1', 'relu6', 'tanh', 'sign_bit'] = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Normalizes each channel of an image [n, h, w, c] or a signal [n, c, w] on its own.\n\ny = act(gamma·(x − mean) / √(variance + epsilon) + beta)\n\ninput: number, gamma: number, beta: number"""
@overload
def instance_norm(input: Value | ArrayLike, gamma: Value | ArrayLike, beta: Value | ArrayLike, *, epsilon: float = ..., act: Literal['none', 'relu', 'relu_n1_to_1', 'relu6', 'tanh', 'sign_bit'] = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Normalizes each channel of an image [n, h, w, c] or a signal [n, c, w] on its own.\n\ny = act(gamma·(x − mean) / √(variance + epsilon) + beta)\n\ninput: number, gamma: number, beta: number"""
@overload
def is_nan(input: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """True where an element is NaN.\n\ny = (x ≠ x)\n\ninput: floating"""
@overload
def is_nan(input: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """True where an element is NaN.\n\ny = (x ≠ x)\n\ninput: floating"""
@overload
def l2_normalization(input: ArrayLike, *, act: Literal['none', 'relu', 'relu_n1_to_1', 'relu6', 'tanh', 'sign_bit'] = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Scales each vector along the last axis to length 1.\n\ny[i] = x[i] / max(√Σ x[j]², 10⁻⁶)\n\ninput: number"""
@overload
def l2_normalization(input: Value | ArrayLike, *, act: Literal['none', 'relu', 'relu_n1_to_1', 'relu6', 'tanh', 'sign_bit'] = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Scales each vector along the last axis to length 1.\n\ny[i] = x[i] / max(√Σ x[j]², 10⁻⁶)\n\ninput: number"""
@overload
def l2_pool_2d(input: ArrayLike, *, filter: int | Sequence[int] = ..., stride: int | Sequence[int] = ..., padding: Literal['valid', 'same'] = ..., act: Literal['none', 'relu', 'relu_n1_to_1', 'relu6', 'tanh', 'sign_bit'] = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Takes the root mean square of each window of a channels-last image. Padding does not count.\n\ny[n,h,w,c] = act(√(mean of x[n, h·stride + i, w·stride + j, c]²))\n\ninput: number"""
@overload
def l2_pool_2d(input: Value | ArrayLike, *, filter: int | Sequence[int] = ..., stride: int | Sequence[int] = ..., padding: Literal['valid', 'same'] = ..., act: Literal['none', 'relu', 'relu_n1_to_1', 'relu6', 'tanh', 'sign_bit'] = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Takes the root mean square of each window of a channels-last image. Padding does not count.\n\ny[n,h,w,c] = act(√(mean of x[n, h·stride + i, w·stride + j, c]²))\n\ninput: number"""
@overload
def leaky_relu(input: ArrayLike, *, alpha: float = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Scales negative elements by a fixed slope.\n\ny = x if x > 0, else alpha·x\n\ninput: floating or integral"""
@overload
def leaky_relu(input: Value | ArrayLike, *, alpha: float = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Scales negative elements by a fixed slope.\n\ny = x if x > 0, else alpha·x\n\ninput: floating or integral"""
@overload
def left_shift(a: ArrayLike, b: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Shifts bits up; those that leave the type are lost.\n\ny = a << b\n\na: integral, b: integral"""
@overload
def left_shift(a: Value | ArrayLike, b: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Shifts bits up; those that leave the type are lost.\n\ny = a << b\n\na: integral, b: integral"""
@overload
def less(a: ArrayLike, b: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """True where a is less than b.\n\ny = (a < b)\n\na, b"""
@overload
def less(a: Value | ArrayLike, b: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """True where a is less than b.\n\ny = (a < b)\n\na, b"""
@overload
def less_equal(a: ArrayLike, b: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """True where a is at most b.\n\ny = (a ≤ b)\n\na, b"""
@overload
def less_equal(a: Value | ArrayLike, b: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """True where a is at most b.\n\ny = (a ≤ b)\n\na, b"""
@overload
def local_response_normalization(input: ArrayLike, *, radius: int = ..., bias: float = ..., alpha: float = ..., beta: float = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Damps each element by the energy of the channels around it.\n\ny[c] = x[c] / (bias + alpha·Σ x[j]² for |j − c| ≤ radius)^beta\n\ninput: floating"""
@overload
def local_response_normalization(input: Value | ArrayLike, *, radius: int = ..., bias: float = ..., alpha: float = ..., beta: float = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Damps each element by the energy of the channels around it.\n\ny[c] = x[c] / (bias + alpha·Σ x[j]² for |j − c| ≤ radius)^beta\n\ninput: floating"""
@overload
def log(input: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """The natural logarithm.\n\ny = ln(x)\n\ninput: floating or integral"""
@overload
def log(input: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """The natural logarithm.\n\ny = ln(x)\n\ninput: floating or integral"""
@overload
def log1p(input: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """The logarithm of 1 + x, accurate near zero.\n\ny = ln(1 + x)\n\ninput: floating"""
@overload
def log1p(input: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """The logarithm of 1 + x, accurate near zero.\n\ny = ln(1 + x)\n\ninput: floating"""
@overload
def log_softmax(input: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Turns scores along the last axis into the logarithms of probabilities.\n\ny[i] = x[i] − log Σ exp(x[j])\n\ninput: number"""
@overload
def log_softmax(input: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Turns scores along the last axis into the logarithms of probabilities.\n\ny[i] = x[i] − log Σ exp(x[j])\n\ninput: number"""
@overload
def logical_and(a: ArrayLike, b: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """True where both are true.\n\ny = a and b\n\na: bool, b: bool"""
@overload
def logical_and(a: Value | ArrayLike, b: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """True where both are true.\n\ny = a and b\n\na: bool, b: bool"""
@overload
def logical_not(input: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Swaps true and false.\n\ny = not x\n\ninput: bool"""
@overload
def logical_not(input: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Swaps true and false.\n\ny = not x\n\ninput: bool"""
@overload
def logical_or(a: ArrayLike, b: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """True where either is true.\n\ny = a or b\n\na: bool, b: bool"""
@overload
def logical_or(a: Value | ArrayLike, b: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """True where either is true.\n\ny = a or b\n\na: bool, b: bool"""
@overload
def logical_xor(a: ArrayLike, b: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """True where exactly one is true.\n\ny = a ≠ b\n\na: bool, b: bool"""
@overload
def logical_xor(a: Value | ArrayLike, b: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """True where exactly one is true.\n\ny = a ≠ b\n\na: bool, b: bool"""
@overload
def logistic(input: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """The sigmoid: squashes into 0 to 1.\n\ny = 1 / (1 + e⁻ˣ)\n\ninput: floating or integral"""
@overload
def logistic(input: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """The sigmoid: squashes into 0 to 1.\n\ny = 1 / (1 + e⁻ˣ)\n\ninput: floating or integral"""
@overload
def lsh_projection(seeds: ArrayLike, input: ArrayLike, weights: ArrayLike | None = ..., *, type: Literal['dense', 'sparse'] = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Hashes the input's rows into one bit per seed: alone (dense), or packed by row (sparse).\n\nbit = Σ weights[i]·hash(seed, x[i]) > 0\n\nseeds: floating, input: number or bool or string, weights?: floating"""
@overload
def lsh_projection(seeds: Value | ArrayLike, input: Value | ArrayLike, weights: Value | ArrayLike | None = ..., *, type: Literal['dense', 'sparse'] = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Hashes the input's rows into one bit per seed: alone (dense), or packed by row (sparse).\n\nbit = Σ weights[i]·hash(seed, x[i]) > 0\n\nseeds: floating, input: number or bool or string, weights?: floating"""
@overload
def lstm(input: ArrayLike, input_to_input: ArrayLike | None = ..., input_to_forget: ArrayLike | None = ..., input_to_cell: ArrayLike | None = ..., input_to_output: ArrayLike | None = ..., recurrent_to_input: ArrayLike | None = ..., recurrent_to_forget: ArrayLike | None = ..., recurrent_to_cell: ArrayLike | None = ..., recurrent_to_output: ArrayLike | None = ..., cell_to_input: ArrayLike | None = ..., cell_to_forget: ArrayLike | None = ..., cell_to_output: ArrayLike | None = ..., input_bias: ArrayLike | None = ..., forget_bias: ArrayLike | None = ..., cell_bias: ArrayLike | None = ..., output_bias: ArrayLike | None = ..., projection: ArrayLike | None = ..., projection_bias: ArrayLike | None = ..., output_state: ArrayLike | None = ..., cell_state: ArrayLike | None = ..., input_norm: ArrayLike | None = ..., forget_norm: ArrayLike | None = ..., cell_norm: ArrayLike | None = ..., output_norm: ArrayLike | None = ..., *, act: Literal['none', 'relu', 'relu_n1_to_1', 'relu6', 'tanh', 'sign_bit'] = ..., asymmetric_quantize_inputs: bool = ..., cell_clip: float = ..., proj_clip: float = ..., intermediates: Sequence[Any] = ..., kernel_type: Literal['full', 'basic'] = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """One step of a long short-term memory layer. The basic kernel has five operands: input, hidden state, weights, bias and cell state.\n\ncₜ = f·cₜ₋₁ + i·g, hₜ = o·act(cₜ); i, f, o = logistic(W·xₜ + R·hₜ₋₁ + b), g = act(…)\n\ninput: number, input_to_input?: number, input_to_forget?: number, input_to_cell?: number, input_to_output?: number, recurrent_to_input?: number, recurrent_to_forget?: number, recurrent_to_cell?: number, recurrent_to_output?: number, cell_to_input?: number, cell_to_forget?: number, cell_to_output?: number, input_bias?: number, forget_bias?: number, cell_bias?: number, output_bias?: number, projection?: number, projection_bias?: number, output_state?: number, cell_state?: number, input_norm?: number, forget_norm?: number, cell_norm?: number, output_norm?: number"""
@overload
def lstm(input: Value | ArrayLike, input_to_input: Value | ArrayLike | None = ..., input_to_forget: Value | ArrayLike | None = ..., input_to_cell: Value | ArrayLike | None = ..., input_to_output: Value | ArrayLike | None = ..., recurrent_to_input: Value | ArrayLike | None = ..., recurrent_to_forget: Value | ArrayLike | None = ..., recurrent_to_cell: Value | ArrayLike | None = ..., recurrent_to_output: Value | ArrayLike | None = ..., cell_to_input: Value | ArrayLike | None = ..., cell_to_forget: Value | ArrayLike | None = ..., cell_to_output: Value | ArrayLike | None = ..., input_bias: Value | ArrayLike | None = ..., forget_bias: Value | ArrayLike | None = ..., cell_bias: Value | ArrayLike | None = ..., output_bias: Value | ArrayLike | None = ..., projection: Value | ArrayLike | None = ..., projection_bias: Value | ArrayLike | None = ..., output_state: Value | ArrayLike | None = ..., cell_state: Value | ArrayLike | None = ..., input_norm: Value | ArrayLike | None = ..., forget_norm: Value | ArrayLike | None = ..., cell_norm: Value | ArrayLike | None = ..., output_norm: Value | ArrayLike | None = ..., *, act: Literal['none', 'relu', 'relu_n1_to_1', 'relu6', 'tanh', 'sign_bit'] = ..., asymmetric_quantize_inputs: bool = ..., cell_clip: float = ..., proj_clip: float = ..., intermediates: Sequence[Any] = ..., kernel_type: Literal['full', 'basic'] = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """One step of a long short-term memory layer. The basic kernel has five operands: input, hidden state, weights, bias and cell state.\n\ncₜ = f·cₜ₋₁ + i·g, hₜ = o·act(cₜ); i, f, o = logistic(W·xₜ + R·hₜ₋₁ + b), g = act(…)\n\ninput: number, input_to_input?: number, input_to_forget?: number, input_to_cell?: number, input_to_output?: number, recurrent_to_input?: number, recurrent_to_forget?: number, recurrent_to_cell?: number, recurrent_to_output?: number, cell_to_input?: number, cell_to_forget?: number, cell_to_output?: number, input_bias?: number, forget_bias?: number, cell_bias?: number, output_bias?: number, projection?: number, projection_bias?: number, output_state?: number, cell_state?: number, input_norm?: number, forget_norm?: number, cell_norm?: number, output_norm?: number"""
@overload
def matrix_diag(diagonal: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Makes square matrices with the given diagonals.\n\ny[i, j] = x[i] if i = j, else 0\n\ndiagonal"""
@overload
def matrix_diag(diagonal: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Makes square matrices with the given diagonals.\n\ny[i, j] = x[i] if i = j, else 0\n\ndiagonal"""
@overload
def matrix_set_diag(input: ArrayLike, diagonal: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Replaces the diagonals of matrices.\n\ny[i, j] = diagonal[i] if i = j, else x[i, j]\n\ninput, diagonal"""
@overload
def matrix_set_diag(input: Value | ArrayLike, diagonal: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Replaces the diagonals of matrices.\n\ny[i, j] = diagonal[i] if i = j, else x[i, j]\n\ninput, diagonal"""
@overload
def max_pool_2d(input: ArrayLike, *, filter: int | Sequence[int] = ..., stride: int | Sequence[int] = ..., padding: Literal['valid', 'same'] = ..., act: Literal['none', 'relu', 'relu_n1_to_1', 'relu6', 'tanh', 'sign_bit'] = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Takes the largest element of each window of a channels-last image. Padding does not count.\n\ny[n,h,w,c] = act(max of x[n, h·stride + i, w·stride + j, c])\n\ninput: number"""
@overload
def max_pool_2d(input: Value | ArrayLike, *, filter: int | Sequence[int] = ..., stride: int | Sequence[int] = ..., padding: Literal['valid', 'same'] = ..., act: Literal['none', 'relu', 'relu_n1_to_1', 'relu6', 'tanh', 'sign_bit'] = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Takes the largest element of each window of a channels-last image. Padding does not count.\n\ny[n,h,w,c] = act(max of x[n, h·stride + i, w·stride + j, c])\n\ninput: number"""
@overload
def maximum(a: ArrayLike, b: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """The larger of each pair of elements.\n\ny = max(a, b)\n\na: floating or integral, b: floating or integral"""
@overload
def maximum(a: Value | ArrayLike, b: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """The larger of each pair of elements.\n\ny = max(a, b)\n\na: floating or integral, b: floating or integral"""
@overload
def mean(input: ArrayLike, axes: ArrayLike, *, keep_dims: bool = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Averages the elements along some axes.\n\ny = Σ x / count\n\ninput: number, axes: integral"""
@overload
def mean(input: Value | ArrayLike, axes: Value | ArrayLike, *, keep_dims: bool = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Averages the elements along some axes.\n\ny = Σ x / count\n\ninput: number, axes: integral"""
@overload
def minimum(a: ArrayLike, b: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """The smaller of each pair of elements.\n\ny = min(a, b)\n\na: floating or integral, b: floating or integral"""
@overload
def minimum(a: Value | ArrayLike, b: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """The smaller of each pair of elements.\n\ny = min(a, b)\n\na: floating or integral, b: floating or integral"""
@overload
def mirror_pad(input: ArrayLike, paddings: ArrayLike, *, mode: Literal['reflect', 'symmetric'] = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Adds a border that mirrors the inside. Symmetric repeats the edge; reflect does not.\n\na b c → c b | a b c | b a (reflect), b a | a b c | c b (symmetric)\n\ninput, paddings: integral"""
@overload
def mirror_pad(input: Value | ArrayLike, paddings: Value | ArrayLike, *, mode: Literal['reflect', 'symmetric'] = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Adds a border that mirrors the inside. Symmetric repeats the edge; reflect does not.\n\na b c → c b | a b c | b a (reflect), b a | a b c | c b (symmetric)\n\ninput, paddings: integral"""
@overload
def mul(a: ArrayLike, b: ArrayLike, *, act: Literal['none', 'relu', 'relu_n1_to_1', 'relu6', 'tanh', 'sign_bit'] = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Multiplies two tensors, element by element.\n\ny = act(a·b)\n\na: number, b: number"""
@overload
def mul(a: Value | ArrayLike, b: Value | ArrayLike, *, act: Literal['none', 'relu', 'relu_n1_to_1', 'relu6', 'tanh', 'sign_bit'] = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Multiplies two tensors, element by element.\n\ny = act(a·b)\n\na: number, b: number"""
@overload
def multinomial(logits: ArrayLike, samples: ArrayLike, *, seed: int = ..., seed2: int = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Draws classes at random, for each row of logits.\n\nP(y[b, i] = k) = softmax(logits[b])[k]\n\nlogits: floating, samples: integral"""
@overload
def multinomial(logits: Value | ArrayLike, samples: Value | ArrayLike, *, seed: int = ..., seed2: int = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Draws classes at random, for each row of logits.\n\nP(y[b, i] = k) = softmax(logits[b])[k]\n\nlogits: floating, samples: integral"""
@overload
def neg(input: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Flips each element's sign.\n\ny = −x\n\ninput: floating or integral"""
@overload
def neg(input: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Flips each element's sign.\n\ny = −x\n\ninput: floating or integral"""
@overload
def non_max_suppression_v4(boxes: ArrayLike, scores: ArrayLike, limit: ArrayLike, iou_threshold: ArrayLike, score_threshold: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> tuple[Array, ...]:
    """Picks boxes [y₁, x₁, y₂, x₂] by score, skipping any that overlaps an earlier pick.\n\nindices (padded with zeros), count = the best boxes with IoU < iou_threshold between them\n\nboxes: floating, scores: floating, limit: integral, iou_threshold: floating, score_threshold: floating"""
@overload
def non_max_suppression_v4(boxes: Value | ArrayLike, scores: Value | ArrayLike, limit: Value | ArrayLike, iou_threshold: Value | ArrayLike, score_threshold: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> tuple[Value, ...]:
    """Picks boxes [y₁, x₁, y₂, x₂] by score, skipping any that overlaps an earlier pick.\n\nindices (padded with zeros), count = the best boxes with IoU < iou_threshold between them\n\nboxes: floating, scores: floating, limit: integral, iou_threshold: floating, score_threshold: floating"""
@overload
def non_max_suppression_v5(boxes: ArrayLike, scores: ArrayLike, limit: ArrayLike, iou_threshold: ArrayLike, score_threshold: ArrayLike, sigma: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> tuple[Array, ...]:
    """Picks boxes by score; each pick lowers the scores of the boxes that it overlaps.\n\nindices, scores, count; score ← score·exp(−IoU² / (2·sigma)), or 0 from iou_threshold up\n\nboxes: floating, scores: floating, limit: integral, iou_threshold: floating, score_threshold: floating, sigma: floating"""
@overload
def non_max_suppression_v5(boxes: Value | ArrayLike, scores: Value | ArrayLike, limit: Value | ArrayLike, iou_threshold: Value | ArrayLike, score_threshold: Value | ArrayLike, sigma: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> tuple[Value, ...]:
    """Picks boxes by score; each pick lowers the scores of the boxes that it overlaps.\n\nindices, scores, count; score ← score·exp(−IoU² / (2·sigma)), or 0 from iou_threshold up\n\nboxes: floating, scores: floating, limit: integral, iou_threshold: floating, score_threshold: floating, sigma: floating"""
@overload
def not_equal(a: ArrayLike, b: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """True where a differs from b.\n\ny = (a ≠ b)\n\na, b"""
@overload
def not_equal(a: Value | ArrayLike, b: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """True where a differs from b.\n\ny = (a ≠ b)\n\na, b"""
@overload
def one_hot(indices: ArrayLike, depth: ArrayLike, on: ArrayLike, off: ArrayLike, *, axis: int = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Turns each index into a vector that is `on` at that position and `off` elsewhere.\n\ny[i, k] = on if indices[i] = k, else off\n\nindices: integral, depth: integral, on, off"""
@overload
def one_hot(indices: Value | ArrayLike, depth: Value | ArrayLike, on: Value | ArrayLike, off: Value | ArrayLike, *, axis: int = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Turns each index into a vector that is `on` at that position and `off` elsewhere.\n\ny[i, k] = on if indices[i] = k, else off\n\nindices: integral, depth: integral, on, off"""
@overload
def pack(*inputs: ArrayLike, values_count: int, axis: int = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Stacks tensors of one shape along a new axis.\n\ny[k] = xₖ\n\ninputs..."""
@overload
def pack(*inputs: Value | ArrayLike, values_count: int, axis: int = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Stacks tensors of one shape along a new axis.\n\ny[k] = xₖ\n\ninputs..."""
@overload
def pad(input: ArrayLike, paddings: ArrayLike, value: ArrayLike | None = ..., *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Adds a border of zeros: paddings[axis] is its width before and after.\n\ny[i + before] = x[i], and 0 elsewhere\n\ninput, paddings: integral, value?"""
@overload
def pad(input: Value | ArrayLike, paddings: Value | ArrayLike, value: Value | ArrayLike | None = ..., *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Adds a border of zeros: paddings[axis] is its width before and after.\n\ny[i + before] = x[i], and 0 elsewhere\n\ninput, paddings: integral, value?"""
@overload
def padv2(input: ArrayLike, paddings: ArrayLike, value: ArrayLike | None = ..., *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Adds a border of one value: paddings[axis] is its width before and after.\n\ny[i + before] = x[i], and value elsewhere\n\ninput, paddings: integral, value?"""
@overload
def padv2(input: Value | ArrayLike, paddings: Value | ArrayLike, value: Value | ArrayLike | None = ..., *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Adds a border of one value: paddings[axis] is its width before and after.\n\ny[i + before] = x[i], and value elsewhere\n\ninput, paddings: integral, value?"""
@overload
def pow(a: ArrayLike, b: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Raises each element to a power.\n\ny = a^b\n\na: floating or integral, b: floating or integral"""
@overload
def pow(a: Value | ArrayLike, b: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Raises each element to a power.\n\ny = a^b\n\na: floating or integral, b: floating or integral"""
@overload
def prelu(input: ArrayLike, alpha: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Scales negative elements by learned slopes.\n\ny = x if x ≥ 0, else alpha·x\n\ninput: floating or integral, alpha: floating or integral"""
@overload
def prelu(input: Value | ArrayLike, alpha: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Scales negative elements by learned slopes.\n\ny = x if x ≥ 0, else alpha·x\n\ninput: floating or integral, alpha: floating or integral"""
@overload
def quantize(input: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Stores real numbers as integers, or moves integers to another scale and zero point.\n\ny = clamp(round(x / scale) + zero point), ties away from zero\n\ninput: floating or integral"""
@overload
def quantize(input: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Stores real numbers as integers, or moves integers to another scale and zero point.\n\ny = clamp(round(x / scale) + zero point), ties away from zero\n\ninput: floating or integral"""
@overload
def quantize_by(input: ArrayLike, scale: ArrayLike, zero: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Stores real numbers as bytes as ONNX does: the scale and the zero point are operands.\n\ny = clamp(round(x / scale) + zero), ties to even\n\ninput: floating, scale: floating, zero: floating"""
@overload
def quantize_by(input: Value | ArrayLike, scale: Value | ArrayLike, zero: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Stores real numbers as bytes as ONNX does: the scale and the zero point are operands.\n\ny = clamp(round(x / scale) + zero), ties to even\n\ninput: floating, scale: floating, zero: floating"""
@overload
def random_standard_normal(shape: ArrayLike, *, seed: int = ..., seed2: int = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Normally distributed random numbers. Each run continues the sequence that the seeds start.\n\ny[i] ~ N(0, 1)\n\nshape: integral"""
@overload
def random_standard_normal(shape: Value | ArrayLike, *, seed: int = ..., seed2: int = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Normally distributed random numbers. Each run continues the sequence that the seeds start.\n\ny[i] ~ N(0, 1)\n\nshape: integral"""
@overload
def random_uniform(shape: ArrayLike, *, seed: int = ..., seed2: int = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Uniformly distributed random numbers. Each run continues the sequence that the seeds start.\n\n0 ≤ y[i] < 1\n\nshape: integral"""
@overload
def random_uniform(shape: Value | ArrayLike, *, seed: int = ..., seed2: int = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Uniformly distributed random numbers. Each run continues the sequence that the seeds start.\n\n0 ≤ y[i] < 1\n\nshape: integral"""
@overload
def range(start: ArrayLike, limit: ArrayLike, delta: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Counts from start in steps of delta, stopping before limit.\n\ny[0] = start; y[i + 1] = y[i] + delta\n\nstart: floating or integral, limit: floating or integral, delta: floating or integral"""
@overload
def range(start: Value | ArrayLike, limit: Value | ArrayLike, delta: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Counts from start in steps of delta, stopping before limit.\n\ny[0] = start; y[i + 1] = y[i] + delta\n\nstart: floating or integral, limit: floating or integral, delta: floating or integral"""
@overload
def rank(input: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """The number of axes.\n\ny = len(x.shape)\n\ninput"""
@overload
def rank(input: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """The number of axes.\n\ny = len(x.shape)\n\ninput"""
@overload
def read_variable(variable: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """What was last assigned to a variable.\n\ny = *variable\n\nvariable: resource"""
@overload
def read_variable(variable: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """What was last assigned to a variable.\n\ny = *variable\n\nvariable: resource"""
@overload
def real(input: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """The real part of complex numbers.\n\ny = Re(x)\n\ninput: complex"""
@overload
def real(input: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """The real part of complex numbers.\n\ny = Re(x)\n\ninput: complex"""
@overload
def reduce_all(input: ArrayLike, axes: ArrayLike, *, keep_dims: bool = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Tests whether every element is true along some axes.\n\ny = x₀ and x₁ and …\n\ninput: bool, axes: integral"""
@overload
def reduce_all(input: Value | ArrayLike, axes: Value | ArrayLike, *, keep_dims: bool = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Tests whether every element is true along some axes.\n\ny = x₀ and x₁ and …\n\ninput: bool, axes: integral"""
@overload
def reduce_any(input: ArrayLike, axes: ArrayLike, *, keep_dims: bool = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Tests whether any element is true along some axes.\n\ny = x₀ or x₁ or …\n\ninput: bool, axes: integral"""
@overload
def reduce_any(input: Value | ArrayLike, axes: Value | ArrayLike, *, keep_dims: bool = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Tests whether any element is true along some axes.\n\ny = x₀ or x₁ or …\n\ninput: bool, axes: integral"""
@overload
def reduce_max(input: ArrayLike, axes: ArrayLike, *, keep_dims: bool = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Takes the largest element along some axes.\n\ny = max of x\n\ninput: number or bool, axes: integral"""
@overload
def reduce_max(input: Value | ArrayLike, axes: Value | ArrayLike, *, keep_dims: bool = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Takes the largest element along some axes.\n\ny = max of x\n\ninput: number or bool, axes: integral"""
@overload
def reduce_min(input: ArrayLike, axes: ArrayLike, *, keep_dims: bool = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Takes the smallest element along some axes.\n\ny = min of x\n\ninput: number or bool, axes: integral"""
@overload
def reduce_min(input: Value | ArrayLike, axes: Value | ArrayLike, *, keep_dims: bool = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Takes the smallest element along some axes.\n\ny = min of x\n\ninput: number or bool, axes: integral"""
@overload
def reduce_prod(input: ArrayLike, axes: ArrayLike, *, keep_dims: bool = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Multiplies the elements along some axes.\n\ny = Π x\n\ninput: number or bool, axes: integral"""
@overload
def reduce_prod(input: Value | ArrayLike, axes: Value | ArrayLike, *, keep_dims: bool = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Multiplies the elements along some axes.\n\ny = Π x\n\ninput: number or bool, axes: integral"""
@overload
def reduce_window(input: ArrayLike, initial: ArrayLike, shape: ArrayLike, strides: ArrayLike, dilations: ArrayLike, *, reduce_function: Literal['add', 'mul', 'minimum', 'maximum', 'all', 'any'] = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Reduces each window of a tensor of any rank, starting from an initial value.\n\ny[p] = reduce_function(initial, x[p·strides + i·dilations] for i in the window)\n\ninput: number or bool, initial: number or bool, shape: integral, strides: integral, dilations: integral"""
@overload
def reduce_window(input: Value | ArrayLike, initial: Value | ArrayLike, shape: Value | ArrayLike, strides: Value | ArrayLike, dilations: Value | ArrayLike, *, reduce_function: Literal['add', 'mul', 'minimum', 'maximum', 'all', 'any'] = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Reduces each window of a tensor of any rank, starting from an initial value.\n\ny[p] = reduce_function(initial, x[p·strides + i·dilations] for i in the window)\n\ninput: number or bool, initial: number or bool, shape: integral, strides: integral, dilations: integral"""
@overload
def relu(input: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Replaces negative elements with zero.\n\ny = max(x, 0)\n\ninput: floating or integral"""
@overload
def relu(input: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Replaces negative elements with zero.\n\ny = max(x, 0)\n\ninput: floating or integral"""
@overload
def relu6(input: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Clamps each element between 0 and 6.\n\ny = min(max(x, 0), 6)\n\ninput: floating or integral"""
@overload
def relu6(input: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Clamps each element between 0 and 6.\n\ny = min(max(x, 0), 6)\n\ninput: floating or integral"""
@overload
def relu_0_to_1(input: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Clamps each element between 0 and 1.\n\ny = min(max(x, 0), 1)\n\ninput: floating or integral"""
@overload
def relu_0_to_1(input: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Clamps each element between 0 and 1.\n\ny = min(max(x, 0), 1)\n\ninput: floating or integral"""
@overload
def relu_n1_to_1(input: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Clamps each element between −1 and 1.\n\ny = min(max(x, −1), 1)\n\ninput: floating or integral"""
@overload
def relu_n1_to_1(input: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Clamps each element between −1 and 1.\n\ny = min(max(x, −1), 1)\n\ninput: floating or integral"""
@overload
def reshape(input: ArrayLike, shape: ArrayLike | None = ..., *, new_shape: Sequence[Any] = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Gives the same elements, in the same order, another shape. One size may be −1.\n\ny.flat[i] = x.flat[i]\n\ninput, shape?: integral"""
@overload
def reshape(input: Value | ArrayLike, shape: Value | ArrayLike | None = ..., *, new_shape: Sequence[Any] = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Gives the same elements, in the same order, another shape. One size may be −1.\n\ny.flat[i] = x.flat[i]\n\ninput, shape?: integral"""
@overload
def resize_bilinear(input: ArrayLike, size: ArrayLike, *, align_corners: bool = ..., half_pixel_centers: bool = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Scales a channels-last image to [height, width] by blending the four nearest pixels.\n\ny[n,h,w,c] = x at (h·scale, w·scale), interpolated linearly along both axes\n\ninput: number, size: integral"""
@overload
def resize_bilinear(input: Value | ArrayLike, size: Value | ArrayLike, *, align_corners: bool = ..., half_pixel_centers: bool = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Scales a channels-last image to [height, width] by blending the four nearest pixels.\n\ny[n,h,w,c] = x at (h·scale, w·scale), interpolated linearly along both axes\n\ninput: number, size: integral"""
@overload
def resize_nearest_neighbor(input: ArrayLike, size: ArrayLike, *, align_corners: bool = ..., half_pixel_centers: bool = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Scales a channels-last image to [height, width] by copying the nearest pixel.\n\ny[n,h,w,c] = x[n, ⌊h·scale⌋, ⌊w·scale⌋, c]\n\ninput, size: integral"""
@overload
def resize_nearest_neighbor(input: Value | ArrayLike, size: Value | ArrayLike, *, align_corners: bool = ..., half_pixel_centers: bool = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Scales a channels-last image to [height, width] by copying the nearest pixel.\n\ny[n,h,w,c] = x[n, ⌊h·scale⌋, ⌊w·scale⌋, c]\n\ninput, size: integral"""
@overload
def reverse_sequence(input: ArrayLike, lengths: ArrayLike, *, seq_dim: int = ..., batch_dim: int = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Reverses the start of each sequence in a batch, up to that sequence's length.\n\ny[b, t] = x[b, lengths[b] − 1 − t] if t < lengths[b], else x[b, t]\n\ninput, lengths: integral"""
@overload
def reverse_sequence(input: Value | ArrayLike, lengths: Value | ArrayLike, *, seq_dim: int = ..., batch_dim: int = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Reverses the start of each sequence in a batch, up to that sequence's length.\n\ny[b, t] = x[b, lengths[b] − 1 − t] if t < lengths[b], else x[b, t]\n\ninput, lengths: integral"""
@overload
def reverse_v2(input: ArrayLike, axes: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Reverses the listed axes.\n\ny[i] = x[n − 1 − i]\n\ninput, axes: integral"""
@overload
def reverse_v2(input: Value | ArrayLike, axes: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Reverses the listed axes.\n\ny[i] = x[n − 1 − i]\n\ninput, axes: integral"""
@overload
def rfft2d(input: ArrayLike, lengths: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """The Fourier transform over the last two axes, cut or padded with zeros to [height, width].\n\ny[…,u,v] = Σ x[…,h,w]·exp(−2πi·(u·h / height + v·w / width)) for v ≤ width / 2\n\ninput: floating, lengths: integral"""
@overload
def rfft2d(input: Value | ArrayLike, lengths: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """The Fourier transform over the last two axes, cut or padded with zeros to [height, width].\n\ny[…,u,v] = Σ x[…,h,w]·exp(−2πi·(u·h / height + v·w / width)) for v ≤ width / 2\n\ninput: floating, lengths: integral"""
@overload
def right_shift(a: ArrayLike, b: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Shifts bits down, keeping the sign. The count is clamped to the type's width.\n\ny = a >> clamp(b, 0, bits − 1)\n\na: integral, b: integral"""
@overload
def right_shift(a: Value | ArrayLike, b: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Shifts bits down, keeping the sign. The count is clamped to the type's width.\n\ny = a >> clamp(b, 0, bits − 1)\n\na: integral, b: integral"""
@overload
def rms_norm(input: ArrayLike, gamma: ArrayLike, *, epsilon: float = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Divides each vector along the last axis by its root mean square.\n\ny = gamma·x / √(mean of x² + epsilon)\n\ninput: number, gamma: number"""
@overload
def rms_norm(input: Value | ArrayLike, gamma: Value | ArrayLike, *, epsilon: float = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Divides each vector along the last axis by its root mean square.\n\ny = gamma·x / √(mean of x² + epsilon)\n\ninput: number, gamma: number"""
@overload
def rnn(input: ArrayLike, weights: ArrayLike, recurrent_weights: ArrayLike, bias: ArrayLike, state: ArrayLike, *, act: Literal['none', 'relu', 'relu_n1_to_1', 'relu6', 'tanh', 'sign_bit'] = ..., asymmetric_quantize_inputs: bool = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """One step of a plain recurrent layer.\n\nhₜ = act(weights·xₜ + recurrent·hₜ₋₁ + bias)\n\ninput: number, weights: number, recurrent_weights: number, bias: number, state: number"""
@overload
def rnn(input: Value | ArrayLike, weights: Value | ArrayLike, recurrent_weights: Value | ArrayLike, bias: Value | ArrayLike, state: Value | ArrayLike, *, act: Literal['none', 'relu', 'relu_n1_to_1', 'relu6', 'tanh', 'sign_bit'] = ..., asymmetric_quantize_inputs: bool = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """One step of a plain recurrent layer.\n\nhₜ = act(weights·xₜ + recurrent·hₜ₋₁ + bias)\n\ninput: number, weights: number, recurrent_weights: number, bias: number, state: number"""
@overload
def rope(input: ArrayLike, sin: ArrayLike, cos: ArrayLike, *, mode: Literal['gpt_neox', 'gpt_j'] = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Encodes positions by rotating pairs: of the two halves (gpt_neox) or neighbours (gpt_j).\n\n(y₁, y₂) = (x₁·cos − x₂·sin, x₂·cos + x₁·sin)\n\ninput: number, sin: number, cos: number"""
@overload
def rope(input: Value | ArrayLike, sin: Value | ArrayLike, cos: Value | ArrayLike, *, mode: Literal['gpt_neox', 'gpt_j'] = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Encodes positions by rotating pairs: of the two halves (gpt_neox) or neighbours (gpt_j).\n\n(y₁, y₂) = (x₁·cos − x₂·sin, x₂·cos + x₁·sin)\n\ninput: number, sin: number, cos: number"""
@overload
def round(input: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Rounds to the nearest integer, ties to even.\n\ny = round(x)\n\ninput: floating or integral"""
@overload
def round(input: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Rounds to the nearest integer, ties to even.\n\ny = round(x)\n\ninput: floating or integral"""
@overload
def rsqrt(input: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """One over the square root.\n\ny = 1 / √x\n\ninput: floating or integral"""
@overload
def rsqrt(input: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """One over the square root.\n\ny = 1 / √x\n\ninput: floating or integral"""
@overload
def scatter_nd(indices: ArrayLike, updates: ArrayLike, shape: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Adds elements or slices into a tensor of zeros, at the given coordinates.\n\ny[indices[i, 0], indices[i, 1], …] += updates[i]\n\nindices: integral, updates: number or bool, shape: integral"""
@overload
def scatter_nd(indices: Value | ArrayLike, updates: Value | ArrayLike, shape: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Adds elements or slices into a tensor of zeros, at the given coordinates.\n\ny[indices[i, 0], indices[i, 1], …] += updates[i]\n\nindices: integral, updates: number or bool, shape: integral"""
@overload
def segment_sum(input: ArrayLike, segments: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Adds up the rows that share a segment number. The numbers are sorted.\n\ny[s] = Σ x[i] where segments[i] = s\n\ninput: number, segments: integral"""
@overload
def segment_sum(input: Value | ArrayLike, segments: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Adds up the rows that share a segment number. The numbers are sorted.\n\ny[s] = Σ x[i] where segments[i] = s\n\ninput: number, segments: integral"""
@overload
def select(condition: ArrayLike, a: ArrayLike, b: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Picks from a or b. The condition has their shape, or one element for each row, or just one.\n\ny = a if condition, else b\n\ncondition: bool, a, b"""
@overload
def select(condition: Value | ArrayLike, a: Value | ArrayLike, b: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Picks from a or b. The condition has their shape, or one element for each row, or just one.\n\ny = a if condition, else b\n\ncondition: bool, a, b"""
@overload
def select_v2(condition: ArrayLike, a: ArrayLike, b: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Picks from a or b, broadcasting all three operands.\n\ny = a if condition, else b\n\ncondition: bool, a, b"""
@overload
def select_v2(condition: Value | ArrayLike, a: Value | ArrayLike, b: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Picks from a or b, broadcasting all three operands.\n\ny = a if condition, else b\n\ncondition: bool, a, b"""
@overload
def shape(input: ArrayLike, *, out_type: DType | DTypeLike = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """The size of each axis.\n\ny[i] = x.shape[i]\n\ninput"""
@overload
def shape(input: Value | ArrayLike, *, out_type: DType | DTypeLike = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """The size of each axis.\n\ny[i] = x.shape[i]\n\ninput"""
@overload
def sign(input: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Gives −1, 0 or 1 by each element's sign.\n\ny = (x > 0) − (x < 0)\n\ninput: floating or integral"""
@overload
def sign(input: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Gives −1, 0 or 1 by each element's sign.\n\ny = (x > 0) − (x < 0)\n\ninput: floating or integral"""
@overload
def sin(input: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """The sine of an angle in radians.\n\ny = sin(x)\n\ninput: floating or integral"""
@overload
def sin(input: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """The sine of an angle in radians.\n\ny = sin(x)\n\ninput: floating or integral"""
@overload
def sinh(input: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """The hyperbolic sine.\n\ny = (eˣ − e⁻ˣ) / 2\n\ninput: floating"""
@overload
def sinh(input: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """The hyperbolic sine.\n\ny = (eˣ − e⁻ˣ) / 2\n\ninput: floating"""
@overload
def skip_gram(sentence: ArrayLike, *, ngram_size: int = ..., max_skip_size: int = ..., include_all_ngrams: bool = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Lists a sentence's runs of ngram_size words, with up to max_skip_size skipped between two.\n\na b c → a b, a c, b c\n\nsentence: string"""
@overload
def skip_gram(sentence: Value | ArrayLike, *, ngram_size: int = ..., max_skip_size: int = ..., include_all_ngrams: bool = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Lists a sentence's runs of ngram_size words, with up to max_skip_size skipped between two.\n\na b c → a b, a c, b c\n\nsentence: string"""
@overload
def slice(input: ArrayLike, begin: ArrayLike, size: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Cuts out a box. A size of −1 reaches the end of its axis.\n\ny = x[begin : begin + size]\n\ninput, begin: integral, size: integral"""
@overload
def slice(input: Value | ArrayLike, begin: Value | ArrayLike, size: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Cuts out a box. A size of −1 reaches the end of its axis.\n\ny = x[begin : begin + size]\n\ninput, begin: integral, size: integral"""
@overload
def softmax(input: ArrayLike, *, beta: float = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Turns scores along the last axis into probabilities that add up to 1.\n\ny[i] = exp(beta·x[i]) / Σ exp(beta·x[j])\n\ninput: number"""
@overload
def softmax(input: Value | ArrayLike, *, beta: float = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Turns scores along the last axis into probabilities that add up to 1.\n\ny[i] = exp(beta·x[i]) / Σ exp(beta·x[j])\n\ninput: number"""
@overload
def space_to_batch_nd(input: ArrayLike, block_shape: ArrayLike, paddings: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Pads an image, then distributes the pixels of each block to separate images.\n\ny[(i·B + j)·N + n, h, w] = padded[n, h·B + i, w·B + j]\n\ninput, block_shape: integral, paddings: integral"""
@overload
def space_to_batch_nd(input: Value | ArrayLike, block_shape: Value | ArrayLike, paddings: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Pads an image, then distributes the pixels of each block to separate images.\n\ny[(i·B + j)·N + n, h, w] = padded[n, h·B + i, w·B + j]\n\ninput, block_shape: integral, paddings: integral"""
@overload
def space_to_depth(input: ArrayLike, *, block_size: int = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Stacks each square of pixels into the channels of one pixel.\n\ny[n, h, w, (i·B + j)·C + c] = x[n, h·B + i, w·B + j, c]\n\ninput"""
@overload
def space_to_depth(input: Value | ArrayLike, *, block_size: int = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Stacks each square of pixels into the channels of one pixel.\n\ny[n, h, w, (i·B + j)·C + c] = x[n, h·B + i, w·B + j, c]\n\ninput"""
@overload
def sparse_to_dense(indices: ArrayLike, shape: ArrayLike, values: ArrayLike, default: ArrayLike, *, validate_indices: bool = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Writes values at the given coordinates of a tensor that holds a default elsewhere.\n\ny[indices[i]] = values[i]\n\nindices: integral, shape: integral, values, default"""
@overload
def sparse_to_dense(indices: Value | ArrayLike, shape: Value | ArrayLike, values: Value | ArrayLike, default: Value | ArrayLike, *, validate_indices: bool = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Writes values at the given coordinates of a tensor that holds a default elsewhere.\n\ny[indices[i]] = values[i]\n\nindices: integral, shape: integral, values, default"""
@overload
def split(axis: ArrayLike, input: ArrayLike, *, num_splits: int, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> tuple[Array, ...]:
    """Cuts a tensor into equal parts along an axis.\n\nyₖ = x[k·n : (k + 1)·n]\n\naxis: integral, input"""
@overload
def split(axis: Value | ArrayLike, input: Value | ArrayLike, *, num_splits: int, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> tuple[Value, ...]:
    """Cuts a tensor into equal parts along an axis.\n\nyₖ = x[k·n : (k + 1)·n]\n\naxis: integral, input"""
@overload
def split_v(input: ArrayLike, sizes: ArrayLike, axis: ArrayLike, *, num_splits: int, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> tuple[Array, ...]:
    """Cuts a tensor into parts of the given sizes along an axis. One size may be −1.\n\nyₖ = x[startₖ : startₖ + sizes[k]]\n\ninput, sizes: integral, axis: integral"""
@overload
def split_v(input: Value | ArrayLike, sizes: Value | ArrayLike, axis: Value | ArrayLike, *, num_splits: int, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> tuple[Value, ...]:
    """Cuts a tensor into parts of the given sizes along an axis. One size may be −1.\n\nyₖ = x[startₖ : startₖ + sizes[k]]\n\ninput, sizes: integral, axis: integral"""
@overload
def sqrt(input: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """The square root.\n\ny = √x\n\ninput: floating or integral"""
@overload
def sqrt(input: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """The square root.\n\ny = √x\n\ninput: floating or integral"""
@overload
def square(input: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Multiplies each element by itself.\n\ny = x²\n\ninput: floating or integral"""
@overload
def square(input: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Multiplies each element by itself.\n\ny = x²\n\ninput: floating or integral"""
@overload
def squared_difference(a: ArrayLike, b: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Squares the difference of two tensors.\n\ny = (a − b)²\n\na: floating or integral, b: floating or integral"""
@overload
def squared_difference(a: Value | ArrayLike, b: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Squares the difference of two tensors.\n\ny = (a − b)²\n\na: floating or integral, b: floating or integral"""
@overload
def squeeze(input: ArrayLike, *, squeeze_dims: Sequence[Any] = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Drops the listed axes of size 1, or all of them if none is listed.\n\ny.flat[i] = x.flat[i]\n\ninput"""
@overload
def squeeze(input: Value | ArrayLike, *, squeeze_dims: Sequence[Any] = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Drops the listed axes of size 1, or all of them if none is listed.\n\ny.flat[i] = x.flat[i]\n\ninput"""
@overload
def stablehlo_composite(*inputs: ArrayLike, name: str = ..., decomposition: Model, composite_attributes: bytes = ..., composite_attributes_format: int = ..., version: int = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ...) -> tuple[Array, ...]:
    """A named op that carries its own definition as a graph.\n\ny = decomposition(x)\n\ninputs..."""
@overload
def stablehlo_composite(*inputs: Value | ArrayLike, name: str = ..., decomposition: Model, composite_attributes: bytes = ..., composite_attributes_format: int = ..., version: int = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ...) -> tuple[Value, ...]:
    """A named op that carries its own definition as a graph.\n\ny = decomposition(x)\n\ninputs..."""
@overload
def strided_slice(input: ArrayLike, begin: ArrayLike, end: ArrayLike, strides: ArrayLike, *, begin_mask: int = ..., end_mask: int = ..., ellipsis_mask: int = ..., new_axis_mask: int = ..., shrink_axis_mask: int = ..., offset: bool = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Python's slicing. Bit i of a mask makes entry i open-ended, `...`, a new axis or one index.\n\ny = x[begin : end : strides]\n\ninput, begin: integral, end: integral, strides: integral"""
@overload
def strided_slice(input: Value | ArrayLike, begin: Value | ArrayLike, end: Value | ArrayLike, strides: Value | ArrayLike, *, begin_mask: int = ..., end_mask: int = ..., ellipsis_mask: int = ..., new_axis_mask: int = ..., shrink_axis_mask: int = ..., offset: bool = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Python's slicing. Bit i of a mask makes entry i open-ended, `...`, a new axis or one index.\n\ny = x[begin : end : strides]\n\ninput, begin: integral, end: integral, strides: integral"""
@overload
def sub(a: ArrayLike, b: ArrayLike, *, act: Literal['none', 'relu', 'relu_n1_to_1', 'relu6', 'tanh', 'sign_bit'] = ..., pot_scale_int16: bool = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Subtracts one tensor from another.\n\ny = act(a − b)\n\na: number, b: number"""
@overload
def sub(a: Value | ArrayLike, b: Value | ArrayLike, *, act: Literal['none', 'relu', 'relu_n1_to_1', 'relu6', 'tanh', 'sign_bit'] = ..., pot_scale_int16: bool = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Subtracts one tensor from another.\n\ny = act(a − b)\n\na: number, b: number"""
@overload
def sum(input: ArrayLike, axes: ArrayLike, *, keep_dims: bool = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Adds up the elements along some axes.\n\ny = Σ x\n\ninput: number or bool, axes: integral"""
@overload
def sum(input: Value | ArrayLike, axes: Value | ArrayLike, *, keep_dims: bool = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Adds up the elements along some axes.\n\ny = Σ x\n\ninput: number or bool, axes: integral"""
@overload
def svdf(input: ArrayLike, feature_weights: ArrayLike, time_weights: ArrayLike, bias: ArrayLike | None, state: ArrayLike, *, act: Literal['none', 'relu', 'relu_n1_to_1', 'relu6', 'tanh', 'sign_bit'] = ..., asymmetric_quantize_inputs: bool = ..., rank: int = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Filters each frame, remembers the last results, and filters those over time.\n\ny[u] = act(bias[u] + Σ time_weights[f,t]·(feature_weights[f]·xₜ)), `rank` filters f per unit\n\ninput: number, feature_weights: number, time_weights: number, bias?: number, state: number"""
@overload
def svdf(input: Value | ArrayLike, feature_weights: Value | ArrayLike, time_weights: Value | ArrayLike, bias: Value | ArrayLike | None, state: Value | ArrayLike, *, act: Literal['none', 'relu', 'relu_n1_to_1', 'relu6', 'tanh', 'sign_bit'] = ..., asymmetric_quantize_inputs: bool = ..., rank: int = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Filters each frame, remembers the last results, and filters those over time.\n\ny[u] = act(bias[u] + Σ time_weights[f,t]·(feature_weights[f]·xₜ)), `rank` filters f per unit\n\ninput: number, feature_weights: number, time_weights: number, bias?: number, state: number"""
@overload
def tan(input: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """The tangent of an angle in radians.\n\ny = tan(x)\n\ninput: floating"""
@overload
def tan(input: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """The tangent of an angle in radians.\n\ny = tan(x)\n\ninput: floating"""
@overload
def tanh(input: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """The hyperbolic tangent: squashes into −1 to 1.\n\ny = tanh(x)\n\ninput: floating or integral"""
@overload
def tanh(input: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """The hyperbolic tangent: squashes into −1 to 1.\n\ny = tanh(x)\n\ninput: floating or integral"""
@overload
def tile(input: ArrayLike, multiples: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Repeats the whole tensor along each axis.\n\ny[i] = x[i mod x.shape]\n\ninput, multiples: integral"""
@overload
def tile(input: Value | ArrayLike, multiples: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Repeats the whole tensor along each axis.\n\ny[i] = x[i mod x.shape]\n\ninput, multiples: integral"""
@overload
def topk_v2(input: ArrayLike, k: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> tuple[Array, ...]:
    """Gives the k largest elements along the last axis, largest first, and where they are.\n\nvalues[…, j] = x[…, indices[…, j]]; of equals, the earlier comes first\n\ninput: number, k: integral"""
@overload
def topk_v2(input: Value | ArrayLike, k: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> tuple[Value, ...]:
    """Gives the k largest elements along the last axis, largest first, and where they are.\n\nvalues[…, j] = x[…, indices[…, j]]; of equals, the earlier comes first\n\ninput: number, k: integral"""
@overload
def transpose(input: ArrayLike, permutation: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Reorders the axes: axis i of the result is axis permutation[i] of the input.\n\ny.shape[i] = x.shape[permutation[i]]\n\ninput, permutation: integral"""
@overload
def transpose(input: Value | ArrayLike, permutation: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Reorders the axes: axis i of the result is axis permutation[i] of the input.\n\ny.shape[i] = x.shape[permutation[i]]\n\ninput, permutation: integral"""
@overload
def transpose_conv(output_shape: ArrayLike, weights: ArrayLike, input: ArrayLike, bias: ArrayLike | None = ..., *, stride: int | Sequence[int] = ..., padding: Literal['valid', 'same'] = ..., act: Literal['none', 'relu', 'relu_n1_to_1', 'relu6', 'tanh', 'sign_bit'] = ..., quantized_bias_type: DType | DTypeLike = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Spreads each pixel over a larger image through filters [out, height, width, in].\n\ny[n, h·stride + i, w·stride + j, o] = act(bias[o] + Σ x[n,h,w,c]·weights[o,i,j,c])\n\noutput_shape: integral, weights: number, input: number, bias?: number"""
@overload
def transpose_conv(output_shape: Value | ArrayLike, weights: Value | ArrayLike, input: Value | ArrayLike, bias: Value | ArrayLike | None = ..., *, stride: int | Sequence[int] = ..., padding: Literal['valid', 'same'] = ..., act: Literal['none', 'relu', 'relu_n1_to_1', 'relu6', 'tanh', 'sign_bit'] = ..., quantized_bias_type: DType | DTypeLike = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Spreads each pixel over a larger image through filters [out, height, width, in].\n\ny[n, h·stride + i, w·stride + j, o] = act(bias[o] + Σ x[n,h,w,c]·weights[o,i,j,c])\n\noutput_shape: integral, weights: number, input: number, bias?: number"""
@overload
def unidirectional_sequence_lstm(input: ArrayLike, input_to_input: ArrayLike | None = ..., input_to_forget: ArrayLike | None = ..., input_to_cell: ArrayLike | None = ..., input_to_output: ArrayLike | None = ..., recurrent_to_input: ArrayLike | None = ..., recurrent_to_forget: ArrayLike | None = ..., recurrent_to_cell: ArrayLike | None = ..., recurrent_to_output: ArrayLike | None = ..., cell_to_input: ArrayLike | None = ..., cell_to_forget: ArrayLike | None = ..., cell_to_output: ArrayLike | None = ..., input_bias: ArrayLike | None = ..., forget_bias: ArrayLike | None = ..., cell_bias: ArrayLike | None = ..., output_bias: ArrayLike | None = ..., projection: ArrayLike | None = ..., projection_bias: ArrayLike | None = ..., output_state: ArrayLike | None = ..., cell_state: ArrayLike | None = ..., input_norm: ArrayLike | None = ..., forget_norm: ArrayLike | None = ..., cell_norm: ArrayLike | None = ..., output_norm: ArrayLike | None = ..., *, act: Literal['none', 'relu', 'relu_n1_to_1', 'relu6', 'tanh', 'sign_bit'] = ..., asymmetric_quantize_inputs: bool = ..., cell_clip: float = ..., proj_clip: float = ..., intermediates: Sequence[Any] = ..., time_major: bool = ..., diagonal_recurrent_tensors: bool = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Runs a long short-term memory layer along a sequence.\n\ncₜ = f·cₜ₋₁ + i·g, hₜ = o·act(cₜ); i, f, o = logistic(W·xₜ + R·hₜ₋₁ + b), g = act(…)\n\ninput: number, input_to_input?: number, input_to_forget?: number, input_to_cell?: number, input_to_output?: number, recurrent_to_input?: number, recurrent_to_forget?: number, recurrent_to_cell?: number, recurrent_to_output?: number, cell_to_input?: number, cell_to_forget?: number, cell_to_output?: number, input_bias?: number, forget_bias?: number, cell_bias?: number, output_bias?: number, projection?: number, projection_bias?: number, output_state?: number, cell_state?: number, input_norm?: number, forget_norm?: number, cell_norm?: number, output_norm?: number"""
@overload
def unidirectional_sequence_lstm(input: Value | ArrayLike, input_to_input: Value | ArrayLike | None = ..., input_to_forget: Value | ArrayLike | None = ..., input_to_cell: Value | ArrayLike | None = ..., input_to_output: Value | ArrayLike | None = ..., recurrent_to_input: Value | ArrayLike | None = ..., recurrent_to_forget: Value | ArrayLike | None = ..., recurrent_to_cell: Value | ArrayLike | None = ..., recurrent_to_output: Value | ArrayLike | None = ..., cell_to_input: Value | ArrayLike | None = ..., cell_to_forget: Value | ArrayLike | None = ..., cell_to_output: Value | ArrayLike | None = ..., input_bias: Value | ArrayLike | None = ..., forget_bias: Value | ArrayLike | None = ..., cell_bias: Value | ArrayLike | None = ..., output_bias: Value | ArrayLike | None = ..., projection: Value | ArrayLike | None = ..., projection_bias: Value | ArrayLike | None = ..., output_state: Value | ArrayLike | None = ..., cell_state: Value | ArrayLike | None = ..., input_norm: Value | ArrayLike | None = ..., forget_norm: Value | ArrayLike | None = ..., cell_norm: Value | ArrayLike | None = ..., output_norm: Value | ArrayLike | None = ..., *, act: Literal['none', 'relu', 'relu_n1_to_1', 'relu6', 'tanh', 'sign_bit'] = ..., asymmetric_quantize_inputs: bool = ..., cell_clip: float = ..., proj_clip: float = ..., intermediates: Sequence[Any] = ..., time_major: bool = ..., diagonal_recurrent_tensors: bool = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Runs a long short-term memory layer along a sequence.\n\ncₜ = f·cₜ₋₁ + i·g, hₜ = o·act(cₜ); i, f, o = logistic(W·xₜ + R·hₜ₋₁ + b), g = act(…)\n\ninput: number, input_to_input?: number, input_to_forget?: number, input_to_cell?: number, input_to_output?: number, recurrent_to_input?: number, recurrent_to_forget?: number, recurrent_to_cell?: number, recurrent_to_output?: number, cell_to_input?: number, cell_to_forget?: number, cell_to_output?: number, input_bias?: number, forget_bias?: number, cell_bias?: number, output_bias?: number, projection?: number, projection_bias?: number, output_state?: number, cell_state?: number, input_norm?: number, forget_norm?: number, cell_norm?: number, output_norm?: number"""
@overload
def unidirectional_sequence_rnn(input: ArrayLike, weights: ArrayLike, recurrent_weights: ArrayLike, bias: ArrayLike, state: ArrayLike, *, act: Literal['none', 'relu', 'relu_n1_to_1', 'relu6', 'tanh', 'sign_bit'] = ..., asymmetric_quantize_inputs: bool = ..., time_major: bool = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Runs a plain recurrent layer along a sequence.\n\nhₜ = act(weights·xₜ + recurrent·hₜ₋₁ + bias)\n\ninput: number, weights: number, recurrent_weights: number, bias: number, state: number"""
@overload
def unidirectional_sequence_rnn(input: Value | ArrayLike, weights: Value | ArrayLike, recurrent_weights: Value | ArrayLike, bias: Value | ArrayLike, state: Value | ArrayLike, *, act: Literal['none', 'relu', 'relu_n1_to_1', 'relu6', 'tanh', 'sign_bit'] = ..., asymmetric_quantize_inputs: bool = ..., time_major: bool = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Runs a plain recurrent layer along a sequence.\n\nhₜ = act(weights·xₜ + recurrent·hₜ₋₁ + bias)\n\ninput: number, weights: number, recurrent_weights: number, bias: number, state: number"""
@overload
def unique(input: ArrayLike, *, idx_out_type: DType | DTypeLike = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> tuple[Array, ...]:
    """Lists a vector's distinct elements as they first appear, and where each element is in that.\n\ny[index[i]] = x[i]\n\ninput"""
@overload
def unique(input: Value | ArrayLike, *, idx_out_type: DType | DTypeLike = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> tuple[Value, ...]:
    """Lists a vector's distinct elements as they first appear, and where each element is in that.\n\ny[index[i]] = x[i]\n\ninput"""
@overload
def unpack(input: ArrayLike, *, num: int, axis: int = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> tuple[Array, ...]:
    """Takes an axis apart: one result for each of its positions.\n\nyₖ = x[k]\n\ninput"""
@overload
def unpack(input: Value | ArrayLike, *, num: int, axis: int = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> tuple[Value, ...]:
    """Takes an axis apart: one result for each of its positions.\n\nyₖ = x[k]\n\ninput"""
@overload
def unsorted_segment_max(input: ArrayLike, segments: ArrayLike, count: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Takes the largest of the rows that share a segment number. A negative number drops its row.\n\ny[s] = max of x[i] where segments[i] = s\n\ninput: number, segments: integral, count: integral"""
@overload
def unsorted_segment_max(input: Value | ArrayLike, segments: Value | ArrayLike, count: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Takes the largest of the rows that share a segment number. A negative number drops its row.\n\ny[s] = max of x[i] where segments[i] = s\n\ninput: number, segments: integral, count: integral"""
@overload
def unsorted_segment_min(input: ArrayLike, segments: ArrayLike, count: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Takes the smallest of the rows that share a segment number. A negative number drops its row.\n\ny[s] = min of x[i] where segments[i] = s\n\ninput: number, segments: integral, count: integral"""
@overload
def unsorted_segment_min(input: Value | ArrayLike, segments: Value | ArrayLike, count: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Takes the smallest of the rows that share a segment number. A negative number drops its row.\n\ny[s] = min of x[i] where segments[i] = s\n\ninput: number, segments: integral, count: integral"""
@overload
def unsorted_segment_prod(input: ArrayLike, segments: ArrayLike, count: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Multiplies the rows that share a segment number. A negative number drops its row.\n\ny[s] = Π x[i] where segments[i] = s\n\ninput: number, segments: integral, count: integral"""
@overload
def unsorted_segment_prod(input: Value | ArrayLike, segments: Value | ArrayLike, count: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Multiplies the rows that share a segment number. A negative number drops its row.\n\ny[s] = Π x[i] where segments[i] = s\n\ninput: number, segments: integral, count: integral"""
@overload
def unsorted_segment_sum(input: ArrayLike, segments: ArrayLike, count: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Adds up the rows that share a segment number. A negative number drops its row.\n\ny[s] = Σ x[i] where segments[i] = s\n\ninput: number, segments: integral, count: integral"""
@overload
def unsorted_segment_sum(input: Value | ArrayLike, segments: Value | ArrayLike, count: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Adds up the rows that share a segment number. A negative number drops its row.\n\ny[s] = Σ x[i] where segments[i] = s\n\ninput: number, segments: integral, count: integral"""
def var_handle(*, container: str = ..., shared_name: str = ..., dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Names a variable. Handles with the same names mean the same variable, in any graph.\n\ny = &variables[container, shared_name]"""
@overload
def where(condition: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Lists the coordinates of the elements that are not zero.\n\ny = [i for i if condition[i] ≠ 0]\n\ncondition: bool or number"""
@overload
def where(condition: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Lists the coordinates of the elements that are not zero.\n\ny = [i for i if condition[i] ≠ 0]\n\ncondition: bool or number"""
@overload
def while_(*inputs: ArrayLike, cond: Model, body: Model, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> tuple[Array, ...]:
    """Runs a graph on its own results for as long as another graph says so. Shapes may change.\n\nwhile cond(x): x = body(x)\n\ninputs..."""
@overload
def while_(*inputs: Value | ArrayLike, cond: Model, body: Model, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> tuple[Value, ...]:
    """Runs a graph on its own results for as long as another graph says so. Shapes may change.\n\nwhile cond(x): x = body(x)\n\ninputs..."""
@overload
def zeros_like(input: ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Array:
    """Zeros in the shape of the input.\n\ny[i] = 0\n\ninput"""
@overload
def zeros_like(input: Value | ArrayLike, *, dtype: DType | DTypeLike | None = ..., quant: Quantization | None = ..., name: str | None = ...) -> Value:
    """Zeros in the shape of the input.\n\ny[i] = 0\n\ninput"""
