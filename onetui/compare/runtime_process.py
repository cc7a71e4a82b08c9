"""The child process that runs a model on another runtime: python FILE RUNTIME MODEL IN OUT MODE.

Samples are passed as pickled lists of arrays. With no sample, the model is only prepared.
A sample's failure is a string in place of its outputs. Any other failure is one last line on
standard error.
"""

from __future__ import annotations

import functools
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any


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
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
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
