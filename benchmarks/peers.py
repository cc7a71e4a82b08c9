"""Simplifies and quantizes an ONNX model with onetui and with its peers, and compares the files.

./dev python benchmarks/peers.py MODEL.onnx SAMPLES

SAMPLES is anything that `--calibrate` takes. The first 64 calibrate, and up to 100 others run on
ONNX Runtime to measure each file's SQNR against the original. It needs `pip install onnxslim`.
"""

from __future__ import annotations

import argparse
import itertools
import logging
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnxruntime import quantization

import onetui
from onetui.ir import Array

CALIBRATION, EVALUATION = 64, 100
PER_CHANNEL_OPSET = 13
Sample = dict[str, Array]


class Reader(quantization.CalibrationDataReader):
    def __init__(self, samples: Sequence[Sample]) -> None:
        self._samples: Iterator[Sample] = iter(samples)

    def get_next(self) -> Sample | None:
        return next(self._samples, None)


def cpu_seconds(program: str, *arguments: str | Path) -> float:
    """Runs a command of this environment, and returns its CPU time with that of its children."""
    command = [Path(sys.executable).with_name(program), *arguments]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit(f"{program} failed")
    return usage.ru_utime + usage.ru_stime


def first_outputs(path: Path, samples: Sequence[Sample]) -> Array:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.add_session_config_entry("session.x64quantprecision", "1")  # or AVX2 would saturate
    session = onnxruntime.InferenceSession(path, options)
    return np.concatenate([session.run(None, each)[0].ravel() for each in samples], dtype=float)


def simplify(model: Path, folder: Path) -> None:
    ours, theirs = folder / "simplified.onnx", folder / "slim.onnx"
    rounds = [
        (
            cpu_seconds("onetui", "opt", model, "-p", "simplify", "-o", ours),
            cpu_seconds("onnxslim", model, theirs),
        )
        for _ in range(3)
    ]
    times = map(min, zip(*rounds, strict=True))
    for name, path, seconds in zip(("onetui", "onnxslim"), (ours, theirs), times, strict=True):
        print(
            f"simplify  {name:14}{len(onnx.load(path).graph.node):6} nodes{seconds:8.1f} s of CPU"
        )


def quantize_layers(model: Path, output: Path, samples: Sequence[Sample]) -> None:
    """Uses ONNX Runtime's quantizer on the layers with weights, with a scale for each channel."""
    proto = onnx.load(model)
    if max(opset.version for opset in proto.opset_import) < PER_CHANNEL_OPSET:
        proto = onnx.version_converter.convert_version(proto, PER_CHANNEL_OPSET)
    layers = ["Conv", "Gemm", "MatMul"]
    quantization.quantize_static(
        proto, output, Reader(samples), per_channel=True, op_types_to_quantize=layers
    )


def quantize(model: Path, samples: Sequence[Sample], folder: Path) -> None:
    calibration, evaluation = samples[:CALIBRATION], samples[CALIBRATION:]
    expected = first_outputs(model, evaluation)
    ours, theirs = folder / "ours.onnx", folder / "theirs.onnx"
    for scheme in ("int8", "dynamic"):
        onetui.load(model).quantize(calibration, scheme).model.save(ours)
        if scheme == "int8":
            quantize_layers(model, theirs, calibration)
        else:
            quantization.quantize_dynamic(model, theirs, per_channel=True)
        for name, path in (("onetui", ours), ("ONNX Runtime", theirs)):
            noise = np.square(first_outputs(path, evaluation) - expected).sum()
            sqnr = 10 * np.log10(np.square(expected).sum() / noise)
            print(f"{scheme:10}{name:14}{sqnr:9.1f} dB{path.stat().st_size / 1e6:8.1f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("samples", type=Path)
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    every = onetui.load(options.model).samples(options.samples)
    samples = list(itertools.islice(every, CALIBRATION + EVALUATION))
    if len(samples) <= CALIBRATION:
        parser.error(f"it needs more than {CALIBRATION} samples")
    with tempfile.TemporaryDirectory() as folder:
        simplify(options.model, Path(folder))
        quantize(options.model, samples, Path(folder))


if __name__ == "__main__":
    main()
