"""Changing a model's inputs and outputs."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from onetui.ir import Array, Dynamic, Error, Value
from onetui.ir.graph import provisional_id
from onetui.ir.lookup import find_value
from onetui.passes import Match, Rule
from onetui.passes.catalogue import define_pass, define_pass_with_argument
from onetui.passes.engine.interface import InterfaceChange
from onetui.passes.engine.match import BadArgument
from onetui.passes.engine.rule import Phase
from onetui.passes.rules.helpers.idioms import require_one_scale
from onetui.passes.rules.helpers.layouts import CHANNELS_FIRST, CHANNELS_LAST, inside, shape_of
from onetui.passes.rules.helpers.whole_model import interface_rule, require_first_op


def _touched(m: Match, interface: Sequence[Value], touching: Sequence[Value]) -> list[Value]:
    """Returns those of the model's inputs or outputs that the root touches, each once."""
    ids = {value.id for value in touching if m.graph.is_main and value.type.shape}
    return list({value.id: value for value in interface if value.id in ids}.values())


def _swapped(values: Sequence[Value], new: Value) -> tuple[Value, ...]:
    return tuple(new if value.id == new.id else value for value in values)


@interface_rule
def take_channels_last(m: Match) -> InterfaceChange:
    """The caller now gives this image with its channels last, so it is transposed on arrival."""
    images = [x for x in _touched(m, m.graph.inputs, m.root.operands) if x.rank == 4]
    old = m.require(images, "it reads no input of the model that has four axes")[0]
    require_one_scale(m, old)
    m.require(not m.graph.is_output(old), f"{old} is an output too")
    new = old.with_type(old.type.with_shape(inside(shape_of(old), CHANNELS_FIRST)))
    position = [value.id for value in m.graph.inputs].index(old.id)

    def adapt_input(index: int, array: Array) -> Array:
        return np.ascontiguousarray(array.transpose(CHANNELS_LAST)) if index == position else array

    transposed = m.build.transpose(new, list(CHANNELS_FIRST))
    return InterfaceChange(
        _swapped(m.graph.inputs, new), m.graph.outputs, {old.id: transposed}, adapt_input
    )


@interface_rule
def give_channels_last(m: Match) -> InterfaceChange:
    """The caller now gets this image with its channels last, so it is transposed on the way out."""
    images = [y for y in _touched(m, m.graph.outputs, m.root.outputs) if y.rank == 4]
    old = m.require(images, "it gives no output of the model that has four axes")[0]
    require_one_scale(m, old)
    unnamed = Value(provisional_id(), old.type)
    new = old.with_type(m.build.transpose(unnamed, list(CHANNELS_LAST)).type)
    m.build.nodes[-1] = m.build.nodes[-1].with_values(m.build.nodes[-1].inputs, (new,))
    return InterfaceChange(m.graph.inputs, _swapped(m.graph.outputs, new), {old.id: unnamed})


@interface_rule
def fix_batch_at_one(m: Match) -> InterfaceChange:
    """The model now takes one sample at a time, which fixes the shapes that depend on it."""
    read = _touched(m, m.graph.inputs, m.root.operands)
    batched = [x for x in read if isinstance(shape_of(x)[0], Dynamic)]
    old = m.require(batched, "it reads no input of the model whose first axis is dynamic")[0]
    new = old.with_type(old.type.with_shape((1, *shape_of(old)[1:])))
    position = [value.id for value in m.graph.inputs].index(old.id)
    return InterfaceChange(
        _swapped(m.graph.inputs, new),
        _swapped(m.graph.outputs, new),
        {old.id: new},
        lambda index, array: array[:1] if index == position else array,
    )


def _returning(argument: str) -> Rule:
    @interface_rule
    def return_named_tensors(m: Match) -> InterfaceChange:
        """The model now gives these tensors, and whatever only served the old outputs can go."""
        require_first_op(m)
        values = m.graph.snapshot().values.values()
        whole = any(value.name == argument for value in values)
        names = [argument] if whole else argument.split("+")
        try:
            outputs = tuple(find_value(values, name, "tensor") for name in names)
        except Error as error:
            raise BadArgument(f"change_outputs: {error}") from None
        same = [v.id for v in outputs] == [v.id for v in m.graph.outputs]
        m.require(not same, "these are the outputs already")
        return InterfaceChange(m.graph.inputs, outputs)

    return return_named_tensors


define_pass(
    "nchw_to_nhwc_input_shape",
    "Makes the inputs with four axes channels-last.",
    take_channels_last,
    phase=Phase.LOWER,
)
define_pass(
    "nchw_to_nhwc_output_shape",
    "Makes the outputs with four axes channels-last.",
    give_channels_last,
    phase=Phase.LOWER,
)
define_pass(
    "dynamic_batch_to_single_batch",
    "Fixes an input's unknown first axis at 1.",
    fix_batch_at_one,
    phase=Phase.LOWER,
)
define_pass_with_argument(
    "change_outputs",
    "Makes the named tensors the outputs; write it as change_outputs=NAME+NAME.",
    _returning,
    phase=Phase.LOWER,
)
