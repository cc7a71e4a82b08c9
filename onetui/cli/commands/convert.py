from __future__ import annotations

from pathlib import Path

import click

from onetui.cli import options
from onetui.cli.loading import opened
from onetui.cli.output import progress, say, say_json, say_verdict, value_json, verdict_json
from onetui.export.saving import Check, checks, converted
from onetui.ir import Error
from onetui.runtime.checking.verdict import Outcome, Verdict
from onetui.settings import Settings
from onetui.wording import counted


@click.command("convert")
@options.with_settings()
@click.argument("output", type=options.FILE)
@click.option(
    "--weights/--no-weights",
    default=True,
    help="Keep the weights, or give a .recipe Gaussian fillers in their place.",
)
@click.option("--verify/--no-verify", default=True, help="Run the new file and compare it.")
@click.option("--force", is_flag=True, help="Save even if the outputs differ.")
@options.as_json
def command(
    settings: Settings, output: Path, weights: bool, verify: bool, force: bool, as_json: bool
) -> int:
    """Write a model in the format that OUTPUT's suffix names, and check the result.

    ONNX goes through O1 on its way to .tflite, .circle or .recipe. Any other model is kept as it
    is, unless --passes says otherwise. Exits with 1, and saves nothing, if the outputs differ.
    """
    if not weights and output.suffix.lower() != ".recipe":
        raise Error("only a .recipe can be saved without its weights")
    loaded = opened(settings)
    with progress("Converting"):
        history = converted(loaded, output)
    if verify and weights:
        with progress("Checking the result"):
            found = checks(loaded, history, output)
    else:
        flag = "--no-verify" if weights else "--no-weights"
        found = [Check("against the original", Verdict(Outcome.UNCHECKED, flag))]
    differs = any(check.verdict.outcome is Outcome.DIFFERENT for check in found)
    saved = output if force or not differs else None
    if saved:
        with progress("Saving"):
            history.model.save(saved, weights=weights)
    module = history.module
    transposes = sum(node.op in ("transpose", "onnx.Transpose") for node in module.nodes())
    lossy = [stage.pass_.name for stage in history.stages if not stage.pass_.numerics.keeps_values]
    if as_json:
        say_json(
            {
                "ops_before": history.loaded.op_count,
                "ops_after": module.op_count,
                "transposes": transposes,
                "inputs": list(map(value_json, module.main.inputs)),
                "outputs": list(map(value_json, module.main.outputs)),
                "lossy": list(dict.fromkeys(lossy)),
                "checks": [{"check": c.name, **verdict_json(c.verdict)} for c in found],
                "failures": list(map(str, history.failures)),
                "saved": saved and str(saved),
            }
        )
        return int(differs)
    if history.steps:
        ops = f"{history.loaded.op_count} → {module.op_count} ops"
        say(f"{ops}, with {counted(transposes, 'transpose')}")
    for name in dict.fromkeys(lossy):
        say(f"{name} is lossy", fg="yellow")
    for failure in history.failures:
        say(str(failure), fg="red")
    for kind, values in (("input ", module.main.inputs), ("output", module.main.outputs)):
        for value in values:
            say(f"{kind}  {value.label}  {value.type}")
    width = max(len(check.name) for check in found)
    for check in found:
        say_verdict(f"{check.name:<{width}}  ", check.verdict)
    say(
        f"saved {saved}" if saved else "nothing was saved (see --force)",
        fg=None if saved else "red",
    )
    return int(differs)
