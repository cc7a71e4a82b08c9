"""Where the user is in the main view: the graph, the cursor, the folds, and the op that has run."""

from __future__ import annotations

import bisect
from typing import TYPE_CHECKING

from onetui.hierarchy.outline import Block
from onetui.ir import Graph, Node, Value
from onetui.ir.names import plain_name
from onetui.ir.scopes import scope_name, scope_of, source_of
from onetui.ir.text import brief
from onetui.passes.engine.diff import Diff
from onetui.passes.engine.working import Key, WorkingGraph
from onetui.runtime.tracing.trace import CallPath, ModuleTrace
from onetui.session.session import Session
from onetui.tui.explorer.cursor import Cursor
from onetui.tui.explorer.rows import Listing
from onetui.tui.hierarchy.folding import Folding, bounds

if TYPE_CHECKING:
    from onetui.tui.targets.labels import PlacementLabels


class ExplorerState:
    def __init__(self, session: Session) -> None:
        self.session = session
        session.on_move = self._follow_step
        self.graph_id = session.loaded.module.main.id
        self.last_run: Key | None = None  # the op that stepping has reached
        self.path: CallPath = ()  # which run of a called graph is shown; by default its first
        self.folded = True
        self.paired = False
        self.height = 0  # how many rows of the listing are in view
        self.placement: PlacementLabels | None = None  # where the ops run, if there is a target
        self._unfolded: set[Key] = set()
        self._diff = Diff()
        self._foldings: dict[Graph | None, Folding] = {}
        self.cursor = Cursor(Listing(self.graph, self._diff, headings=self.folding.headings()))

    @property
    def folding(self) -> Folding:
        """The displayed graph's folding by scope."""
        loaded = self.session.loaded.module.graphs.get(self.graph_id)
        if loaded not in self._foldings:
            graphs = self.session.loaded.module.graphs
            self._foldings = {
                g: f for g, f in self._foldings.items() if g and graphs.get(g.id) is g
            }
            self._foldings[loaded] = Folding(loaded)
        return self._foldings[loaded]

    def positions_in(self, block: Block) -> range:
        """Returns the positions of a block's ops in the displayed graph."""
        return range(*map(self.graph.index, bounds(block)))

    @property
    def graph(self) -> WorkingGraph:
        return self.session.working.graphs[self.graph_id]

    @property
    def diff(self) -> Diff:
        return self._diff

    def traces(self, position: int | None = None) -> ModuleTrace:
        """Returns the session's run, with the displayed iteration of each loop."""
        return self.session.traces(position).along(self.path)

    def _follow_step(self) -> None:
        session = self.session
        touched = [session.steps[index].patch.graph for index in session.span]
        live = [graph.id for graph in session.working.live_graphs()]
        if self.graph_id not in (touched or live):
            self.enter(touched[0] if touched else session.module.main.id)
        else:
            self._make_diff()
            self.relist()

    def show_loaded(self, value: Value) -> None:
        """Puts the cursor on a tensor of the main graph as loaded."""
        self.session.show(range(0))
        self.enter(self.session.module.main.id)
        graph = self.graph
        if node := graph.producer(value) or next(iter(graph.consumers(value)), None):
            self.relist(graph.key_of[node])
        rows = enumerate(self.cursor.listing[i] for i in range(len(self.cursor.listing)))
        shown = ((i, row) for i, row in rows if row.kind != "block")
        places = ((i, column, v) for i, row in shown for column, v in enumerate(row.values))
        self.cursor.move(
            *next(((i, column) for i, column, v in places if v.id == value.id), (0, 0))
        )

    # The listing

    def enter(self, graph: int, key: Key = (), path: CallPath = ()) -> None:
        self.graph_id = graph
        self.last_run = None
        self.path = path
        self._make_diff()
        self.cursor = Cursor(Listing(self.graph, self._diff))
        self.relist(key)

    def call_site(self) -> tuple[Graph, Node] | None:
        """Returns the op that calls this graph, with the graph that contains that op."""
        callers = self.session.module.callers(self.graph_id)
        site = self.path[-1].caller if self.path else None
        taken = [(g, node) for g, node in callers if node.outputs and node.output.id == site]
        return next(iter(taken or callers), None)

    def leave(self) -> bool:
        """Goes to the op that calls this graph, if there is one."""
        if site := self.call_site():
            caller, node = site
            keys = self.session.working.graphs[caller.id].keys
            self.enter(caller.id, keys[caller.nodes.index(node)], self.path[:-1])
        return bool(site)

    def _make_diff(self) -> None:
        self._diff = Diff.of(
            (self.session.steps[index].patch for index in self.session.span), self.graph_id
        )
        self._unfolded.clear()
        fits = len(self.session.span) == 1 or len(self._diff.lines) <= self.height // 2
        self.folding.reveal_diff(line.key for line in self._diff.lines if fits)

    def relist(self, key: Key | None = None) -> None:
        """Makes the rows again, with the cursor at `key` or else on the tensor that it was on."""
        cursor = self.cursor
        value = cursor.value if key is None else None
        key = cursor.key_in(self.graph) if key is None else key
        self.folding.reveal(key)
        shown = self._unfolded.union(filter(None, (key, self.last_run)))
        cursor.listing = Listing(
            self.graph,
            self._diff,
            folded=self.folded,
            paired=self.paired,
            shown=shown,
            height=self.height,
            headings=self.folding.headings(),
        )
        cursor.go_to(key, value)

    def unfold(self) -> None:
        row = self.cursor.row
        self._unfolded.update(self.graph.keys[position] for position in row.hidden)
        self.relist(row.key)

    def open_block(self, block: Block) -> None:
        """Opens a block, with all of its rows, even those far from any change."""
        self.folding.open(block)
        ops, inner = self.positions_in(block), list(map(self.positions_in, block.children))
        starts, stops = (
            (ops.start, *(r.stop for r in inner)),
            (*(r.start + 1 for r in inner), ops.stop),
        )
        for start, stop in zip(starts, stops, strict=True):
            self._unfolded.update(self.graph.keys[start:stop])
        self.relist()

    def search(self, text: str, direction: int) -> bool:
        """Goes to the next op whose line, names, types, scope or source contain `text`."""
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


def _searchable(node: Node) -> str:
    named = (*node.outputs, *(value for value in node.operands if value.constant))
    names = (f"{value.name} {plain_name(value.name)}#{value.id}" for value in named if value.name)
    place = scope_name(scope_of(node) or ()), source_of(node)
    return " ".join((brief.line(node), brief.result_types(node), node.name, *names, *place))
