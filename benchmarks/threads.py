"""The time of `model.run` on several threads divided by its time on one.

./dev python benchmarks/threads.py [--threads N] [MODEL ...]

Without models it builds stacks of layers, from too small to split to large. The best ratio shows
what idle cores give. The mean ratio also counts the runs in which a thread lost its core.
"""

from __future__ import annotations

import argparse
import statistics
import time
import timeit
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import onetui
from onetui.ir import Builder, DType, Module, TensorType
from onetui.runtime.inputs import complete_inputs
from onetui.runtime.threads import cores


def stack(op: str, shape: tuple[int, ...], weights: tuple[int, ...]) -> onetui.Model:
    b, rng = Builder(), np.random.default_rng(0)
    x = b.input(TensorType(DType.F32, shape))
    attrs = {"padding": "same"} if "conv" in op else {}
    for _ in range(4):
        x = b.op(op, x, rng.normal(0, 0.1, weights).astype(np.float32), **attrs)
    return onetui.Model(Module((b.graph(x),)))


def stacks() -> Iterator[tuple[str, onetui.Model]]:
    for side in (8, 16, 32, 64):
        image = (1, side, side, 64)
        yield f"conv 1x1 {image}", stack("conv_2d", image, (64, 1, 1, 64))
        yield f"conv 3x3 {image}", stack("conv_2d", image, (64, 3, 3, 64))
        yield f"depthwise {image}", stack("depthwise_conv_2d", image, (1, 3, 3, 64))
    for size in (256, 1024):
        yield f"dense 1x{size}", stack("fully_connected", (1, size), (size, size))
    yield "products 12x128x128", stack("batch_matmul", (12, 128, 128), (12, 128, 128))


def report(name: str, model: onetui.Model, threads: int, seconds: float) -> None:
    graph = model.module.main
    inputs = {f"%{v.id}": a for v, a in zip(graph.inputs, complete_inputs(graph, {}), strict=True)}
    timers = [timeit.Timer(lambda n=n: model.run(inputs, threads=n)) for n in (1, threads)]
    repeats = max(int(0.02 / min(timers[0].repeat(3, 1))), 2)
    one: list[float] = []
    several: list[float] = []
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        one += timers[0].repeat(repeats, 1)
        several += timers[1].repeat(repeats, 1)
    best, mean = (of(several) / of(one) for of in (min, statistics.fmean))
    print(f"{name:40}{min(one) * 1e3:12.3f}{best:12.2f}{mean:12.2f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path)
    parser.add_argument("--threads", type=int, default=cores())
    parser.add_argument("--seconds", type=float, default=2, help="for each model")
    given = parser.parse_args()
    heading = f"model, on {min(given.threads, cores())} threads"
    print(f"{heading:40}{'ms on one':>12}{'best ratio':>12}{'mean ratio':>12}")
    files = ((path.name, onetui.load(path).optimize("O1").model) for path in given.models)
    for name, model in files if given.models else stacks():
        report(name, model, given.threads, given.seconds)


if __name__ == "__main__":
    main()
