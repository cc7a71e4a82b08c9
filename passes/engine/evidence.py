"""Judges one rewrite by what its old and new nodes gave."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from onetui.ir import Array, Value
from onetui.passes.engine.driver import Rewritten
from onetui.passes.engine.rule import PendingResults
from onetui.runtime.checking.judging import are_identical, check, real_values
from onetui.runtime.checking.tolerance import Precision, Tolerance
from onetui.runtime.checking.verdict import Verdict, worst
from onetui.runtime.context import Context
from onetui.runtime.plan import run_nodes


class Evidence(NamedTuple):
    rewritten: Rewritten
    before: dict[int, Array]  # the old nodes' results by id, unless the rule has a reference
    reference: Sequence[Array] | PendingResults  # the root's results, if it has one
    after: Sequence[tuple[Value, Array]]  # each replaced value, with its replacement's array
    reaching: Callable[[Value], Array]  # gives the old nodes' operands

    @property
    def is_complete(self) -> bool:
        return not callable(self.reference)

    def verdict(self, context: Context) -> Verdict:
        """Raises Error if the reference fails."""
        root = self.rewritten.change.root
        results = self.reference() if callable(self.reference) else self.reference
        expected = self.before | dict(zip((v.id for v in root.outputs), results, strict=False))
        verdict = worst(
            check(
                expected[old.id],
                actual,
                _tolerance(self.rewritten, old),
                functools.partial(self._rerun, old, context),
            )
            for old, actual in self.after
            if old.id in expected and not are_identical(expected[old.id], actual)
        )
        if self.rewritten.rule.reference and root.is_onnx and verdict.detail:
            # Otherwise it would seem to contradict onetui's own outputs, which stay identical.
            return replace(verdict, detail=f"{verdict.detail}, against ONNX Runtime")
        return verdict

    def _rerun(self, old: Value, context: Context, perturb: Callable[[Array], Array]) -> Array:
        def perturbed(value: Value) -> Array:
            return value.array if value.constant else perturb(self.reaching(value))

        results = run_nodes(self.rewritten.change.matched, perturbed, context)
        return real_values(old.type, results[old.id])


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
