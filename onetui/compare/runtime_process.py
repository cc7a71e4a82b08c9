"""The child process that runs a model on another run time: python FILE RUN_TIME MODEL IN OUT.

Arrays travel as pickled lists. A failure is one last line on standard error.
"""

from __future__ import annotations

import pickle
import sys
from pathlib import Path
from typing import Any


def _litert(model: str, arrays: list[Any], resolver: str) -> list[Any]:
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    runner = Interpreter(
        model, num_threads=1, experimental_op_resolver_type=OpResolverType[resolver]
    )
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


def _onnxruntime(model: str, arrays: list[Any]) -> list[Any]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    return list(
        session.run(
            None, {slot.name: a for slot, a in zip(session.get_inputs(), arrays, strict=True)}
        )
    )


def main(run_time: str, model: str, inputs: str, outputs: str) -> None:
    arrays = pickle.loads(Path(inputs).read_bytes())
    try:
        if run_time == "onnxruntime":
            results = _onnxruntime(model, arrays)
        else:
            results = _litert(model, arrays, "AUTO" if run_time == "litert" else "BUILTIN_REF")
    except Exception as error:  # their errors share no base class
        sys.exit(" ".join(str(error).split()))
    Path(outputs).write_bytes(pickle.dumps(results))


if __name__ == "__main__":
    main(*sys.argv[1:])
