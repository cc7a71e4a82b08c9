"""All the state of an exploration, and no UI.

Methods are quick and belong to one thread. What is slow is handed out as a `Job`: a function
that reads only immutable things, so that any thread may run it.
"""

from __future__ import annotations

import bisect
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, TypeAlias, TypeVar

from onetui.debug.breakpoints import Breakpoint
from onetui.formats.inputs import ModelInput
from onetui.ir import Array, Graph, Module, Node, Value
from onetui.ir.text import brief
from onetui.model import History
from onetui.passes.engine.diff import Diff
from onetui.passes.engine.history import Replay, Stage, Step
from onetui.passes.engine.working import Key, WorkingGraph
from onetui.runtime.tracing.trace import CallPath, ModuleTrace
from onetui.session.loaded import LoadedModel
from onetui.session.pipeline import Branch, Pipeline
from onetui.settings import Settings
from onetui.tui.explorer.cursor import Cursor
from onetui.tui.explorer.rows import Listing

if TYPE_CHECKING:
    from onetui.compare.result import Pair
    from onetui.session.comparer import Comparer

T = TypeVar("T")
Job: TypeAlias = Callable[[threading.Event], T]  # the event asks it to stop

_REMEMBERED_TRACES = 4


class ExplorerState:
    def __init__(self, loaded: LoadedModel) -> None:
        self.loaded = loaded
        self.pipeline = Pipeline(loaded.settings)
        self._undo: list[tuple[Settings, History, range]] = []
        self.cache = loaded.settings.new_cache()
        self._comparer: Comparer | None = None
        self.history: History | None = None  # until the passes have run
        self.span = range(0)  # the steps in the diff; the IR is as the last one leaves it
        self.graph_id = loaded.model.module.main.id
        self.last_run: Key | None = None  # the op that stepping has reached
        self.path: CallPath = ()  # which run of a called graph is shown; by default its first
        self.breakpoints = list(map(Breakpoint.parse, loaded.settings.breakpoints))
        self.overwrites: dict[int, ModelInput] = {}  # by value id, which rewrites keep
        self.folded, self.paired = True, False
        self.height = 0  # how many rows of the listing are in view
        self._unfolded: set[Key] = set()
        self._replay = Replay(loaded.model.module)
        self._traces: dict[int, ModuleTrace] = {}
        self._diff = Diff()
        self.cursor = Cursor(Listing(self.graph, self._diff))

    @property
    def graph(self) -> WorkingGraph:
        return self._replay.working.graphs[self.graph_id]

    @property
    def module(self) -> Module:
        return self._replay.working.snapshot()

    @property
    def op_count(self) -> int:
        return self._replay.working.op_count

    def traces(self, position: int | None = None) -> ModuleTrace:
        """Runs the model as it is after that many steps; by default, as it is shown."""
        position = self.span.stop if position is None else position
        traces = self._traces.pop(position, None)
        if traces is None:
            if position:
                self._replay.seek(position)
            module = self.module if position else self.loaded.model.module
            self._replay.seek(self.span.stop)
            arrays = self.loaded.arrays
            fed = self.history.fed(arrays, position) if self.history else arrays
            overrides = {id: feed.array for id, feed in self.overwrites.items()}
            traces = ModuleTrace(module, fed, self.cache, overrides)
        self._traces[position] = traces
        if len(self._traces) > _REMEMBERED_TRACES:
            del self._traces[next(iter(self._traces))]
        return traces.along(self.path)

    def feed(self, loaded: LoadedModel) -> None:
        """Takes the same model with other inputs, or another baseline."""
        new = loaded.settings

        def fed(settings: Settings) -> Settings:
            return replace(settings, inputs=new.inputs, other=new.other, against=new.against)

        self.loaded, self._traces = loaded, {}
        self.pipeline.settings = fed(self.pipeline.settings)
        self.history = self.history and self.history.on_input(loaded.arrays)
        self._undo = [(fed(s), h.on_input(loaded.arrays), span) for s, h, span in self._undo]

    def reopen(self, loaded: LoadedModel, pipeline: Pipeline, history: History) -> None:
        """Takes another model, or another form of this one, and shows it as loaded."""
        module = loaded.model.module
        now = {(v.id, v.name, v.type) for g in module.graphs.values() for v in g.values.values()}
        kept = self.overwrites.values()
        self.overwrite(f for f in kept if (f.value.id, f.value.name, f.value.type) in now)
        self.loaded, self.pipeline, self.cache, self._undo = loaded, pipeline, history.cache, []
        self.history, self.span, self._replay = history, range(0), Replay(module, history.rewrites)
        self.enter(module.main.id)

    # Passes

    @property
    def settings(self) -> Settings:
        """What would open the model as it is shown."""
        step, points = self.span.stop or None, tuple(map(str, self.breakpoints))
        return replace(self.pipeline.settings, step=step, breakpoints=points, bookmark=None)

    def optimizing(self) -> Job[History]:
        module, arrays = self.loaded.model.module, self.loaded.arrays
        return lambda stop: _staged(self.pipeline.run(module, arrays, self.cache, stop))

    def adopt(self, history: History, shared: int = 0) -> None:
        """Takes a history whose first `shared` steps are those of the present one."""
        self.show(range(shared, shared) if shared else range(0))
        if self.history:  # the graphs that its rewrites made have ids that the new ones reuse
            self._replay = Replay(self.loaded.model.module, history.rewrites)
            self._replay.seek(shared)
            self.relist()
        self.history, self._replay.rewrites = history, history.rewrites
        self._traces = {at: traces for at, traces in self._traces.items() if at <= shared}

    def branching(self, branch: Branch) -> Job[History]:
        history = self.history
        assert history is not None
        return lambda stop: _staged(self.pipeline.branched(history, branch, stop))

    def take_branch(self, branch: Branch, history: History) -> None:
        """Adopts what `branching` made, and shows its first change."""
        assert self.history is not None
        settings = self.pipeline.settings
        self._undo.append((settings, self.history, self.span))
        kept = (text for text in settings.branches if Branch.parse(text).step < branch.step)
        self.pipeline.settings = replace(settings, branches=(*kept, str(branch)))
        self.adopt(history, branch.step)
        if branch.at is not None or not self.step_pass(+1):
            self.show_step(min(branch.step + 1, len(self.steps)))

    def undo_branch(self) -> bool:
        if found := bool(self._undo):
            self.pipeline.settings, history, span = self._undo.pop()
            self.adopt(history)
            self.show(span)
        return found

    @property
    def stages(self) -> Sequence[Stage]:
        return self.history.stages if self.history else ()

    @property
    def steps(self) -> Sequence[Step]:
        return self.history.steps if self.history else ()

    @property
    def stage_number(self) -> int:
        """Of the pass that the last step shown belongs to, from 1; 0 for the loaded model."""
        return bisect.bisect_left(self.stages, self.span.stop, key=lambda stage: stage.start)

    def show_stage(self, number: int) -> None:
        stage = self.stages[number - 1] if number else None
        self.show(range(stage.start, stage.end) if stage else range(0))

    def step_pass(self, direction: int) -> bool:
        """Whether there was a pass to go to. From within a pass, forward finishes it."""
        number = self.stage_number
        if direction < 0 or not number or self.span.stop == self.stages[number - 1].end:
            number += direction
        if found := 0 <= number <= len(self.stages):
            self.show_stage(number)
        return found

    def step_rewrite(self, direction: int) -> bool:
        """From a whole pass, either direction goes into it: to its first rewrite, or its last."""
        position = self.span.stop + direction
        if len(self.span) > 1:
            position = self.span.start + 1 if direction > 0 else self.span.stop
        if found := 0 <= position <= len(self.steps):
            self.show_step(position)
        return found

    def show_step(self, number: int) -> None:
        """One rewrite, counted from 1; 0 for the loaded model."""
        self.show(range(max(number - 1, 0), number))

    def show(self, span: range) -> None:
        self.span = span
        self._replay.seek(span.stop)
        touched = [self.steps[index].patch.graph for index in span]
        live = [graph.id for graph in self._replay.working.live_graphs()]
        if self.graph_id not in (touched or live):
            self.enter(touched[0] if touched else self.module.main.id)
        else:
            self._compare()
            self.relist()

    # Comparing

    @property
    def comparer(self) -> Comparer:
        """A job that compares the model as loaded with its baseline, and keeps the result."""
        from onetui.session.comparer import Comparer

        if self._comparer is None or self._comparer.loaded is not self.loaded:
            self._comparer = Comparer(self.loaded)
        return self._comparer

    @property
    def pairs(self) -> Mapping[int, Pair]:
        """By value id, once they are known and while the model is shown as loaded."""
        as_loaded = not (self.span or self.overwrites)
        found = self.loaded.baseline and as_loaded and self.comparer.result
        return found.by_id if found else {}

    def show_loaded(self, value: Value) -> None:
        """Puts the cursor on a tensor of the main graph as loaded."""
        self.show(range(0))
        self.enter(self.module.main.id)
        rows = enumerate(self.cursor.listing[i] for i in range(len(self.cursor.listing)))
        places = ((i, column, v) for i, row in rows for column, v in enumerate(row.values))
        self.cursor.move(
            *next(((i, column) for i, column, v in places if v.id == value.id), (0, 0))
        )

    def paired_tensor(self, value: Value) -> Job[Array | None]:
        """The baseline's real values in this tensor's layout, if it has the tensor."""
        comparer = self.comparer if self.loaded.baseline else None

        def job(stop: threading.Event) -> Array | None:
            found = comparer(stop) if comparer else None
            pair = found and found.by_id.get(value.id)
            return found.other_tensor(pair) if found and pair else None

        return job

    # The listing

    def enter(self, graph: int, key: Key = (), path: CallPath = ()) -> None:
        self.graph_id, self.last_run, self.path = graph, None, path
        self._compare()
        self.cursor = Cursor(Listing(self.graph, self._diff))
        self.relist(key)

    def call_site(self) -> tuple[Graph, Node] | None:
        """The op that runs this graph, with the graph that it is in."""
        callers = self.module.callers(self.graph_id)
        site = self.path[-1].caller if self.path else None
        taken = [(g, node) for g, node in callers if node.outputs and node.output.id == site]
        return next(iter(taken or callers), None)

    def leave(self) -> bool:
        """Goes to the op that calls this graph, if there is one."""
        if site := self.call_site():
            caller, node = site
            keys = self._replay.working.graphs[caller.id].keys
            self.enter(caller.id, keys[caller.nodes.index(node)], self.path[:-1])
        return bool(site)

    def _compare(self) -> None:
        self._diff = Diff.of((self.steps[index].patch for index in self.span), self.graph_id)
        self._unfolded.clear()

    def relist(self, key: Key | None = None) -> None:
        """Makes the rows again, with the cursor at `key` or else on the tensor that it was on."""
        cursor = self.cursor
        value = cursor.value if key is None else None
        key = cursor.key_in(self.graph) if key is None else key
        shown = self._unfolded.union(filter(None, (key, self.last_run)))
        cursor.listing = Listing(
            self.graph,
            self._diff,
            folded=self.folded,
            paired=self.paired,
            shown=shown,
            height=self.height,
        )
        cursor.go_to(key, value)

    def unfold(self) -> None:
        row = self.cursor.row
        self._unfolded.update(self.graph.keys[position] for position in row.hidden)
        self.relist(row.key)

    def search(self, text: str, direction: int) -> bool:
        """Goes to the next op whose line, names or types contain `text`, wrapping around."""
        graph, wanted = self.graph, text.casefold()
        start = graph.index(self.cursor.row.key)
        if direction > 0 and graph.keys[start : start + 1] != [self.cursor.row.key]:
            start -= 1
        for distance in range(1, len(graph.nodes) + 1):
            index = (start + distance * direction) % len(graph.nodes)
            if wanted in _searchable(graph.nodes[index]).casefold():
                self.relist(graph.keys[index])
                return True
        return False

    # Running

    @property
    def ops_run(self) -> int:
        return bisect.bisect_right(self.graph.keys, self.last_run) if self.last_run else 0

    def run_until(self, count: int) -> bool:
        """Marks the first `count` ops as run. Tensors are computed when they are looked at."""
        if found := 0 <= count <= len(self.graph.nodes):
            self.last_run = self.graph.keys[count - 1] if count else None
            self.relist(self.last_run or ())
        return found

    def overwrite(self, overwrites: Iterable[ModelInput]) -> None:
        """These arrays, and no others, stand in for their values from now on."""
        self.overwrites = {feed.value.id: feed for feed in overwrites}
        self._traces = {}


def _staged(history: History) -> History:
    """With its stages worked out, which takes a replay."""
    _ = history.stages
    return history


def _searchable(node: Node) -> str:
    names = (value.name for value in (*node.outputs, *(v for v in node.operands if v.constant)))
    return " ".join((brief.line(node), brief.result_types(node), node.name, *names))
