"""Small TFLite and Circle files for tests, written field by field."""

import numpy as np

import onetui
from onetui.formats.tflite import codec
from onetui.formats.tflite.graph_metadata import without_fingerprints
from onetui.formats.tflite.schema import Schema, schema
from onetui.ir.numbering import renumbered


def document(*, weights=(), result=(), operator=(), graph=(), model=(), op="add", data=None):
    """`y = op(x, w)` on f32[4], with more or other fields in each of its tables."""
    data = np.arange(4, dtype=np.float32).tobytes() if data is None else data
    subgraph = {
        "tensors": [
            {"name": "x", "shape": [4]},
            {"name": "w", "shape": [4], "buffer": 1, **dict(weights)},
            {"name": "y", "shape": [4], **dict(result)},
        ],
        "inputs": [0],
        "outputs": [2],
        "operators": [{"inputs": [0, 1], "outputs": [2], **dict(operator)}],
        **dict(graph),
    }
    return {
        "version": 3,
        "operator_codes": [schema("recipe").operator_code(op, 1)],
        "subgraphs": [subgraph],
        "buffers": [{}, {"data": data}],
        **dict(model),
    }


def written(path, content):
    path.write_bytes(codec.encode(schema(path.suffix[1:]), content))
    return path


def decoded(path):
    data = memoryview(path.read_bytes())
    return codec.decode(Schema.of_file(data), data)[0]


def reopened(model, path, **arguments):
    model.save(path, **arguments)
    return onetui.load(path)


def whole_text(model):
    """Everything in a model, with ids that do not depend on the file's order."""
    return onetui.Model(renumbered(without_fingerprints(model.module))).text(weights=True)
