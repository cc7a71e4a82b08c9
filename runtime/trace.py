"""Runs a graph op by op, only as far as is asked. An op that fails blocks only what reads it."""

from __future__ import annotations

import contextlib
import threading
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from onetui.ir import Array, Error, Graph, Module, Node, Value
from onetui.ir.weights import digest
from onetui.runtime import arithmetic, feeds
from onetui.runtime.cache import TensorCache
from onetui.runtime.context import Context, RunError
from onetui.runtime.eager import NodeRunner
from onetui.runtime.plan import initial_state

_RECORDED_CALLS = 1000


class Call(NamedTuple):
    """One run of a subgraph: a branch taken, or an iteration of a loop."""

    graph: Graph
    arrays: Sequence[Array]
    state: Mapping[Any, Any]


@dataclass
class _Recorder(Context):
    calls: list[Call] = field(default_factory=list)
    depth: int = 0

    def call(self, graph: Graph, arrays: Sequence[Array]) -> list[Array]:
        if self.depth == 0 and len(self.calls) < _RECORDED_CALLS:
            self.calls.append(Call(graph, [array.copy() for array in arrays], dict(self.state)))
        self.depth += 1
        try:
            return super().call(graph, arrays)
        finally:
            self.depth -= 1


class Trace:
    """`overrides` puts arrays in place of values, by id. Set `stop` to interrupt long work."""

    def __init__(
        self,
        graph: Graph,
        arrays: Sequence[Array],
        cache: TensorCache,
        state: Mapping[Any, Any] | None = None,
        overrides: Mapping[int, Array] | None = None,
    ) -> None:
        self.graph, self.cache = graph, cache
        self.position = 0  # how many nodes have run
        self.failures: dict[Node, RunError] = {}  # its own, or that of an op it depends on
        self.stop: threading.Event | None = None
        self._state = dict(state or {})
        self._given = {v.id: a for v, a in zip(graph.inputs, arrays, strict=True)}
        self._given.update(overrides or {})
        self._keys: dict[Node, int] = {}
        self._value_keys: dict[int, object] = {}
        self._kept: dict[Node, list[Array]] = {}  # results that cannot be computed again
        self._calls: dict[Node, list[Call]] = {}

    def run_to(self, position: int) -> None:
        while self.position < position:
            with self.cache.lock:
                if self.position < position:
                    self._run(self.graph.nodes[self.position])
                    self.position += 1

    def tensor(self, value: Value) -> Array:
        """Raises the RunError of the op that keeps it from being computed."""
        self._reach(self.graph.producers.get(value.id))
        with self.cache.lock:
            return self._array(value)

    def calls(self, node: Node) -> list[Call]:
        """The first runs of its subgraphs, in order."""
        self._reach(node)
        return self._calls.get(node, [])

    def inside(self, call: Call) -> Trace:
        trace = Trace(call.graph, call.arrays, self.cache, call.state)
        trace.stop = self.stop
        return trace

    def _reach(self, node: Node | None) -> None:
        while node is not None and node not in self._keys:
            self.run_to(self.position + 1)

    def _run(self, node: Node) -> None:
        operands = tuple(map(self._value_key, node.operands))
        repeatable = node.is_pure and not node.graphs
        key = self.cache.key((node, operands)) if repeatable else self.cache.unique_key()
        try:
            if not repeatable:
                self._kept[node] = self._compute(node, self._operands(node))
            elif self.cache.get(key) is None:
                self.cache.put(key, self._compute(node, self._operands(node)))
        except RunError as error:
            self.failures[node] = error
        except Error as error:
            self.failures[node] = RunError(node, error)
        self._keys[node] = key
        for index, value in enumerate(node.outputs):
            if value.id not in self._given:
                self._value_keys[value.id] = key, index

    def _operands(self, node: Node) -> list[Array | None]:
        return [self._array(value) if value else None for value in node.inputs]

    def _compute(self, node: Node, arrays: list[Array | None]) -> list[Array]:
        # On a copy of the state, so that a stopped op can start again.
        context = _Recorder(state=dict(self._state), stop=self.stop)
        context.check_stop()
        if node.graphs:
            self._calls[node] = context.calls
        with arithmetic.using(self.cache.arithmetic):
            results = NodeRunner(node)(arrays, context)
        self._state = context.state
        return results

    def _value_key(self, value: Value) -> object:
        if value.id not in self._value_keys:
            given = self._given.get(value.id)
            self._value_keys[value.id] = None if given is None else digest(given)
        return self._value_keys[value.id]

    def _at_hand(self, value: Value) -> Array | None:
        """A value's array, or None if the cache has dropped it."""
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
        if (array := self._at_hand(value)) is not None:
            return array
        # Find what the cache dropped on the way here, then compute it again in order.
        live: dict[int, Array] = {}
        missing: dict[Node, None] = {}
        pending = [value]
        while pending:
            needed = pending.pop()
            if (array := self._at_hand(needed)) is not None:
                live[needed.id] = array
            elif (node := self.graph.producers[needed.id]) not in missing:
                missing[node] = None
                pending += node.operands
        reads = Counter(operand.id for node in missing for operand in node.operands)
        for node in (node for node in self._keys if node in missing):
            results = self._compute(node, [live[v.id] if v else None for v in node.inputs])
            self.cache.put(self._keys[node], results)
            for output, result in zip(node.outputs, results, strict=True):
                live.setdefault(output.id, result)
            for operand in node.operands:
                reads[operand.id] -= 1
                if not reads[operand.id]:
                    del live[operand.id]
        return live[value.id]


class ModuleTrace:
    """A trace for any graph of a module. Roots other than the main one run on seeded inputs."""

    def __init__(self, module: Module, arrays: Sequence[Array], cache: TensorCache) -> None:
        self.module, self._arrays, self._cache = module, arrays, cache
        self._traces: dict[int, Trace] = {}

    def of(self, graph: int, stop: threading.Event | None = None) -> Trace:
        """The first run of a graph. Raises Error if there is none."""
        with self._cache.lock:
            if graph not in self._traces:
                self._traces[graph] = self._first_run(graph, stop)
        self._traces[graph].stop = stop
        return self._traces[graph]

    def _first_run(self, id: int, stop: threading.Event | None) -> Trace:
        for root in (self.module.main, *self.module.roots):
            if root.id == id:
                given = self._arrays if root is self.module.main else ()
                return Trace(root, feeds.fitted(root, given), self._cache)
        for caller, node in self.module.callers(id):
            with contextlib.suppress(Error):
                outer = self.of(caller.id, stop)
                for call in outer.calls(node):
                    if call.graph.id == id:
                        return outer.inside(call)
        raise Error("this graph does not run on the given input")

    def outputs(self, stop: threading.Event | None = None) -> list[Array]:
        trace = self.of(self.module.main.id, stop)
        return [trace.tensor(value) for value in trace.graph.outputs]
