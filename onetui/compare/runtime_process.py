"""The child process that runs a model on another runtime: python FILE RUNTIME MODEL IN OUT.

Samples are passed as pickled lists of arrays. With no sample, the model is only prepared.
A failure is one last line on standard error.
"""

from __future__ import annotations

import pickle
import sys
from pathlib import Path
from typing import Any


def _interpreter(model: str, resolver: str) -> Any:
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    return Interpreter(model, num_threads=1, experimental_op_resolver_type=OpResolverType[resolver])


def _litert(runner: Any, arrays: list[Any]) -> list[Any]:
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


def _onnxruntime(model: str, samples: list[list[Any]]) -> list[Any]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    names = [slot.name for slot in session.get_inputs()]
    return [session.run(None, dict(zip(names, arrays, strict=True))) for arrays in samples]


def main(runtime: str, model: str, inputs: str, outputs: str) -> None:
    samples = pickle.loads(Path(inputs).read_bytes())
    try:
        if runtime == "onnxruntime":
            results = _onnxruntime(model, samples)
        else:
            resolver = "AUTO" if runtime == "litert" else "BUILTIN_REF"
            if not samples:
                _interpreter(model, resolver).allocate_tensors()
            # Each sample gets an interpreter of its own, so that variables start afresh.
            results = [_litert(_interpreter(model, resolver), arrays) for arrays in samples]
    except Exception as error:  # their errors share no base class
        sys.exit(" ".join(str(error).split()))
    Path(outputs).write_bytes(pickle.dumps(results))


if __name__ == "__main__":
    main(*sys.argv[1:])
