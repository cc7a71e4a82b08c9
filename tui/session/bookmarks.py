"""Notes where the user is, and finds that place again in a model that may have changed."""

from __future__ import annotations

from onetui.runtime.tracing.trace import Level
from onetui.settings import Bookmark
from onetui.tui.explorer.rows import Row
from onetui.tui.explorer.state import ExplorerState


def bookmark(state: ExplorerState) -> Bookmark:
    values, value = state.cursor.row.values, state.cursor.value
    whole_pass = len(state.session.span) > 1
    return Bookmark(
        whole_pass=state.session.stages[state.session.stage_number - 1].pass_.name
        if whole_pass
        else None,
        graph=state.graph_id,
        callers=tuple(
            (level.graph, level.iteration, *_listed(level.caller)) for level in state.path
        ),
        tensor=str(values[0]) if values else None,
        name=values[0].name if values else "",
        row=state.cursor.row.kind,
        column=state.cursor.column if value else 0,
        ops_before=state.graph.index(state.cursor.row.key),
        ops_run=state.ops_run,
    )


def _listed(item: int | None) -> list[int]:
    return [] if item is None else [item]


def return_to(state: ExplorerState, step: int | None, mark: Bookmark | None) -> None:
    """Goes back to a step and a bookmark, or as near to them as the model now allows."""
    step = min(step or 0, len(state.session.steps))
    named = [
        n for n, s in enumerate(state.session.stages, 1) if mark and s.pass_.name == mark.whole_pass
    ]
    if named:
        state.session.show_stage(
            min(named, key=lambda number: abs(state.session.stages[number - 1].end - step))
        )
    elif step:
        state.session.show_step(step)
    if mark is None or mark.graph not in state.session.module.graphs:
        return
    levels = tuple(Level(c[0], c[2] if c[2:] else None, c[1]) for c in mark.callers if c[1:])
    known = all(level.graph in state.session.module.graphs for level in levels)
    distinct = len({level.graph for level in levels}) == len(levels)
    state.enter(mark.graph, path=levels if known and distinct else ())
    state.run_until(min(mark.ops_run, len(state.graph.nodes)))
    _find_tensor(state, mark)


def _find_tensor(state: ExplorerState, mark: Bookmark) -> None:
    """Finds the bookmarked tensor, by name first, since a converter may renumber tensors."""
    graph, listing = state.graph, state.cursor.listing
    rows = [listing[index] for index in listing.changes]  # among them, the removed ops
    rows += (Row("op", key, node=node) for key, node in zip(graph.keys, graph.nodes, strict=True))
    rows += (row for row in listing.interface if row.kind == mark.row)

    def likeness(row: Row) -> tuple[bool, bool, bool, bool]:
        value = row.values[0]
        named = bool(mark.name) and value.name == mark.name
        return named, str(value) == mark.tensor, row.kind == mark.row, row.mark != "-"

    best = max((row for row in rows if row.values), key=likeness, default=None)
    if best and any(likeness(best)[:2]):
        block = state.folding.closed_block(best.key) if mark.row == "block" else None
        state.relist(state.folding.key_of(block) if block else best.key)
        state.cursor.move(state.cursor.index, mark.column)
    elif graph.keys:
        state.relist(graph.keys[min(mark.ops_before, len(graph.keys) - 1)])
