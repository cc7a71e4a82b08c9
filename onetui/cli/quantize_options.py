"""The flags that say how to quantize."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import click

from onetui.cli.options import FILE, only_typed, parsed_by
from onetui.formats.datasets import DataSet
from onetui.formats.input_specs import InputSpec
from onetui.quantize.options import BLOCKS, INTERFACE_TYPES, Goal
from onetui.settings import Settings


def _by_name(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    pairs = [text.rpartition("=") for text in given]
    if not all(name for name, _, _ in pairs):
        raise click.BadParameter(f"expected {param.metavar}")
    return {name: value for name, _, value in pairs}


def _data_set(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> DataSet:
    return DataSet(tuple(map(InputSpec.parse, given)))


_FLAGS = {
    "scheme": click.option(
        "--scheme",
        metavar="NAME",
        help="int8, int16 (activations), dynamic, int4, float16 or uint8.  [default: int8]",
    ),
    "calibration": click.option(
        "--calibrate",
        "calibration",
        callback=_data_set,
        multiple=True,
        type=click.Path(),
        metavar="[NAME=]DATA",
        help="Real samples, written as for --input. About 64 are enough.",
    ),
    "fast": click.option("--fast", is_flag=True, help="Use plain min/max ranges and rounding."),
    "block": click.option(
        "--block",
        type=click.Choice(BLOCKS),
        help="How many int4 weights of a dense layer share a scale; 0 for a whole channel.  "
        "[default: 32 in a transformer, else 0]",
    ),
    "input_type": click.option(
        "--input-type",
        type=click.Choice(INTERFACE_TYPES),
        default="float32",
        help="The type of the quantized model's inputs.  [default: float32]",
    ),
    "output_type": click.option(
        "--output-type",
        type=click.Choice(INTERFACE_TYPES),
        default="float32",
        help="The type of its outputs.  [default: float32]",
    ),
    "goal": click.option(
        "--goal",
        callback=parsed_by(Goal.parse),
        metavar="GOAL",
        help="Search for mixed precision that reaches an SQNR (30dB), an agreement (99%) or a "
        "file size (600K).",
    ),
    "fallback": click.option(
        "--fallback",
        metavar="SCHEME",
        help="The scheme of the layers that --goal promotes.  [default: int16, then float]",
    ),
    "precisions": click.option(
        "--precision",
        "precisions",
        callback=_by_name,
        multiple=True,
        metavar="TENSOR=SCHEME",
        help="Give the op that computes TENSOR another scheme, such as int16 or float.",
    ),
    "ranges": click.option(
        "--tensor-range",
        "ranges",
        callback=_by_name,
        multiple=True,
        metavar="TENSOR=LOW..HIGH",
        help="Set a tensor's range, in place of the calibrated one.",
    ),
    "config": click.option("--config", type=FILE, help="ONE's quantization config JSON."),
    "plan": click.option("--plan", type=FILE, help="Repeat a plan that --save-plan wrote."),
}


def with_quantize_options(command: Callable[..., Any]) -> Any:
    """Goes below `with_settings`, and puts the flags that were typed into its settings."""

    @functools.wraps(command)
    def gathered(settings: Settings | None, **given: Any) -> Any:
        typed = only_typed({name: given.pop(name) for name in _FLAGS})
        if settings:
            settings = replace(settings, quantize=replace(settings.quantize, **typed))
        return command(settings, **given)

    return functools.reduce(lambda f, flag: flag(f), reversed(_FLAGS.values()), gathered)
