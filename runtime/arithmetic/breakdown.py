"""The calculation breakdown of one element, from a layer's sum of products to the stored value.

This repeats the kernels' arithmetic with Python numbers, and records each operation.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from onetui.ir import Node
from onetui.ir.dtypes import BYTES
from onetui.ir.quantization import activation_range, round_half_away
from onetui.kernels_cy.fixed_point import split
from onetui.runtime.arithmetic.rounding import SUMS, OutputStage, in_int32

_SUPERSCRIPTS = str.maketrans("0123456789-", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻")


class CalculationStep(NamedTuple):
    name: str
    formula: str
    value: int | float
    remark: str = ""
    alarming: bool = False  # the value did not fit
    is_aside: bool = False  # it prepares a constant, and leaves the value as it is


def format_exactly(number: float) -> str:
    return str(number) if isinstance(number, int) else f"{number + 0:.7g}"


def _plus(a: float, b: float) -> str:
    return f"{format_exactly(a)} {'−' if b < 0 else '+'} {format_exactly(abs(b))}"


def _two_to(power: int) -> str:
    return "2" + str(power).translate(_SUPERSCRIPTS)


def float_steps(
    node: Node, total: float, bias: float, curved: bool = False
) -> Iterator[CalculationStep]:
    """Yields a float layer's steps. `curved` says that it applies tanh and sign_bit activations."""
    yield CalculationStep("add bias", _plus(total, bias), total := total + bias)
    if curved and node["act"] == "tanh":
        yield CalculationStep("activate", f"tanh({format_exactly(total)})", math.tanh(total))
    elif curved and node["act"] == "sign_bit":
        yield CalculationStep(
            "activate", f"the sign bit of {format_exactly(total)}", float(np.signbit(total))
        )
    elif (bounds := activation_range(node["act"], node.output)) != (-math.inf, math.inf):
        yield _clamp(total, *bounds, node["act"])


def integer_steps(
    node: Node, total: int, bias: int, weight_scale: float, stage: OutputStage
) -> Iterator[CalculationStep]:
    input, result = node.input(0), node.output
    yield CalculationStep("add bias", _plus(total, bias), total := total + bias, "the accumulator")
    narrow = stage.rounding == "fixed_point" or (input.dtype in BYTES and result.dtype in BYTES)
    if (narrow or stage is SUMS) and total != in_int32(total):
        yield CalculationStep(
            "overflow", f"{total} in 32 bits", total := in_int32(total), "wraps", alarming=True
        )
    if stage is SUMS:
        return
    scale = float(np.ravel(stage.scales)[0])
    scales = f"{input.scale:.5g} × {weight_scale:.5g} / {result.scale:.5g}"
    yield CalculationStep(
        "scale", scales, scale, "input's × weights' / result's scale", is_aside=True
    )
    *_, scaled = steps = list(_rescaled(total, scale, stage.rounding))
    yield from steps
    zero = stage.zero_point
    yield CalculationStep(
        "zero point", _plus(scaled.value, zero), scaled.value + zero, "the result's"
    )
    why = f"{node['act']} in {result.dtype}" if node["act"] != "none" else f"{result.dtype}'s range"
    yield _clamp(scaled.value + zero, int(stage.low), int(stage.high), why)


def _rescaled(total: int, scale: float, rounding: str) -> Iterator[CalculationStep]:
    if rounding == "float32":
        real = float(np.float32(total) * np.float32(scale))
        yield CalculationStep(
            "multiply", f"{total} × {format_exactly(scale)}", real, "in float32, as XNNPACK does"
        )
        yield CalculationStep("round", format_exactly(real), round(real), "ties to even")
        return
    if rounding == "float64":
        real = total * scale
        yield CalculationStep("multiply", f"{total} × {format_exactly(scale)}", real, "in float64")
        yield CalculationStep(
            "round",
            format_exactly(real),
            int(round_half_away(np.float64(real))),
            "ties away from 0",
        )
        return
    multiplier, exponent = map(int, split(scale))
    bits = 15 if rounding == "short_multiplier" else 31
    if bits == 15:
        multiplier = min((multiplier + 0x8000) >> 16, 0x7FFF)
    fraction = f"{multiplier} / {_two_to(bits)} × {_two_to(exponent)}"
    yield CalculationStep(
        "as integers",
        fraction,
        multiplier * 2.0 ** (exponent - bits),
        "no floats needed",
        is_aside=True,
    )
    if bits == 15:
        bits -= exponent
    elif exponent > 0:
        yield CalculationStep(
            "shift left", f"{total} × {_two_to(exponent)}", total := total << exponent
        )
    formula = f"round({total} × {multiplier} / {_two_to(bits)})"
    total = (total * multiplier + (1 << bits - 1)) >> bits
    yield CalculationStep("multiply", formula, total, "ties go up")
    if rounding == "fixed_point" and exponent < 0:
        shifted = (total + (1 << -exponent - 1) - (total < 0)) >> -exponent
        formula = f"round({total} / {_two_to(-exponent)} = {total * 2.0**exponent:.2f})"
        yield CalculationStep("shift right", formula, shifted, "ties away from 0")


def _clamp(value: float, low: float, high: float, why: str) -> CalculationStep:
    kept = low if value < low else high if value > high else value
    formula = f"{format_exactly(value)} into {format_exactly(low)}..{format_exactly(high)}"
    clipped = value < low or value > high
    return CalculationStep("clamp", formula, kept, f"clipped: {why}" if clipped else why, clipped)
