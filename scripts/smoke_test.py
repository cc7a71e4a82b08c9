"""Checks an installed wheel with nothing but its own dependencies: python scripts/smoke_test.py"""

from __future__ import annotations

import os
import subprocess

import numpy as np

import onetui
from onetui.ir import Array
from onetui.kernels_cy.kernel import instruction_sets
from onetui.samples import sample_file


def outputs(sample: str, isa: str, threads: int = 1) -> list[Array]:
    os.environ["ONETUI_ISA"] = isa
    return onetui.load(sample_file(sample)).run(threads=threads).outputs


def main() -> None:
    for sample in ("shapes.tflite", "shapes_int8.tflite", "shapes.onnx"):
        subprocess.run(["onetui", "run", str(sample_file(sample))], check=True)
    for sample, tolerance in (("shapes.tflite", 1e-4), ("shapes_int8.tflite", 0)):
        portable = outputs(sample, "portable")
        for isa in instruction_sets():
            found = outputs(sample, isa)
            np.testing.assert_allclose(found, portable, rtol=0, atol=tolerance, equal_nan=False)
            np.testing.assert_array_equal(outputs(sample, isa, threads=2), found)
            print(f"{sample} agrees on {isa}")


if __name__ == "__main__":
    main()
