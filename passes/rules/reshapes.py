"""Ops that only give the same elements another shape."""

from __future__ import annotations

from onetui.ir import Node, Value, constant
from onetui.ir.ops.layout import permutation
from onetui.ir.ops.reductions import reduced_axes
from onetui.ir.ops.slicing import strided_ranges
from onetui.passes import Any, Const, Either, Match, Numerics, Op, rule
from onetui.passes.catalogue import define_pass
from onetui.passes.rules.helpers.idioms import require_one_scale
from onetui.passes.rules.helpers.layouts import ELEMENTWISE, MOST_AXES, moves_nothing, shape_of
from onetui.passes.rules.helpers.shapes import (
    constant_target,
    inferred_shape,
    reshapes_to_itself,
    same_shape,
)


@rule(Op("reshape", Op("reshape", Any("x"), shared=True)), quantized=True)
def skip_earlier_reshape(m: Match) -> Value:
    """Reshapes keep the order of the elements, so only the last one matters."""
    return m.rebuild(m.root, m.x, *m.root.inputs[1:])


@rule(Op("reshape", Any("x")), quantized=True)
def drop_idle_reshape(m: Match) -> Value:
    """The tensor already has this shape."""
    x: Value = m.x
    m.require(reshapes_to_itself(shape_of(x), shape_of(m.root.output)), "it changes the shape")
    return x


@rule(Op("reshape", Any("x"), Any("target")), quantized=True)
def use_constant_shape(m: Match) -> Value:
    """At most one size of the result is dynamic, so a constant shape with −1 gives the same."""
    m.require(not m.target.constant, f"{m.target} is a constant already")
    target = constant_target(inferred_shape(m))
    m.require(target is not None, "several sizes of the result are dynamic")
    return m.rebuild(m.root, m.x, constant(target))


_RESHAPE_LIKE = {
    "expand_dims": "an expand_dims with a known axis",
    "pack": "a pack of one tensor",
    "squeeze": "a squeeze",
    "strided_slice": "a strided slice that only drops or adds axes of size 1",
    "transpose": "a transpose that only moves axes of size 1",
}


@rule(Op(" ".join(_RESHAPE_LIKE), Any("x")), quantized=True)
def write_as_reshape(m: Match) -> Value:
    """This op keeps every element and their order, which is what a reshape does."""
    root, shape = m.root, shape_of(m.root.output)
    match root.op:
        case "pack":
            m.require(len(root.inputs) == 1, "it stacks several tensors")
        case "transpose":
            m.require(moves_nothing(shape, tuple(permutation(root))), "it moves elements")
        case "strided_slice":
            whole = strided_ranges(root)[0] == list(map(range, m.x.dims))
            m.require(whole, f"it does not take all of {m.x} in order")
        case "squeeze":
            m.require(root["squeeze_dims"] or m.x.type.is_static, "any dynamic axis may be dropped")
        case _:
            m.require(root.input(1).constant, f"{root.input(1)} is not a constant")
    require_one_scale(m, m.x)
    return _shaped_like(m, m.x, root.output)


def _shaped_like(m: Match, x: Value, other: Value) -> Value:
    target = constant_target(shape_of(other))
    m.require(target is not None, f"the shape of {other} is not known")
    return m.build.reshape(x, target)


def _Elementwise(name: str = "") -> Either:
    reshape, ops = Op("reshape", Any("x"), name="reshape"), ELEMENTWISE
    return Either(
        Op(ops, reshape, name=name, fused=True), Op(ops, Const(), reshape, name=name, fused=True)
    )


def _before_reshape(m: Match, node: Node) -> Value:
    """Rebuilds an elementwise op on its operands as they were before the reshape."""
    old, new = shape_of(m.x), shape_of(m.reshape.output)
    is_same = same_shape(shape_of(node.output), new)
    m.require(is_same, f"{node} may broadcast {m.reshape.output} to a larger shape")
    m.require(len(old) <= max(MOST_AXES - 1, len(new)), f"{m.x} has too many axes for LiteRT")

    def unshaped(value: Value) -> Value:
        require_one_scale(m, value)
        source = m.graph.producer(value)
        if source and source.op == "reshape" and same_shape(shape_of(value), new):
            earlier = source.input(0)
            m.require(same_shape(shape_of(earlier), old), f"{value} is reshaped in another way")
            m.require(earlier.type.quant == value.type.quant, f"{source} changes the quantization")
            return earlier
        m.require(value.constant, f"{value} is neither a constant nor reshaped in the same way")
        first = next((axis for axis, size in enumerate(value.dims) if size != 1), value.rank)
        last = value.dims[first:]
        common = last == old[len(old) - len(last) :] == new[len(new) - len(last) :]
        m.require(common, f"{value} varies along axes that the reshape changes")
        return constant(value.array.reshape(last), value.type.quant) if first else value

    require_one_scale(m, node.output)
    return m.rebuild(node, *map(unshaped, node.operands))


@rule(_Elementwise(), quantized=True)
def sink_reshape(m: Match) -> Value:
    """An elementwise op works on any shape, so the reshape can come after it."""
    result = _before_reshape(m, m.root)
    if constant_target(shape_of(m.root.output)) is None:
        return m.rebuild(m.reshape, result, *m.reshape.inputs[1:], like=m.root.output)
    return _shaped_like(m, result, m.root.output)


@rule(Op("reshape", _Elementwise("between")), quantized=True)
def cancel_reshapes_around_op(m: Match) -> Value:
    """An elementwise op works on any shape, and the second reshape undoes the first."""
    is_same = reshapes_to_itself(shape_of(m.x), shape_of(m.root.output))
    m.require(is_same, f"it does not bring back the shape of {m.x}")
    return _before_reshape(m, m.between)


@rule(Op("mean", Op("reshape", Any("x"), name="reshape"), Const()), numerics=Numerics.ROUNDING)
def sink_reshape_below_mean(m: Match) -> Value:
    """The mean is over leading axes that the reshape leaves alone, so it can come first."""
    axes = m.require(reduced_axes(m.root), "it averages nothing")
    same = same_shape(shape_of(m.x)[: axes[-1] + 1], shape_of(m.reshape.output)[: axes[-1] + 1])
    m.require(same, f"{m.reshape} changes an axis that is averaged, or one before it")
    return _shaped_like(m, m.rebuild(m.root, m.x, constant(axes)), m.root.output)


define_pass(
    "fold_reshape_target", "Gives a dynamic reshape a constant shape with −1.", use_constant_shape
)
define_pass("remove_redundant_reshape", "Lets a reshape skip the one before.", skip_earlier_reshape)
define_pass(
    "remove_unnecessary_reshape",
    "Drops reshapes that change nothing, or that undo each other around an elementwise op.",
    drop_idle_reshape,
    cancel_reshapes_around_op,
)
define_pass(
    "forward_reshape_to_unaryop",
    "Moves a reshape below an elementwise op or a mean.",
    sink_reshape,
    sink_reshape_below_mean,
)
for _op, _what in _RESHAPE_LIKE.items():
    _name = f"substitute_{_op}_to_reshape"
    define_pass(_name, f"Writes {_what} as a reshape.", write_as_reshape, only=_op)
