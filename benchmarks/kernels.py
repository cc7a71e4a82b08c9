"""The time of `model.run`, which keeps every tensor, divided by that of a runtime that does not.

./dev python benchmarks/kernels.py [MODEL ...] [--shape NAME=1x128 ...] [--seconds S]

The runtime is LiteRT with XNNPACK, or ONNX Runtime for .onnx; both get one thread, as onetui does.
ONNX Runtime optimizes as it loads, so an ONNX file is timed after O1, and also as it was loaded.
A model is a file, or a name from architectures.py; without any, it times all of those. For MiniLM,
give each of input_ids, attention_mask and token_type_ids the shape 1x128.
"""

from __future__ import annotations

import argparse
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path

from architectures import ARCHITECTURES
from networks import serialized
from timing import fastest

import onetui
from onetui.ir import Array
from onetui.kernels_cy.kernel import instruction_set
from onetui.runtime.inputs import complete_inputs


def litert(path: Path, inputs: dict[str, Array]) -> Callable[[], object]:
    from ai_edge_litert.interpreter import Interpreter

    runtime = Interpreter(str(path), num_threads=1)
    runtime.allocate_tensors()
    sources = [slot["index"] for slot in runtime.get_input_details()]
    results = [slot["index"] for slot in runtime.get_output_details()]

    def run() -> object:
        for index, array in zip(sources, inputs.values(), strict=True):
            runtime.set_tensor(index, array)
        runtime.invoke()
        return list(map(runtime.get_tensor, results))

    return run


def onnxruntime(path: Path, inputs: dict[str, Array]) -> Callable[[], object]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    runtime = onnxruntime.InferenceSession(path, options)
    return lambda: runtime.run(None, inputs)


def ratio(path: Path, shapes: dict[str, tuple[int, ...]], seconds: float) -> float:
    given = {v.label: shapes.get(v.label) for v in onetui.load(path).module.main.inputs}
    model = onetui.load(path, {name: shape for name, shape in given.items() if shape})
    inputs = dict(zip(given, complete_inputs(model.module.main, {}), strict=True))
    if path.suffix.lower() == ".onnx":
        model = onetui.load(path, {name: array.shape for name, array in inputs.items()})
        runtime, forms = onnxruntime(path, inputs), [model.optimize("O1").model, model]
    else:
        runtime, forms = litert(path, inputs), [model]
    runs = [lambda form=form: form.run(inputs).outputs for form in forms]
    theirs, ours, *loaded = fastest([runtime, *runs], seconds)
    columns = f"{ours * 1e3:10.3f}{theirs * 1e3:12.3f}{ours / theirs:8.2f}"
    print(f"{path.name:40}{columns}", *(f"{time / theirs:10.2f}" for time in loaded), flush=True)
    return ours / theirs


def located(model: str, folder: Path) -> Path:
    """Returns the model's file, which for an architecture is written into `folder`."""
    if model not in ARCHITECTURES:
        return Path(model)
    (path := folder / f"{model}.onnx").write_bytes(serialized(ARCHITECTURES[model]))
    return path


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("models", nargs="*", default=list(ARCHITECTURES))
    parser.add_argument("--shape", action="append", default=[], help="for models with that input")
    parser.add_argument("--seconds", type=float, default=1.5, help="how long to time each model")
    options = parser.parse_args()
    pairs = (text.rsplit("=", 1) for text in options.shape)
    shapes = {name: tuple(map(int, sizes.split("x"))) for name, sizes in pairs}
    heading = f"{'onetui ms':>10}{'runtime ms':>12}{'ratio':>8}{'as loaded':>11}"
    print(f"{'model, on ' + instruction_set():40}{heading}")
    with tempfile.TemporaryDirectory() as folder:
        paths = (located(model, Path(folder)) for model in options.models)
        ratios = [ratio(path, shapes, options.seconds) for path in paths]
    print(f"{'geometric mean':62}{statistics.geometric_mean(ratios):8.2f}")


if __name__ == "__main__":
    main()
