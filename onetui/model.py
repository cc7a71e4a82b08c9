"""The public `Model` class, which wraps an IR module."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from onetui.formats import load_module
from onetui.formats.c_array import is_c_array
from onetui.formats.datasets import Data, DataSet
from onetui.formats.files import naming_errors
from onetui.formats.input_specs import Text
from onetui.ir import Array, Error, Module
from onetui.ir.text import to_text
from onetui.passes.catalogue import Passes, resolve
from onetui.passes.engine.context import PassContext
from onetui.passes.engine.history import RewriteHistory
from onetui.passes.legalizing import legal_module, legalized, require_accepted
from onetui.passes.targets import ONNX, find_target, target_of
from onetui.passes.targets.onnx import OPSET_OPTION, RAISING_PASS, check_opset
from onetui.passes.targets.target import Target
from onetui.quantize.options import QUANTIZE, Goal, QuantizeOptions
from onetui.runtime.arithmetic import find_arithmetic
from onetui.runtime.fallback import refuse_reference
from onetui.runtime.problems import problems
from onetui.runtime.run import Run
from onetui.runtime.threads import using_threads
from onetui.session.loaded import LoadedModel
from onetui.settings import Settings

if TYPE_CHECKING:
    from onetui.profile.timing import Profile
    from onetui.quantize.result import Quantized
    from onetui.targets.fit import Fit


class Model:
    """A model. It never changes: optimizing gives a new one."""

    def __init__(self, module: Module, _settings: Settings | None = None) -> None:
        self.module = module
        self._settings = _settings or Settings(Path())  # how it reads audio and text
        self._entered = functools.cache(module.with_signature)

    def text(self, *, weights: bool = False) -> str:
        """Returns the IR, with a comment on each op that is invalid or cannot run."""
        return to_text(self.module, weights=weights, notes=problems(self.module))

    @property
    def signatures(self) -> tuple[str, ...]:
        """The names of its entry points, in the file's order."""
        return tuple(signature.key for signature in self.module.signatures)

    def run(
        self,
        inputs: Data = None,
        *,
        signature: str | None = None,
        after: Run | None = None,
        fallback: bool = True,
        threads: int | None = None,
        arithmetic: str = "reference",
    ) -> Run:
        """Runs the model and keeps every tensor. Missing inputs are random (fixed seed).

        Variables are reset, or continue from the earlier run `after`. Without `fallback`, an op
        that only ONNX's reference evaluator can run is an error. It uses one thread, unless
        `threads` lets large ops use more; the results have the same bits.
        """
        module = self.module if signature is None else self._entered(signature)
        if not fallback:
            refuse_reference(module)
        if inputs is not None and not _is_arrays(inputs):
            loaded = self._with_data(inputs, module)
            if (count := len(loaded.samples)) > 1:
                raise Error(f"the data set has {count} samples; run each of model.samples(data)")
            inputs = loaded.named_arrays
        arrays = cast("Mapping[str, ArrayLike]", inputs or {})
        if threads is None:
            return Run(module, arrays, after, find_arithmetic(arithmetic))
        with using_threads(threads):
            return Run(module, arrays, after, find_arithmetic(arithmetic))

    def samples(self, data: Data) -> Iterator[dict[str, Array]]:
        """Reads a data set one sample at a time, each as `run` takes it."""
        for each in self._with_data(data).each_sample():
            yield {given.value.label: given.array for given in each.inputs}

    def __call__(self, *arrays: ArrayLike, **named: ArrayLike) -> Any:
        """Runs the model on all its inputs. Several outputs are returned as a tuple."""
        inputs = self.module.main.inputs
        given = {f"%{value.id}": array for value, array in zip(inputs, arrays, strict=False)}
        given |= {f"%{self.module.find_input(k).id}": a for k, a in named.items()}
        if not len(arrays) + len(named) == len(given) == len(inputs):
            raise Error(f"the model takes {', '.join(value.label for value in inputs)}, once each")
        outputs = self.run(given).outputs
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def optimize(
        self,
        passes: Passes = "O1",
        inputs: Data = None,
        *,
        arithmetic: str = "reference",
        target: str | None = None,
    ) -> History:
        """Repeats a preset, a pass, a rule or a list of them until nothing changes.

        Verdicts are computed on `inputs` when they are first asked for. Over several samples, each
        step gets its worst verdict.
        """
        context = PassContext(find_arithmetic(arithmetic), find_target(target) if target else None)
        if not (isinstance(inputs, np.ndarray) or inputs):  # a bare array is refused below
            return History(self.module, resolve(passes), context=context)._of(self)
        loaded = self._with_data(inputs)
        history = History(self.module, resolve(passes), loaded.arrays, context=context)
        if len(loaded.samples) > 1:
            history.judge_on_all(lambda: (each.arrays for each in loaded.each_sample()))
        return history._of(self)

    def quantize(
        self,
        calibration: Data = None,
        scheme: str | None = None,
        *,
        format: str | None = None,
        target: str | None = None,
        fast: bool = False,
        block: int | None = None,
        input_type: str = "float32",
        output_type: str = "float32",
        goal: str | None = None,
        precisions: Mapping[str, str] | None = None,
        ranges: Mapping[str, tuple[float, float]] | None = None,
        plan: str | os.PathLike[str] | None = None,
    ) -> Quantization:
        """Optimizes with O1 and then quantizes; by default to int8.

        `format` is the suffix of the file that the result is meant for, without its dot. The other
        arguments are the flags of `onetui quantize`. Verdicts use the first calibration sample.
        """
        from onetui.session.quantizing import quantize_loaded, with_first_sample  # it is optional

        options = QuantizeOptions(
            scheme=scheme,
            calibration=DataSet.of(calibration),
            fast=fast,
            block=block,
            input_type=input_type,
            output_type=output_type,
            plan=None if plan is None else Path(plan),
            goal=Goal.parse(goal) if goal else None,
            precisions=precisions or {},
            ranges={
                name: f"{float(low)}..{float(high)}" for name, (low, high) in (ranges or {}).items()
            },
        )
        loaded = with_first_sample(
            LoadedModel.open(replace(self._settings, quantize=options, target=target), self.module)
        )
        optimized = Quantization(
            self.module, resolve("O1"), loaded.arrays, context=loaded.settings.context
        )
        done = quantize_loaded(loaded, optimized, format and f".{format}")
        return cast(Quantization, done.history)._of(self)

    def profile(
        self, inputs: Data = None, *, seconds: float = 0.5, arithmetic: str = "reference"
    ) -> Profile:
        """Times each op by running the first sample repeatedly for about `seconds`."""
        from onetui.profile.timing import profile  # most programs do not need it

        arrays = self._with_data(inputs).arrays
        return profile(self.module.main, arrays, seconds, None, find_arithmetic(arithmetic))

    def check(self, target: str = "litert") -> Fit:
        """Says whether the model runs on a target as it is, where each op runs, and the arena."""
        from onetui.targets.checking import check  # most programs do not need it

        return check(self.module, find_target(target))

    def save(
        self,
        path: str | os.PathLike[str],
        *,
        weights: bool = True,
        opset: int | None = None,
        target: str | None = None,
    ) -> list[str]:
        """Saves the model in the format of the suffix. A failure leaves an existing file intact.

        Without `weights`, a recipe gets Gaussian fillers in their place. `opset` is that of a
        .onnx file; by default it is 21, or the model's own if it has only ONNX ops. `target`
        is the device that must run a .tflite file or a C array; for a C array it is tflite-micro
        by default.

        Returns notices about the file, such as metadata that it had to leave out.
        """
        from onetui.export.embedding import write_for  # most programs save nothing

        file = Path(path)
        chosen = target_of(file, find_target(target) if target else None)
        with naming_errors(file):
            if opset is not None and chosen is not ONNX:
                raise Error("only a .onnx file has an opset")
            if opset is not None:
                module = _in_opset(self.module, opset)
            elif target or is_c_array(file):
                module = _runnable_on(self.module, chosen)
            else:
                module = legal_module(self.module, chosen)
        return write_for(chosen, module, file, weights=weights)

    def _with_data(self, data: Data, module: Module | None = None) -> LoadedModel:
        return LoadedModel(self._settings, module or self.module).with_data(DataSet.of(data))


