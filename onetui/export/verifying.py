"""Runs a written file, in onetui and on its real runtime, and compares it with the original."""

from __future__ import annotations

import bisect
import functools
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from onetui.compare import runtimes
from onetui.compare.execution import Execution
from onetui.compare.outputs import check_executions, check_outputs, compare_directly
from onetui.compare.runtimes import ONNX_RUNTIME, TFLITE_MICRO, ExposedModel, Outputs
from onetui.export.probes import Probe, Prober
from onetui.export.sizes import other_shapes
from onetui.formats import read_module, saved_suffix
from onetui.ir import Array, Error, Graph, Module, Node, Value
from onetui.ir.errors import FileError
from onetui.passes.engine.history import RewriteHistory
from onetui.passes.legalizing import refusal_error
from onetui.passes.targets import LITERT, ONNX
from onetui.passes.targets.micro import TfliteMicro
from onetui.passes.targets.target import Target
from onetui.runtime.arithmetic import MICRO_ARITHMETIC
from onetui.runtime.checking.judging import check
from onetui.runtime.checking.tolerance import Tolerance
from onetui.runtime.checking.verdict import IDENTICAL, Reason, Verdict, worst
from onetui.runtime.context import Context
from onetui.runtime.progress import counting
from onetui.runtime.tracing.cache import TensorCache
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
        target: Target,
        file: Path,
        stop: threading.Event | None,
        progress: Progress,
    ) -> None:
        self._loaded = loaded
        self._history = history
        self._target = target
        self._file = file
        self._stop = stop
        self._progress = progress
        self._written = read_module(file)
        if history.module.entry and self._written.signatures:
            self._written = self._written.with_signature(history.module.entry)
        self._keeps_values = history.keeps_values
        self._original = history.original_with_interface() if self._keeps_values else history.module
        self._is_onnx = any(node.is_onnx for node in history.loaded.nodes())
        self._runs: dict[tuple[Graph, Probe], Execution] = {}
        self._exposed: dict[tuple[str, Graph], ExposedModel] = {}
        progress("Choosing inputs to verify on")
        context = Context(stop=stop, arithmetic=history.cache.arithmetic)
        self._prober = Prober(loaded, self._original.main, history.adapted_inputs, context)
        self.probes = self._prober.probes()

    def checks(self) -> Iterator[Check]:
        target = self._target
        name = "the original" if self._keeps_values else "the model after its lossy passes"
        if self.probes:
            verdicts = (
                (probe, self._against_original(name, probe))
                for probe in counting(self.probes, "input")
            )
            yield Check(f"against {name}", self._worst(verdicts))
        else:
            yield Check(f"against {name}", Verdict(Reason.CANNOT_RUN, self._prober.failure))
        if self._lacks_other_sizes:
            why = "the original runs at none of the sizes that were tried; give some with --input"
            yield Check("at other sizes", Verdict(Reason.CANNOT_RUN, why))
        if self.probes and self._history.steps and self._is_onnx and target is not ONNX:
            yield Check("the original on ONNX Runtime", self._original_on_onnx_runtime())
        if target is ONNX:
            yield Check("the new file on ONNX Runtime", self._file_on_onnx_runtime())
        elif target is LITERT:
            yield from self._file_on_litert()
        elif isinstance(target, TfliteMicro):
            yield Check("the new file on TFLite Micro", self._file_on_device(TFLITE_MICRO))

    @property
    def _lacks_other_sizes(self) -> bool:
        shapes = {tuple(array.shape for array in probe.arrays) for probe in self.probes}
        inputs = self._loaded.module.main.inputs
        return len(shapes) == 1 and any(other_shapes(inputs, self._loaded.arrays))

    def _arrays(self, module: Module, probe: Probe) -> Sequence[Array]:
        if module is self._history.loaded:
            return probe.arrays
        return self._history.adapted_inputs(probe.arrays)

    def _run(self, name: str, module: Module, probe: Probe) -> Execution:
        """Each module runs once on each input, and only its outputs are kept."""
        key = module.main, probe
        if key not in self._runs:
            trace = Trace(module.main, self._arrays(module, probe), self._history.cache)
            trace.stop = self._stop
            if module is self._original:
                self._runs[key] = Execution.of(name, trace).with_outputs(probe.outputs)
            else:
                self._runs[key] = Execution.of_outputs(name, trace)
        return replace(self._runs[key], name=name)

    def _run_like(self, runtime: str, module: Module, probe: Probe) -> Execution:
        """Runs a module for comparison with a runtime. For TFLite Micro it takes its arithmetic."""
        if runtime != TFLITE_MICRO or self._history.cache.arithmetic is MICRO_ARITHMETIC:
            return self._run("onetui", module, probe)
        cache = TensorCache(self._loaded.settings.memory, MICRO_ARITHMETIC)
        trace = Trace(module.main, self._arrays(module, probe), cache)
        trace.stop = self._stop
        return Execution.of_outputs("onetui", trace)

    def _worst(self, verdicts: Iterable[tuple[Probe, Verdict]]) -> Verdict:
        """Returns the first fault or else the worst verdict, and names a generated input."""
        found = []
        for probe, verdict in verdicts:
            is_only_sample = probe.is_given and len(self._loaded.samples) == 1
            if not is_only_sample and (verdict.differs or verdict.reason is Reason.ACCUMULATED):
                verdict = replace(verdict, detail=f"on {probe.label}: {verdict.detail}")
            if not verdict.differs:
                found.append(verdict)
            elif not self._is_invalid(probe):
                return verdict
        return worst(found)

    def _against_original(self, name: str, probe: Probe) -> Verdict:
        self._progress(f"Running the new file on {probe.label}")
        old = self._run(name, self._original, probe)
        new = self._run(self._file.name, self._written, probe)
        return check_executions(old, new, self._stop, is_generated=not probe.is_given)

    def _run_file(
        self, runtime: str, module: Module, file: Path, optimized: bool = True
    ) -> dict[Probe, Outputs]:
        self._progress(f"Running on {runtime}")
        probes = self._probes_for(runtime)
        samples = [self._arrays(module, probe) for probe in probes]
        results = runtimes.run_file(runtime, file, samples, self._stop, optimized)
        return dict(zip(probes, results, strict=True))

    def _exposed_model(self, runtime: str, module: Module, wanted: Sequence[Value]) -> ExposedModel:
        """It is written once, for all the inputs that need tracing."""
        if (key := (runtime, module.main)) not in self._exposed:
            stem = self._file.with_name(f"copy {len(self._exposed)} of {self._file.stem}")
            self._exposed[key] = ExposedModel(runtime, module, wanted, stem)
        return self._exposed[key]

    def _probes_for(self, runtime: str) -> Sequence[Probe]:
        """TFLite Micro cannot resize a tensor, so it runs only at the sizes in the file."""
        if runtime != TFLITE_MICRO:
            return self.probes
        stored = [value.type.default_dims for value in self._written.main.inputs]
        return [
            probe
            for probe in self.probes
            if [array.shape for array in self._arrays(self._written, probe)] == stored
        ]

    @functools.cached_property
    def _original_results(self) -> Mapping[Probe, Outputs] | Error:
        return self._run_original(optimized=False)

    @functools.cached_property
    def _optimized_original(self) -> Mapping[Probe, Outputs] | Error:
        return self._run_original(optimized=True)

    def _run_original(self, optimized: bool) -> Mapping[Probe, Outputs] | Error:
        """Returns what the loaded model gives on its own runtime, or why it does not load there."""
        runtime = ONNX_RUNTIME if self._is_onnx else "litert"
        module = self._history.loaded
        suffix = runtimes.RUNTIMES[runtime].suffix
        if not self._is_onnx and saved_suffix(self._loaded.settings.model).lower() != suffix:
            return Error("no runtime reads the original")
        file = self._file.with_name(f"original of {self._file.stem}{suffix}")
        try:
            runtimes.check_runtime(runtime, module)
            runtimes.write_for_runtime(runtime, module, file)
            return self._run_file(runtime, module, file, optimized)
        except Error as error:
            return Error(str(error.cause if isinstance(error, FileError) else error))

    def _is_invalid(self, probe: Probe) -> bool:
        """Whether the original's own runtime refuses this generated input, and takes others."""
        if probe.is_given or isinstance(results := self._original_results, Error):
            return False
        refused = [each for each in results if isinstance(results[each], Error)]
        return probe in refused and len(refused) < len(results)

    def _is_unchanged(
        self,
        results: Mapping[Probe, Outputs] | Error,
        probe: Probe,
        outputs: Sequence[Array | None],
    ) -> bool:
        """Whether the original's `results` on ONNX Runtime include these outputs."""
        old = results if isinstance(results, Error) else results[probe]
        if isinstance(old, Error) or len(old) != len(outputs):
            return False
        return all(
            a is not None and b is not None and not check(a, b, Tolerance.of(value.type)).differs
            for value, a, b in zip(self._written.main.outputs, old, outputs, strict=True)
        )

    def _against_runtime(
        self, runtime: str, module: Module, results: Mapping[Probe, Outputs]
    ) -> Verdict:
        """Raises Error if the runtime fails on an input."""
        if self.probes and not results:
            return Verdict(Reason.NO_REFERENCE, "it loads, but no input has the file's own sizes")
        if not results:
            return Verdict(Reason.NO_REFERENCE, "it loads, but onetui cannot run it to compare")

        def verdict(probe: Probe, outputs: Outputs) -> Verdict:
            if isinstance(outputs, Error):
                if self._is_invalid(probe):
                    return IDENTICAL
                raise outputs
            ours = self._run_like(runtime, module, probe)

            def every_tensor() -> Execution:
                exposed = self._exposed_model(runtime, module, ours.computed)
                arrays = exposed.run(self._arrays(module, probe), self._stop)
                return ours.with_recorded(runtime, arrays)

            comparable = [
                array if runtimes.is_comparable(ours.graph, value) else None
                for value, array in zip(ours.graph.outputs, outputs, strict=True)
            ]
            # From ONNX to ONNX, the runtime's run of the original is a second reference.
            has_twin = (
                module is self._written
                and runtime == ONNX_RUNTIME
                and self._is_onnx
                and self._original is self._history.loaded
            )
            # Tracing a difference takes every tensor, which two equal runs there make needless.
            direct = compare_directly(ours, comparable) if has_twin else IDENTICAL
            if direct.differs and self._is_unchanged(self._optimized_original, probe, outputs):
                return Verdict(Reason.ACCUMULATED, "the original gives the same outputs there")
            found = check_outputs(ours, comparable, every_tensor, self._stop, not probe.is_given)
            if (
                found.differs
                and has_twin
                and self._is_unchanged(self._original_results, probe, outputs)
            ):
                why = f"onetui differs from {runtime}, which gives the same as for the original"
                return Verdict(Reason.NO_REFERENCE, f"{why}: {found.detail}")
            if (
                found.differs
                and runtime == "litert"
                and self._is_dynamic_range_noise(module, probe)
            ):
                why = "XNNPACK quantizes a layer's input otherwise than LiteRT's reference kernels"
                return Verdict(Reason.ACCUMULATED, f"{why}, which agree", found.distance)
            return found

        return self._worst((probe, verdict(probe, each)) for probe, each in results.items())

    def _original_on_onnx_runtime(self) -> Verdict:
        """onetui runs an ONNX op as its lowering, so only ONNX Runtime can verify that."""
        if isinstance(results := self._original_results, Error):
            return Verdict(Reason.NO_REFERENCE, str(results))
        try:
            return self._against_runtime(ONNX_RUNTIME, self._history.loaded, results)
        except Error as error:
            return Verdict(Reason.NO_REFERENCE, str(error))

    def _is_dynamic_range_noise(self, module: Module, probe: Probe) -> bool:
        """A generated input can hold outliers that leave a dynamic-range layer mostly noise."""
        if (
            probe.is_given
            or module is not self._written
            or not any(map(_is_dynamic_range, module.nodes()))
        ):
            return False
        outputs = self._run_file("litert-reference", module, self._file)[probe]
        return not self._against_runtime("litert-reference", module, {probe: outputs}).differs

    def _file_on(self, runtime: str) -> Verdict:
        results = self._run_file(runtime, self._written, self._file)
        return self._against_runtime(runtime, self._written, results)

    def _file_on_onnx_runtime(self) -> Verdict:
        if missing := runtimes.missing(ONNX_RUNTIME):
            return Verdict(Reason.NO_REFERENCE, missing)
        try:
            return self._file_on(ONNX_RUNTIME)
        except Error as error:
            # ONNX Runtime lacks ops and opsets that other runtimes of ONNX have.
            if self._is_onnx and not self._original_runs:
                return Verdict(Reason.NO_REFERENCE, f"{error}; nor can it run the original")
            return self._refused(ONNX_RUNTIME, error)

    @property
    def _original_runs(self) -> bool:
        if isinstance(results := self._original_results, Error):
            return False
        return not (results and all(isinstance(each, Error) for each in results.values()))

    def _refused(self, runtime: str, error: Error) -> Verdict:
        """Finds the first op that the runtime fails on, by bisection over the graph's prefixes."""
        self._progress(f"Looking for the op that {runtime} refuses")
        module, nodes = self._history.module, self._history.module.main.nodes

        def fails(probe: Probe, count: int) -> bool:
            prefix = replace(module.main, nodes=nodes[:count], outputs=nodes[count - 1].outputs)
            part = Module((prefix,), properties=module.properties)
            arrays = self._history.adapted_inputs(probe.arrays)
            try:
                runtimes.run_on_runtime(runtime, part, arrays, prefix.outputs, self._stop)
            except Error:
                return True
            return False

        for probe in self._probes_for(runtime):
            if nodes and fails(probe, len(nodes)) and not self._is_invalid(probe):
                counts = range(1, len(nodes))
                index = bisect.bisect_left(counts, True, key=functools.partial(fails, probe))
                return Verdict(
                    Reason.REFUSED, str(refusal_error(self._history, nodes[index], str(error)))
                )
        return Verdict(Reason.REFUSED, str(error))

    def _file_on_device(self, runtime: str) -> Verdict:
        module = self._written
        if missing := runtimes.missing(runtime):
            return Verdict(Reason.NO_REFERENCE, missing)
        if module.main is not module.roots[0]:
            return Verdict(Reason.NO_REFERENCE, "only the first signature is run there")
        try:
            return self._file_on(runtime)
        except Error as error:
            # An app registers its custom ops itself.
            if any(node.op.startswith("custom.") for node in module.nodes()):
                return Verdict(Reason.NO_REFERENCE, str(error))
            if not self.probes:
                why = f"{error}; nor does the original run: {self._prober.failure}"
                return Verdict(Reason.REFUSED, f"{why} {self._loaded.advice}".rstrip())
            return self._refused(runtime, error)

    def _file_on_litert(self) -> Iterator[Check]:
        verdict = self._file_on_device("litert")
        yield Check("the new file on LiteRT", verdict)
        if verdict.reason in (Reason.NO_REFERENCE, Reason.REFUSED):
            return
        try:
            runtimes.run_file("litert-reference", self._file, [], self._stop)
        except Error as error:
            yield Check("on LiteRT's reference kernels", Verdict(Reason.NO_REFERENCE, str(error)))


def _is_dynamic_range(node: Node) -> bool:
    slots = node.traits.weights
    return bool(
        slots and node.input(slots.weights).type.is_quantized and node.output.dtype.kind == "f"
    )
