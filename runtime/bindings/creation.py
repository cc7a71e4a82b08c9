"""Tensors made from a shape or a few numbers."""

from __future__ import annotations

import numpy as np

from onetui.ir import Array, Builder, DType, Node, Value
from onetui.ir.builder import expansion
from onetui.ir.geometry import broadcast
from onetui.kernels_cy.sampling import Multinomial, Noise, Sampler
from onetui.runtime.arithmetic.rounding import in_int32
from onetui.runtime.binding import Binding, Function, kernel
from onetui.runtime.binding_support.moves import moved, stored_zero
from onetui.runtime.context import Context


@kernel("fill", by=1)
def fill(node: Node) -> Binding:
    return moved(node, lambda value, y: [(y, value.reshape(()))], (1,))


@kernel("zeros_like")
def zeros_like(node: Node) -> Binding:
    return moved(node, lambda y: [(y, stored_zero(node.output))], ())


@kernel("broadcast_args")
def broadcast_args(node: Node) -> Binding:
    return Function(lambda a, b: np.array(broadcast(a.tolist(), b.tolist()), a.dtype))


def _running_sum(b: Builder, node: Node) -> Value:
    start, _, delta = (value.array.reshape(()) for value in node.operands)
    steps = np.full(node.output.dims, delta)
    steps[:1] = start
    return b.cumsum(steps, 0)


@kernel("range")
def range_(node: Node) -> Binding:
    if node.output.dtype.kind == "f":
        # LiteRT adds step by step, and so accumulates rounding errors.
        return expansion(node, _running_sum)
    start, limit, delta = (value.item for value in node.operands)
    return Function(lambda *_: np.arange(start, limit, delta, dtype=node.output.dtype.numpy))


def _advance(context: Context, node: Node, sampler: Sampler) -> Array:
    """Returns the node's position in its random sequence, and advances it.

    Ops without seeds share one sequence, so that their results differ.
    """
    key = "random", node.output.id if any(_seeds(node)) else None
    position = context.state.get(key, 0)
    context.state[key] = (position + sampler.blocks) % 2**64
    return np.array(position, np.uint64)


def _seeds(node: Node) -> tuple[int, int]:
    """Returns the seeds as LiteRT keeps them: as signed 32-bit integers."""
    return in_int32(node["seed"]), in_int32(node["seed2"])


@kernel("random_uniform", "random_standard_normal")
def noise(node: Node) -> Binding:
    sampler = Noise(_seeds(node), node.output.type.size, node.op != "random_uniform")

    def run(context: Context, _: Array) -> Array:
        sampler(_advance(context, node, sampler), result := np.empty(node.output.dims, np.float32))
        return result

    return Function(run, contextual=True)


@kernel("multinomial", on=[DType.F32])
def multinomial(node: Node) -> Binding:
    batch, samples = node.output.dims
    sampler = Multinomial(_seeds(node), batch, node.input(0).dims[1], samples)

    def run(context: Context, logits: Array, _: Array) -> Array:
        classes = np.empty((batch, samples), np.int64)
        sampler(_advance(context, node, sampler), logits.copy(), classes)
        return classes.astype(node.output.dtype.numpy)

    return Function(run, contextual=True)
