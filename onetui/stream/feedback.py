"""State that leaves a model as an output and comes back as an input."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from onetui.ir import Array, Error, Module, Value
from onetui.ir.lookup import find_value
from onetui.ir.quantization import dequantize, quantize, same_elements

# Words that tell the two ends of a state apart, as in state and stateN, or h_in and h_out.
_END_WORDS = frozenset(
    {"in", "input", "out", "output", "old", "new", "prev", "previous", "next", "n", "past"}
    | {"present", "initial", "final", "updated"}
)


class Feedback(NamedTuple):
    output: Value
    input: Value

    @property
    def requantizes(self) -> bool:
        return not same_elements(self.output.type, self.input.type)

    def carried(self, array: Array) -> Array:
        """Returns the next frame's input, with the real values of this frame's output."""
        if not self.requantizes:
            return array
        return quantize(self.input.type, dequantize(self.output.type, array))


def parse_feedback(module: Module, text: str) -> Feedback:
    """Reads `OUTPUT=INPUT`."""
    source, equals, target = text.partition("=")
    if not equals:
        raise Error(f"--carry takes OUTPUT=INPUT, not {text}")
    output = find_value(module.main.outputs, source, "output", module.output_aliases)
    input = module.find_input(target)
    if not _fits(output, input):
        raise Error(f"{output.label} is {output.type}, but {input.label} is {input.type}")
    return Feedback(output, input)


def find_feedback(module: Module, given: Sequence[Value], unset: Sequence[Value]) -> list[Feedback]:
    """Pairs outputs with inputs that have no frames: by name, and the `unset` ones also by type.

    The `given` inputs have one value, which is a constant unless a name shows it to be a state.
    """

    def is_namesake(output: Value, input: Value) -> bool:
        return bool(_stems(output, module.output_aliases) & _stems(input, module.input_aliases))

    def has_same_type(output: Value, input: Value) -> bool:
        return (output.dtype, output.type.shape) == (input.dtype, input.type.shape)

    found: list[Feedback] = []

    def pair(inputs: Sequence[Value], matches: Callable[[Value, Value], bool]) -> list[Value]:
        """Adds the pairs that are certain. Returns the inputs that have several candidates."""
        free = [each for each in inputs if all(each.id != pair.input.id for pair in found)]
        outputs = [o for o in module.main.outputs if all(o.id != p.output.id for p in found)]
        options = [Feedback(o, i) for i in free for o in outputs if _fits(o, i) and matches(o, i)]
        uncertain = []
        for option in options:
            rivals = [o for o in options if o.input is option.input or o.output is option.output]
            if len(rivals) == 1:
                found.append(option)
            else:
                uncertain.append(option.input)
        return uncertain

    pair([*given, *unset], is_namesake)
    if uncertain := pair(unset, has_same_type):
        raise Error(
            f"it is unclear which output is the next {uncertain[0].label}; name each state with"
            " --carry OUTPUT=INPUT"
        )
    return found


def _fits(output: Value, input: Value) -> bool:
    is_real = all(each.dtype.kind == "f" or each.type.is_quantized for each in (output, input))
    return input.type.admits(output.type.shape) and (is_real or output.dtype is input.dtype)


def _stems(value: Value, aliases: Mapping[str, Value]) -> set[tuple[str, ...]]:
    """Returns the words of each of a value's names, without those that only mark an end."""
    names = [value.name, *(name for name, each in aliases.items() if each.id == value.id)]
    stems = set()
    for name in names:
        words = map(str.lower, re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name))
        stem = tuple(word for word in words if word not in _END_WORDS)
        if not all(map(str.isdigit, stem)):  # input_1 and output_1 have nothing in common
            stems.add(stem)
    return stems
