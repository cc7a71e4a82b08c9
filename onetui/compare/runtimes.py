"""Runs a model on LiteRT, TFLite Micro or ONNX Runtime."""

from __future__ import annotations

import glob
import tempfile
import threading
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np

from onetui.formats import write_module
from onetui.ir import Array, DType, Error, Graph, Module, TensorType, Value
from onetui.ir.errors import FileError
from onetui.runtime import oracles

# A run's outputs, with None for one that is not returned; or why the run failed.
Outputs: TypeAlias = list[Array | None] | Error


class Runtime(NamedTuple):
    package: str
    requirement: str
    suffix: str


_LITERT = Runtime("ai_edge_litert", "ai-edge-litert", ".tflite")
ONNX_RUNTIME = "onnxruntime"
TFLITE_MICRO = "tflite-micro"
RUNTIMES = {
    "litert": _LITERT,
    "litert-reference": _LITERT,
    ONNX_RUNTIME: Runtime("onnxruntime", "onnxruntime", ".onnx"),
    TFLITE_MICRO: Runtime("tflite_micro", "tflite-micro", ".tflite"),
}
# Bytes of weights in a temporary ONNX file. Protobuf copies them several times on either side.
_MOST_INLINE = 8 << 20
# Results that only the runtime's own ops can read, by op. LiteRT stores these float indices as
# int32, and counts them differently from MediaPipe.
_PRIVATE_RESULTS = {"custom.MaxPoolingWithArgmax2D": 1}


def is_comparable(graph: Graph, value: Value) -> bool:
    """Whether a runtime's bytes for this value mean what its type says."""
    node = graph.producers.get(value.id)
    if node is None or node.op not in _PRIVATE_RESULTS:
        return True
    return [v.id for v in node.outputs].index(value.id) != _PRIVATE_RESULTS[node.op]


def check_runtime(name: str, module: Module) -> None:
    """Raises Error unless the runtime is installed and reads this kind of model."""
    runtime = RUNTIMES[name]
    is_onnx = any(node.is_onnx for node in module.main.nodes)
    if is_onnx and runtime.suffix != ".onnx":
        raise Error(f"{name} does not run ONNX: use --against onnxruntime, or convert the model")
    if not is_onnx and runtime.suffix == ".onnx" and module.main.nodes:
        raise Error(f"{name} runs only ONNX: use --against litert or litert-reference")
    if reason := missing(name):
        raise Error(reason)


def missing(name: str) -> str | None:
    """Returns how to get a runtime, if it is not installed."""
    runtime = RUNTIMES[name]
    if not oracles.is_installed(runtime.package):
        return f"{name} is not installed; to get it, run: pip install {runtime.requirement}"
    return None


def run_on_runtime(
    name: str,
    module: Module,
    arrays: Sequence[Array],
    wanted: Sequence[Value],
    stop: threading.Event | None = None,
) -> dict[Value, Array]:
    """Runs a model, and returns its inputs and the wanted tensors that the runtime provides."""
    with tempfile.TemporaryDirectory(prefix="onetui-") as folder:
        return ExposedModel(name, module, wanted, Path(folder, "model")).run(arrays, stop)


class ExposedModel:
    """A runtime keeps only outputs, so it gets a copy in which every wanted tensor is an output."""

    def __init__(self, name: str, module: Module, wanted: Sequence[Value], stem: Path) -> None:
        self._name = name
        self._main = module.main
        self._wanted = tuple(value for value in wanted if value.id in module.main.producers)
        self._file = stem.with_name(stem.name + RUNTIMES[name].suffix)
        exposed = replace(module.main, outputs=self._wanted)
        properties = {
            k: v for k, v in module.properties.items() if k not in ("unknown_fields", "archive")
        }
        try:
            write_for_runtime(name, Module((exposed,), properties=properties), self._file)
        except FileError as error:
            raise Error(f"{name} cannot be given this model: {error.cause}") from None

    def run(self, arrays: Sequence[Array], stop: threading.Event | None) -> dict[Value, Array]:
        (results,) = run_file(self._name, self._file, [arrays], stop)
        if isinstance(results, Error):
            raise results
        pairs = zip((*self._main.inputs, *self._wanted), (*arrays, *results), strict=True)
        return {
            Value(
                value.id, TensorType(DType.of(array), array.shape, value.type.quant), value.name
            ): array
            for value, array in pairs
            if isinstance(array, np.ndarray) and array.dtype == value.dtype.numpy
            if is_comparable(self._main, value)
        }


def write_for_runtime(name: str, module: Module, path: Path) -> None:
    """Writes a temporary model for a runtime to read."""
    if name == ONNX_RUNTIME and weight_bytes(module) > _MOST_INLINE:
        from onetui.formats.onnx import write_apart

        write_apart(module, path)
    else:
        write_module(module, path)


def weight_bytes(module: Module) -> int:
    values = (value for graph in module.graphs.values() for value in graph.values.values())
    return sum(value.type.nbytes for value in values if value.constant)


def run_file(
    name: str,
    model: Path,
    samples: Sequence[Sequence[Array]],
    stop: threading.Event | None = None,
    optimized: bool = True,
) -> list[Outputs]:
    """Runs the unaltered file on each sample. Raises Error if it does not load.

    Unless `optimized`, ONNX Runtime runs each op as it is written.
    """
    given = [[np.asarray(array, order="C") for array in arrays] for arrays in samples]
    # LiteRT may damage its memory on a bad file, and a large model leaves much of it behind.
    size = sum(file.stat().st_size for file in model.parent.glob(f"{glob.escape(model.name)}*"))
    keep = name == ONNX_RUNTIME and size <= _MOST_INLINE
    try:
        results = oracles.ask(
            "run_file", name, str(model.absolute()), given, optimized, keep=keep, stop=stop
        )
    except oracles.Crashed as crash:
        raise Error(f"{name} crashed on this model: {crash}") from None
    except Error as error:
        raise _failure(name, str(error)) from None
    return [_failure(name, each) if isinstance(each, str) else each for each in results]


def _failure(name: str, reason: str) -> Error:
    return Error(f"{name} cannot run this model: {reason[:400]}")
