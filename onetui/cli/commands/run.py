from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import click

from onetui import wording
from onetui.cli import options
from onetui.cli import tensors as chosen
from onetui.cli.findings import reading_json, say_reading
from onetui.cli.output import progress, say, say_json, value_json
from onetui.debug.breakpoints import Breakpoint
from onetui.debug.stepping import Halt, Place, next_halt
from onetui.ir import Array, Error, Graph, Value
from onetui.ir.names import plain_name
from onetui.ir.text import brief
from onetui.ir.text.literals import SHORT, elements
from onetui.runtime.fallback import reference_note
from onetui.runtime.run import Run
from onetui.session.loaded import LoadedModel
from onetui.session.preparing import prepare
from onetui.settings import Settings
from onetui.tensors.statistics import summarize


@click.command("run")
@options.with_settings()
@click.option(
    "--show",
    multiple=True,
    metavar="TENSOR",
    help="Also describe this tensor: a name or an id such as %12.",
)
@click.option(
    "--print", "printing", multiple=True, metavar="TENSOR[0,:4]", help="Print elements of a tensor."
)
@click.option(
    "--explain",
    multiple=True,
    metavar="TENSOR[0,3]",
    help="Show the calculation breakdown of one element of a layer's output.",
)
@click.option(
    "--save", type=options.NEW_FILE, help="Save every tensor, or those of --show, as .npz or .npy."
)
@click.option(
    "--overlay",
    type=options.NEW_FILE,
    metavar="FILE.png",
    help="Save the input image with the boxes, masks or keypoints drawn on it.",
)
@click.option(
    "--stream",
    is_flag=True,
    help="Run the input as frames, carry the model's state between them, and plot the outputs.",
)
@click.option(
    "--frames",
    type=click.IntRange(1),
    metavar="N",
    help="Stream N frames.  [default: all of the input, or 100 random ones]",
)
@click.option(
    "--hop",
    type=click.IntRange(1),
    metavar="N",
    help="Stream frames that start N steps apart in a long signal.  [default: a frame's length]",
)
@click.option(
    "--carry",
    multiple=True,
    metavar="OUTPUT=INPUT",
    help="Stream with this output as the next frame's input, or 'none'.  [default: pairs found by "
    "name and type]",
)
@options.break_on
@options.as_json
def command(
    settings: Settings,
    show: tuple[str, ...],
    printing: tuple[str, ...],
    explain: tuple[str, ...],
    save: Path | None,
    overlay: Path | None,
    stream: bool,
    frames: int | None,
    hop: int | None,
    carry: tuple[str, ...],
    breakpoints: tuple[Breakpoint, ...],
    as_json: bool,
) -> None:
    """Run a model and describe its outputs.

    With several samples, it describes each. At a breakpoint it describes that op's operands and
    results instead, and exits with 1. With --stream, the samples are the frames of one signal.
    """
    if stream or frames or hop or carry:
        from onetui.cli.streaming import StreamOptions, run_stream  # most runs do not need it

        if printing or explain or breakpoints:
            raise Error("--print, --explain and --break-on do not work on a stream; use --show")
        if overlay:
            raise Error("--overlay takes one image, not a stream")
        pairs = [text for text in carry if text != "none"] if carry else None
        run_stream(settings, StreamOptions(frames, hop, pairs), show, save, as_json)
        return
    request = _Request(show, printing, explain, save, overlay, breakpoints)
    with progress() as update:
        loaded = prepare(settings, update).result
        if (save or overlay) and len(loaded.samples) > 1:
            flag = "--save" if save else "--overlay"
            raise Error(f"{flag} takes one sample, but there are {len(loaded.samples)}")
        documents = []
        halt = None
        for sample in loaded.each_sample(update):
            if halt := _first_halt(sample, breakpoints):
                break
            result = _Result(sample, request)
            if as_json:
                documents.append(result.json())
            else:
                result.say()
    if halt:
        _report(halt, sample, as_json)
        click.get_current_context().exit(1)
    if as_json:
        say_json(documents[0] if len(documents) == 1 else {"samples": documents})
    elif breakpoints:
        say("No breakpoint was hit.", fg="green")


class _Request(NamedTuple):
    show: Sequence[str]
    printing: Sequence[str]
    explain: Sequence[str]
    save: Path | None
    overlay: Path | None
    breakpoints: Sequence[Breakpoint]


