"""The time of `model.run`, which keeps every tensor, over that of a run time that keeps none.

./dev python benchmarks/kernels.py [MODEL ...]

The peer is LiteRT with XNNPACK, or ONNX Runtime for .onnx; both get one thread, as onetui does.
Without arguments it times the sample after O1.
"""

from __future__ import annotations

import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from timing import fastest

import onetui
from onetui.ir import Array
from onetui.kernels_cy.kernel import instruction_set
from onetui.runtime.feeds import complete
from onetui.samples import sample_file


def litert(path: Path, inputs: dict[str, Array]) -> Callable[[], object]:
    from ai_edge_litert.interpreter import Interpreter

    peer = Interpreter(str(path), num_threads=1)
    peer.allocate_tensors()
    sources = [slot["index"] for slot in peer.get_input_details()]
    results = [slot["index"] for slot in peer.get_output_details()]

    def run() -> object:
        for index, array in zip(sources, inputs.values(), strict=True):
            peer.set_tensor(index, array)
        peer.invoke()
        return list(map(peer.get_tensor, results))

    return run


def onnxruntime(path: Path, inputs: dict[str, Array]) -> Callable[[], object]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    peer = onnxruntime.InferenceSession(path, options)
    return lambda: peer.run(None, inputs)


def ratio(path: Path) -> float:
    model, is_onnx = onetui.load(path), path.suffix.lower() == ".onnx"
    graph = model.module.main
    inputs = {v.label: a for v, a in zip(graph.inputs, complete(graph, {}), strict=True)}
    if is_onnx:  # ONNX Runtime optimizes as it loads
        shapes = {name: array.shape for name, array in inputs.items()}
        model = onetui.load(path, shapes).optimize("O1").model
    peer = (onnxruntime if is_onnx else litert)(path, inputs)
    ours, theirs = fastest([lambda: model.run(inputs).outputs, peer])
    print(f"{path.name:40}{ours * 1e3:10.3f}{theirs * 1e3:10.3f}{ours / theirs:8.2f}", flush=True)
    return ours / theirs


def main(paths: list[Path]) -> None:
    print(f"{'model, on ' + instruction_set():40}{'onetui ms':>10}{'peer ms':>10}{'ratio':>8}")
    with tempfile.TemporaryDirectory() as folder:
        if not paths:
            paths = [Path(folder) / "shapes.tflite"]
            onetui.load(sample_file("shapes.tflite")).optimize("O1").model.save(paths[0])
        print(f"{'geometric mean':60}{statistics.geometric_mean(map(ratio, paths)):8.2f}")


if __name__ == "__main__":
    main(list(map(Path, sys.argv[1:])))
