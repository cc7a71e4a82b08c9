"""The loaded module and every rewrite made to it."""

from __future__ import annotations

import copy
import functools
import itertools
import operator
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from onetui.formats.tflite.graph_metadata import plan_dependency, refreshed
from onetui.ir import Array, Error, Module
from onetui.ir.collecting import fewer_collections
from onetui.passes.catalogue import check_arguments
from onetui.passes.engine.context import DEFAULT_CONTEXT, PassContext
from onetui.passes.engine.diff import Diff
from onetui.passes.engine.driver import Engine, Failure, Rewritten
from onetui.passes.engine.profile_data import PROFILE_PASS, with_profile_data
from onetui.passes.engine.rule import Pass, Rule
from onetui.passes.engine.verdicts import RewriteChecker
from onetui.passes.engine.working import Patch, WorkingModule
from onetui.passes.presets import PLAN_PASS
from onetui.runtime.checking.verdict import IDENTICAL, Outcome, Verdict, worst
from onetui.runtime.progress import counting
from onetui.runtime.tracing.cache import TensorCache


class Step:
    """One rewrite."""

    def __init__(self, rewritten: Rewritten, verdict: Callable[[], Verdict]) -> None:
        self.rewritten = rewritten
        self._verdict = verdict

    @property
    def rule(self) -> Rule:
        return self.rewritten.rule

    @property
    def pass_name(self) -> str:
        return self.rewritten.pass_.name

    @property
    def patch(self) -> Patch:
        return self.rewritten.change.patch

    @property
    def diff(self) -> str:
        """A line for each node, after `-` (removed), `+` (added) or `~` (changed)."""
        return Diff.of([self.patch], self.patch.graph).text()

    @property
    def verdict(self) -> Verdict:
        """The result of checking this rewrite. It is computed on first use."""
        return self._verdict()


@dataclass(frozen=True)
class Stage:
    """One run of a pass that did something: steps `start` up to `end`."""

    pass_: Pass
    start: int
    end: int
    ops: int  # how many are left after it
    rules: frozenset[Rule]  # that fired


class Tally(NamedTuple):
    """The verdicts on a span of steps."""

    worst: Verdict
    counts: Counter[Outcome]


class Verdicts:
    """The verdicts on rewrites for one input, computed in order and only when needed."""

    def __init__(
        self,
        module: Module,
        rewrites: Sequence[Rewritten],
        arrays: Sequence[Array],
        cache: TensorCache,
    ) -> None:
        self.known: list[Verdict] = []
        self._rewrites = rewrites
        self._start = functools.partial(RewriteChecker, module, rewrites, arrays, cache)
        self._checker: RewriteChecker | None = None
        self._lock = threading.Lock()
        self._tallies: dict[range, Tally] = {}

    def at(self, index: int, stop: threading.Event | None = None) -> Verdict:
        done = len(self.known)
        for _ in counting(range(done, index + 1), "rewrite", len(self._rewrites), done):
            with self._lock:
                if len(self.known) <= index:
                    self._checker = self._checker or self._start()
                    self._checker.stop = stop
                    self.known.append(self._checker.next_verdict())
        return self.known[index]

    def tally(self, span: range) -> Tally | None:
        """Returns None until every step of the span has been checked."""
        if span not in self._tallies and span.stop <= len(self.known):
            verdicts = self.known[span.start : span.stop]
            self._tallies[span] = Tally(worst(verdicts), Counter(v.outcome for v in verdicts))
        return self._tallies.get(span)


