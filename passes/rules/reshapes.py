"""Ops that only give the same elements another shape."""

from __future__ import annotations

from onetui.ir import Dynamic, Node, Value, constant
from onetui.ir.ops.layout import permutation
from onetui.ir.ops.reductions import reduced_axes
from onetui.ir.ops.slicing import strided_ranges
from onetui.passes import Any, Const, Either, Match, Numerics, Op, rule
from onetui.passes.catalogue import define_pass
from onetui.passes.rules.helpers.idioms import require_one_scale
from onetui.passes.rules.helpers.layouts import ELEMENTWISE, MOST_AXES, moves_nothing, shape_of


@rule(Op("reshape", Op("reshape", Any("x"), shared=True)), quantized=True)
def skip_earlier_reshape(m: Match) -> Value:
    """Reshapes keep the order of the elements, so only the last one matters."""
    return m.rebuild(m.root, m.x, *m.root.inputs[1:])


@rule(Op("reshape", Any("x")), quantized=True)
def drop_idle_reshape(m: Match) -> Value:
    """The tensor already has this shape."""
    x: Value = m.x
    shape = x.type.shape
    # With one dynamic dimension, the number of elements makes it the same on both sides.
    is_certain = shape is not None and sum(isinstance(dim, Dynamic) for dim in shape) <= 1
    m.require(is_certain and shape == m.root.output.type.shape, "it changes the shape")
    return x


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
    sizes = [-1 if isinstance(size, Dynamic) else size for size in shape_of(other)]
    m.require(sizes.count(-1) <= (0 not in sizes), f"the shape of {other} is not known")
    return m.build.reshape(x, sizes)


def _Elementwise(name: str = "") -> Either:
    reshape, ops = Op("reshape", Any("x"), name="reshape"), ELEMENTWISE
    return Either(
        Op(ops, reshape, name=name, fused=True), Op(ops, Const(), reshape, name=name, fused=True)
    )


def _before_reshape(m: Match, node: Node) -> Value:
    """Rebuilds an elementwise op on its operands as they were before the reshape."""
    old, new = m.x.dims, m.reshape.output.dims
    m.require(node.output.dims == new, f"{node} broadcasts {m.reshape.output} to a larger shape")
    m.require(len(old) <= max(MOST_AXES - 1, len(new)), f"{m.x} has too many axes for LiteRT")
    m.require(not m.x.variable, f"{m.x} is state that ops update in place")

    def unshaped(value: Value) -> Value:
        require_one_scale(m, value)
        source = m.graph.producer(value)
        if source and source.op == "reshape" and (source.input(0).dims, value.dims) == (old, new):
            earlier = source.input(0)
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
    return _shaped_like(m, _before_reshape(m, m.root), m.root.output)


@rule(Op("reshape", _Elementwise("between")), quantized=True)
def cancel_reshapes_around_op(m: Match) -> Value:
    """An elementwise op works on any shape, and the second reshape undoes the first."""
    m.require(m.root.output.dims == m.x.dims, f"it does not bring back the shape of {m.x}")
    return _before_reshape(m, m.between)


@rule(Op("mean", Op("reshape", Any("x"), name="reshape"), Const()), numerics=Numerics.ROUNDING)
def sink_reshape_below_mean(m: Match) -> Value:
    """The mean is over leading axes that the reshape leaves alone, so it can come first."""
    axes = m.require(reduced_axes(m.root), "it averages nothing")
    same = m.x.dims[: axes[-1] + 1] == m.reshape.output.dims[: axes[-1] + 1]
    m.require(same, f"{m.reshape} changes an axis that is averaged, or one before it")
    return _shaped_like(m, m.rebuild(m.root, m.x, constant(axes)), m.root.output)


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
