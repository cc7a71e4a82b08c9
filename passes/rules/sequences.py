"""ONNX's sequences, which TFLite lacks. Most are only a list of tensors, or the pieces of one."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from onetui.ir import DType, Node, Value, constant
from onetui.ir.geometry import normal_axis
from onetui.ir.onnx.axes import with_axis, without_axis
from onetui.ir.onnx.idioms import as_indices, moved, shape_of, sizes_along
from onetui.ir.onnx.reshaping import reshaped_to
from onetui.passes import Match, Op, rule
from onetui.passes.rules.helpers.idioms import with_own_tensors
from onetui.passes.rules.helpers.onnx_nodes import require_lowered_caller
from onetui.passes.rules.helpers.shapes import same_shape

# An element is built only if it is used.
_Element: TypeAlias = Callable[[], Value]
_MOST_ELEMENTS = 4096
_EDITS = ("onnx.SequenceInsert", "onnx.SequenceErase", "onnx.Identity")


def _elements(m: Match, sequence: Value) -> list[_Element]:
    edits = []
    while (source := m.graph.producer(sequence)) and source.op in _EDITS:
        edits.append(source)
        sequence = source.input(0)
    source = m.require(source, f"the length of {sequence} is not known")
    m.nodes += [*edits, source]
    if source.op == "onnx.SplitToSequence":
        elements = _pieces(m, source)
    else:
        is_listed = source.op in ("onnx.SequenceEmpty", "onnx.SequenceConstruct")
        m.require(is_listed, f"the length of {sequence} is not known")
        elements = list(map(_given, source.operands))
    for edit in reversed(edits):
        if edit.op == "onnx.SequenceInsert":
            place = _position(m, edit.optional(2), len(elements), last=len(elements))
            elements.insert(place, _given(edit.input(1)))
        elif edit.op == "onnx.SequenceErase":
            del elements[_position(m, edit.optional(1), len(elements), last=len(elements) - 1)]
    return elements


def _given(value: Value) -> _Element:
    return lambda: value


def _position(m: Match, given: Value | None, length: int, last: int) -> int:
    """Returns a position that is counted from the start. Without one, it is the last."""
    position = given.item if given else last
    m.require(-length <= position <= last and last >= 0, f"there is no position {position}")
    return position + length if position < 0 else position


def _pieces(m: Match, split: Node) -> list[_Element]:
    x, given = split.input(0), split.optional(1)
    axis = normal_axis(split.attrs.get("axis", 0), x.rank)
    if given and given.rank:
        ends = np.cumsum(given.ints).tolist()
        spans = list(map(range, [0, *ends], ends))
    else:
        size, step = m.size(x, axis), given.item if given else 1
        m.require(step > 0 and size <= step * _MOST_ELEMENTS, f"it cannot have pieces of {step}")
        spans = [range(start, min(start + step, size)) for start in range(0, size, step)]
    keeps_axis = given is not None or split.attrs.get("keepdims", 1)

    def piece(span: range) -> Value:
        begin = [span.start if a == axis else 0 for a in range(x.rank)]
        sizes = [n if isinstance(n, int) else -1 for n in shape_of(x)]
        sizes[axis] = len(span)
        y = m.build.slice(x, begin, sizes)
        return y if keeps_axis else without_axis(m.build, y, axis)

    return [functools.partial(piece, span) for span in spans]


@rule(Op("onnx.SequenceAt onnx.SequenceLength onnx.ConcatFromSequence"))
def read_known_sequence(m: Match) -> Sequence[Value]:
    """The sequence's elements are known tensors, so they are used directly."""
    require_lowered_caller(m)
    root, b = m.root, m.build
    elements = _elements(m, root.input(0))
    if root.op == "onnx.SequenceLength":
        return [constant(np.int64(len(elements)))]
    m.require(elements, "the sequence is empty")
    if root.op == "onnx.ConcatFromSequence":
        parts = [element() for element in elements]
        if root.attrs.get("new_axis"):
            axis = normal_axis(root["axis"], parts[0].rank + 1)
            return [b.pack(*parts, values_count=len(parts), axis=axis)]
        return [b.concatenation(*parts, axis=normal_axis(root["axis"], parts[0].rank))]
    if root.input(1).constant:
        position = _position(m, root.input(1), len(elements), last=len(elements) - 1)
        return with_own_tensors(m, [elements[position]()])
    parts = [element() for element in elements]
    alike = all(same_shape(shape_of(part), shape_of(parts[0])) for part in parts)
    m.require(alike, "the position is not known, and the elements differ in shape")
    index = as_indices(b, b.reshape(root.input(1), []), len(parts))
    return [b.gather(b.pack(*parts, values_count=len(parts)), index)]


@rule(Op("onnx.SequenceAt onnx.SequenceLength onnx.ConcatFromSequence"))
def read_split_tensor(m: Match) -> Sequence[Value]:
    """The sequence holds the pieces of one tensor, so that is read, however many they are."""
    require_lowered_caller(m)
    root, b = m.root, m.build
    split = m.require(m.graph.producer(root.input(0)), "the sequence is an input")
    m.require(split.op == "onnx.SplitToSequence", f"{split} makes the sequence")
    m.nodes.append(split)
    x, given = split.input(0), split.optional(1)
    axis = normal_axis(split.attrs.get("axis", 0), x.rank)
    keeps_axis = given is not None or split.attrs.get("keepdims", 1)
    is_joined = root.op == "onnx.ConcatFromSequence" and not root.attrs.get("new_axis")
    if is_joined and keeps_axis and normal_axis(root["axis"], x.rank) == axis:
        return with_own_tensors(m, [x])
    if root.op == "onnx.SequenceLength" and given and given.rank:
        return [b.cast(sizes_along(b, given, 0), dtype=DType.I64)]
    m.require(given is None or (given.constant and given.ints == [1]), "its pieces may differ")
    count = sizes_along(b, x, axis)
    if root.op == "onnx.SequenceLength":
        return [b.cast(count, dtype=DType.I64)]
    if root.op == "onnx.SequenceAt":
        index = as_indices(b, b.reshape(root.input(1), [1] if keeps_axis else []), count)
        return [b.gather(x, index, axis=axis)]
    stack = moved(b, with_axis(b, x, axis + 1) if keeps_axis else x, axis, 0)
    target = normal_axis(root["axis"], stack.rank - is_joined)
    stack = moved(b, stack, 0, target)
    if not is_joined:
        return [stack]
    before, after = range(target), range(target + 2, stack.rank)
    return [reshaped_to(b, stack, sizes_along(b, stack, before), -1, sizes_along(b, stack, after))]