class RewriteHistory:
    """Runs passes to their fixed point. Verdicts use `arrays` as the main graph's inputs.

    A branch starts after the rewrites `kept` from another history. With `at`, a value's id, it
    makes one rewrite there. If `passes` is None, it makes no rewrite.

    `notices` has a sentence for each piece of metadata that the new graph outdated, and for passes
    that were refused.
    """

    @fewer_collections()
    def __init__(
        self,
        module: Module,
        passes: Sequence[Pass] | None,
        arrays: Sequence[Array] = (),
        cache: TensorCache | None = None,
        stop: threading.Event | None = None,
        kept: Sequence[Rewritten] = (),
        at: int | None = None,
        context: PassContext = DEFAULT_CONTEXT,
    ) -> None:
        self.loaded = module
        self.passes = passes or ()
        self.context = context
        check_arguments(self.passes)
        self.cache = cache or TensorCache(arithmetic=context.arithmetic)
        assert self.cache.arithmetic is context.arithmetic
        self.rewrites = list(kept)
        module, self.notices = refreshed(module)  # it may be an edited file
        engine = Engine(module, context, stop, kept)
        if passes is not None and (dependency := plan_dependency(module)):
            wanted = list(Engine(module, context, stop).run(passes))
            self._refuse(wanted, dependency, is_explicit=at is not None)
        elif passes is not None:
            made = engine.run(passes) if at is None else [engine.run_once(passes, at)]
            for rewritten in counting(made, "rewrite"):
                self.rewrites.append(rewritten)
                for weight in rewritten.change.patch.new_weights():
                    self.cache.hold(weight)
        self.failures: list[Failure] = list(engine.failures.values())
        self.module = engine.working.snapshot()
        if any(pass_.name == PROFILE_PASS for pass_ in self.passes):
            self.module = with_profile_data(module, self.rewrites, self.module)
        self.module, outdated = refreshed(self.module)
        self.notices += outdated
        if any(pass_.name == PLAN_PASS for pass_ in self.passes):
            from onetui.passes.arena.planning import with_plan  # few runs need it

            self.module, planned = with_plan(self.module)
            self.notices += planned
        self._judge_on(arrays)

    def _refuse(self, wanted: Sequence[Rewritten], reason: str, *, is_explicit: bool) -> None:
        """Leaves the model as it is. That is an error if the user asked for a different model."""
        if is_explicit or any(rewritten.rule.is_lossy for rewritten in wanted):
            raise Error(f"the model cannot be changed: {reason}")
        if rules := ", ".join(dict.fromkeys(rewritten.rule.name for rewritten in wanted)):
            self.notices.append(f"the rewrites of {rules} were refused: {reason}")

    def branched(
        self,
        step: int,
        passes: Sequence[Pass] | None,
        stop: threading.Event | None = None,
        at: int | None = None,
    ) -> Self:
        """Keeps that many rewrites, and runs other passes from there."""
        if step > len(self.steps):
            raise Error(f"there is no step {step}; there are {len(self.steps)}")
        kept = self.rewrites[:step]
        return type(self)(
            self.loaded,
            passes,
            arrays=self.arrays,
            cache=self.cache,
            stop=stop,
            kept=kept,
            at=at,
            context=self.context,
        )

    @fewer_collections()
    def verdicts_on(self, samples: Iterable[Sequence[Array]]) -> list[Verdict]:
        """Returns each step's worst verdict over the samples."""
        found = [IDENTICAL] * len(self.steps)
        for arrays in samples:
            is_own = len(arrays) == len(self.arrays) and all(map(operator.is_, arrays, self.arrays))
            steps = (self if is_own else self.on_input(arrays)).steps
            found = [worst((step.verdict, old)) for step, old in zip(steps, found, strict=True)]
        return found

    def judge_on_all(self, samples: Callable[[], Iterable[Sequence[Array]]]) -> None:
        """Makes each step's verdict the worst over the samples, which are read lazily."""
        plain = copy.copy(self)
        verdicts = functools.cache(lambda: plain.verdicts_on(samples()))
        self.steps = [
            Step(rewritten, functools.partial(lambda index: verdicts()[index], index))
            for index, rewritten in enumerate(self.rewrites)
        ]

    def first_steps(self, count: int) -> Self:
        history = self.branched(count, None)
        history.passes = self.passes
        return history

    def with_context(self, context: PassContext) -> Self:
        """Returns the same rewrites, with another context for the passes that follow them."""
        history = copy.copy(self)
        history.context = context
        return history

    def on_input(self, arrays: Sequence[Array]) -> Self:
        """Returns the same rewrites, with verdicts for another input."""
        history = copy.copy(self)
        history._judge_on(arrays)
        return history

    def _judge_on(self, arrays: Sequence[Array]) -> None:
        self.arrays = arrays
        self.verdicts = Verdicts(self.loaded, self.rewrites, arrays, self.cache)
        self.steps = [
            Step(rewritten, functools.partial(self.verdicts.at, index))
            for index, rewritten in enumerate(self.rewrites)
        ]

    @property
    def keeps_values(self) -> bool:
        """Whether every rewrite guarantees the same values, up to rounding."""
        return all(rewritten.rule.numerics.keeps_values for rewritten in self.rewrites)

    @functools.cached_property
    def stages(self) -> list[Stage]:
        stages, start = [], 0
        for _, group in itertools.groupby(self.rewrites, lambda rewritten: rewritten.stage):
            rewrites = list(group)
            end, rules = start + len(rewrites), frozenset(each.rule for each in rewrites)
            stages.append(Stage(rewrites[0].pass_, start, end, rewrites[-1].ops, rules))
            start = end
        return stages

    def adapted_inputs(
        self, arrays: Sequence[Array], position: int | None = None
    ) -> Sequence[Array]:
        """Adapts the loaded module's inputs to the module after `position` steps (default: all)."""
        for rewritten in self.rewrites[:position]:
            arrays = rewritten.change.adapted_inputs(arrays)
        return arrays

    def original_with_interface(self, position: int | None = None) -> Module:
        """Returns the loaded module with only those steps that change its inputs or outputs."""
        rewrites = self.rewrites[:position]
        leading = len(list(itertools.takewhile(lambda r: r.rule.changes_interface, rewrites)))
        later = {r.pass_: None for r in rewrites[leading:] if r.rule.changes_interface}
        if later:
            return self.branched(leading, list(later)).module
        return self.module_at(leading) if leading else self.loaded

    def module_at(self, position: int) -> Module:
        """Returns the module after that many steps."""
        replay = Replay(self.loaded, self.rewrites)
        replay.seek(position)
        return replay.working.snapshot()


class Replay:
    """A position in a history that moves both ways, at the cost of the steps in between."""

    def __init__(self, module: Module, rewrites: Sequence[Rewritten] = ()) -> None:
        self.working = WorkingModule(module)
        self.rewrites = rewrites
        self.position = 0

    def seek(self, position: int) -> None:
        while self.position < position:
            self.working.apply(self.rewrites[self.position].change.patch)
            self.position += 1
        while self.position > position:
            self.position -= 1
            self.working.apply(self.rewrites[self.position].change.patch.reversed())
