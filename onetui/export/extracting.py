"""Cuts the ops between chosen tensors out of a model, with the inputs that really reach them."""

from __future__ import annotations

import contextlib
import shlex
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from onetui import wording
from onetui.compare.execution import Execution
from onetui.compare.outputs import check_executions
from onetui.export.saving import Export, export
from onetui.formats.arrays import write_arrays
from onetui.formats.datasets import DataSet
from onetui.formats.tflite.graph_metadata import require_needed_plan
from onetui.ir import Array, Error, Graph, Module, Node, Value
from onetui.ir.numbering import renumbered
from onetui.ir.traversal import slice_of
from onetui.runtime.checking.verdict import Reason, Verdict, worst
from onetui.runtime.tracing.trace import Trace
from onetui.session.preparing import prepare
from onetui.settings import Settings


@dataclass(frozen=True)
class Extract:
    """The files that were written, and the result of running them."""

    ops: int
    files: tuple[Path, ...]
    command: tuple[str | Path, ...]  # that runs them
    verdict: Verdict
    finding: str
    notices: Sequence[str] = ()

    @property
    def command_line(self) -> str:
        return shlex.join(["onetui", *map(str, self.command)])

    def __str__(self) -> str:
        if not self.files:
            return f"Nothing was written. {self.finding}"
        notices = "".join(f" Note: {notice}." for notice in self.notices)
        wrote = f"Wrote {wording.counted(self.ops, 'op')}."
        return f"{wrote} {self.finding}{notices} Try: {self.command_line}"


@dataclass(frozen=True)
class Submodel:
    module: Module
    arrays: Sequence[Array]  # one for each input

    def save(
        self, path: Path, settings: Settings, *, verify: bool = True, force: bool = False
    ) -> tuple[Export, tuple[Path, ...]]:
        """Exports the model, and writes its inputs beside it. Also returns the inputs' file."""
        names = [value.label for value in self.module.main.inputs]
        data = DataSet.of(dict(zip(names, self.arrays, strict=True)))
        own = Settings(
            path, data, passes=(), memory=settings.memory, arithmetic=settings.arithmetic
        )
        prepared = prepare(own, module=self.module)
        done = export(prepared.loaded, prepared.history, path, verify=verify, force=force)
        if not (done.saved and self.arrays):
            return done, ()
        inputs = path.with_suffix(".inputs.npz")
        write_arrays(inputs, zip(names, self.arrays, strict=True))
        return done, (inputs,)


def _fixed(graph: Graph) -> set[int]:
    """Returns the ids of weights and of values that are computed from weights alone."""
    fixed = {v.id for v in graph.values.values() if v.constant or v.variable}
    for node in graph.nodes:
        if (node.is_pure or not node.operands) and all(v.id in fixed for v in node.operands):
            fixed.update(value.id for value in node.outputs)
    return fixed - {value.id for value in graph.inputs}


def _between(graph: Graph, starts: Collection[int], ends: Sequence[Value]) -> list[Node]:
    return slice_of(graph, (value for value in ends if value.id not in starts), starts)


def ancestors(graph: Graph, ends: Sequence[Value]) -> list[Value]:
    """Returns the tensors that an extracted part could start from, nearest first."""
    fixed = _fixed(graph)
    read = (value for node in reversed(slice_of(graph, ends)) for value in node.operands)
    return list({value.id: value for value in read if value.id not in fixed}.values())


def operands(module: Module, graph: int, node: Node) -> list[Value]:
    """Returns the inputs that this op would have if it were extracted alone."""
    fixed = _fixed(module.graphs[graph])
    return [value for value in node.operands if value.id not in fixed]


def _sources(graph: Graph, read: Collection[int]) -> list[Value]:
    """Returns those of `read` that are graph inputs or come from the model's state."""
    fixed = _fixed(graph)
    first = (node for node in graph.nodes if all(value.id in fixed for value in node.operands))
    state = (value for node in first for value in node.outputs if value.id not in fixed)
    return [value for value in (*graph.inputs, *state) if value.id in read]


