"""The valid files that cases start from.

Run alone, this adds ONNX's node test cases and input files to them. As a pytest plug-in it adds
the models that the tests run, which have every kernel in every dtype.
"""

from __future__ import annotations

import contextlib
import warnings
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import data_files
import numpy as np

import onetui
from onetui.ir import Error

ROOT = Path(__file__).resolve().parents[2]
BUILT = ROOT / "build" / "seeds"
_OWN = (ROOT / "samples", ROOT / "passes" / "examples", ROOT / "tests", ROOT / "scripts", BUILT)
MODELS = (".tflite", ".circle", ".recipe", ".ir", ".onnx")
CONTAINERS = (".cc", ".task")  # of a TFLite model
_SUFFIXES = (*MODELS, *CONTAINERS, ".npy", ".npz", ".pb", ".png", ".jpg", ".onetui", ".lesson")
_SUFFIXES += tuple(data_files.COMMANDS)
_LARGEST = 64 << 10  # bytes of a file
_LARGEST_TENSORS = 1 << 20
_ALIKE = 2  # how many of the tests' models with the same ops and dtypes are kept


def suffix_of(path: Path) -> str:
    """Returns what picks the reader. A double suffix tells a plan from other `.npz` files."""
    double = "".join(path.suffixes[-2:])
    return double if double in _SUFFIXES else path.suffix


def files_in(paths: Iterable[Path]) -> list[Path]:
    found = (file for path in paths for file in ([path] if path.is_file() else path.rglob("*")))
    return sorted(file for file in found if suffix_of(file) in _SUFFIXES)


def by_suffix(more: Iterable[Path]) -> dict[str, list[Path]]:
    found = defaultdict(list)
    for file in files_in([*_OWN, *more]):
        if file.stat().st_size <= _LARGEST:
            found[suffix_of(file)].append(file)
    return found


def _write_onnx_cases() -> None:
    """Operands after the first become constants, so that sizes and axes start out valid."""
    from onnx import numpy_helper
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings(action="ignore"):
        cases = collect_testcases(None)  # type: ignore[arg-type]
    for case in cases:
        if case.model is None or "expanded" in case.name:
            continue
        graph = case.model.graph
        for slot, data in list(zip(graph.input, case.data_sets[0][0], strict=False))[1:]:
            if isinstance(data, np.ndarray | np.generic):
                graph.initializer.append(numpy_helper.from_array(np.asarray(data), slot.name))
        (BUILT / f"{case.name}.onnx").write_bytes(case.model.SerializeToString())


def _write_inputs() -> None:
    """Writes an input for the sample classifier in each file format."""
    from onnx import numpy_helper
    from PIL import Image

    model = onetui.load(ROOT / "samples" / "shapes.tflite")
    array = np.zeros(model.module.main.inputs[0].type.default_dims, np.uint8)
    np.save(BUILT / "input.npy", array)
    np.savez_compressed(BUILT / "input.npz", array)
    (BUILT / "input.pb").write_bytes(numpy_helper.from_array(array).SerializeToString())
    Image.new("RGB", (8, 8)).save(BUILT / "input.jpg")


def pytest_configure() -> None:
    BUILT.mkdir(parents=True, exist_ok=True)
    run, kinds = onetui.Model.run, Counter[object]()

    def keep_and_run(model: onetui.Model, *arguments: Any, **options: Any) -> Any:
        graph = model.module.main
        types = [value.type for value in graph.values.values()]
        kind = tuple(node.op for node in graph.nodes), tuple(type.dtype for type in types)
        kinds[kind] += 1
        if kinds[kind] <= _ALIKE and sum(t.nbytes for t in types if t.is_static) < _LARGEST_TENSORS:
            with contextlib.suppress(Error):
                model.save(BUILT / f"tests_{zlib.crc32(model.text().encode()):08x}.ir")
        return run(model, *arguments, **options)

    onetui.Model.run = keep_and_run  # type: ignore[assignment, method-assign]


if __name__ == "__main__":
    BUILT.mkdir(parents=True, exist_ok=True)
    _write_inputs()
    data_files.write_seeds(BUILT)
    _write_onnx_cases()
