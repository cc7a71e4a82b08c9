"""The child process that runs a model on another runtime: python FILE RUNTIME MODEL IN OUT MODE.

Samples are passed as pickled lists of arrays. With no sample, the model is only prepared.
A sample's failure is a string in place of its outputs. Any other failure is one last line on
standard error.
"""

from __future__ import annotations

import contextlib
import functools
import os
import pickle
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

_STDERR = 2
_MICRO_ARENA = 1 << 30  # address space only: pages that no tensor uses are never touched


def _interpreter(model: str, resolver: str) -> Any:
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    return Interpreter(model, num_threads=1, experimental_op_resolver_type=OpResolverType[resolver])


def _litert(model: str, resolver: str, arrays: list[Any]) -> list[Any]:
    runner = _interpreter(model, resolver)  # one for each sample, so that variables start afresh
    inputs = list(zip(runner.get_input_details(), arrays, strict=True))
    for slot, array in inputs:
        if tuple(slot["shape"]) != array.shape:
            runner.resize_tensor_input(slot["index"], array.shape)
    runner.allocate_tensors()
    for slot, array in inputs:
        runner.set_tensor(slot["index"], array)
    runner.invoke()

    def result(index: int) -> Any:
        try:
            return runner.get_tensor(index)
        except ValueError:  # it is empty, or of a type that NumPy lacks
            return None

    return [result(slot["index"]) for slot in runner.get_output_details()]


def _micro_interpreter(model: str) -> Any:
    from tflite_micro.python.tflite_micro import runtime

    with _logged_failures():
        return runtime.Interpreter.from_file(model, arena_size=_MICRO_ARENA)


def _micro(model: str, arrays: list[Any]) -> list[Any]:
    from tflite_micro.python.tflite_micro import runtime

    runner = _micro_interpreter(model)  # one for each sample, so that variables start afresh
    graph = runtime.convert_bytearray_to_object(Path(model).read_bytes()).subgraphs[0]
    with _logged_failures():
        for position, array in enumerate(arrays):
            runner.set_input(array, position)
        runner.invoke()

    def result(position: int) -> Any:
        try:
            return runner.get_output(position)
        except (ValueError, RuntimeError):  # it is of a type that NumPy lacks
            return None

    return [result(position) for position in range(len(graph.outputs))]


@contextlib.contextmanager
def _logged_failures() -> Iterator[None]:
    """Replaces TFLite Micro's exception by its log, which alone gives the cause."""
    original = os.dup(_STDERR)
    with tempfile.TemporaryFile() as log:
        os.dup2(log.fileno(), _STDERR)
        try:
            yield
        except RuntimeError as error:
            log.seek(0)
            lines = log.read().decode(errors="replace").splitlines()
            raise RuntimeError("; ".join(filter(str.strip, lines)) or error) from None
        finally:
            os.dup2(original, _STDERR)
            os.close(original)


def _onnxruntime(model: str, optimized: bool) -> Callable[[list[Any]], list[Any]]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False  # they only add to the peak
    # By default it would quantize the activations of a float product with quantized weights.
    options.add_session_config_entry("session.qdq_matmulnbits_accuracy_level", "1")
    if not optimized:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(
        model,
        options,
        ["CPUExecutionProvider"],
        disabled_optimizers=["WeightBiasQuantization"],  # it would quantize float weights
    )
    names = [slot.name for slot in session.get_inputs()]
    return lambda arrays: session.run(None, dict(zip(names, arrays, strict=True)))


def _attempt(run: Callable[[list[Any]], list[Any]], arrays: list[Any]) -> list[Any] | str:
    try:
        return run(arrays)
    except Exception as error:  # their errors share no base class
        return _one_line(error)


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())


def main(runtime: str, model: str, inputs: str, outputs: str, mode: str) -> None:
    samples = pickle.loads(Path(inputs).read_bytes())
    try:
        if runtime == "onnxruntime":
            run = _onnxruntime(model, optimized=mode == "optimized")
        elif runtime == "tflite-micro":
            run = functools.partial(_micro, model)
            _micro_interpreter(model)
        else:
            resolver = "AUTO" if runtime == "litert" else "BUILTIN_REF"
            run = functools.partial(_litert, model, resolver)
            if not samples:
                _interpreter(model, resolver).allocate_tensors()
    except Exception as error:
        sys.exit(_one_line(error))
    results = [_attempt(run, arrays) for arrays in samples]
    Path(outputs).write_bytes(pickle.dumps(results))


if __name__ == "__main__":
    main(*sys.argv[1:])
