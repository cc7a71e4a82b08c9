"""The child process that runs other runtimes. It imports nothing of onetui, so it starts quickly.

It reads pickled requests, each a function's name and arguments, until its input ends. The answer to
each is what the function returns, or a string that says why it failed.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import gc
import os
import pickle
import signal
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

_STDIN, _STDOUT, _STDERR = 0, 1, 2
_LONG_CALL = 0.01  # seconds; such a call leaves freed memory that is worth giving back
_KEPT_SESSIONS = 256  # for single ops, whose models are small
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


def _session(model: str | bytes, optimized: bool) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False  # they only add to the peak
    # By default it would quantize the activations of a float product with quantized weights.
    options.add_session_config_entry("session.qdq_matmulnbits_accuracy_level", "1")
    if not optimized:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(
        model,
        options,
        ["CPUExecutionProvider"],
        disabled_optimizers=["WeightBiasQuantization"],  # it would quantize float weights
    )


def _onnxruntime(session: Any, arrays: list[Any]) -> Any:
    names = [slot.name for slot in session.get_inputs()]
    return session.run(None, dict(zip(names, arrays, strict=True)))


@functools.lru_cache(_KEPT_SESSIONS)
def _op_session(model: bytes) -> Any:
    return _session(model, optimized=False)


def _run_op(model: bytes, arrays: list[Any]) -> Any:
    return _onnxruntime(_op_session(model), arrays)


def run_ops(requests: list[tuple[bytes, list[Any]]]) -> list[Any]:
    """Runs ONNX models of a single node. Gives the outputs of each, or why it failed."""
    return [_attempt(_run_op, model, arrays) for model, arrays in requests]


def run_file(runtime: str, model: str, samples: list[list[Any]], optimized: bool) -> list[Any]:
    """Gives each sample's outputs, or why it failed. With no sample, it only prepares the model."""
    if runtime == "onnxruntime":
        run = functools.partial(_onnxruntime, _session(model, optimized))
    elif runtime == "tflite-micro":
        run = functools.partial(_micro, model)
        _micro_interpreter(model)
    else:
        resolver = "AUTO" if runtime == "litert" else "BUILTIN_REF"
        run = functools.partial(_litert, model, resolver)
        if not samples:
            _interpreter(model, resolver).allocate_tensors()
    return [_attempt(run, arrays) for arrays in samples]


def _attempt(function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except Exception as error:  # their errors share no base class
        return " ".join(str(error).split())


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl+C ends
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or it leaves an id in a temporary file
    gc.freeze()
    gc.set_threshold(100_000)  # the imports make many long-lived objects
    requests, answers = os.fdopen(_STDIN, "rb"), os.fdopen(os.dup(_STDOUT), "wb")
    os.dup2(_STDERR, _STDOUT)  # runtimes print there too
    functions: dict[str, Callable[..., Any]] = {"run_ops": run_ops, "run_file": run_file}

    trim = getattr(ctypes.CDLL(None), "malloc_trim", None)  # only glibc has it

    def answer(name: str, arguments: tuple[Any, ...]) -> Any:
        return _attempt(functions[name], *arguments)

    while requests.peek(1):
        start = time.process_time()
        pickle.dump(answer(*pickle.load(requests)), answers, pickle.HIGHEST_PROTOCOL)
        answers.flush()
        if trim and time.process_time() - start > _LONG_CALL:
            trim(0)


if __name__ == "__main__":
    main()
