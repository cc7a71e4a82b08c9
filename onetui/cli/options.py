"""The flags that commands share."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from onetui.debug.breakpoints import Breakpoint
from onetui.formats.datasets import DataSet
from onetui.formats.files import naming_errors
from onetui.formats.images import PixelRange
from onetui.formats.input_specs import InputSpec, Text
from onetui.formats.wav import SAMPLE_RATES
from onetui.outputs.spec import OPTIONS, PRESETS, OutputSpec
from onetui.passes.targets import DEVICES
from onetui.passes.targets.onnx import DEFAULT_OPSET, RAISING_PASS, check_opset
from onetui.runtime.arithmetic import ARITHMETICS, find_arithmetic
from onetui.runtime.threads import using_threads
from onetui.settings import Branch, Settings, parse_against


class _NewFile(click.Path):
    """A file to write. A missing folder is refused before the work, which may take minutes."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        with naming_errors(value):
            Path(value).parent.stat()
        return super().convert(value, param, ctx)


FILE = click.Path(path_type=Path)
NEW_FILE = _NewFile(path_type=Path)

force = click.option("--force", is_flag=True, help="Save even if a check fails.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
theme_option = click.option(
    "--theme",
    type=click.Choice(["dark", "light"]),
    default="dark",
    envvar="ONETUI_THEME",
    show_envvar=True,
    help="The TUI's colour theme.",
)


def parsed_by(parse: Callable[[Any], object]) -> Callable[..., object]:
    """Returns the callback that turns a flag's text, or each of its texts, into a setting."""

    def callback(ctx: click.Context, param: click.Parameter, given: Any) -> object:
        if given is None:
            return None
        return tuple(map(parse, given)) if param.multiple else parse(given)

    return callback


plugins = click.option(
    "--plugin", "plugins", multiple=True, type=FILE, help="A Python file with extra rules to run."
)
break_on = click.option(
    "--break-on",
    "breakpoints",
    callback=parsed_by(Breakpoint.parse),
    multiple=True,
    metavar="CONDITION",
    help="Stop at an op: nan, nan-only, %12, op:conv_2d, name:block1/*, saturated:5%, "
    "outside:-6..6 or iteration:3. All terms of one CONDITION must be true.",
)


def _shapes(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> Any:
    try:
        pairs = [text.rsplit("=", 1) for text in given]
        return {
            name: tuple(int(size) for size in sizes.replace(",", "x").split("x") if sizes)
            for name, sizes in pairs
        }
    except ValueError:
        raise click.BadParameter("expected a value such as NAME=1x128") from None


_COMPARING = {
    "other": click.argument("other", type=FILE, required=False),
    "against": click.option(
        "--against",
        callback=parsed_by(parse_against),
        metavar="WHAT",
        help="Compare with litert, litert-reference, onnxruntime, tflite-micro, or dumped tensors.",
    ),
}


def _bytes(ctx: click.Context, param: click.Parameter, given: str | None) -> int | None:
    if given is None:
        return None
    if not (parts := re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([KMG])(?:I?B)?", given.upper())):
        raise click.BadParameter("expected a value such as 512M or 2G")
    return int(float(parts[1]) * 1024 ** " KMG".index(parts[2]))


def only_typed(flags: dict[str, Any]) -> dict[str, Any]:
    """Leaves out the flags that have their default because they are not on the command line."""
    source = click.get_current_context().get_parameter_source
    return {k: v for k, v in flags.items() if source(k) is click.core.ParameterSource.COMMANDLINE}


def _settings(flags: dict[str, Any]) -> Settings:
    """Builds the settings. If MODEL is a saved session, flags that were typed override it."""
    if (text := flags.pop("text")) is not None:
        flags["inputs"] = (InputSpec(Text(text)), *flags["inputs"])
    if flags["model"].suffix.lower() != ".onetui":
        data = DataSet(flags.pop("inputs"), flags.pop("pixels"))
        return Settings(data=data, **flags)
    from onetui.session import session_file

    typed = only_typed(flags)
    saved = session_file.load(typed.pop("model"), flags["plugins"])
    if "against" not in flags or typed.keys() & {"other", "against"}:
        saved = replace(saved, other=None, against=None)
    if not flags["passes"] and saved.step is None:  # saved with the model shown as loaded
        saved = replace(saved, passes=(), branches=())
    if "passes" in typed:
        saved = replace(saved, branches=(), step=None)
    typed.pop("inputs", None)
    data = DataSet(flags["inputs"] or saved.data.specs, typed.pop("pixels", saved.data.pixels))
    return replace(saved, data=data, **typed)


def _raising_if_asked(settings: Settings) -> Settings:
    """--opset adds the pass that writes every op in that opset, also those of an ONNX model."""
    named = " ".join(settings.passes).replace(",", " ").split()
    if settings.opset is None or RAISING_PASS in named:
        return settings
    return replace(settings, passes=(*settings.passes, RAISING_PASS))


def with_settings(
    passes: str = "", *, model_required: bool = True, comparing: bool = False
) -> Callable[[Any], Any]:
    """Adds MODEL and the shared flags, and passes them to the command as one `Settings`.

    `passes` is the command's default for --passes. With no model, the argument is None.
    `comparing` adds a second model and --against.
    """
    flags = {
        "model": click.argument("model", type=FILE, required=model_required),
        "inputs": click.option(
            "-i",
            "--input",
            "inputs",
            callback=parsed_by(InputSpec.parse),
            multiple=True,
            type=click.Path(),
            metavar="[NAME=]FILE",
            help="One sample (an image, .wav, .csv, .npy, .npz, .pb, raw .bin, a number, a list "
            "such as 1,2,3, or text:WORDS), or a data set (a folder, a .txt of file names or "
            "sentences, or an array with a leading axis). Inputs that are not given are random "
            "(fixed seed).",
        ),
        "text": click.option(
            "--text", metavar="WORDS", help="A text for a language model; short for -i text:WORDS."
        ),
        "shapes": click.option(
            "--shape",
            "shapes",
            multiple=True,
            callback=_shapes,
            metavar="NAME=1x128",
            help="Fix the shape of an input with dynamic dimensions.",
        ),
        "passes": click.option(
            "-p",
            "--passes",
            multiple=True,
            default=passes.split(),
            metavar="NAMES",
            help=f"Passes or presets, separated by commas.  [default: {passes or 'none'}]",
        ),
        "plugins": plugins,
        "branches": click.option(
            "--branch",
            "branches",
            callback=parsed_by(Branch.parse),
            multiple=True,
            metavar="STEP:PASSES",
            help="Keep the first STEP rewrites, then run PASSES; RULE@12 rewrites %12 only.",
        ),
        "step": click.option(
            "--step", type=click.IntRange(0), metavar="N", help="Stop after rewrite N."
        ),
        "memory": click.option(
            "--memory",
            callback=_bytes,
            metavar="SIZE",
            help="Memory limit for cached tensors and rewritten weights.  [default: 2G]",
        ),
        "signature": click.option("--signature", metavar="KEY", help="The signature to use."),
        "labels": click.option("--labels", type=FILE, help="The classes' names, one per line."),
        "outputs": click.option(
            "--outputs",
            callback=parsed_by(OutputSpec.parse),
            metavar="KIND[,KEY=VALUE]",
            help=f"What the outputs are: {', '.join(OPTIONS)}, or as in {', '.join(PRESETS)}. "
            "Options follow, as in boxes,layout=xyxy,threshold=0.3.  [default: what the file says]",
        ),
        "tokenizer": click.option(
            "--tokenizer",
            type=FILE,
            help="The tokenizer.json that turns text into ids.  [default: the one beside MODEL]",
        ),
        "sample_rate": click.option(
            "--sample-rate",
            type=click.IntRange(SAMPLE_RATES[0], SAMPLE_RATES[-1]),
            metavar="HZ",
            help="The rate that audio is resampled to.  [default: the model's, else 16000]",
        ),
        "pixels": click.option(
            "--range",
            "pixels",
            callback=parsed_by(PixelRange.parse),
            metavar="LOW..HIGH",
            help="The range that image pixels are scaled to, or 'imagenet'.  [default: the "
            "model's metadata, else -1..1, or a quantized input's whole range]",
        ),
        "arithmetic": click.option(
            "--arithmetic",
            callback=parsed_by(find_arithmetic),
            type=click.Choice(list(ARITHMETICS)),
            default="reference",
            help="Round quantized ops like LiteRT's reference kernels, XNNPACK or TFLite Micro.",
        ),
        "opset": click.option(
            "--opset",
            callback=parsed_by(check_opset),
            type=int,
            metavar="N",
            help=f"The opset of a .onnx file that is written.  [default: {DEFAULT_OPSET}, or an "
            "ONNX model's own]",
        ),
        "target": click.option(
            "--target",
            type=click.Choice(list(DEVICES)),
            metavar="NAME",
            help=f"The device to run on: {', '.join(DEVICES)}.  [default: litert]",
        ),
        "threads": click.option(
            "--threads",
            type=click.IntRange(1),
            default=1,
            metavar="N",
            help="Split large ops over N threads; the results are the same.  [default: 1]",
        ),
    } | (_COMPARING if comparing else {})

    def decorate(command: Callable[..., Any]) -> Any:
        @functools.wraps(command)
        def gathered(**given: Any) -> Any:
            shared = {name: given.pop(name) for name in flags}
            settings = _raising_if_asked(_settings(shared)) if shared["model"] else None
            with using_threads(settings.threads if settings else 1, everywhere=True):
                return command(settings, **given)

        return functools.reduce(lambda f, flag: flag(f), reversed(flags.values()), gathered)

    return decorate
