"""How time and memory grow with a model's ops, and with its weights.

./dev python benchmarks/growth.py [--no-huge] [MODEL [NAME=1x128 ...]]

Each measurement is CPU time in a process of its own. It all takes about four minutes, and the
huge files need 5 GB of disk. Given a model, it measures the peak memory of O1 with verdicts on that
instead.
"""

from __future__ import annotations

import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from synthetic import residual_chain

import onetui
from onetui.ir import Builder, DType, Module, TensorType
from onetui.ir.numbering import renumbered

MIB = 1 << 20


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def peak_memory() -> int:
    status = Path("/proc/self/status")
    if status.exists():  # on Linux, getrusage would start from the parent's peak
        return int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def stages(path: Path) -> dict[str, float]:
    measured: dict[str, float] = {}

    def timed(name: str, work: Callable[[], Any]) -> Any:
        start = time.process_time()
        result = work()
        measured[name] = time.process_time() - start
        return result

    def work_on(file: Path) -> None:
        model = timed("load, s", lambda: onetui.load(file))
        timed("O1 with verdicts, s", lambda: [s.verdict for s in model.optimize("O1").steps])
        timed("first run, s", model.run)
        timed("save, s", lambda: model.save(file.with_name("copy.tflite")))

    work_on(path.with_name("30.tflite"))  # imports are not growth
    before = peak_memory()
    work_on(path)
    return measured | {"memory, MiB": (peak_memory() - before) / MIB}


def over_ops(folder: Path) -> None:
    for count in (30, 2000, 20000):
        residual_chain(count).save(folder / f"{count}.tflite")
    samples: dict[int, list[dict[str, float]]] = {2000: [], 20000: []}
    # A shared machine's speed drifts by more than the goal's margin, so the sizes alternate.
    # The mean is fair to both. The minimum is not: only a short run fits in a quiet moment.
    for count in (2000, 2000, 20000, 2000) * 5:
        samples[count].append(in_new_process(stages, folder / f"{count}.tflite"))
    print(f"{'':24}{'2,000 ops':>12}{'20,000 ops':>12}{'ratio':>8}")
    for name in samples[2000][0]:
        small, large = (fmean(run[name] for run in runs) for runs in samples.values())
        print(f"{name:24}{small:12.3f}{large:12.3f}{large / small:8.1f}")


def dense_chain(path: Path, width: int) -> None:
    b = Builder()
    x = b.input(TensorType(DType.F32, (1, width)), "x")
    for index in range(36):
        weights = np.zeros((width, width), np.float32)
        weights[0, 0] = index  # equal weights would be stored once
        if path.suffix == ".onnx":
            x = onnx_product(b, x, weights)
        else:
            x = b.fully_connected(x, weights, None)
    onetui.Model(renumbered(Module((b.graph(x),)))).save(path)


def onnx_product(b: Builder, x: Any, weights: np.ndarray) -> Any:
    result = b.op("onnx.MatMul", x, weights)
    b.nodes[-1] = replace(b.nodes[-1], version=17)
    return result


def opening(path: Path) -> tuple[float, float]:
    onetui.load(path.with_stem("small")).text()
    before, times = peak_memory(), []
    for _ in range(5):
        start = time.process_time()
        onetui.load(path).text()
        times.append(time.process_time() - start)
    return min(times), (peak_memory() - before) / MIB


def over_weights(folder: Path) -> None:
    print(f"\n{'opening and printing':24}{'small, ms':>12}{'2.4 GB, ms':>12}{'ratio':>8}{'MiB':>6}")
    for suffix in (".tflite", ".onnx"):
        with tempfile.TemporaryDirectory(dir=folder) as own:
            paths = [Path(own, name + suffix) for name in ("small", "huge")]
            for path, width in zip(paths, (32, 4096), strict=True):
                in_new_process(dense_chain, path, width)
            (small, _), (huge, memory) = (in_new_process(opening, path) for path in paths)
        print(f"{suffix:24}{small * 1e3:12.1f}{huge * 1e3:12.1f}{huge / small:8.1f}{memory:6.0f}")


def memory_through_o1(path: Path, shapes: dict[str, list[int]]) -> None:
    tiny = residual_chain(5).optimize("O1")
    _ = tiny.steps[0].verdict, __import__("onnx"), __import__("onnxruntime")
    own = peak_memory()
    history = onetui.load(path, shapes).optimize("O1")
    _ = [step.verdict for step in history.steps]
    peak, kept, size = peak_memory(), history.cache.size, path.stat().st_size
    print(f"peak {peak / MIB:.0f} MiB; interpreter {own / MIB:.0f}; kept tensors {kept / MIB:.0f}")
    print(f"the rest is {(peak - own - kept) / size:.1f} times the file's {size / MIB:.0f} MiB")


def main(arguments: list[str]) -> None:
    if arguments and arguments[0] != "--no-huge":
        pairs = (text.split("=") for text in arguments[1:])
        shapes = {name: list(map(int, dims.split("x"))) for name, dims in pairs}
        memory_through_o1(Path(arguments[0]), shapes)
        return
    with tempfile.TemporaryDirectory() as folder:
        over_ops(Path(folder))
        if not arguments:
            over_weights(Path(folder))


if __name__ == "__main__":
    main(sys.argv[1:])
