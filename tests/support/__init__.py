"""What tests share: models from IR text, LiteRT as an oracle, and the optional real models."""

import tempfile
from pathlib import Path

import numpy as np
import pytest

import onetui
from onetui.ir import Builder, Module
from onetui.ir.numbering import renumbered
from onetui.ir.text import parse
from onetui.runtime.inputs import complete_inputs

ROOT = Path(__file__).resolve().parents[2]


def seeds(count):
    return map(np.random.default_rng, range(count))


def model_of(text):
    return onetui.Model(parse(text))


def built(builder: Builder, outputs):
    return onetui.Model(renumbered(Module((builder.graph(outputs),))))


def shared_file(name):
    """A real file from the folder `shared` beside the checkout, which need not exist."""
    path = ROOT.parent / "shared" / name
    if not path.exists():
        pytest.skip(f"shared/{name} is not beside this checkout")
    return path


def litert_outputs(model, arrays, resolver="BUILTIN_REF"):
    """Saves the model and returns its outputs on LiteRT's reference kernels."""
    litert = pytest.importorskip("ai_edge_litert.interpreter")
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder) / "model.tflite")
        runner = litert.Interpreter(
            model_content=path.read_bytes(),
            experimental_op_resolver_type=litert.OpResolverType[resolver],
        )
    runner.allocate_tensors()
    for slot, array in zip(runner.get_input_details(), arrays, strict=True):
        runner.set_tensor(slot["index"], array)
    runner.invoke()
    return [runner.get_tensor(slot["index"]) for slot in runner.get_output_details()]


def assert_same(got, want):
    """Compares integers exactly, and floats to 1e-5 of the tensor's largest magnitude."""
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    if want.dtype.kind in "fc":
        size = np.abs(want[np.isfinite(want)]).max(initial=0)
        np.testing.assert_allclose(got, want, rtol=0, atol=1e-5 * size + 1e-7)
    else:
        np.testing.assert_array_equal(got, want)


def assert_matches_litert(model, inputs=None, resolver="BUILTIN_REF"):
    graph = model.module.main
    arrays = complete_inputs(graph, inputs or {})
    ours = model.run({value.label: a for value, a in zip(graph.inputs, arrays, strict=True)})
    for got, want in zip(ours.outputs, litert_outputs(model, arrays, resolver), strict=True):
        assert_same(got, want)
