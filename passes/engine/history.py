"""The loaded module and every rewrite made to it."""

from __future__ import annotations

import copy
import functools
import itertools
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

from onetui.ir import Array, Module
from onetui.passes.catalogue import check_arguments
from onetui.passes.engine.diff import Diff
from onetui.passes.engine.driver import Engine, Failure, Rewritten
from onetui.passes.engine.profile_data import PROFILE_PASS, with_profile_data, without_op_table
from onetui.passes.engine.rule import Pass, Rule
from onetui.passes.engine.verdicts import Checker
from onetui.passes.engine.working import Patch, WorkingModule
from onetui.runtime.checking.verdict import Verdict
from onetui.runtime.tracing.cache import TensorCache


class Step:
    """One rewrite."""

    def __init__(self, rewritten: Rewritten, verdict: Callable[[], Verdict]) -> None:
        self.rewritten, self._verdict = rewritten, verdict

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
        """Computed when first asked for."""
        return self._verdict()


@dataclass(frozen=True)
class Stage:
    """One run of a pass that did something: steps `start` up to `end`."""

    pass_: Pass
    start: int
    end: int
    ops: int  # how many are left after it


class Verdicts:
    """The verdicts on rewrites for one input, worked out in order as far as they are needed."""

    def __init__(
        self,
        module: Module,
        rewrites: Sequence[Rewritten],
        arrays: Sequence[Array],
        cache: TensorCache,
    ) -> None:
        self.known: list[Verdict] = []
        self._rewrites = rewrites
        self._start = functools.partial(Checker, module, arrays, cache)
        self._checker: Checker | None = None
        self._lock = threading.Lock()

    def at(self, index: int, stop: threading.Event | None = None) -> Verdict:
        while len(self.known) <= index:
            with self._lock:
                if len(self.known) <= index:
                    self._checker = self._checker or self._start()
                    self._checker.stop = stop
                    self.known.append(self._checker.check(self._rewrites[len(self.known)]))
        return self.known[index]


class RewriteHistory:
    """Runs passes to their fixed point. Verdicts use `arrays` as the main graph's inputs.

    A branch starts after the rewrites `kept` from another history. With `at`, a value's id, it
    makes one rewrite there; with None for `passes`, none at all.
    """

    def __init__(
        self,
        module: Module,
        passes: Sequence[Pass] | None,
        arrays: Sequence[Array] = (),
        cache: TensorCache | None = None,
        stop: threading.Event | None = None,
        kept: Sequence[Rewritten] = (),
        at: int | None = None,
    ) -> None:
        self.loaded, self.passes = module, passes or ()
        check_arguments(self.passes)
        self.cache = cache or TensorCache()
        engine, self.rewrites = Engine(module, stop, kept), list(kept)
        if passes is not None:
            for rewritten in engine.run(passes) if at is None else [engine.run_once(passes, at)]:
                self.rewrites.append(rewritten)
                for weight in rewritten.change.patch.new_weights():
                    self.cache.hold(weight)
        self.failures: list[Failure] = engine.failures
        self.module = engine.working.snapshot()
        if any(pass_.name == PROFILE_PASS for pass_ in self.passes):
            self.module = with_profile_data(module, self.rewrites, self.module)
        elif self.rewrites:
            self.module = without_op_table(self.module)
        self._judge_on(arrays)

    def on_input(self, arrays: Sequence[Array]) -> Self:
        """The same rewrites, with verdicts for another input."""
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

    @functools.cached_property
    def stages(self) -> list[Stage]:
        replay, stages = Replay(self.loaded, self.rewrites), []
        for _, group in itertools.groupby(self.rewrites, lambda rewritten: rewritten.stage):
            start, rewrites = replay.position, list(group)
            replay.seek(start + len(rewrites))
            stages.append(Stage(rewrites[0].pass_, start, replay.position, replay.working.op_count))
        return stages

    def fed(self, arrays: Sequence[Array], position: int | None = None) -> Sequence[Array]:
        """Inputs for the loaded module, as it takes them after that many steps, or after all."""
        for rewritten in self.rewrites[:position]:
            arrays = rewritten.change.fed(arrays)
        return arrays

    def module_at(self, position: int) -> Module:
        """The module after that many steps."""
        replay = Replay(self.loaded, self.rewrites)
        replay.seek(position)
        return replay.working.snapshot()


class Replay:
    """A position in a history that moves both ways, at the cost of the steps in between."""

    def __init__(self, module: Module, rewrites: Sequence[Rewritten] = ()) -> None:
        self.working, self.rewrites = WorkingModule(module), rewrites
        self.position = 0

    def seek(self, position: int) -> None:
        while self.position < position:
            self.working.apply(self.rewrites[self.position].change.patch)
            self.position += 1
        while self.position > position:
            self.position -= 1
            self.working.apply(self.rewrites[self.position].change.patch.reversed())
