"""Runs a model frame by frame, and records chosen tensors over time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from onetui.ir import Array, Error, Value
from onetui.ir.limits import require_memory
from onetui.runtime.inputs import random_input, zero_input
from onetui.runtime.run import Run
from onetui.session.loaded import LoadedModel, Progress, no_progress
from onetui.stream.feedback import Feedback, find_feedback, parse_feedback

RANDOM_FRAMES = 100  # how many frames run if no input is given


class Series(NamedTuple):
    value: Value
    frames: Array  # the stored values, with a leading axis of frames


@dataclass(frozen=True)
class Stream:
    """Where each input of a model comes from, in each of `count` frames."""

    loaded: LoadedModel
    count: int
    framed: Sequence[Value]  # inputs that have a value for each frame
    random: Sequence[Value]
    feedback: Sequence[Feedback]

    @staticmethod
    def of(loaded: LoadedModel, carry: Sequence[str] | None, count: int | None) -> Stream:
        """`carry` names the state as OUTPUT=INPUT. If it is None, the state is looked for."""
        module, available = loaded.module, len(loaded.samples)
        framed = _framed_inputs(loaded)
        if available > 1 and count and count > available:
            raise Error(f"--frames is {count:,}, but the input has {available:,} frames")
        unset = [each.value for each in loaded.inputs if each.is_random]
        given = [e.value for e in loaded.inputs if not e.is_random and e.value not in framed]
        if carry is None:
            # With nothing given, the first input is the signal, even if an output is like it.
            feedback = find_feedback(module, given, unset if framed or given else unset[1:])
        else:
            feedback = [parse_feedback(module, text) for text in carry]
        state = [each.input for each in feedback]
        for value in state:
            if value in framed or state.count(value) > 1:
                raise Error(f"the input {value.label} would get two values in each frame")
        random = [value for value in unset if value not in state]
        if not (count or random) and available == 1:
            raise Error("the input is one frame; give a longer one, or repeat it with --frames")
        count = count or (available if available > 1 else RANDOM_FRAMES)
        return Stream(loaded, count, framed, random, feedback)

    @property
    def results(self) -> Sequence[Value]:
        """The outputs that are not state, or all of them if each is."""
        outputs, state = self.loaded.module.main.outputs, [each.output for each in self.feedback]
        return [value for value in outputs if value not in state] or outputs

    def run(self, recorded: Sequence[Value], progress: Progress = no_progress) -> list[Series]:
        loaded, run = self.loaded, None
        arrays = self._first_inputs()
        series: list[Series] = []
        for frame in range(self.count):
            progress(f"Running frame {frame + 1} of {self.count}")
            arrays |= self._frame_inputs(frame)
            with loaded.advising():
                run = Run(loaded.module, arrays, run, loaded.settings.arithmetic)
            series = series or [self._empty_series(value, run[_key(value)]) for value in recorded]
            for value, frames in series:
                array = run[_key(value)]
                if array.shape != frames.shape[1:]:
                    raise Error(f"{value.label} changes its shape in frame {frame}")
                frames[frame] = array
            for each in self.feedback:
                arrays[_key(each.input)] = each.carried(run[_key(each.output)].copy())
        return series

    def _first_inputs(self) -> dict[str, Array]:
        """State that is not given starts at zero."""
        arrays = {}
        for each in self.loaded.inputs:
            if not each.is_random:
                arrays[_key(each.value)] = each.array
            elif each.value not in self.random:
                arrays[_key(each.value)] = zero_input(each.value.type.with_shape(each.array.shape))
        return arrays

    def _frame_inputs(self, frame: int) -> dict[str, Array]:
        loaded = self.loaded
        seeded = enumerate(loaded.module.main.inputs, frame * len(loaded.inputs))
        arrays = {_key(v): random_input(v, seed) for seed, v in seeded if v in self.random}
        if self.framed:
            sample = loaded.with_sample(loaded.samples[frame])
            arrays |= {_key(e.value): e.array for e in sample.inputs if e.value in self.framed}
        return arrays

    def _empty_series(self, value: Value, first: Array) -> Series:
        # The statistics and the plot work on copies in floating point.
        require_memory(self.count * (first.nbytes + 24 * first.size), f"recording {value.label}")
        return Series(value, np.empty((self.count, *first.shape), first.dtype))


def _key(value: Value) -> str:
    return f"%{value.id}"


def _framed_inputs(loaded: LoadedModel) -> list[Value]:
    """Returns the inputs whose source changes from sample to sample."""
    framed = []
    for first in loaded.inputs:
        if first.spec and any(first.spec not in sample for sample in loaded.samples):
            framed.append(first.value)
    return framed
