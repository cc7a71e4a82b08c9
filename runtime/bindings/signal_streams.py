"""TFLite Micro's signal ops that keep samples from one run to the next.

Until enough samples have arrived, TFLite Micro leaves a result unwritten. Here it is 0.
"""

from __future__ import annotations

import numpy as np

from onetui.ir import Array, DType, Node
from onetui.ir.ops.signal import option
from onetui.runtime.binding import Binding, Function, kernel
from onetui.runtime.context import Context


def _key(node: Node) -> tuple[str, int]:
    return "signal", node.outputs[0].id


def _stream(context: Context, node: Node, samples: Array, leading_zeros: int) -> Array:
    """Returns the samples that were kept, or else zeros, followed by the new ones."""
    start = np.zeros((*samples.shape[:-1], leading_zeros), samples.dtype)
    return np.concatenate([context.state.get(_key(node), start), samples], -1)


@kernel("custom.SignalDelay", on=[DType.I16])
def delay(node: Node) -> Binding:
    length = option(node, "delay_length")

    def run(context: Context, samples: Array) -> Array:
        stream, count = _stream(context, node, samples, length), samples.shape[-1]
        context.state[_key(node)] = stream[..., count:]
        return stream[..., :count].copy()

    return Function(run, contextual=True)


@kernel("custom.SignalFramer", on=[DType.I16])
def framer(node: Node) -> Binding:
    size, step = option(node, "frame_size"), option(node, "frame_step")
    leading_zeros = size - step if option(node, "prefill", 0, 1) else 0
    dims = node.outputs[0].dims

    def run(context: Context, samples: Array) -> list[Array]:
        stream = _stream(context, node, samples, leading_zeros)
        starts = np.arange(0, stream.shape[-1] - size + 1, step)
        missing = dims[-2] - len(starts)
        frames = np.zeros(dims, np.int16)
        frames[..., missing:, :] = stream[..., starts[:, None] + np.arange(size)]
        context.state[_key(node)] = stream[..., len(starts) * step :]
        return [frames, np.array(missing == 0)]

    return Function(run, contextual=True)


@kernel("custom.SignalStacker", on=[DType.I16])
def stacker(node: Node) -> Binding:
    channels, size = option(node, "num_channels"), node.outputs[0].dims[0]
    before, step = option(node, "stacker_left_context"), option(node, "stacker_step")

    def run(context: Context, input: Array) -> list[Array]:
        frame = input[:channels]
        # The first frame stands in for those before it.
        stack = np.concatenate([context.state.get(_key(node), np.tile(frame, before)), frame])
        is_full = len(stack) == size
        context.state[_key(node)] = stack[step * channels :] if is_full else stack
        return [stack.copy() if is_full else np.zeros(size, np.int16), np.array(is_full)]

    return Function(run, contextual=True)


@kernel("custom.SignalOverlapAdd", on=[DType.I16, DType.F32])
def overlap_add(node: Node) -> Binding:
    input, step = node.input(0), option(node, "frame_step")
    *outer, count, size = input.dims

    def added(a: Array, b: Array) -> Array:
        if input.dtype is DType.F32:
            return a + b
        return np.asarray((a.astype(np.int32) + b).clip(*DType.I16.limits), np.int16)

    def run(context: Context, frames: Array) -> Array:
        stream = _stream(context, node, np.zeros((*outer, count * step), frames.dtype), size - step)
        for index in range(count):
            covered = stream[..., index * step : index * step + size]
            covered[...] = added(covered, frames[..., index, :])
        context.state[_key(node)] = stream[..., count * step :]
        return stream[..., : count * step].copy()

    return Function(run, contextual=True)
