"""Reshapes and transposes that repeat or undo each other."""

from __future__ import annotations

from onetui.ir import Dynamic, Value
from onetui.ir.ops.layout import permutation
from onetui.passes import Any, Const, Match, Op, rule
from onetui.passes.catalogue import define_pass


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
    pinned = shape is not None and sum(isinstance(dim, Dynamic) for dim in shape) <= 1
    m.require(pinned and shape == m.root.output.type.shape, "it changes the shape")
    return x


_INNER = Op("transpose", Any("x"), Const(), name="inner", shared=True)


@rule(Op("transpose", _INNER, Const()), quantized=True)
def compose_transposes(m: Match) -> Value:
    """Two transposes in a row are one, or none if the second undoes the first."""
    x: Value = m.x
    first = permutation(m.inner)
    axes = [first[axis] for axis in permutation(m.root)]
    return x if axes == sorted(axes) else m.build.transpose(x, axes)


@rule(Op("transpose", Any("x"), Const()), quantized=True)
def drop_idle_transpose(m: Match) -> Value:
    """This transpose leaves every axis where it is."""
    x: Value = m.x
    m.require(permutation(m.root) == list(range(x.rank)), "it moves an axis")
    return x


define_pass("remove_redundant_reshape", "Lets a reshape skip the one before.", skip_earlier_reshape)
define_pass("remove_unnecessary_reshape", "Drops reshapes that change nothing.", drop_idle_reshape)
define_pass(
    "remove_redundant_transpose",
    "Composes two transposes, or cancels them.",
    compose_transposes,
    drop_idle_transpose,
)