class History(RewriteHistory):
    """What `optimize` did: `steps`, one for each rewrite, and the resulting `model`."""

    _settings: Settings | None = None

    @functools.cached_property
    def model(self) -> Model:
        return Model(self.module, self._settings)

    def _of(self, original: Model) -> Self:
        self._settings = original._settings
        return self


def _runnable_on(module: Module, target: Target) -> Module:
    history = legalized(RewriteHistory(module, None), target, lossy=False)
    require_accepted(history, target, target.refusal)
    return history.module


def _in_opset(module: Module, opset: int) -> Module:
    context = PassContext(options={OPSET_OPTION: check_opset(opset)})
    history = RewriteHistory(module, resolve(RAISING_PASS), context=context)
    require_accepted(history, ONNX, ONNX.format_refusal)
    return history.module


class Quantization(History):
    """What `quantize` did. It is a `History` that also has the measurements and the plan."""

    @property
    def _result(self) -> Quantized:
        result: Quantized = self.context.options[QUANTIZE]
        return result

    @property
    def sqnr_db(self) -> float | None:
        """The outputs' SQNR on the held-out calibration samples; None without samples."""
        quality = self._result.quality
        return quality.sqnr_db if quality else None

    @property
    def left_in_float(self) -> dict[str, str]:
        """The reason for each op that stays in float, by the name of its result."""
        return {each.node.output.label: each.reason for each in self._result.left_in_float}

    def save_plan(self, path: str | os.PathLike[str]) -> None:
        """Saves the choices and the calibration results as an `.npz`, which `plan` repeats."""
        self._result.save_plan(Path(path))


def _is_arrays(inputs: Data) -> bool:
    """Every run asks, so arrays in a dict are told apart before the slow abstract classes."""
    if not isinstance(inputs, (dict, Mapping)):
        return False
    for each in inputs.values():
        if not isinstance(each, np.ndarray) and isinstance(each, os.PathLike | Text):
            return False
    return True


def load(
    path: str | os.PathLike[str],
    shapes: Mapping[str, Sequence[int]] | None = None,
    signature: str | None = None,
    *,
    tokenizer: str | os.PathLike[str] | None = None,
    sample_rate: int | None = None,
) -> Model:
    """Opens a model. `signature` picks the entry point, and `shapes` fixes the input shapes.

    `tokenizer` and `sample_rate` are for text and audio inputs, like the flags of those names.
    """
    module = load_module(Path(path), shapes, signature)
    settings = Settings(
        Path(),
        model_folder=Path(path).absolute().parent,
        tokenizer=Path(tokenizer) if tokenizer else None,
        sample_rate=sample_rate,
    )
    return Model(module, settings)
