"""A history as the page's data. Each op is stored once, with the steps that add and remove it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, field
from typing import Any

from onetui import wording
from onetui.cli.report.drawings import Drawings
from onetui.cli.report.tensors import Cards
from onetui.compare.outputs import check_rewrites
from onetui.compare.result import Comparison
from onetui.ir import Node, Value
from onetui.ir.names import ShortNames
from onetui.ir.text import brief
from onetui.ir.text.literals import printable
from onetui.passes.engine.history import Replay, RewriteHistory, Stage
from onetui.passes.engine.remarks import RuleTester
from onetui.passes.engine.working import Interface, Key, WorkingGraph, WorkingModule
from onetui.runtime.checking.verdict import Reason, Verdict, worst
from onetui.runtime.problems import problem
from onetui.runtime.tracing.trace import ModuleTrace
from onetui.session.loaded import LoadedModel


@dataclass
class _Row:
    """An op, input or output. It exists from step `added_at` up to, not including, `removed_at`."""

    graph: int
    key: tuple[int, Key]  # inputs, ops and outputs, then the place among them
    what: Node | Value
    added_at: int
    removed_at: int | None = None
    cards: dict[int, dict[str, Any]] = field(default_factory=dict)  # by step
    remarks: list[str] = field(default_factory=list)

    @property
    def value(self) -> Value | None:
        return self.what if isinstance(self.what, Value) else next(iter(self.what.outputs), None)

    def exists_at(self, step: int) -> bool:
        return self.added_at <= step and (self.removed_at is None or step < self.removed_at)


def timeline(
    loaded: LoadedModel, history: RewriteHistory, comparison: Comparison | None
) -> dict[str, Any]:
    rows = _rows(history)
    photos = {given.value.id for given in loaded.inputs if not given.is_random}
    cards = Cards()
    original = ModuleTrace(history.loaded, history.arrays, history.cache)
    _add_cards(rows, cards, original, 0, photos, everything=True)
    stages = [{"name": "loaded", "start": 0, "end": 0, "ops": history.loaded.op_count}]
    replay = Replay(history.loaded, history.rewrites)
    for stage in history.stages:
        replay.seek(stage.end)
        traces = ModuleTrace(
            replay.working.snapshot(),
            history.adapted_inputs(history.arrays, replay.position),
            history.cache,
        )
        verdict = worst([step.verdict for step in history.steps[stage.start : stage.end]])
        # Rewrites that kept values leave the other ops' tensors as they were.
        kept = verdict.reason in (Reason.EQUAL, Reason.FLOAT_ROUNDING, Reason.ONE_LSB)
        _add_cards(rows, cards, traces, stage.end, photos, everything=not kept)
        outputs = check_rewrites(history, history.arrays, stage.end)
        stages.append(_stage_json(stage) | {"outputs": _verdict_data(outputs)})
    _add_remarks(rows, history)
    drawings = Drawings([(row.graph, row.key) for row in rows])
    titles = {graph.id: printable(graph.name) for graph in history.loaded.graphs.values()}
    return {
        "model": printable(loaded.settings.model.name),
        "inputs": [printable(str(given)) for given in loaded.inputs],
        "graphs": titles,
        "stages": stages,
        "steps": [
            {
                "rule": step.rule.name,
                "why": printable(step.rule.explanation),
                "verdict": _verdict_data(step.verdict),
            }
            for step in history.steps
        ],
        "failures": [printable(str(failure)) for failure in history.failures],
        "rows": list(_rows_json(rows, history.loaded.names)),
        "drawings": drawings.data(history, comparison),
    }


def _verdict_data(verdict: Verdict) -> dict[str, str]:
    return {"outcome": str(verdict.outcome), "detail": printable(verdict.detail)}


def _stage_json(stage: Stage) -> dict[str, Any]:
    name, about = stage.pass_.label, printable(stage.pass_.summary)
    return {"name": name, "about": about, "start": stage.start, "end": stage.end, "ops": stage.ops}


def _rows(history: RewriteHistory) -> list[_Row]:
    rows: list[_Row] = []
    live: defaultdict[int, dict[tuple[int, Key], _Row]] = defaultdict(dict)  # by graph
    working = WorkingModule(history.loaded)

    def place(graph: int, key: tuple[int, Key], what: Node | Value | None, step: int) -> None:
        if old := live[graph].pop(key, None):
            old.removed_at = step
        if what:
            live[graph][key] = _Row(graph, key, what, step)
            rows.append(live[graph][key])

    def place_graph(graph: WorkingGraph, step: int) -> None:
        for key in list(live[graph.id]):
            place(graph.id, key, None, step)
        if working.is_live(graph.id):
            for key, value in _interface_rows((graph.inputs, graph.outputs)).items():
                place(graph.id, key, value, step)
            for op, position in graph.key_of.items():
                place(graph.id, (1, position), op, step)

    for graph in working.live_graphs():
        place_graph(graph, 0)
    for step, rewritten in enumerate(history.rewrites, 1):
        patch = rewritten.change.patch
        for key, node in (*((key, None) for key, _ in patch.removed), *patch.added):
            place(patch.graph, (1, key), node, step)
        if patch.before != patch.after:
            before, after = _interface_rows(patch.before), _interface_rows(patch.after)
            for end in before | after:
                if before.get(end) is not after.get(end):
                    place(patch.graph, end, after.get(end), step)
        for id in working.apply(patch):
            place_graph(working.graphs[id], step)
    return sorted(rows, key=lambda row: (row.graph, row.key, row.added_at))


def _interface_rows(interface: Interface) -> dict[tuple[int, Key], Value]:
    sides = zip((0, 2), interface, strict=True)
    return {(side, (i,)): value for side, values in sides for i, value in enumerate(values)}


def _add_cards(
    rows: Sequence[_Row],
    cards: Cards,
    traces: ModuleTrace,
    step: int,
    photos: Set[int],
    everything: bool,
) -> None:
    for row in rows:
        if row.value and row.exists_at(step) and (everything or not row.cards):
            value = traces.module.graphs[row.graph].values[row.value.id]
            row.cards[step] = cards.of(traces, row.graph, value, value.id in photos)


def _add_remarks(rows: Sequence[_Row], history: RewriteHistory) -> None:
    final = {
        row.value.id: row for row in rows if row.value and not row.removed_at and row.key[0] == 1
    }
    for of_op in RuleTester(history.module, context=history.context).near_misses(history.passes):
        for remark in of_op:
            if remark.root.outputs:
                text = f"{remark.rule}: {'; '.join(remark.reasons)}"
                final[remark.root.output.id].remarks.append(printable(text))


def _rows_json(rows: Sequence[_Row], names: ShortNames) -> Iterator[dict[str, Any]]:
    """Rows share a `lineage` if they are one op with other operands or types."""
    lineage, last = 0, None
    for row in rows:
        what, kind = row.what, ("input", "op", "output")[row.key[0]]
        if isinstance(what, Node):
            identity: object = row.graph, row.key, what.op, id(what.attrs)
            pieces = [(text, role) for text, role, _ in brief.pieces(what)]
            own = {"line": pieces, "type": brief.result_types(what), "problem": problem(what)}
        else:
            identity = row.graph, row.key
            pieces = [(f"{kind} ", "op"), (str(what), "value")]
            own = {"line": pieces, "type": printable(str(what.type))}
        lineage, last = lineage + (identity != last), identity
        yield own | {
            "graph": row.graph,
            "lineage": lineage,
            "id": row.value and str(row.value),
            "name": wording.shortened(row.value.name, 300) if row.value else "",
            "short": wording.cut_name(names.of(row.value), 26) if row.value else "",
            "added_at": row.added_at,
            "removed_at": row.removed_at,
            "cards": list(row.cards.items()),
            "remarks": row.remarks,
        }
