"""Stepping, breakpoints, jumps and overwrites on a workbench. What must run the model is a job."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, TypeVar

from onetui.debug import stepping
from onetui.debug.breakpoints import Breakpoint
from onetui.debug.stepping import Place
from onetui.formats.files import naming_errors, typed_path
from onetui.formats.inputs import InputSpec, ModelInput, read_input
from onetui.ir import Error, Node, Value
from onetui.passes.engine.working import Key
from onetui.runtime.context import Job
from onetui.runtime.inputs import checked_input, zero_input
from onetui.runtime.tracing.calls import is_loop
from onetui.runtime.tracing.trace import CallPath
from onetui.tui.explorer.state import ExplorerState

T = TypeVar("T")

ZEROS = "zeros"


class Arrival(NamedTuple):
    place: Place
    message: str = ""
    value: Value | None = None  # for the cursor


class _Spot(NamedTuple):
    graph: int
    path: CallPath
    key: Key
    value: Value | None


class Debugger:
    def __init__(self, state: ExplorerState) -> None:
        self.state = state
        self._trail: list[_Spot] = []

    # Stepping

    def _from_here(self, move: Callable[[Place], T]) -> Job[T]:
        traces, graph, count = self.state.traces(), self.state.graph_id, self.state.ops_run
        return lambda stop: move(Place(traces.of(graph, stop), count))

    def arrive(self, arrival: Arrival) -> None:
        state, (trace, count) = self.state, arrival.place
        if trace.graph.id != state.graph_id:
            state.enter(trace.graph.id)
        state.path = trace.path if trace.caller else ()
        state.run_until(count)
        if arrival.value:
            state.cursor.go_to(state.cursor.row.key, arrival.value)

    def stepping_on(self) -> Job[Arrival]:
        def move(place: Place) -> Arrival:
            message = "That was the last op. S goes back, and c runs again from the start."
            after = next(stepping.onward(place), None)
            return Arrival(after) if after else Arrival(place, message)

        return self._from_here(move)

    def stepping_back(self) -> Job[Arrival]:
        return self._from_here(lambda place: Arrival(stepping.backward(place)))

    def stepping_in(self) -> Job[Arrival]:
        """Into the op under the cursor, or else the next one that has graphs."""
        graph = self.state.graph
        later = range(graph.index(self.state.cursor.row.key), len(graph.nodes))
        index = next((index for index in later if graph.nodes[index].graphs), None)
        if index is None:
            raise Error("There is no loop or branch from the cursor on.")

        def move(place: Place) -> Arrival:
            inside = stepping.into(place.trace, place.trace.graph.nodes[index])
            loop = inside.iteration is not None
            return Arrival(
                inside, f"s runs an op{', ) ( change the iteration' * loop}, O steps out."
            )

        return self._from_here(move)

    def stepping_out(self) -> Job[Arrival]:
        return self._from_here(lambda place: Arrival(stepping.out_of(place.trace)))

    def turning(self, direction: int) -> Job[Arrival]:
        """To the same op and tensor in the next or the previous iteration."""

        def move(place: Place) -> Arrival:
            caller, level = place.trace.caller, place.trace.path[-1]
            if not caller or not is_loop(caller.node):
                raise Error("This graph is not that of a loop. I steps into one.")
            wanted = level._replace(iteration=level.iteration + direction)
            if other := wanted.iteration >= 0 and caller.trace.inside(wanted):
                return Arrival(Place(other, place.ops_run))
            return Arrival(place, f"This is the {'last' if direction > 0 else 'first'} iteration.")

        return self._from_here(move)

    def continuing(self) -> Job[Arrival]:
        """To a breakpoint, an op that fails, or the end. From the end it starts again."""
        breakpoints = list(self.state.session.breakpoints)

        def move(place: Place) -> Arrival:
            root = place.trace
            while root.caller:
                root = root.caller.trace
            end = Place(root, len(root.graph.nodes))
            if halt := stepping.next_halt(Place(root, 0) if place == end else place, breakpoints):
                return Arrival(halt.place, str(halt), halt.value)
            return Arrival(end, "Ran to the end.")

        return self._from_here(move)

    # Breakpoints

    def break_on(self, text: str) -> None:
        point = Breakpoint.parse(text)
        point.check(self.state.session.module)
        self.state.session.breakpoints += (point,)

    def toggle(self, point: Breakpoint) -> None:
        session = self.state.session
        if point in session.breakpoints:
            session.breakpoints = [other for other in session.breakpoints if other != point]
        else:
            session.breakpoints += (point,)

    # Jumps. Each end is a value with an op, or without one for the graph's input or output.

    def value_at_cursor(self) -> Value:
        cursor = self.state.cursor
        if cursor.value is None or cursor.row.mark == "-":
            raise Error("Move the cursor to a tensor that is in the model at this step.")
        return cursor.value

    def producers(self) -> list[tuple[Value, Node | None]]:
        """Of the tensor under the cursor; on an op's own result, of each of its operands."""
        value, graph, row = self.value_at_cursor(), self.state.graph, self.state.cursor.row
        values = row.node.operands if row.node and value in row.node.outputs else (value,)
        inputs = {v.id for v in graph.inputs if row.kind != "input"}
        ends = {v.id: (v, graph.producer(v)) for v in values if graph.producer(v) or v.id in inputs}
        if not ends:
            raise Error(f"No op in this graph comes before {value}.")
        return list(ends.values())

    def consumers(self) -> list[tuple[Value, Node | None]]:
        value, graph = self.value_at_cursor(), self.state.graph
        if not graph.is_consumed(value):
            raise Error(f"Nothing reads {value}.")
        nodes = sorted(graph.consumers(value), key=graph.key_of.__getitem__)
        return [(value, node) for node in (*nodes, *[None] * graph.is_output(value))]

    def jump(self, value: Value, to: Node | None, kind: str) -> None:
        """To a value on an op's row, or without an op on its row of that `kind`: input, output."""
        state, cursor = self.state, self.state.cursor
        self._trail.append(_Spot(state.graph_id, state.path, cursor.row.key, cursor.value))
        ends = (r for r in cursor.listing.interface if (r.kind, r.values[0].id) == (kind, value.id))
        key = state.graph.key_of[to] if to else next(ends).key
        state.relist(key)
        state.cursor.go_to(key, value if kind == "input" else None)  # so that R goes on from there

    def jump_back(self) -> None:
        state = self.state
        self._trail = [spot for spot in self._trail if spot.graph in state.session.module.graphs]
        if not self._trail:
            raise Error("There is no jump to go back from. P and R jump along the graph.")
        graph, path, key, value = self._trail.pop()
        if graph != state.graph_id:
            state.enter(graph, key, path)
        state.relist(key)
        state.cursor.go_to(key, value)

    # Overwrites

    def overwriting(self, value: Value, source: str) -> Job[ModelInput]:
        """Reads what is to stand in for a tensor of the graph on show: `ZEROS`, or a file."""
        traces, graph = self.state.traces(), self.state.graph_id
        module, pixels = traces.module, self.state.session.settings.data.pixels

        def job(stop: threading.Event) -> ModelInput:
            try:  # the shapes that a file declares are often stale, or dynamic
                type = value.type.with_shape(traces.of(graph, stop).tensor(value).shape)
            except Error:
                type = value.type
            if source == ZEROS:
                return ModelInput(value, zero_input(type), ZEROS)
            with naming_errors(path := typed_path(source)):
                feed = read_input(module, value.with_type(type), InputSpec.of_text(path), pixels)
                array = checked_input(feed.value, feed.array, "tensor")
                return replace(feed, value=value, array=array)

        return job


def whereabouts(state: ExplorerState) -> str:
    """Which run of a called graph is shown; nothing for a root."""
    if state.graph_id == state.session.loaded.module.main.id:
        return ""
    if (site := state.call_site()) is None:
        return ""
    iteration = state.path[-1].iteration if state.path else 0
    return f"in {site[1]} {stepping.run_name(site[1], state.graph.snapshot(), iteration)}"
