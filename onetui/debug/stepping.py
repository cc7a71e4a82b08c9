"""Moves through a run op by op, into and out of loops and branches."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from onetui import wording
from onetui.debug.breakpoints import Breakpoint
from onetui.ir import Error, Graph, Node, Value
from onetui.runtime.tracing.calls import is_loop
from onetui.runtime.tracing.trace import Trace


class Place(NamedTuple):
    """A run of a graph, after its first `ops_run` ops."""

    trace: Trace
    ops_run: int

    @property
    def node(self) -> Node:
        return self.trace.graph.nodes[self.ops_run - 1]

    @property
    def iteration(self) -> int | None:
        """The iteration of the innermost enclosing loop, counted from 0."""
        loops = [inner.path[-1].iteration for inner, op in self.callers() if is_loop(op)]
        return loops[0] if loops else None

    def callers(self) -> Iterator[tuple[Trace, Node]]:
        """Yields each enclosing run with the op that calls it, innermost first."""
        trace = self.trace
        while trace.caller:
            yield trace, trace.caller.node
            trace = trace.caller.trace

    def __str__(self) -> str:
        names = self.trace.graph.names
        name = names.of(self.node.output) if self.node.outputs else names.shorten(self.node.name)
        around = (
            f" in {node} {run_name(node, trace.graph, trace.path[-1].iteration)}"
            for trace, node in self.callers()
        )
        return f"{self.node} {wording.cut_name(name, 40)}".rstrip() + "".join(around)


class Halt(NamedTuple):
    place: Place
    breakpoint: Breakpoint | None = None  # none if the op could not run
    value: Value | None = None
    finding: str = ""

    def __str__(self) -> str:
        if self.breakpoint and not self.finding:
            return f"Stopped at {self.place}, on the breakpoint {self.breakpoint}."
        return f"Stopped at {self.place}: {self.finding}."


def run_name(caller: Node, graph: Graph, iteration: int) -> str:
    """Returns a name for a subgraph's run, such as `then` or `body, iteration 3`."""
    role = next(k for k, v in caller.attrs.items() if isinstance(v, Graph) and v.id == graph.id)
    return f"{role}, iteration {iteration + 1}" if is_loop(caller) else role


def onward(place: Place, enters: Callable[[Node], bool] = lambda node: False) -> Iterator[Place]:
    """Yields the place after each remaining op. An op's subgraphs come before the op itself."""
    trace = place.trace
    yield from _rest(trace, place.ops_run, enters)
    if trace.caller:
        outer, node, number = trace.caller
        for later in outer.calls(node, number + 1):
            yield from _rest(later, 0, enters)
        yield (after := out_of(trace))
        yield from onward(after, enters)


def _rest(trace: Trace, start: int, enters: Callable[[Node], bool]) -> Iterator[Place]:
    for count, node in enumerate(trace.graph.nodes[start:], start + 1):
        for inner in trace.calls(node) if node.graphs and enters(node) else ():
            yield from _rest(inner, 0, enters)
        yield Place(trace, count)


def backward(place: Place) -> Place:
    """Steps back one op. From a graph's start, goes to the previous call or else the caller."""
    trace = place.trace
    if place.ops_run or not trace.caller:
        return Place(trace, max(place.ops_run - 1, 0))
    outer, node, number = trace.caller
    if not number:
        return Place(outer, outer.graph.nodes.index(node))
    earlier = next(outer.calls(node, number - 1))
    return Place(earlier, len(earlier.graph.nodes))


def into(trace: Trace, node: Node) -> Place:
    """Returns the start of the branch that is taken, or of a loop's body if that runs at all."""
    runs = trace.calls(node)
    if (first := next(runs, None)) is None:
        raise Error(f"{node} runs none of its graphs on this input.")
    return Place(next(runs, first) if node.op == "while" else first, 0)


def out_of(trace: Trace) -> Place:
    if not trace.caller:
        raise Error("This graph is not inside a loop or a branch.")
    outer, node, _ = trace.caller
    return Place(outer, outer.graph.nodes.index(node) + 1)


def next_halt(start: Place, breakpoints: Sequence[Breakpoint]) -> Halt | None:
    """Returns the next op that a breakpoint stops at, or that cannot run."""

    def watched(node: Node) -> bool:
        inner = (n for callee in node.graphs for graph in callee.walk() for n in graph.nodes)
        return any(point.watches(n) for n in inner for point in breakpoints)

    around = [node for _, node in start.callers()]  # what fails in these is met on the way
    for place in onward(start, watched):
        trace, node = place.trace, place.node
        trace.run_to(place.ops_run)
        if halt := _failure(place, inside=node not in around):
            return halt
        for point in breakpoints:
            if hit := point.hit(trace, node, place.iteration):
                return Halt(place, point, *hit)
    return None


def _failure(place: Place, inside: bool = True) -> Halt | None:
    """Returns a halt at the op where a failure starts, which may be inside a loop or branch."""
    trace, node = place.trace, place.node
    failure = trace.failures.get(node)
    sources = (trace.graph.producers.get(value.id) for value in node.operands)
    if failure is None or any(
        source and trace.failures.get(source) is failure for source in sources
    ):
        return None
    for inner in trace.calls(node) if node.graphs and inside else ():
        for each in _rest(inner, 0, lambda node: False):
            inner.run_to(each.ops_run)
            if halt := _failure(each):
                return halt
    return Halt(place, finding=failure.reason)
