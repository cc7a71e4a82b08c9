"""The slow computations that the main view needs from a session, each as a job."""

from __future__ import annotations

import threading
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from onetui.ir import Array, Error, Node, Value
from onetui.ir.ethos_u import npu_program
from onetui.outputs.findings import Reading
from onetui.passes.engine.history import RewriteHistory
from onetui.passes.engine.rule import Numerics
from onetui.runtime.checking.verdict import Reason, Verdict
from onetui.runtime.context import Job
from onetui.runtime.problems import problem
from onetui.runtime.tracing.trace import ModuleTrace
from onetui.session.loaded import LoadedModel
from onetui.tensors.notable import Notable
from onetui.tensors.statistics import Summary, summarize
from onetui.tui.explorer.state import ExplorerState
from onetui.tui.tensors.viewed import Viewed, notable_finder

if TYPE_CHECKING:
    from onetui.compare.result import Pair


@dataclass(frozen=True)
class Inspected:
    """A tensor, or why there is none."""

    value: Value
    array: Array | None = None
    summary: Summary | None = None
    reading: Reading | None = None  # if the tensor is an output that it was read from
    notable: Notable | None = None
    error: str = ""
    caveat: str = ""  # such as that onetui did not compute it
    pair: Pair | None = None  # how it compares with the baseline's


def tensor_at_cursor(state: ExplorerState) -> Job[Inspected]:
    viewed, loaded = Viewed.at_cursor(state), state.session.loaded
    value, traces, after = viewed.value, viewed.traces, viewed.after
    producer = state.graph.producer(value)
    pair = state.session.pairs.get(value.id)
    finding_notable = notable_finder(state, viewed)
    caveat = problem(producer) if producer else ""
    if value.id in state.session.overwrites:
        caveat = f"overwritten: {state.session.overwrites[value.id]}"
    elif value.variable:
        caveat = f"variable, after {f'op {after}' if after else 'the run'}"

    def job(stop: threading.Event) -> Inspected:
        if producer and (program := npu_program(producer)):
            return Inspected(value, error=f"NPU only: {program.sizes}")
        try:
            tensor = viewed.tensor(stop)
            summary = summarize(tensor.array, value.type)
            notable = finding_notable(tensor, stop)
        except (Error, ValueError) as error:
            return Inspected(value, error=str(error))
        reading = _reading_of(value, loaded, traces, stop)
        note = caveat or viewed.caveat
        return Inspected(value, tensor.array, summary, reading, notable, caveat=note, pair=pair)

    return job


def _reading_of(
    value: Value, loaded: LoadedModel, traces: ModuleTrace, stop: threading.Event
) -> Reading | None:
    ids = [output.id for output in traces.module.main.outputs]
    reading = _reading(loaded, traces, stop) if value.id in ids else None
    return reading if reading and any(ids[i] == value.id for i in reading.outputs) else None


def _reading(loaded: LoadedModel, traces: ModuleTrace, stop: threading.Event) -> Reading | None:
    if loaded.meaning is None:
        return None
    try:
        return loaded.reading(traces.module.main, traces.outputs(stop))
    except Error as error:
        return Reading.failed(loaded.meaning.spec.kind, loaded.meaning.origin, error)


@dataclass(frozen=True)
class OpNote:
    """What is worth saying beside an op."""

    problem: str = ""
    summary: Summary | None = None  # of its result, once stepping has reached it


def op_notes(state: ExplorerState, nodes: Iterable[Node]) -> Job[dict[Node, OpNote]]:
    traces, graph, last = state.traces(), state.graph_id, state.last_run or ()
    keys = state.graph.key_of
    has_run = {node: keys[node] <= last and bool(node.outputs) for node in nodes if node in keys}
    faults = {id: pair.verdict.detail for id, pair in state.session.pairs.items() if pair.is_fault}

    def op_note(node: Node, stop: threading.Event) -> OpNote:
        if faulty := next((value for value in node.outputs if value.id in faults), None):
            return OpNote(f"diverges: {faults[faulty.id]}")
        if not has_run[node]:
            return OpNote(problem(node))
        try:
            array = traces.of(graph, stop).tensor(node.output)
            return OpNote(problem(node), summarize(array, node.output.type, histogram=False))
        except (Error, ValueError) as error:
            return OpNote(problem(node) or f"cannot run: {error}")

    return lambda stop: {node: op_note(node, stop) for node in has_run}


@dataclass(frozen=True)
class Outputs:
    verdict: Verdict  # against those of the model as loaded
    reading: Reading | None = None
    is_noisy: bool = False  # whether a step was meant to add noise, as quantization does

    @property
    def failure(self) -> str:
        return self.verdict.detail if self.verdict.reason is Reason.CANNOT_RUN else ""


def outputs(state: ExplorerState) -> Job[Outputs]:
    session = state.session
    loaded, history, position = session.loaded, session.history, session.span.stop
    original, displayed = session.traces(0), session.traces()
    changes_interface = session.has_applied(lambda rule: rule.changes_interface)
    is_noisy = session.has_applied(lambda rule: rule.numerics is Numerics.NOISE)

    def job(stop: threading.Event) -> Outputs:
        from onetui.compare.execution import Execution  # the first frame does not need these
        from onetui.compare.outputs import check_executions, original_execution

        def execution(name: str, traces: ModuleTrace) -> Execution:
            # A pass may remove an overwritten tensor, and is not to blame for what that changes.
            return Execution.of(name, traces.unaltered.of(traces.module.main.id, stop))

        if history and changes_interface:
            reference = original_execution(history, loaded.arrays, position, stop)
        else:
            reference = execution("the original", original)
        verdict = check_executions(reference, execution("the result", displayed), stop)
        if verdict.reason in (Reason.CANNOT_RUN, Reason.FAILS_TO_RUN):
            return Outputs(verdict, None, is_noisy)
        return Outputs(verdict, _reading(loaded, displayed, stop), is_noisy)

    return job


def verdicts(history: RewriteHistory) -> Job[None]:
    """Fills `history.verdicts.known`."""

    def job(stop: threading.Event) -> None:
        if history.steps:
            history.verdicts.at(len(history.steps) - 1, stop)

    return job
