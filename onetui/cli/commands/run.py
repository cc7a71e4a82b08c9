from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from onetui import wording
from onetui.cli import options
from onetui.cli import tensors as chosen
from onetui.cli.loading import optimized
from onetui.cli.output import progress, say, say_json, value_json
from onetui.debug.breakpoints import Breakpoint
from onetui.debug.stepping import Halt, Place, next_halt
from onetui.ir import Array, Error, Graph, Value
from onetui.ir.text import brief
from onetui.ir.text.literals import SHORT, elements
from onetui.runtime.fallback import reference_note
from onetui.session.loaded import LoadedModel
from onetui.settings import Settings
from onetui.tensors.statistics import summarize


@click.command("run")
@options.with_settings()
@click.option("--show", multiple=True, metavar="TENSOR", help="Also describe this name or %12.")
@click.option(
    "--print", "printing", multiple=True, metavar="TENSOR[0,:4]", help="Print its elements."
)
@click.option(
    "--explain", multiple=True, metavar="TENSOR[0,3]", help="Work out one element of a layer."
)
@click.option(
    "--save", type=options.FILE, help="Save every tensor, or those of --show, as .npz or .npy."
)
@options.break_on
@options.as_json
def command(
    settings: Settings,
    show: tuple[str, ...],
    printing: tuple[str, ...],
    explain: tuple[str, ...],
    save: Path | None,
    breakpoints: tuple[str, ...],
    as_json: bool,
) -> None:
    """Run a model and describe its outputs.

    At a breakpoint it describes that op's operands and results instead, and exits with 1.
    """
    points = list(map(Breakpoint.parse, breakpoints))
    loaded = optimized(settings)
    if halt := _first_halt(loaded, points):
        _report(halt, as_json)
        click.get_current_context().exit(1)
    module = loaded.model.module
    graph = module.main
    shown = list(map(module.find_tensor, show))
    with progress("Running"), loaded.advising():
        run = loaded.model.run(loaded.inputs)
    tensors = [(value, run[f"%{value.id}"]) for value in shown]
    outputs = list(zip(graph.outputs, run.outputs, strict=True))
    answers = {
        "printed": [chosen.printed(module, run, text) for text in printing],
        "explained": [chosen.explained(loaded.traces(), text) for text in explain],
    }
    saved = chosen.save(graph, run, save, shown) if save else []
    if as_json:
        inputs = [_tensor_json(f.value, f.array) | {"fed": str(f)} for f in loaded.feeds]
        say_json(
            {
                "inputs": inputs,
                "tensors": [_result_json(graph, *pair) for pair in tensors],
                "outputs": [_result_json(graph, *pair) for pair in outputs],
                "classes": [g._asdict() for pair in outputs for g in loaded.predictions(*pair)],
            }
            | {key: [answer.json for answer in some] for key, some in answers.items() if some}
            | ({"saved": saved} if save else {})
            | ({"stopped": None} if points else {})
        )
        return
    for feed in loaded.feeds:
        _heading("input ", feed.value, feed.array)
        say(f"  {feed}")
    for pair in tensors:
        _describe("tensor", graph, *pair, None)
    for pair in outputs:
        _describe("output", graph, *pair, loaded)
    for answer in (*answers["printed"], *answers["explained"]):
        answer.say()
    if save:
        say(f"Saved {wording.counted(len(saved), 'tensor')} as {save}")
    if points:
        say("No breakpoint was hit.", fg="green")


def _first_halt(loaded: LoadedModel, points: list[Breakpoint]) -> Halt | None:
    module = loaded.model.module
    for point in points:
        point.check(module)
    if not points:
        return None
    with progress("Running to a breakpoint"):
        halt = next_halt(Place(loaded.traces().of(module.main.id), 0), points)
    if halt and not halt.breakpoint:
        raise Error(f"{halt.place}: {halt.finding}")
    return halt


def _report(halt: Halt, as_json: bool) -> None:
    (trace, count), node = halt.place, halt.place.node
    operands = [(value, trace.tensor(value, count - 1)) for value in node.operands]
    results = [(value, trace.tensor(value, count)) for value in node.outputs]
    if not as_json:
        say(str(halt), fg="red")
        say(brief.line(node))
        for role, pairs in (("operand", operands), ("result", results)):
            for pair in pairs:
                _describe(role, trace.graph, *pair, None)
        return
    inside = [
        {"op": op.op, "graph": f"@{run.graph.id}", "iteration": run.path[-1].iteration + 1}
        for run, op in halt.place.callers()
    ]
    stopped = {
        "breakpoint": str(halt.breakpoint),
        "op": node.op,
        "tensor": halt.value and str(halt.value),
        "name": halt.value.name if halt.value else node.name,
        "finding": halt.finding,
        "inside": inside[::-1],
        "operands": [_tensor_json(*pair) for pair in operands],
        "results": [_tensor_json(*pair) for pair in results],
    }
    say_json({"stopped": stopped})


def _heading(role: str, value: Value, array: Array) -> None:
    name = wording.shortened(value.name, 60)
    say(f"{role} {value} {name}  {value.type.with_shape(array.shape)}", bold=True)


def _describe(
    role: str, graph: Graph, value: Value, array: Array, loaded: LoadedModel | None
) -> None:
    _heading(role, value, array)
    if note := reference_note(graph, value):
        say(f"  ! {note}")
    type, summary = value.type, summarize(array, value.type, histogram=False)
    if type.quant and type.is_quantized:
        say(f"  {wording.quantization(type.quant)}")
    facts = [*wording.extent(summary), *wording.oddities(summary, type.is_quantized)]
    say("  " + "  ".join(f"{fact[0]} {fact[1]}" for fact in facts))
    predictions = loaded.predictions(value, array) if loaded else []
    for prediction in predictions:
        say(f"  {prediction.score:8.4f}  {prediction.label}")
    if array.size <= SHORT and not predictions:
        say(f"  {'stored ' * type.is_quantized}{elements(array)}")


def _result_json(graph: Graph, value: Value, array: Array) -> dict[str, Any]:
    note = reference_note(graph, value)
    return _tensor_json(value, array) | ({"caveat": note} if note else {})


def _tensor_json(value: Value, array: Array) -> dict[str, Any]:
    summary = asdict(summarize(array, value.type, histogram=False))
    renamed = {"min": summary.pop("low"), "max": summary.pop("high")} | summary
    del renamed["histogram"]
    return value_json(value, value.type.with_shape(array.shape)) | renamed
