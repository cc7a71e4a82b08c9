from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import click

from onetui.cli import options
from onetui.cli.exporting import checks_json, say_export
from onetui.cli.output import progress, say, say_json, value_json
from onetui.export.saving import export
from onetui.ir import Error, Module
from onetui.passes.left_in_float import float_json, float_lines, left_in_float
from onetui.passes.targets import ONNX, target_of
from onetui.session.preparing import prepare
from onetui.settings import Settings
from onetui.wording import counted


@click.command("convert")
@options.with_settings()
@click.argument("output", type=options.NEW_FILE, required=False)
@click.option("-o", "--output", "flagged", type=options.NEW_FILE, help="The same as OUTPUT.")
@click.option(
    "--weights/--no-weights",
    default=True,
    help="Keep the weights, or replace them with Gaussian fillers (.recipe only).",
)
@click.option("--verify/--no-verify", default=True, help="Run the new file and compare it.")
@options.force
@options.as_json
def command(
    settings: Settings,
    output: Path | None,
    flagged: Path | None,
    weights: bool,
    verify: bool,
    force: bool,
    as_json: bool,
) -> int:
    """Convert a model to the format of OUTPUT's suffix, and verify the result.

    An ONNX model is optimized with O1 when it is converted to another format. Other models are
    optimized only with --passes. Any model converts to .onnx, in the opset of --opset. A .cc, .c or
    .h file is a C array for TFLite Micro, with the op resolver calls and the arena size.
    Exits with 1, and saves nothing, if the outputs differ.
    """
    is_given_twice = output and flagged
    output = output or flagged
    if output is None or is_given_twice:
        raise click.UsageError("give the file to write once, as OUTPUT or with -o")
    if not weights and output.suffix.lower() != ".recipe":
        raise Error("only a .recipe can be saved without its weights")
    if settings.opset and target_of(output) is not ONNX:
        raise Error("only a .onnx file has an opset")
    settings = settings.writing(output)
    with progress() as update:
        prepared = prepare(settings, update)
        if not settings.passes and _needs_lowering(prepared.loaded.module, output):
            prepared = prepare(replace(settings, passes=("O1",)), update, prepared.loaded.module)
        done = export(
            prepared.loaded,
            prepared.history,
            output,
            verify=verify,
            force=force,
            weights=weights,
            progress=update,
        )
    history = done.history
    differs = bool(done.problem)
    module = history.module
    transposes = sum(node.op in ("transpose", "onnx.Transpose") for node in module.nodes())
    lossy = list(dict.fromkeys(s.pass_.name for s in history.stages if s.pass_.is_lossy))
    in_float = left_in_float(history)
    if as_json:
        say_json(
            {
                "ops_before": history.loaded.op_count,
                "ops_after": module.op_count,
                "transposes": transposes,
                "inputs": list(map(value_json, module.main.inputs)),
                "outputs": list(map(value_json, module.main.outputs)),
                "lossy": lossy,
                "checks": checks_json(done),
                "failures": list(map(str, history.failures)),
                "left_in_float": float_json(in_float),
                "notices": done.notices,
                "problem": done.problem or None,
                "saved": str(output) if done.saved else None,
            }
        )
        return int(differs)
    if history.steps:
        ops = f"{history.loaded.op_count} → {module.op_count} ops"
        say(f"{ops}, with {counted(transposes, 'transpose')}")
    for name in lossy:
        say(f"{name} is lossy", fg="yellow")
    for line in float_lines(in_float):
        say(line, fg="yellow")
    for failure in history.failures:
        say(str(failure), fg="red")
    for kind, values in (("input ", module.main.inputs), ("output", module.main.outputs)):
        for value in values:
            say(f"{kind}  {value.label}  {value.type}")
    say_export(done, output)
    return int(differs)


def _needs_lowering(module: Module, output: Path) -> bool:
    target = target_of(output)
    return any(node.is_onnx and target.refusal(node) for node in module.nodes())