def cut(
    module: Module,
    graph: Graph,
    tensor: Callable[[Value], Array],
    starts: Sequence[Value],
    ends: Sequence[Value],
) -> Submodel:
    """Cuts out the ops from `starts` to `ends`. Other tensors that they need become inputs too."""
    fixed = _fixed(graph)
    inputs = {value.id: value for value in starts}
    reached = set(inputs)
    between: list[Node] = []
    for node in _between(graph, inputs, ends):
        if any(value.id in reached for value in node.operands):
            reached.update(value.id for value in node.outputs)
            between.append(node)
    for value in (value for node in between for value in node.operands):
        if value.id not in reached and value.id not in fixed:
            inputs[value.id] = value
    if unreached := [value for value in ends if value.id not in reached | fixed]:
        names = ", ".join(start.label for start in starts)
        raise Error(f"{unreached[0].label} is not computed from {names or 'any other tensor'}")
    require_needed_plan(Module((replace(graph, nodes=tuple(between)),)))
    arrays = [tensor(value) for value in inputs.values()]
    nodes = _between(graph, inputs, ends)
    if not nodes:
        raise Error("there is no op between these tensors")

    # A file's inputs and outputs need shapes and unique names.
    own: dict[int, Value] = {}
    for value in (*inputs.values(), *ends):
        type = value.type
        taken = {v.name for v in own.values() if v.id != value.id}
        with contextlib.suppress(Error):  # the user may be extracting an op that fails
            shape = tensor(value).shape
            if value.id in inputs or type.shape is None or not type.admits(shape):
                type = type.with_shape(shape)
        unique = value.name and value.name not in taken
        name = value.name if unique else f"{value.name or 'tensor'}_{value.id}"
        own[value.id] = Value(value.id, type, name, variable=value.variable)
    piece = Graph(tuple(inputs.values()), tuple(nodes), tuple(ends), graph.name, graph.id)
    piece = piece.mapped(lambda value: own.get(value.id, value))
    # An op with several results may compute one of the inputs again.
    spare = {v.id: replace(v, id=-v.id - 1, name="") for v in piece.inputs}
    apart = (
        n.with_values(n.inputs, tuple(spare.get(v.id, v) for v in n.outputs)) for n in piece.nodes
    )
    properties = {key: fact for key, fact in module.properties.items() if key.startswith("onnx.")}
    return Submodel(
        renumbered(Module((replace(piece, nodes=tuple(apart)),), properties=properties)), arrays
    )


def extract(
    module: Module,
    trace: Trace,
    starts: Sequence[Value],
    ends: Sequence[Value],
    path: Path,
    settings: Settings,
    force: bool = False,
) -> Extract:
    """Writes a part of a model and its inputs, and verifies it against the whole model."""
    graph = trace.graph
    read = {
        value.id
        for node in _between(graph, {v.id for v in starts}, ends)
        for value in node.operands
    }
    if unused := [value for value in starts if value.id not in read]:
        raise Error(f"{unused[0].label} does not lead to {', '.join(v.label for v in ends)}")
    starts = starts or _sources(graph, read)
    piece = cut(module, graph, lambda value: trace.tensor(value, after=0), starts, ends)
    whole = replace(
        Execution.of("the whole model", trace), graph=replace(graph, outputs=tuple(ends))
    )
    alone = Trace(piece.module.main, piece.arrays, settings.new_cache())
    alone.stop = trace.stop
    verdict = check_executions(whole, Execution.of("the extracted part", alone), trace.stop)
    finding = f"Against the whole model, its results are {verdict}."
    if verdict.differs and not force:
        return Extract(piece.module.op_count, (), (), verdict, finding)
    done, inputs = piece.save(path, settings, force=force)
    if done.problem:
        verdict = worst([*done.verdicts, *(check.verdict for check in done.checks)])
        verdict = verdict if verdict.differs else Verdict(Reason.VALUES, done.problem)
        finding = f"{done.problem}."
    files = (path, *inputs) if done.saved else ()
    command = ("run", path, *(word for file in inputs for word in ("--input", file)))
    return Extract(done.history.module.op_count, files, command, verdict, finding, done.notices)
