"""Checks each rewrite by running its old and new nodes on the tensors that really reach them."""

from __future__ import annotations

import functools
import threading
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence, Set

from onetui.ir import Array, Error, Module, Node, Value
from onetui.ir.saturation import useful_bounds
from onetui.passes.engine.driver import Rewritten
from onetui.passes.engine.evidence import Evidence
from onetui.passes.engine.rule import PendingResults, Phase, Reference
from onetui.passes.engine.working import WorkingModule
from onetui.runtime.checking.judging import without_ignored
from onetui.runtime.checking.tolerance import is_random
from onetui.runtime.checking.verdict import IDENTICAL, RANDOM, Reason, Verdict
from onetui.runtime.context import Context
from onetui.runtime.plan import run_nodes
from onetui.runtime.tracing.cache import TensorCache
from onetui.runtime.tracing.trace import ModuleTrace

# How far the checker runs ahead of a verdict that waits for another process.
_MOST_WAITING = 256
_MOST_WAITING_BYTES = 2 << 20


class RewriteChecker:
    """Checks a history's rewrites in order.

    A rewrite that keeps values leaves the tensors after it valid, so the model runs only once,
    and again after each rewrite that does not. A rewrite whose reference is pending restates
    what onetui computes anyway, so later ones need not wait for its verdict.
    """

    def __init__(
        self,
        module: Module,
        rewrites: Sequence[Rewritten],
        arrays: Sequence[Array],
        cache: TensorCache,
    ) -> None:
        self._rewrites = rewrites
        self.stop: threading.Event | None = None
        self._working = WorkingModule(module)
        self._arrays = arrays
        self._cache = cache
        self._traces: ModuleTrace | None = None
        self._introduced: dict[int, int] = {}  # the cache's keys for values newer than the traces
        self._position = 0  # how many rewrites have run
        self._waiting: deque[Verdict | Evidence] = deque()
        self._bytes = 0  # that the waiting rewrites read and made

    def _start_again(self) -> None:
        self._traces = None
        self._forget(list(self._introduced))

    def _forget(self, ids: Iterable[int]) -> None:
        with self._cache.lock:
            for id in ids:
                if id in self._introduced:
                    self._cache.drop(self._introduced.pop(id))

    def next_verdict(self) -> Verdict:
        if not self._waiting:
            self._bytes = 0
            self._run_next()
            while isinstance(self._waiting[0], Evidence) and self._may_run_ahead:
                self._run_next()
        if isinstance(first := self._waiting[0], Evidence):
            try:
                first = first.verdict(self._new_context())
            except Error as error:
                first = Verdict(Reason.CANNOT_RUN, str(error))
        self._waiting.popleft()
        return first

    @property
    def _may_run_ahead(self) -> bool:
        has_room = len(self._waiting) < _MOST_WAITING and self._bytes < _MOST_WAITING_BYTES
        return has_room and self._position < len(self._rewrites)

    def _run_next(self) -> None:
        rewritten = self._rewrites[self._position]
        patch = rewritten.change.patch
        try:
            verdict = self._verdict(rewritten)
        except Error as error:
            verdict = Verdict(Reason.CANNOT_RUN, str(error))
        self._working.apply(patch)
        self._arrays = rewritten.change.adapted_inputs(self._arrays)
        changed_values = isinstance(verdict, Verdict) and (
            verdict.differs or verdict.reason is Reason.QUANTIZATION_NOISE
        )
        if (
            changed_values
            or rewritten.change.changes_inner_values
            or rewritten.rule.changes_interface
        ):
            self._start_again()
        graph = self._working.graphs[patch.graph]
        self._forget(v.id for _, n in patch.removed for v in n.outputs if not graph.producer(v))
        self._waiting.append(verdict)
        self._position += 1

    def _verdict(self, rewritten: Rewritten) -> Verdict | Evidence:
        change, rule = rewritten.change, rewritten.rule
        if not change.replaced:
            if rule.changes_interface:
                return Verdict(Reason.INTERFACE, "it changes the model's inputs or outputs")
            return IDENTICAL
        operands: dict[Value, Array] = {}  # the verdict may need them after later rewrites

        def reaching(value: Value) -> Array:
            if value not in operands:
                operands[value] = self._reaching(change.patch.graph, value)
            return operands[value]

        is_drawn = any(map(is_random, change.matched))
        before: dict[int, Array] = {}
        reference: Sequence[Array] | PendingResults | Error = ()
        if not rule.reference:
            before = run_nodes(change.matched, reaching, self._new_context())
        elif not is_drawn:
            reference = self._ask(rule.reference, change.root, reaching)

        def given(value: Value) -> Array:
            return before[value.id] if value.id in before else reaching(value)

        after = run_nodes(change.built, given, self._new_context())
        self._bytes += sum([array.nbytes for array in after.values()])
        self._remember(after, {old.id for old, _ in change.replaced})
        if is_drawn:
            return RANDOM
        if isinstance(reference, Error):  # only now, since later rewrites read what was remembered
            raise reference
        known = {value.id for value in change.root.outputs} if rule.reference else before
        pairs = [
            (old, after[new.id] if new.id in after else given(new))
            for old, new in change.replaced
            if old.id in known
        ]
        if rewritten.pass_.phase is Phase.QUANTIZE and rule.budget_db is not None:
            graph = self._working.graphs[change.patch.graph]
            for old, actual in pairs:  # the quantizer leaves out values that the next op ignores
                useful = useful_bounds(old, graph.consumers, graph.is_output)
                before[old.id] = without_ignored(before[old.id], actual, useful)
        evidence = Evidence(rewritten, before, reference, pairs, reaching)
        return evidence.verdict(self._new_context()) if evidence.is_complete else evidence

    def _new_context(self) -> Context:
        return Context({}, self.stop, self._cache.arithmetic)

    def _ask(
        self, reference: Reference, root: Node, reaching: Callable[[Value], Array]
    ) -> Sequence[Array] | PendingResults | Error:
        try:
            operands = [reaching(value) if value else None for value in root.inputs]
            self._bytes += sum([array.nbytes for array in operands if array is not None])
            results = reference(root, operands)
            if callable(results) and self._bytes >= _MOST_WAITING_BYTES:
                results = functools.cache(results)
                results()  # so that its copies of large operands are gone before ours are made
        except Error as error:
            return error
        return results

    def _remember(self, results: Mapping[int, Array], replaced: Set[int]) -> None:
        with self._cache.lock:
            for id in results.keys() - replaced:
                self._introduced[id] = key = self._cache.unique_key()
                self._cache.put(key, [results[id]])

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
            if self._cache.is_spilling and self._runs_once:
                self._traces.of(self._traces.module.main.id).wanted = self._read_ids
        trace = self._traces.of(graph, self.stop)
        return trace.tensor(trace.graph.values[value.id], after=0)

    @functools.cached_property
    def _runs_once(self) -> bool:
        """Whether no rewrite is meant to make the model run again, from its cached tensors."""
        return not any(r.rule.is_lossy or r.change.changes_inner_values for r in self._rewrites)

    @functools.cached_property
    def _read_ids(self) -> set[int]:
        changes = [rewritten.change for rewritten in self._rewrites]
        ids = {
            v.id for change in changes for n in change.matched + change.built for v in n.operands
        }
        return ids.union(new.id for change in changes for _, new in change.replaced)
