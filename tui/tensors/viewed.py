"""The tensor that the viewer opens, the tensors that it can be compared with, and saving."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from onetui.formats.arrays import unique_labels, write_arrays
from onetui.ir import Array, Error, Graph, Node, Value
from onetui.runtime.context import Job
from onetui.runtime.fallback import reference_note
from onetui.runtime.progress import counting
from onetui.runtime.tracing.trace import ModuleTrace, Trace
from onetui.tensors.notable import Notable, notable_slice
from onetui.tensors.regions import Tensor, plane_axes
from onetui.tui.explorer.state import ExplorerState

if TYPE_CHECKING:
    from onetui.tensors.element import LayerBreakdown


@dataclass(frozen=True)
class Viewed:
    """A value of the displayed graph. Its methods are jobs."""

    value: Value
    row: Node | None  # the op that the cursor found it in
    traces: ModuleTrace
    graph: int
    after: int | None = None  # how many ops have run, which decides what a variable holds
    as_stored: bool = True  # false for a constant that is a variable, or is overwritten

    @staticmethod
    def at_cursor(state: ExplorerState) -> Viewed:
        value, row = state.cursor.value, state.cursor.row
        if value is None:
            raise Error("There is no tensor here; move the cursor to one.")
        after = state.ops_run if state.last_run and row.mark != "-" else None
        as_stored = not value.variable and value.id not in state.session.overwrites
        return Viewed(value, row.node, traces_at_cursor(state), state.graph_id, after, as_stored)

    @property
    def caveat(self) -> str:
        return reference_note(self.traces.module.graphs[self.graph], self.value)

    def trace(self, stop: threading.Event) -> Trace:
        return self.traces.of(self.graph, stop)

    def tensor(self, stop: threading.Event) -> Tensor:
        value, stored = self.value, self.value.constant and self.as_stored
        array = value.array if stored else self.trace(stop).tensor(value, self.after)
        return Tensor(array, value.type.with_shape(array.shape))

    def layer(self, stop: threading.Event) -> LayerBreakdown:
        from onetui.tensors.element import LayerBreakdown  # the first frame does not need it

        return LayerBreakdown(self.trace(stop), self.value)

    def saving_all(self, path: Path) -> Job[tuple[int, int]]:
        """Saves the graph's inputs and results. The job returns the saved and total counts."""

        def job(stop: threading.Event) -> tuple[int, int]:
            trace = self.trace(stop)
            values = computed_values(trace.graph)

            def arrays() -> Iterator[tuple[str, Array]]:
                for name, value in counting(values.items(), "tensor"):
                    with contextlib.suppress(Error):  # its op cannot run
                        yield name, trace.tensor(value)

            return write_arrays(path, arrays()), len(values)

        return job


def traces_at_cursor(state: ExplorerState) -> ModuleTrace:
    """Returns the run to read from. For a removed op, it is that of the model before the diff."""
    return state.traces(state.session.span.start if state.cursor.row.mark == "-" else None)


def paired(state: ExplorerState, viewed: Viewed) -> Job[Tensor]:
    if not state.session.loaded.baseline:
        raise Error(
            "Nothing is compared: open two models, or r subtracts the one before a rewrite."
        )
    finding = state.session.paired_tensor(viewed.value)

    def job(stop: threading.Event) -> Tensor:
        if (array := finding(stop)) is None:
            raise Error(f"{viewed.value} has no pair on the other side.")
        return Tensor.plain(array)

    return job


def notable_finder(
    state: ExplorerState, viewed: Viewed
) -> Callable[[Tensor, threading.Event], Notable | None]:
    """Returns the job that picks the slice to show first."""
    pair = state.session.pairs.get(viewed.value.id)
    finding = state.session.paired_tensor(viewed.value) if pair and pair.total.differing else None

    def job(tensor: Tensor, stop: threading.Event) -> Notable | None:
        axes, can_clip = plane_axes(tensor.array.shape), not viewed.value.constant
        with contextlib.suppress(Error, ValueError):  # the views report what is wrong with it
            array = finding(stop) if finding else None
            other = None if array is None else Tensor.plain(array)
            return notable_slice(tensor, other, axes, stop, can_clip=can_clip)
        return None

    return job


def computed_values(graph: Graph) -> dict[str, Value]:
    results = (value for node in graph.nodes for value in node.outputs)
    return unique_labels((*graph.inputs, *results))


def before_rewrite(state: ExplorerState, viewed: Viewed) -> Job[Tensor]:
    """Finds the tensor before the displayed rewrites; for a new weight, the one it replaces."""
    if not state.session.span:
        raise Error("No rewrite is displayed. Esc goes back, and then ] goes to the next pass.")
    if state.cursor.row.mark == "-":
        raise Error("This op was removed, so this is the tensor before the rewrite.")
    traces, value, row = state.traces(state.session.span.start), viewed.value, viewed.row
    was = state.cursor.row.was

    def job(stop: threading.Event) -> Tensor:
        graph = traces.of(viewed.graph, stop).graph
        old = graph.values.get(value.id)
        if old is None and row and value.constant:
            # Folding an op into a layer leaves the layer's own result behind, but not its input.
            candidates = (n for n in graph.nodes if n.op == row.op and _first(n) == _first(row))
            earlier = was or next(candidates, None)
            old = earlier.optional(row.inputs.index(value)) if earlier else None
        if old is None:
            raise Error(f"{value} is new: the rewrite made it")
        return Viewed(old, None, traces, viewed.graph).tensor(stop)

    return job


def _first(node: Node) -> list[int]:
    return [value.id for value in node.operands[:1]]
