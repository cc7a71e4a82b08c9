"""Runs a graph op by op, only as far as is asked. An op that fails blocks only what reads it."""

from __future__ import annotations

import contextlib
import copy
import functools
import itertools
import threading
from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

from onetui.ir import Array, Error, Graph, Module, Node, Value
from onetui.ir.graph import provisional_id
from onetui.ir.traversal import backward_slice
from onetui.ir.weights import digest
from onetui.runtime.context import Context, RunError, check_stop
from onetui.runtime.inputs import usable_inputs
from onetui.runtime.memory.places import initial_state
from onetui.runtime.plan import NodeRunner
from onetui.runtime.progress import counting
from onetui.runtime.tracing.cache import TensorCache
from onetui.runtime.tracing.calls import calls
from onetui.runtime.tracing.folding import Folding, folding_of


class Level(NamedTuple):
    """One run of a graph, identified by ids, which last across rewrites."""

    graph: int
    caller: int | None = None  # the first result of the op that runs it
    iteration: int = 0


CallPath: TypeAlias = tuple[Level, ...]  # from a root graph inwards


class Caller(NamedTuple):
    trace: Trace
    node: Node
    number: int  # among all of that op's calls


class Trace:
    """One op-by-op run of a graph. Set `stop` to interrupt long work.

    `overrides` puts arrays in place of values, by id, here and in every run of the graphs called.
    """

    def __init__(
        self,
        graph: Graph,
        arrays: Sequence[Array],
        cache: TensorCache,
        state: Mapping[Any, Any] | None = None,
        overrides: Mapping[int, Array] | None = None,
    ) -> None:
        self.graph = graph
        self.cache = cache
        self.position = 0  # how many nodes have run
        self.failures: dict[Node, RunError] = {}  # its own, or that of an op it depends on
        self.stop: threading.Event | None = None
        # If given, the ids that will be asked for. Other tensors go once no op needs them.
        self.wanted: Container[int] | None = None
        self.caller: Caller | None = None
        self.path: CallPath = (Level(graph.id),)
        self._states = [dict(state or {})]  # after each number of nodes
        self._overrides = overrides or {}
        self._given = {v.id: a for v, a in zip(graph.inputs, arrays, strict=True)}
        self._given.update(self._overrides)
        self._keys: dict[Node, int] = {}
        self._value_keys: dict[int, object] = {}
        self._kept: dict[Node, list[Array]] = {}  # results that cannot be computed again
        self._runners: dict[Node, NodeRunner] = {}  # of called graphs, shared by their runs

    def run_to(self, position: int) -> None:
        if self.position >= position:
            return
        for _ in counting(
            range(self.position, position), "op", len(self.graph.nodes), self.position
        ):
            check_stop(self.stop)  # outside the lock, as the TUI's jobs pause there
            with self.cache.lock:
                if self.position < position:
                    self._run(self.graph.nodes[self.position])
                    self.position += 1

    def tensor(self, value: Value, after: int | None = None) -> Array:
        """Returns a tensor, or raises the RunError of the op that prevents computing it.

        A variable has its state after the first `after` nodes, or by default after all nodes.
        """
        self._reach(self.graph.producers.get(value.id))
        with self.cache.lock:
            array = self._array(value)
        if not value.variable:
            return array
        self.run_to(after := len(self.graph.nodes) if after is None else after)
        return Context(self._states[after]).current(value, array)

    def calls(self, node: Node, start: int = 0) -> Iterator[Trace]:
        """Yields the runs of a node's subgraphs in order, skipping the first `start`."""
        self.run_to(index := self.graph.positions[node])
        try:
            with self.cache.lock:
                operands = self._operands(node)
        except Error:
            return
        graphs = {graph.id: graph for graph in node.graphs}
        context = Context(dict(self._states[index]), self.stop, self.cache.arithmetic)
        made = calls(_overridden(node, self._overrides), operands, context)
        for number, call in itertools.islice(enumerate(made), start, None):
            graph = graphs[call.graph.id]
            trace = Trace(graph, call.arrays, self.cache, call.state, self._overrides)
            trace.stop = self.stop
            trace._runners = self._runners
            trace.caller = Caller(self, node, number)
            trace.path = (*self.path, Level(graph.id, _first_result(node), call.iteration))
            yield trace

    def inside(self, level: Level) -> Trace | None:
        """Returns the given run of a subgraph, or None if it does not take place."""
        nodes = self.graph.callers.get(level.graph, [])
        for node in [n for n in nodes if _first_result(n) == level.caller] or nodes:
            for trace in self.calls(node):
                if trace.graph.id == level.graph and trace.path[-1].iteration == level.iteration:
                    return trace
        return None

    def _reach(self, node: Node | None) -> None:
        if node is not None and node not in self._keys:
            self.run_to(self.graph.positions[node] + 1)

    def _run(self, node: Node) -> None:
        operands = tuple(map(self._value_key, node.operands))
        repeatable = node.is_pure and not node.graphs and not any(v.variable for v in node.operands)
        state = self._states[-1] if repeatable else dict(self._states[-1])  # Stopped discards it
        key = self.cache.key((node, operands)) if repeatable else self.cache.unique_key()
        try:
            if not repeatable:
                self._kept[node] = self._compute(node, self._operands(node), state)
            elif key not in self.cache:
                self.cache.put(key, self._compute(node, self._operands(node), state))
        except RunError as error:
            self.failures[node] = error
        except Error as error:
            self.failures[node] = RunError(node, error)
        self._keys[node] = key
        self._states.append(state)
        for index, value in enumerate(node.outputs):
            if value.id not in self._given:
                self._value_keys[value.id] = key, index
        if self.wanted is not None:
            self._drop_spent_operands(node, self.wanted)

    def _drop_spent_operands(self, node: Node, wanted: Container[int]) -> None:
        for value in node.operands:
            source = self.graph.producers.get(value.id)
            if source is None or source not in self._keys or value.id in wanted:
                continue
            users = self.graph.consumers[value.id]
            if len(source.outputs) == 1 and users[-1] is node and not any(n.graphs for n in users):
                self.cache.drop(self._keys[source])

    def _operands(self, node: Node) -> list[Array | None]:
        return [self._array(value) if value else None for value in node.inputs]

    def _compute(
        self, node: Node, arrays: list[Array | None], state: dict[Any, Any]
    ) -> list[Array]:
        form = node
        if node.is_onnx and not (self._overrides or node.graphs):
            constants, forms = self._folding
            if node not in forms:
                return [constants[value.id].array for value in node.outputs]
            form = forms[node]
        runner = self._runners.get(node) or NodeRunner(_overridden(form, self._overrides))
        if self.caller:
            self._runners[node] = runner
        return runner(arrays, Context(state, self.stop, self.cache.arithmetic))

    @functools.cached_property
    def _folding(self) -> Folding:
        return folding_of(self.graph, self.cache.arithmetic)

    def _value_key(self, value: Value) -> object:
        if value.id not in self._value_keys:
            given = self._given.get(value.id)
            self._value_keys[value.id] = None if given is None else digest(given)
        return self._value_keys[value.id]

    def _cached(self, value: Value) -> Array | None:
        """Returns a value's array, or None if the cache has evicted it."""
        if value.id in self._given:
            return self._given[value.id]
        if value.constant:
            return value.array
        node = self.graph.producers.get(value.id)
        if node is None or node not in self._keys:
            if value.variable:
                return initial_state(value).array
            raise Error(f"nothing computes {value}")
        if node in self.failures:
            raise self.failures[node].with_traceback(None)
        results = self._kept.get(node) or self.cache.get(self._keys[node])
        index = [output.id for output in node.outputs].index(value.id)
        return results[index] if results else None

    def _array(self, value: Value) -> Array:
        if (array := self._cached(value)) is not None:
            return array
        # Find what the cache dropped on the way here, then compute it again in order.
        live: dict[int, Array] = {}

        def producer_if_dropped(id: int) -> Node | None:
            if (array := self._cached(self.graph.values[id])) is None:
                return self.graph.producers[id]
            live[id] = array
            return None

        missing = backward_slice(producer_if_dropped, [value])
        reads = Counter(operand.id for node in missing for operand in node.operands)
        for node in (node for node in self._keys if node in missing):
            check_stop(self.stop)
            results = self._compute(node, [live[v.id] if v else None for v in node.inputs], {})
            self.cache.put(self._keys[node], results)
            for output, result in zip(node.outputs, results, strict=True):
                live.setdefault(output.id, result)
            for operand in node.operands:
                reads[operand.id] -= 1
                if not reads[operand.id]:
                    del live[operand.id]
        return live[value.id]