class _Result:
    """The run of one sample, with the tensors that the flags ask for."""

    def __init__(self, loaded: LoadedModel, request: _Request) -> None:
        self._loaded = loaded
        self._request = request
        module = loaded.module
        shown = list(map(module.find_tensor, request.show))
        with loaded.advising():
            run = Run(module, loaded.named_arrays, None, loaded.settings.arithmetic)
        self._tensors = [(value, run[f"%{value.id}"]) for value in shown]
        self._outputs = list(zip(module.main.outputs, run.outputs, strict=True))
        self._reading = loaded.reading(module.main, run.outputs)
        if request.overlay:
            from onetui.outputs.overlay import save_overlay  # Pillow is slow to import

            save_overlay(self._reading, request.overlay)
        self._answers = {
            "printed": [chosen.printed(module, run, text) for text in request.printing],
            "explained": [chosen.explained(loaded.traces(), text) for text in request.explain],
        }
        self._saved = chosen.save(module.main, run, request.save, shown) if request.save else []

    def json(self) -> dict[str, Any]:
        loaded, graph = self._loaded, self._loaded.module.main
        document: dict[str, Any] = {
            "inputs": [_tensor_json(f.value, f.array) | {"fed": str(f)} for f in loaded.inputs],
            "tensors": [_result_json(graph, *pair) for pair in self._tensors],
            "outputs": [_result_json(graph, *pair) for pair in self._outputs],
            "classes": [],
        }
        if self._reading:
            document |= reading_json(self._reading)
        for key, answers in self._answers.items():
            if answers:
                document[key] = [answer.json for answer in answers]
        if self._request.save:
            document["saved"] = self._saved
        if self._request.breakpoints:
            document["stopped"] = None
        return document

    def say(self) -> None:
        loaded, graph = self._loaded, self._loaded.module.main
        for given in loaded.inputs:
            _heading("input ", given.value, given.array)
            say(f"  {given}")
        for pair in self._tensors:
            _describe("tensor", graph, *pair)
        reading = self._reading
        explained = reading.outputs if reading and reading.findings else ()
        for position, pair in enumerate(self._outputs):
            _describe("output", graph, *pair, with_elements=position not in explained)
        if reading:
            say_reading(reading)
        for answers in self._answers.values():
            for answer in answers:
                answer.say()
        if self._request.save:
            say(f"Saved {wording.counted(len(self._saved), 'tensor')} as {self._request.save}")
        if self._request.overlay:
            say(f"Saved the overlay as {self._request.overlay}")
        if len(loaded.samples) > 1:
            say()


def _first_halt(loaded: LoadedModel, points: Sequence[Breakpoint]) -> Halt | None:
    module = loaded.module
    points = [point.resolved(module) for point in points]
    if not points:
        return None
    halt = next_halt(Place(loaded.traces().of(module.main.id), 0), points)
    if halt and not halt.breakpoint:
        raise Error(f"{halt.place}: {halt.finding}")
    return halt


def _report(halt: Halt, sample: LoadedModel, as_json: bool) -> None:
    trace, count = halt.place
    node = halt.place.node
    operands = [(value, trace.tensor(value, count - 1)) for value in node.operands]
    results = [(value, trace.tensor(value, count)) for value in node.outputs]
    if not as_json:
        say(f"{sample.sources}: {halt}" if len(sample.samples) > 1 else str(halt), fg="red")
        say(brief.line(node))
        for role, pairs in (("operand", operands), ("result", results)):
            for pair in pairs:
                _describe(role, trace.graph, *pair)
        return
    inside = [
        {"op": op.op, "graph": f"@{run.graph.id}", "iteration": run.path[-1].iteration + 1}
        for run, op in halt.place.callers()
    ]
    stopped = {
        "breakpoint": str(halt.breakpoint),
        "sample": sample.sources,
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
    name = wording.cut_name(plain_name(value.name), 60)
    say(f"{role} {value} {name}  {value.type.with_shape(array.shape)}", bold=True)


def _describe(
    role: str, graph: Graph, value: Value, array: Array, *, with_elements: bool = True
) -> None:
    _heading(role, value, array)
    if note := reference_note(graph, value):
        say(f"  ! {note}")
    type = value.type
    summary = summarize(array, type, histogram=False)
    if type.quant and type.is_quantized:
        say(f"  {wording.quantization(type.quant)}")
    facts = [*wording.extent(summary), *wording.special_counts(summary, type.is_quantized)]
    say("  " + "  ".join(f"{fact[0]} {fact[1]}" for fact in facts))
    if array.size <= SHORT and with_elements:
        prefix = "stored " if type.is_quantized else ""
        say(f"  {prefix}{elements(array)}")


def _result_json(graph: Graph, value: Value, array: Array) -> dict[str, Any]:
    note = reference_note(graph, value)
    return _tensor_json(value, array) | ({"caveat": note} if note else {})


def _tensor_json(value: Value, array: Array) -> dict[str, Any]:
    summary = asdict(summarize(array, value.type, histogram=False))
    renamed = {"min": summary.pop("low"), "max": summary.pop("high")} | summary
    del renamed["histogram"]
    return value_json(value, value.type.with_shape(array.shape)) | renamed
