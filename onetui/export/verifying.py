"""Runs a written file, in onetui and on its real runtime, and compares it with the original."""

from __future__ import annotations

import bisect
import functools
import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from onetui.compare import runtimes
from onetui.compare.execution import Execution
from onetui.compare.outputs import check_executions, check_outputs
from onetui.export.probes import Probe, probes
from onetui.formats import read_module, write_module
from onetui.ir import Array, Error, Module
from onetui.ir.errors import FileError
from onetui.passes.engine.history import RewriteHistory
from onetui.passes.legalizing import refusal_error
from onetui.passes.targets import LITERT, ONNX, target_of
from onetui.runtime.checking.verdict import Reason, Verdict, worst
from onetui.runtime.tracing.trace import Trace
from onetui.session.loaded import LoadedModel, Progress


class Check(NamedTuple):
    name: str  # what ran, and what it was compared with
    verdict: Verdict


class Verifier:
    def __init__(
        self,
        loaded: LoadedModel,
        history: RewriteHistory,
        file: Path,
        stop: threading.Event | None,
        progress: Progress,
    ) -> None:
        self._loaded = loaded
        self._history = history
        self._file = file
        self._stop = stop
        self._progress = progress
        self._written = read_module(file)
        if history.module.entry and self._written.signatures:
            self._written = self._written.with_signature(history.module.entry)
        self._keeps_values = all(step.rule.numerics.keeps_values for step in history.steps)
        self._original = history.original_with_interface() if self._keeps_values else history.module

    def checks(self) -> Iterator[Check]:
        history = self._history
        target = target_of(self._file)
        name = "the original" if self._keeps_values else "the model after its lossy passes"
        self._progress("Choosing inputs to verify on")
        given = probes(self._loaded, lambda arrays: not self._failure(arrays))
        adapted = [probe._replace(arrays=history.adapted_inputs(probe.arrays)) for probe in given]
        if not given:
            failure = self._failure(self._loaded.arrays)
            yield Check(f"against {name}", Verdict(Reason.CANNOT_RUN, failure))
        else:
            verdicts = (self._against_original(name, probe) for probe in adapted)
            yield Check(f"against {name}", self._worst(verdicts, adapted))
        is_lowered = any(node.is_onnx for node in history.loaded.nodes()) and target is not ONNX
        if given and history.steps and is_lowered:
            yield Check("the original on ONNX Runtime", self._original_on_onnx_runtime(given))
        if target is ONNX:
            yield Check("the new file on ONNX Runtime", self._file_on_onnx_runtime(adapted))
        elif target is LITERT:
            yield from self._file_on_litert(adapted)

    def _run(self, name: str, module: Module, arrays: Sequence[Array]) -> Execution:
        trace = Trace(module.main, arrays, self._history.cache)
        trace.stop = self._stop
        return Execution.of(name, trace)

    def _failure(self, arrays: Sequence[Array]) -> str:
        run = self._run("", self._original, self._history.adapted_inputs(arrays))
        return next(filter(None, map(run.failure, run.graph.outputs)), "")

    def _worst(self, verdicts: Iterable[Verdict], inputs: Sequence[Probe]) -> Verdict:
        """Returns the worst verdict, naming its input unless that is the user's only sample."""
        found = list(zip(verdicts, inputs, strict=True))
        verdict = worst(verdict for verdict, _ in found)
        probe = next((probe for each, probe in found if each is verdict), None)
        if verdict.differs and probe and (not probe.is_given or len(self._loaded.samples) > 1):
            return replace(verdict, detail=f"on {probe.label}: {verdict.detail}")
        return verdict

    def _against_original(self, name: str, probe: Probe) -> Verdict:
        self._progress(f"Running the new file on {probe.label}")
        old = self._run(name, self._original, probe.arrays)
        new = self._run(self._file.name, self._written, probe.arrays)
        return check_executions(old, new, self._stop, finite_only=not probe.is_given)

    def _on_runtime(
        self, runtime: str, module: Module, file: Path, inputs: Sequence[Probe]
    ) -> Verdict:
        """Raises Error if the runtime cannot run the file."""
        self._progress(f"Running on {runtime}")
        results = runtimes.run_file(runtime, file, [probe.arrays for probe in inputs], self._stop)
        if not inputs:
            return Verdict(Reason.NO_REFERENCE, "it loads, but onetui cannot run it to compare")

        def verdict(probe: Probe, outputs: Sequence[Array | None]) -> Verdict:
            ours = self._run("onetui", module, probe.arrays)

            def every_tensor() -> Execution:
                arrays = runtimes.run_on_runtime(
                    runtime, module, probe.arrays, ours.computed, self._stop
                )
                return ours.with_recorded(runtime, arrays)

            return check_outputs(ours, outputs, every_tensor, self._stop, not probe.is_given)

        return self._worst(map(verdict, inputs, results), inputs)

    def _original_on_onnx_runtime(self, inputs: Sequence[Probe]) -> Verdict:
        """onetui runs an ONNX op as its lowering, so only ONNX Runtime can verify that."""
        module = self._history.loaded
        file = self._file.with_name("original model.onnx")
        try:
            runtimes.check_runtime("onnxruntime", module)
            write_module(module, file)
            return self._on_runtime("onnxruntime", module, file, inputs)
        except Error as error:
            cause = error.cause if isinstance(error, FileError) else error
            return Verdict(Reason.NO_REFERENCE, str(cause))

    def _file_on_onnx_runtime(self, inputs: Sequence[Probe]) -> Verdict:
        if missing := runtimes.missing("onnxruntime"):
            return Verdict(Reason.NO_REFERENCE, missing)
        try:
            return self._on_runtime("onnxruntime", self._written, self._file, inputs)
        except Error as error:
            # ONNX Runtime lacks ops and opsets that other runtimes of ONNX have.
            if all(node.is_onnx for node in self._history.loaded.nodes()):
                given = [Probe("", self._loaded.arrays)] if inputs else []
                if self._original_on_onnx_runtime(given).distance is None:
                    return Verdict(Reason.NO_REFERENCE, f"{error}; nor can it run the original")
            return self._refused("onnxruntime", inputs, error)

    def _refused(self, runtime: str, inputs: Sequence[Probe], error: Error) -> Verdict:
        """Finds the first op that the runtime fails on, by bisection over the graph's prefixes."""
        self._progress(f"Looking for the op that {runtime} refuses")
        module, nodes = self._history.module, self._history.module.main.nodes

        def fails(probe: Probe, count: int) -> bool:
            prefix = replace(module.main, nodes=nodes[:count], outputs=nodes[count - 1].outputs)
            part = Module((prefix,), properties=module.properties)
            try:
                runtimes.run_on_runtime(runtime, part, probe.arrays, prefix.outputs, self._stop)
            except Error:
                return True
            return False

        for probe in inputs:
            if nodes and fails(probe, len(nodes)):
                counts = range(1, len(nodes))
                index = bisect.bisect_left(counts, True, key=functools.partial(fails, probe))
                return Verdict(
                    Reason.REFUSED, str(refusal_error(self._history, nodes[index], str(error)))
                )
        return Verdict(Reason.REFUSED, str(error))

    def _file_on_litert(self, inputs: Sequence[Probe]) -> Iterator[Check]:
        name = "the new file on LiteRT"
        module = self._written
        if missing := runtimes.missing("litert"):
            yield Check(name, Verdict(Reason.NO_REFERENCE, missing))
            return
        if module.main is not module.roots[0]:
            yield Check(name, Verdict(Reason.NO_REFERENCE, "only the first signature is run there"))
            return
        try:
            verdict = self._on_runtime("litert", module, self._file, inputs)
        except Error as error:
            # An app registers its custom ops itself.
            if any(node.op.startswith("custom.") for node in module.nodes()):
                yield Check(name, Verdict(Reason.NO_REFERENCE, str(error)))
            else:
                yield Check(name, self._refused("litert", inputs, error))
            return
        yield Check(name, verdict)
        try:
            runtimes.run_file("litert-reference", self._file, [], self._stop)
        except Error as error:
            yield Check("on LiteRT's reference kernels", Verdict(Reason.NO_REFERENCE, str(error)))
