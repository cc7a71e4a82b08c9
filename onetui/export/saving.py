"""Writes a model in another format, once a draft of the file has been run and compared."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from onetui.compare import runtimes
from onetui.compare.execution import Execution
from onetui.compare.measuring import ExecutionPair, compare
from onetui.formats import read_module, write_module
from onetui.formats.tflite.fitting import decomposition, obstacle, title
from onetui.formats.tflite.schema import schema
from onetui.ir import Array, Error, Module, Node
from onetui.model import History
from onetui.passes.engine.provenance import origin
from onetui.passes.targets.legalizing import fitted_to, flat_format, has_onnx_ops
from onetui.runtime.checking.verdict import Outcome, Verdict, judge, worst
from onetui.runtime.inputs import RANDOM
from onetui.runtime.tracing.cache import TensorCache
from onetui.runtime.tracing.trace import Trace
from onetui.session.loaded import LoadedModel
from onetui.session.pipeline import Pipeline


class Check(NamedTuple):
    name: str  # what ran, and what it was held against
    verdict: Verdict


def converted(loaded: LoadedModel, target: Path) -> History:
    """ONNX becomes core ops by O1. Any other model is left as it is, unless passes are named."""
    settings, module = loaded.settings, loaded.model.module
    if not settings.passes and flat_format(target) and has_onnx_ops(module):
        settings = replace(settings, passes=("O1",))
    if settings.runs_passes:
        history = Pipeline(settings).finished(module, loaded.arrays)
    else:
        history = History(module, None, loaded.arrays, settings.new_cache())
    history = fitted_to(history, target)
    format, to_onnx = flat_format(target), target.suffix.lower() == ".onnx"
    for node in history.module.nodes():
        if to_onnx and not node.is_onnx:
            raise _refusal(history, node, "onetui does not turn TFLite's ops into ONNX's")
        if format and (reason := obstacle(schema(format), node)) and not decomposition(node):
            raise _refusal(history, node, reason)
    return history


def _refusal(history: History, node: Node, reason: str) -> Error:
    """By the name of the user's own node, which a lowering may have made several of."""
    source = [node, *origin(node, history.rewrites).sources][-1]
    means = f"it needs {node.op}, and " * (source.op != node.op)
    return Error(f"{title(source)} cannot be converted: {means}{reason}")


def checks(loaded: LoadedModel, history: History, target: Path) -> list[Check]:
    """Runs a draft of the file. Raises Error if it cannot be written, or LiteRT refuses it."""
    with tempfile.TemporaryDirectory(prefix="onetui-") as folder:
        draft = Path(folder, target.name)
        try:
            write_module(history.module, draft)
            arrays = history.fed(_accepted(loaded, history.cache))
            return list(_Checker(history, draft, arrays).checks())
        except Error as error:
            raise Error(str(error).replace(str(draft), str(target))) from error


def _accepted(loaded: LoadedModel, cache: TensorCache) -> Sequence[Array]:
    """Seeded integers can lie outside a table of two rows, such as BERT's token types."""
    graph = loaded.model.module.main
    side = Execution("", graph, Trace(graph, loaded.arrays, cache).tensor)
    if not any(map(side.failure, graph.outputs)):
        return loaded.arrays
    return [
        np.asarray(f.array % 2) if f.source == RANDOM and f.array.dtype.kind == "i" else f.array
        for f in loaded.feeds
    ]


