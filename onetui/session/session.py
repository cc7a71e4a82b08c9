"""A model at some step of its passes, with no UI.

Methods are quick and belong to one thread. Slow work is returned as a `Job`: a function
that reads only immutable things, so that any thread may run it.
"""

from __future__ import annotations

import bisect
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from onetui.debug.breakpoints import Breakpoint
from onetui.formats.inputs import ModelInput
from onetui.ir import Array, Module, Value
from onetui.ir.names import ShortNames
from onetui.passes.engine.history import Replay, RewriteHistory, Stage, Step
from onetui.passes.engine.rule import Rule
from onetui.passes.engine.working import WorkingModule
from onetui.quantize.options import QUANTIZE, QuantizeOptions
from onetui.runtime.context import Job
from onetui.runtime.tracing.trace import ModuleTrace
from onetui.session.loaded import LoadedModel, Progress
from onetui.session.pipeline import Pipeline
from onetui.settings import Branch, Settings

if TYPE_CHECKING:
    from onetui.compare.result import Pair
    from onetui.passes.quantize.plan import Plan
    from onetui.quantize.result import Quantized
    from onetui.session.comparer import Comparer

_REMEMBERED_TRACES = 4


class Session:
    def __init__(self, loaded: LoadedModel) -> None:
        self.loaded = loaded
        self.pipeline = Pipeline(loaded.settings.plugins)
        self.cache = loaded.settings.new_cache()
        self.history: RewriteHistory | None = None  # until the passes have run
        self.span = range(0)  # the steps in the diff; the model is as the last one leaves it
        self.overwrites: dict[int, ModelInput] = {}  # by value id, which rewrites keep
        self.on_move: Callable[[], None] = lambda: None  # called when `span` has changed
        self._undo: list[tuple[Settings, RewriteHistory, range]] = []
        self._replay = Replay(loaded.module)
        self._traces: dict[int, ModuleTrace] = {}
        self._comparer: Comparer | None = None

    @property
    def settings(self) -> Settings:
        """The settings that would open the model as it is displayed."""
        return replace(self.loaded.settings, step=self.span.stop or None, bookmark=None)

    def _change_settings(self, **changes: Any) -> None:
        self.loaded = replace(self.loaded, settings=replace(self.loaded.settings, **changes))

    @property
    def breakpoints(self) -> tuple[Breakpoint, ...]:
        return self.loaded.settings.breakpoints

    @breakpoints.setter
    def breakpoints(self, points: Iterable[Breakpoint]) -> None:
        self._change_settings(breakpoints=tuple(dict.fromkeys(points)))

    @property
    def names(self) -> ShortNames:
        """The tensors' short names, which are the same at every step."""
        return self.loaded.module.names

    @property
    def working(self) -> WorkingModule:
        return self._replay.working

    @property
    def module(self) -> Module:
        return self.working.snapshot()

    def arrays_at(self, position: int) -> Sequence[Array]:
        """Returns the inputs as the model takes them after that many steps."""
        arrays = self.loaded.arrays
        return self.history.adapted_inputs(arrays, position) if self.history else arrays

    def traces(self, position: int | None = None) -> ModuleTrace:
        """Runs the model as it is after that many steps; by default, as it is displayed."""
        position = self.span.stop if position is None else position
        traces = self._traces.pop(position, None)
        if traces is None:
            if position:
                self._replay.seek(position)
            module = self.module if position else self.loaded.module
            self._replay.seek(self.span.stop)
            overrides = {id: given.array for id, given in self.overwrites.items()}
            traces = ModuleTrace(module, self.arrays_at(position), self.cache, overrides)
        self._traces[position] = traces
        if len(self._traces) > _REMEMBERED_TRACES:
            del self._traces[next(iter(self._traces))]
        return traces

    def overwrite(self, overwrites: Iterable[ModelInput]) -> None:
        """Replaces the set of overwritten tensors with these."""
        self.overwrites = {given.value.id: given for given in overwrites}
        self._traces = {}

    def change_inputs(self, loaded: LoadedModel) -> None:
        """Takes the same model with other inputs, or another baseline."""
        own = self.loaded.settings
        self.loaded = loaded
        self._change_settings(
            branches=own.branches, breakpoints=own.breakpoints, quantize=own.quantize
        )
        self._traces = {}
        self._comparer = None
        self.history = self.history and self.history.on_input(loaded.arrays)
        self._undo = [(s, h.on_input(loaded.arrays), span) for s, h, span in self._undo]

    def reopen(self, loaded: LoadedModel, pipeline: Pipeline, history: RewriteHistory) -> None:
        """Takes another model, or another form of this one, at its first step."""
        graphs = loaded.module.graphs.values()
        now = {(v.id, v.name, v.type) for graph in graphs for v in graph.values.values()}
        kept = self.overwrites.values()
        self.overwrite(f for f in kept if (f.value.id, f.value.name, f.value.type) in now)
        self.loaded = loaded
        self.pipeline = pipeline
        self.cache = history.cache
        self.history = history
        self.span = range(0)
        self._undo = []
        self._replay = Replay(loaded.module, history.rewrites)
        self._comparer = None

    # Passes

    def optimizing(self) -> Job[RewriteHistory]:
        loaded = self.loaded
        return lambda stop: _with_stages(self.pipeline.run(loaded, self.cache, stop))

    def adopt(self, history: RewriteHistory, shared: int = 0) -> None:
        """Takes a history whose first `shared` steps are those of the present one."""
        self.show(range(shared, shared))
        if self.history:  # the graphs that its rewrites made have ids that the new ones reuse
            self._replay = Replay(self.loaded.module, history.rewrites)
            self._replay.seek(shared)
            self.on_move()
        self.history = history
        self._replay.rewrites = history.rewrites
        self._traces = {at: traces for at, traces in self._traces.items() if at <= shared}

    def branching(self, branch: Branch) -> Job[RewriteHistory]:
        history = self.history
        assert history is not None
        return lambda stop: _with_stages(self.pipeline.branched(history, branch, stop))

    def take_branch(self, branch: Branch, history: RewriteHistory) -> None:
        """Adopts what `branching` made, and moves to its first change."""
        assert self.history is not None
        branches = self.loaded.settings.branches
        self._undo.append((self.loaded.settings, self.history, self.span))
        kept = (earlier for earlier in branches if earlier.step < branch.step)
        self._change_settings(branches=(*kept, branch))
        self.adopt(history, branch.step)
        if branch.at is not None or not self.step_pass(+1):
            self.show_step(min(branch.step + 1, len(self.steps)))

    def undo_branch(self) -> bool:
        if not self._undo:
            return False
        settings, history, span = self._undo.pop()
        self._change_settings(branches=settings.branches, quantize=settings.quantize)
        self.adopt(history)
        self.show(span)
        return True

    @property
    def stages(self) -> Sequence[Stage]:
        return self.history.stages if self.history else ()

    @property
    def steps(self) -> Sequence[Step]:
        return self.history.steps if self.history else ()

    @property
    def stage_number(self) -> int:
        """The number of the displayed pass, counted from 1; 0 for the original model."""
        return bisect.bisect_left(self.stages, self.span.stop, key=lambda stage: stage.start)

    def has_applied(self, test: Callable[[Rule], bool]) -> bool:
        """Whether a step up to the displayed one has a rule that passes the test."""
        stages = [stage for stage in self.stages if any(map(test, stage.rules))]
        spans = (self.steps[stage.start : min(stage.end, self.span.stop)] for stage in stages)
        return any(test(step.rule) for steps in spans for step in steps)

    def show_stage(self, number: int) -> None:
        stage = self.stages[number - 1] if number else None
        self.show(range(stage.start, stage.end) if stage else range(0))

    def step_pass(self, direction: int) -> bool:
        """Moves by one pass and returns whether it could. Within a pass, forward finishes it."""
        number = self.stage_number
        if direction < 0 or not number or self.span.stop == self.stages[number - 1].end:
            number += direction
        if found := 0 <= number <= len(self.stages):
            self.show_stage(number)
        return found

    def step_rewrite(self, direction: int) -> bool:
        """Moves by one rewrite. From a whole pass, it goes to the pass's first or last rewrite."""
        position = self.span.stop + direction
        if len(self.span) > 1:
            position = self.span.start + 1 if direction > 0 else self.span.stop
        if found := 0 <= position <= len(self.steps):
            self.show_step(position)
        return found

    def show_step(self, number: int) -> None:
        """Displays one rewrite, counted from 1; 0 for the original model."""
        self.show(range(max(number - 1, 0), number))

    def show(self, span: range) -> None:
        self.span = span
        self._replay.seek(span.stop)
        self.on_move()

    # Quantizing

    @property
    def quantized(self) -> Quantized | None:
        """The quantization whose steps the history has, if any."""
        history = self.history
        result: Quantized | None = history.context.options.get(QUANTIZE) if history else None
        return result if history and result and result.is_part_of(history) else None

    def quantizing(
        self, options: QuantizeOptions, earlier: Plan | None, progress: Progress
    ) -> Job[tuple[LoadedModel, Quantized]]:
        """Quantizes after the last pass, in place of any earlier quantization.

        A model that has only random inputs gets the calibration data as its inputs.
        """
        from onetui.session.quantizing import calibration_data, quantize_loaded

        history, present = self.history, self.quantized
        assert history is not None
        loaded = replace(self.loaded, settings=replace(self.loaded.settings, quantize=options))

        def job(stop: threading.Event) -> tuple[LoadedModel, Quantized]:
            takes_data = options.calibration and not loaded.settings.data
            shown = loaded.with_data(calibration_data(loaded)) if takes_data else loaded
            kept = history.first_steps(present.start) if present else history
            return shown, quantize_loaded(
                shown, kept.on_input(shown.arrays), None, stop, progress, earlier
            ).measured()

        return job

    def take_quantized(self, loaded: LoadedModel, result: Quantized) -> None:
        """Adopts what `quantizing` made, and moves to its last pass."""
        if loaded.settings.data != self.loaded.settings.data:
            self.change_inputs(loaded)
        self.take_branch(
            Branch(result.start, QUANTIZE), result.history.on_input(self.loaded.arrays)
        )
        self._change_settings(quantize=loaded.settings.quantize)
        self.show_stage(len(self.stages))

    # Comparing

    @property
    def comparer(self) -> Comparer:
        """A job that compares the model as loaded with its baseline, and keeps the result."""
        from onetui.session.comparer import Comparer  # the first frame does not need it

        self._comparer = self._comparer or Comparer(self.loaded)
        return self._comparer

    @property
    def pairs(self) -> Mapping[int, Pair]:
        """The pairs by value id. Empty until they are known, or if the model has been changed."""
        as_loaded = not (self.span or self.overwrites)
        found = self.loaded.baseline and as_loaded and self.comparer.result
        return found.by_id if found else {}

    def paired_tensor(self, value: Value) -> Job[Array | None]:
        """Returns a job that gives the baseline's real values in this tensor's layout, if any."""
        comparer = self.comparer if self.loaded.baseline else None

        def job(stop: threading.Event) -> Array | None:
            found = comparer(stop) if comparer else None
            pair = found and found.by_id.get(value.id)
            return found.other_tensor(pair) if found and pair else None

        return job


def _with_stages(history: RewriteHistory) -> RewriteHistory:
    """Computes the stages now, in the background, since that needs a replay."""
    _ = history.stages
    return history
