"""Changing the batch and the image size, also of a model whose shapes are fixed."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping

import numpy as np

from onetui.formats.images import image_axes
from onetui.ir import Array, Error, Value, limits
from onetui.ir.working_sizes import stored_sizes
from onetui.passes import Match, Phase, Rule
from onetui.passes.catalogue import define_pass_with_argument
from onetui.passes.engine.interface import InterfaceChange
from onetui.passes.engine.match import BadArgument
from onetui.passes.rules.helpers.resizing import Resizing
from onetui.passes.rules.helpers.whole_model import interface_rule, require_first_op

_SIZE = "[1-9][0-9]{0,8}"


def _resized(m: Match, name: str, wanted: Callable[[Value], Mapping[int, int]]) -> InterfaceChange:
    """`wanted` gives an input's new sizes, by axis."""
    require_first_op(m)
    graph = m.graph.snapshot()
    sizes = [wanted(value) for value in graph.inputs]
    if not any(sizes):
        types = ", ".join(str(value.type) for value in graph.inputs)
        raise BadArgument(f"{name}: no input ({types}) has such axes")
    inputs = tuple(map(_with_sizes, graph.inputs, sizes))
    m.require(inputs != graph.inputs, "the inputs have this size already")
    try:
        for value in inputs:
            limits.check_type(value.type, f"the input {value.label}")
        resizing = Resizing(graph, inputs)
    except Error as error:
        raise BadArgument(f"{name}: {error}") from None

    def adapt_input(position: int, array: Array) -> Array:
        """Repeats or skips samples, rows and columns."""
        for axis, size in sizes[position].items():
            array = array.take(np.arange(size) * array.shape[axis] // size, axis)
        return array

    return InterfaceChange(inputs, resizing.outputs, {}, adapt_input, resizing.nodes)


def _with_sizes(value: Value, sizes: Mapping[int, int]) -> Value:
    shape = value.type.shape or ()
    if all(shape[axis] == size for axis, size in sizes.items()):
        return value
    return value.with_type(value.type.with_shape(sizes.get(i, d) for i, d in enumerate(shape)))


def _batching(argument: str) -> Rule:
    if not re.fullmatch(_SIZE, argument):
        raise Error(f"write it as set_batch=4, not as set_batch={argument}")
    batch = int(argument)

    @interface_rule
    def change_batch(m: Match) -> InterfaceChange:
        """The model now takes this many samples at a time, and computes each of them as before."""
        firsts = [stored_sizes(value)[:1] for value in m.graph.inputs]
        old = next(filter(None, firsts), None)

        def wanted(value: Value) -> dict[int, int]:
            return {0: batch} if stored_sizes(value)[:1] == old else {}

        change = _resized(m, "set_batch", wanted)
        for before, after in zip(m.graph.outputs, change.outputs, strict=True):
            if old and after.type.is_static and before.type.is_static:
                _require_growth(before, after, old[0], batch)
        return change

    return change_batch


def _require_growth(before: Value, after: Value, old: int, new: int) -> None:
    if after.type.size * old != before.type.size * new:
        reason = f"the output {after.label} would be {after.type}"
        raise BadArgument(f"set_batch: {reason}, so the inputs' first axis is not a batch")


def _scaling(argument: str) -> Rule:
    if not (found := re.fullmatch(f"({_SIZE})(?:x({_SIZE}))?", argument)):
        raise Error(f"write it as set_image_size=HEIGHTxWIDTH, not as set_image_size={argument}")
    rows, columns = int(found[1]), int(found[2] or found[1])

    def wanted(value: Value) -> dict[int, int]:
        axes = image_axes(value.type) if len(stored_sizes(value)) > 2 else None
        return {axes[0]: rows, axes[1]: columns} if axes else {}

    @interface_rule
    def change_image_size(m: Match) -> InterfaceChange:
        """The same filters slide over images of another size; measure the accuracy again."""
        return _resized(m, "set_image_size", wanted)

    return change_image_size


define_pass_with_argument(
    "set_batch",
    "Changes the size of the inputs' first axis; write it as set_batch=4.",
    _batching,
    phase=Phase.LOWER,
)
define_pass_with_argument(
    "set_image_size",
    "Changes the size of the input images; write it as set_image_size=HEIGHTxWIDTH.",
    _scaling,
    phase=Phase.LOWER,
)