def _first_result(node: Node) -> int | None:
    return node.output.id if node.outputs else None


def _overridden(node: Node, overrides: Mapping[int, Array]) -> Node:
    """Returns the node with the overrides built into its weights and subgraphs.

    Kernels read those directly, not through their operands.
    """
    if not overrides:
        return node

    def read(value: Value) -> Value:
        fixed = value.id in overrides and not value.variable
        return value.as_constant(overrides[value.id]) if fixed else value

    def unread(value: Value) -> Value:
        fixed = value.id in overrides and not value.variable
        return replace(value, id=provisional_id()) if fixed else value

    def graph(old: Graph) -> Graph:
        nodes = tuple(
            n.with_values(tuple(v and read(v) for v in n.inputs), tuple(map(unread, n.outputs)))
            for n in (inner.with_graphs(graph) for inner in old.nodes)
        )
        inputs, outputs = tuple(map(unread, old.inputs)), tuple(map(read, old.outputs))
        return Graph(inputs, nodes, outputs, old.name, old.id)

    operands = tuple(read(v) if v and v.constant else v for v in node.inputs)
    return node.with_values(operands).with_graphs(graph)


class ModuleTrace:
    """Traces any graph of a module.

    Roots other than the main one get random inputs (fixed seed).
    """

    def __init__(
        self,
        module: Module,
        arrays: Sequence[Array],
        cache: TensorCache,
        overrides: Mapping[int, Array] | None = None,
    ) -> None:
        self.module = module
        self._arrays = arrays
        self._cache = cache
        self.overrides = dict(overrides or {})
        self.whole = self  # see `along`
        self._path: CallPath = ()
        self._traces: dict[int, Trace] = {}  # each graph's first run
        self._visited: dict[Level, Trace] = {}

    def along(self, path: CallPath) -> ModuleTrace:
        """Returns a view of this trace in which `of` gives the subgraph runs on the path."""
        if not path:
            return self.whole
        view = copy.copy(self.whole)
        view._path = path
        return view

    @functools.cached_property
    def unaltered(self) -> ModuleTrace:
        """The trace of the same module and inputs without the overrides."""
        return ModuleTrace(self.module, self._arrays, self._cache) if self.overrides else self

    def of(self, graph: int, stop: threading.Event | None = None) -> Trace:
        """Returns a graph's first run, or the one on the path. Raises Error if there is none."""
        depths = [depth for depth, level in enumerate(self._path) if depth and level.graph == graph]
        with self._cache.lock:
            if depths:
                trace = self._followed(self._path[: depths[0] + 1], stop)
            elif graph in self._traces:
                trace = self._traces[graph]
            else:
                trace = self._traces[graph] = self.whole._first_run(graph, stop)
        outer: Trace | None = trace
        while outer:
            outer.stop = stop
            outer = outer.caller.trace if outer.caller else None
        return trace

    def _followed(self, path: CallPath, stop: threading.Event | None) -> Trace:
        """Only the latest run of each graph is kept: a loop may have very many."""
        slot = path[-1]._replace(iteration=0)
        trace = self._visited.get(slot)
        if trace is None or trace.path != path:
            if (trace := self.of(path[-2].graph, stop).inside(path[-1])) is None:
                raise Error(f"iteration {path[-1].iteration + 1} does not run on the given input")
            self._visited[slot] = trace
        return trace

    def _first_run(self, id: int, stop: threading.Event | None) -> Trace:
        for root in (self.module.main, *self.module.roots):
            if root.id == id:
                given = self._arrays if root is self.module.main else ()
                return Trace(root, usable_inputs(root, given), self._cache, None, self.overrides)
        for caller, node in self.module.callers(id):
            with contextlib.suppress(Error):
                if trace := self.of(caller.id, stop).inside(Level(id, _first_result(node))):
                    return trace
        raise Error("this graph does not run on the given input")

    def outputs(self, stop: threading.Event | None = None) -> list[Array]:
        trace = self.of(self.module.main.id, stop)
        return [trace.tensor(value) for value in trace.graph.outputs]
