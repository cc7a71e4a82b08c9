from __future__ import annotations

import itertools
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from onetui import wording
from onetui.cli import options
from onetui.cli.exporting import checks_json, say_export
from onetui.cli.output import progress, say, say_json, say_table, value_json
from onetui.cli.quantize_options import with_quantize_options
from onetui.cli.steps import say_step, steps_json
from onetui.export.saving import Export, export
from onetui.formats import is_model
from onetui.ir import Error
from onetui.passes.engine.history import Step
from onetui.passes.left_in_float import float_json, float_lines
from onetui.quantize.options import QUANTIZE
from onetui.quantize.plan_file import check_plan_name
from onetui.quantize.plot import described, plot
from onetui.quantize.result import Quantized
from onetui.runtime.checking.verdict import Verdict
from onetui.session.loaded import LoadedModel
from onetui.session.pipeline import Pipeline
from onetui.session.quantizing import quantize_loaded, with_first_sample
from onetui.settings import Settings


@click.command("quantize")
@options.with_settings("O1")
@click.option(
    "-o",
    "--output",
    type=options.NEW_FILE,
    required=True,
    help="The .tflite, .circle, .onnx, .cc or .h file to write.",
)
@with_quantize_options
@click.option(
    "--save-plan",
    type=options.NEW_FILE,
    help="Save the choices and calibration results as an .npz.",
)
@click.option("--diff", is_flag=True, help="Print each rewrite with its verdict.")
@click.option("--verify/--no-verify", default=True, help="Run each rewrite and the new file.")
@options.force
@options.as_json
def command(
    settings: Settings,
    output: Path,
    save_plan: Path | None,
    diff: bool,
    verify: bool,
    force: bool,
    as_json: bool,
) -> int:
    """Quantize a float model, measure what that costs, and verify the new file.

    Rewrites and the file are verified on --input, or else on the first calibration sample. Exits
    with 1, and saves nothing, if a check fails or --goal is not reached.
    """
    if not is_model(output):
        raise Error(f"{output}: the name must end in .tflite, .circle, .onnx, .cc or .h")
    settings = settings.writing(output)
    if save_plan:
        check_plan_name(save_plan)
    # A session that was quantized in the TUI is quantized again, with the same options.
    branches = tuple(
        itertools.takewhile(lambda branch: branch.passes != QUANTIZE, settings.branches)
    )
    with progress("Loading") as update:
        loaded = with_first_sample(LoadedModel.open(replace(settings, branches=branches)))
        update("Running passes")
        history = Pipeline(settings.plugins).run(loaded)
        result = quantize_loaded(loaded, history, output.suffix, progress=update)
        quality, goal = result.quality, settings.quantize.goal
        is_missed = bool(goal and result.search and not result.search.chosen.meets(goal))
        done = None
        if force or not is_missed:
            done = export(
                loaded, result.history, output, verify=verify, force=force, progress=update
            )
    if save_plan and done and done.saved:
        result.save_plan(save_plan)
    failed = is_missed or bool(done and done.problem)
    if as_json:
        say_json(_as_json(result, done, output))
        return int(failed)
    for number, (step, verdict) in enumerate(_checked(done), 1):
        if diff or step.rule.is_broken_by(verdict):
            say_step(number, step, verdict)
    _say_stages(result)
    for line in float_lines(result.left_in_float):
        say(line, fg="yellow")
    if result.search:
        for line in plot(result.search, min(shutil.get_terminal_size().columns, 100) - 1):
            say(line)
        say(described(result.search.chosen))
    if quality:
        held, total = len(result.calibrator.held_out), len(result.calibrator.samples)
        say(f"outputs: {quality}, on {held} of {wording.counted(total, 'sample')}", bold=True)
    else:
        say("the outputs were not measured, since there is no --calibrate", fg="yellow")
    if is_missed:
        outcome = "" if done else "; nothing was saved (see --force)"
        say(f"the goal of {goal} was not reached{outcome}", fg="red")
    if done:
        say_export(done, output)
    return int(failed)


def _checked(done: Export | None) -> list[tuple[Step, Verdict]]:
    return list(zip(done.history.steps, done.verdicts, strict=True)) if done else []


def _say_stages(result: Quantized) -> None:
    rows = [("pass", "rewrites", "output SQNR", "agreement")]
    for stage in result.history.stages:
        if stage.end > result.start:
            quality = result.qualities.get(stage.end)
            measured = (quality.sqnr_text, quality.agreement_text) if quality else ("", "")
            rows.append((stage.pass_.name, str(stage.end - stage.start), *measured))
    say_table(rows, right=(1, 2, 3))


def _as_json(result: Quantized, done: Export | None, output: Path) -> dict[str, Any]:
    quality, search, main = result.quality, result.search, result.history.module.main
    return {
        "scheme": result.plan.scheme.name,
        "samples": len(result.calibrator.samples),
        "sqnr_db": quality and quality.sqnr_db,
        "agreement": quality and quality.agreement,
        "passes": [
            {"pass": stage.pass_.name, "sqnr_db": result.qualities[stage.end].sqnr_db}
            for stage in result.history.stages
            if stage.end in result.qualities
        ],
        "steps": steps_json(_checked(done)),
        "left_in_float": float_json(result.left_in_float),
        "precisions": {name: scheme.name for name, scheme in result.plan.precisions.items()},
        "search": [
            {
                "scheme": point.scheme.name,
                "ops": point.layers,
                "bytes": point.size,
                "sqnr_db": point.quality.sqnr_db,
                "agreement": point.quality.agreement,
                "chosen": point is search.chosen,
            }
            for point in search.points
        ]
        if search
        else [],
        "inputs": list(map(value_json, main.inputs)),
        "outputs": list(map(value_json, main.outputs)),
        "checks": checks_json(done) if done else [],
        "saved": str(output) if done and done.saved else None,
    }
