"""Checks each rewrite by running its old and new nodes on the tensors that really reach them."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Sequence

from onetui.ir import Array, Error, Module, Node, TensorType, Value
from onetui.passes.engine.driver import Rewritten
from onetui.passes.engine.rule import Numerics
from onetui.passes.engine.working import WorkingModule
from onetui.runtime.checking.verdict import LEAST_SIGMOID, Outcome, Verdict, judge, worst
from onetui.runtime.context import Context
from onetui.runtime.eager import NodeRunner
from onetui.runtime.tracing.cache import TensorCache
from onetui.runtime.tracing.trace import ModuleTrace


class Checker:
    """Takes a history's rewrites in order.

    A rewrite that keeps values leaves the tensors after it valid, so the model runs only once,
    and again after each rewrite that does not.
    """

    def __init__(self, module: Module, arrays: Sequence[Array], cache: TensorCache) -> None:
        self.stop: threading.Event | None = None
        self._working, self._arrays, self._cache = WorkingModule(module), arrays, cache
        self._traces: ModuleTrace | None = None
        self._introduced: dict[int, int] = {}  # the cache's keys for values newer than the traces

    def _start_again(self) -> None:
        self._traces = None
        self._forget(list(self._introduced))

    def _forget(self, ids: Iterable[int]) -> None:
        with self._cache.lock:
            for id in ids:
                if id in self._introduced:
                    self._cache.drop(self._introduced.pop(id))

    def check(self, rewritten: Rewritten) -> Verdict:
        patch = rewritten.change.patch
        try:
            verdict = self._verdict(rewritten)
        except Error as error:
            verdict = Verdict(Outcome.UNCHECKED, str(error))
        self._working.apply(patch)
        self._arrays = rewritten.change.fed(self._arrays)
        if verdict.outcome is Outcome.DIFFERENT or rewritten.rule.numerics is Numerics.INTERFACE:
            self._start_again()
        graph = self._working.graphs[patch.graph]
        self._forget(v.id for _, n in patch.removed for v in n.outputs if not graph.producer(v))
        return verdict

    def _verdict(self, rewritten: Rewritten) -> Verdict:
        change, reference = rewritten.change, rewritten.rule.reference
        if rewritten.rule.numerics is Numerics.INTERFACE and not change.replaced:
            return Verdict(Outcome.UNCHECKED, "it changes the model's inputs or outputs")
        if not change.replaced:
            return Verdict(Outcome.IDENTICAL)
        graph = change.patch.graph
        local: dict[int, Array] = {}

        def array(value: Value) -> Array:
            return local[value.id] if value.id in local else self._reaching(graph, value)

        def operands(node: Node) -> list[Array | None]:
            return [array(value) if value else None for value in node.inputs]

        def run(nodes: Sequence[Node]) -> None:
            context = Context(stop=self.stop)
            for node in nodes:
                context.check_stop()
                results = NodeRunner(node)(operands(node), context)
                local.update(zip((value.id for value in node.outputs), results, strict=True))

        if not reference:
            run(change.matched)
        before = [local.get(old.id) for old, _ in change.replaced]
        run(change.built)
        old_ids = {old.id for old, _ in change.replaced}
        with self._cache.lock:
            for id in {v.id for node in change.built for v in node.outputs} - old_ids:
                self._introduced[id] = key = self._cache.unique_key()
                self._cache.put(key, [local[id]])
        if reference:
            before = list(reference(change.root, operands(change.root)))
        least = LEAST_SIGMOID if reference and change.root.op == "onnx.Sigmoid" else 0
        return worst(
            [
                judge(was, array(new), _meant(old, change.built) if reference else old.type, least)
                for was, (old, new) in zip(before, change.replaced, strict=False)
                if was is not None
            ]
        )

    def _reaching(self, graph: int, value: Value) -> Array:
        if value.constant:
            return value.array
        with self._cache.lock:
            if value.id in self._introduced and (
                kept := self._cache.get(self._introduced[value.id])
            ):
                return kept[0]
        if self._traces is not None:
            traced = self._traces.module.graphs.get(graph)
            if traced is None or value.id not in traced.values:
                self._start_again()
        if self._traces is None:
            self._traces = ModuleTrace(self._working.snapshot(), self._arrays, self._cache)
        trace = self._traces.of(graph, self.stop)
        return trace.tensor(trace.graph.values[value.id], after=0)


def _meant(old: Value, built: Sequence[Node]) -> TensorType:
    """ONNX holds quantized values in plain integers; the ops that stand for it show the scale."""
    types = (value.type for node in reversed(built) for value in node.outputs)
    return next((t for t in types if t.is_quantized and t.dtype is old.dtype), old.type)
