"""Stepping, breakpoints, jumps and overwrites in a session. Whatever runs the model is a job."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from onetui.debug import stepping
from onetui.debug.breakpoints import Breakpoint
from onetui.debug.stepping import Place
from onetui.formats.files import naming_errors, typed_path
from onetui.formats.input_specs import InputSpec
from onetui.formats.inputs import ModelInput, read_input
from onetui.ir import Error, Node, Value
from onetui.passes.engine.working import Key
from onetui.runtime.context import Job
from onetui.runtime.inputs import checked_input, zero_input
from onetui.runtime.tracing.calls import is_loop
from onetui.runtime.tracing.trace import CallPath
from onetui.tui.explorer.state import ExplorerState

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

    def _from_here(self, move: Callable[[Place], Arrival]) -> Job[Arrival]:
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
        """Steps into the op under the cursor, or else into the next op that has subgraphs."""
        graph = self.state.graph
        later = range(graph.index(self.state.cursor.row.key), len(graph.nodes))
        index = next((index for index in later if graph.nodes[index].graphs), None)
        if index is None:
            raise Error("There is no loop or branch from the cursor on.")

        def move(place: Place) -> Arrival:
            inside = stepping.into(place.trace, place.trace.graph.nodes[index])
            if inside.iteration is None:
                return Arrival(inside, "s runs an op, O steps out.")
            return Arrival(inside, "s runs an op, ) ( change the iteration, O steps out.")

        return self._from_here(move)

    def stepping_out(self) -> Job[Arrival]:
        return self._from_here(lambda place: Arrival(stepping.out_of(place.trace)))

    def changing_iteration(self, direction: int) -> Job[Arrival]:
        """Goes to the same op and tensor in the next or the previous iteration."""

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
        """Runs to a breakpoint, an op that fails, or the end. From the end it starts again."""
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
        point = Breakpoint.parse(text).resolved(self.state.session.module)
        self.state.session.breakpoints += (point,)

    def toggle(self, point: Breakpoint) -> None:
        session = self.state.session
        if point in session.breakpoints:
            session.breakpoints = [other for other in session.breakpoints if other != point]
        else:
            session.breakpoints += (point,)

    # Jumps. Each target is a value with an op, or without one for the graph's input or output.

    def value_at_cursor(self) -> Value:
        cursor = self.state.cursor
        if cursor.value is None or cursor.row.mark == "-":
            raise Error("Move the cursor to a tensor that is in the model at this step.")
        return cursor.value

    def producers(self) -> list[tuple[Value, Node | None]]:
        """Returns the selected tensor's producer; on an op's result, those of its operands."""
        value, graph, row = self.value_at_cursor(), self.state.graph, self.state.cursor.row
        values = row.node.operands if row.node and value in row.node.outputs else (value,)
        inputs = {v.id for v in graph.inputs if row.kind != "input"}
        found = {
            v.id: (v, graph.producer(v)) for v in values if graph.producer(v) or v.id in inputs
        }
        if not found:
            raise Error(f"No op in this graph comes before {value}.")
        return list(found.values())

    def consumers(self) -> list[tuple[Value, Node | None]]:
        value, graph = self.value_at_cursor(), self.state.graph
        if not graph.is_consumed(value):
            raise Error(f"{value} has no consumer.")
        nodes = sorted(graph.consumers(value), key=graph.key_of.__getitem__)
        targets: list[tuple[Value, Node | None]] = [(value, node) for node in nodes]
        if graph.is_output(value):
            targets.append((value, None))
        return targets

    def jump(self, value: Value, to: Node | None, kind: str) -> None:
        """Goes to a value on the row of the op `to`, or else on its input or output row."""
        state, cursor = self.state, self.state.cursor
        self._trail.append(_Spot(state.graph_id, state.path, cursor.row.key, cursor.value))
        found = (
            r for r in cursor.listing.interface if (r.kind, r.values[0].id) == (kind, value.id)
        )
        key = state.graph.key_of[to] if to else next(found).key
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
        """Reads the replacement for a tensor of the displayed graph: `ZEROS`, or a file."""
        traces, graph = self.state.traces(), self.state.graph_id
        module, preprocessing = traces.module, self.state.session.settings.preprocessing

        def job(stop: threading.Event) -> ModelInput:
            try:  # the shapes that a file declares are often stale, or dynamic
                type = value.type.with_shape(traces.of(graph, stop).tensor(value).shape)
            except Error:
                type = value.type
            if source == ZEROS:
                return ModelInput(value, zero_input(type), ZEROS)
            with naming_errors(path := typed_path(source)):
                spec = InputSpec.of_text(str(path))
                given = read_input(module, value.with_type(type), spec, preprocessing)
                array = checked_input(given.value, given.array, "tensor")
                return replace(given, value=value, array=array)

        return job


def describe_call(state: ExplorerState) -> str:
    """Describes which call of a subgraph is displayed. It is empty for a root graph."""
    if state.graph_id == state.session.loaded.module.main.id:
        return ""
    if (site := state.call_site()) is None:
        return ""
    iteration = state.path[-1].iteration if state.path else 0
    return f"in {site[1]} {stepping.run_name(site[1], state.graph.snapshot(), iteration)}"