@dataclass
class _Checker:
    history: History
    draft: Path
    arrays: Sequence[Array]

    def checks(self) -> Iterator[Check]:
        history, written = self.history, read_module(self.draft)
        if history.module.entry and written.signatures:
            written = written.entered(history.module.entry)
        faithful = all(step.rule.numerics.keeps_values for step in history.steps)
        source = history.loaded if faithful else history.module
        name = "the original" if faithful else "the model after its lossy passes"
        old, new = self._side(name, source), self._side(self.draft.name, written)
        if failure := next(filter(None, map(old.failure, old.graph.outputs)), ""):
            yield Check(f"against {name}", Verdict(Outcome.UNCHECKED, failure))
            return
        try:
            verdict = _verdict(old, _outputs(new), lambda: new)
        except Error as error:
            verdict = Verdict(Outcome.DIFFERENT, f"the new file does not run: {error}")
        yield Check(f"against {name}", verdict)
        if history.steps and has_onnx_ops(source) and faithful:
            yield Check("the original on ONNX Runtime", self._on_onnx_runtime(old, source))
        if history.steps and flat_format(self.draft) == "tflite":
            yield Check("the new file on LiteRT", self._on_litert(new, written))

    def _side(self, name: str, module: Module) -> Execution:
        return Execution(
            name, module.main, Trace(module.main, self.arrays, self.history.cache).tensor
        )

    def _on_onnx_runtime(self, ours: Execution, module: Module) -> Verdict:
        """onetui runs an ONNX op as its lowering, so only ONNX Runtime can vouch for that."""
        if not module.main.is_pure:
            return Verdict(Outcome.UNCHECKED, "the model draws random numbers")
        try:
            runtimes.check_runtime("onnxruntime", module)
            given = runtimes.run_on_runtime("onnxruntime", module, self.arrays, module.main.outputs)
        except Error as error:
            return Verdict(Outcome.UNCHECKED, str(error))
        by_id = {value.id: array for value, array in given.items()}
        return self._beside(
            "onnxruntime", ours, module, [by_id.get(v.id) for v in ours.graph.outputs]
        )

    def _on_litert(self, ours: Execution, module: Module) -> Verdict:
        try:
            runtimes.check_runtime("litert", module)
        except Error as error:
            return Verdict(Outcome.UNCHECKED, str(error))
        if module.main is not module.roots[0]:
            return Verdict(Outcome.UNCHECKED, "only the first signature is run there")
        try:
            outputs = runtimes.run_file("litert", self.draft, self.arrays)
        except Error as error:
            if not has_onnx_ops(self.history.loaded):  # it may need custom ops, as it did before
                return Verdict(Outcome.UNCHECKED, str(error))
            nodes = self.history.module.main.nodes
            numbers = re.findall(r"Node number (\d+)", str(error))
            if numbers and int(numbers[-1]) < len(nodes) == len(module.main.nodes):
                raise _refusal(self.history, nodes[int(numbers[-1])], str(error)) from None
            raise
        return self._beside("litert", ours, module, outputs)

    def _beside(
        self, peer: str, ours: Execution, module: Module, outputs: Sequence[Array | None]
    ) -> Verdict:
        def every_tensor() -> Execution:
            arrays = runtimes.run_on_runtime(peer, module, self.arrays, ours.computed)
            return ours.beside_record(peer, arrays)

        return _verdict(ours, outputs, every_tensor)


def _outputs(side: Execution) -> list[Array]:
    return list(map(side.tensor, side.graph.outputs))


def _verdict(
    old: Execution, outputs: Sequence[Array | None], new: Callable[[], Execution]
) -> Verdict:
    """Quantization turns a last bit into a whole step, so a difference is traced to its layer."""
    verdicts = [
        judge(old.tensor(value), array, value.type)
        if array is not None
        else Verdict(Outcome.UNCHECKED, f"{value.label} is not handed over")
        for value, array in zip(old.graph.outputs, outputs, strict=True)
        if array is not None or old.tensor(value).size
    ]
    if (verdict := worst(verdicts)).outcome is not Outcome.DIFFERENT:
        return verdict
    layers = compare([ExecutionPair("the input", old, new())])
    if layers.verdict.outcome is Outcome.ROUNDING:
        return Verdict(
            Outcome.ROUNDING, f"{verdict.detail}, though no layer adds more than rounding"
        )
    return layers.verdict if layers.verdict.outcome is Outcome.DIFFERENT else verdict
