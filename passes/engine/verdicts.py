"""Checks each rewrite by running its old and new nodes on the tensors that really reach them."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import replace

from onetui.ir import Array, Error, Module, Value
from onetui.passes.engine.driver import Rewritten
from onetui.passes.engine.working import WorkingModule
from onetui.runtime.checking.judging import are_identical, check, real_values
from onetui.runtime.checking.tolerance import Precision, Tolerance, is_random
from onetui.runtime.checking.verdict import IDENTICAL, RANDOM, Reason, Verdict, worst
from onetui.runtime.context import Context
from onetui.runtime.plan import run_nodes
from onetui.runtime.tracing.cache import TensorCache
from onetui.runtime.tracing.trace import ModuleTrace


class RewriteChecker:
    """Checks a history's rewrites in order.

    A rewrite that keeps values leaves the tensors after it valid, so the model runs only once,
    and again after each rewrite that does not.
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
            verdict = Verdict(Reason.CANNOT_RUN, str(error))
        self._working.apply(patch)
        self._arrays = rewritten.change.adapted_inputs(self._arrays)
        changed_values = verdict.differs or verdict.reason is Reason.QUANTIZATION_NOISE
        if (
            changed_values
            or rewritten.change.changes_inner_values
            or rewritten.rule.changes_interface
        ):
            self._start_again()
        graph = self._working.graphs[patch.graph]
        self._forget(v.id for _, n in patch.removed for v in n.outputs if not graph.producer(v))
        return verdict

    def _verdict(self, rewritten: Rewritten) -> Verdict:
        change, rule = rewritten.change, rewritten.rule
        if not change.replaced:
            if rule.changes_interface:
                return Verdict(Reason.INTERFACE, "it changes the model's inputs or outputs")
            return IDENTICAL
        context = Context(stop=self.stop, arithmetic=self._cache.arithmetic)
        reaching = functools.partial(self._reaching, change.patch.graph)
        is_drawn = any(map(is_random, change.matched))
        before: dict[int, Array] = {}
        # First, so that another runtime's copies of the operands are gone before ours are made.
        reference = {} if is_drawn else _reference(rewritten, reaching)
        if not rule.reference:
            before = run_nodes(change.matched, reaching, context)

        def given(value: Value) -> Array:
            return before[value.id] if value.id in before else reaching(value)

        context = replace(context, state={})
        after = run_nodes(change.built, given, context)
        self._remember(after, {old.id for old, _ in change.replaced})
        if is_drawn:
            return RANDOM
        if isinstance(reference, Error):  # only now, since later rewrites read what was remembered
            raise reference
        before.update(reference)

        def rerun(old: Value, perturb: Callable[[Array], Array]) -> Array:
            def perturbed(value: Value) -> Array:
                return value.array if value.constant else perturb(reaching(value))

            return real_values(old.type, run_nodes(change.matched, perturbed, context)[old.id])

        def compared(old: Value, new: Value) -> Verdict:
            expected, actual = before[old.id], after[new.id] if new.id in after else given(new)
            if are_identical(expected, actual):
                return IDENTICAL
            return check(
                expected, actual, _tolerance(rewritten, old), functools.partial(rerun, old)
            )

        verdict = worst([compared(old, new) for old, new in change.replaced if old.id in before])
        if rule.reference and change.root.is_onnx and verdict.detail:
            # Otherwise it would seem to contradict onetui's own outputs, which stay identical.
            return replace(verdict, detail=f"{verdict.detail}, against ONNX Runtime")
        return verdict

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


def _reference(
    rewritten: Rewritten, reaching: Callable[[Value], Array]
) -> dict[int, Array] | Error:
    """Returns the root's results by id as its rule's reference gives them, if it has one."""
    root, reference = rewritten.change.root, rewritten.rule.reference
    if reference is None:
        return {}
    try:
        arrays = reference(root, [reaching(value) if value else None for value in root.inputs])
    except Error as error:
        return error
    return dict(zip((value.id for value in root.outputs), arrays, strict=False))


def _tolerance(rewritten: Rewritten, old: Value) -> Tolerance:
    change, rule = rewritten.change, rewritten.rule
    if not rule.reference:
        expected = Precision.of(old.type, change.matched)
        return Tolerance(expected, Precision.of(old.type, change.built), rule.budget_db)
    # ONNX holds quantized values in plain integers; the ops that replace it carry the scale.
    types = (value.type for node in reversed(change.built) for value in node.outputs)
    type = next((t for t in types if t.is_quantized and t.dtype is old.dtype), old.type)
    precision = replace(Precision.of(type), fixed_range=bool(change.root.traits.fixed_range))
    return Tolerance(precision, precision, rule.budget_db)
