"""Whether a model is a classifier, and what it predicts."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from onetui.formats.images import image_axes
from onetui.formats.labels import read_labels
from onetui.ir import Array, Graph, Module, Value
from onetui.tensors.statistics import as_numbers

_MIN_SIDE = 8  # of an image that a classifier is assumed to look at


class Prediction(NamedTuple):
    number: int
    label: str
    score: float


def top_classes(
    classes: Sequence[str], output: Value, array: Array, count: int = 5
) -> list[Prediction]:
    """Returns the best classes, or none if the scores are all equal or contain a NaN."""
    if not classes or array.size != len(classes):
        return []
    scores = as_numbers(array, output.type).reshape(-1)
    if np.isnan(scores).any() or (scores == scores[0]).all():
        return []
    best = np.argsort(-scores, kind="stable")[:count]
    return [Prediction(int(i), classes[i], float(scores[i])) for i in best]


def class_names(module: Module, file: Path | None) -> list[str]:
    """Returns a name for each class; none for a model that is not a classifier."""
    graph = module.main
    dims = graph.outputs[0].type.default_dims if len(graph.outputs) == 1 else ()
    count = max(dims, default=0)
    if count < 2 or count != np.prod(dims) or count > 1 << 20:
        return []
    labels = read_labels(module, file, count)
    if not labels and _classifies(graph):
        return [f"class {index}" for index in range(count)]
    return labels


def _is_image(input: Value) -> bool:
    axes, shape = image_axes(input.type), input.type.shape or ()
    sides = [shape[axis] for axis in axes[:2] if axis is not None] if axes else [0]
    return all(not isinstance(side, int) or side >= _MIN_SIDE for side in sides)


def _classifies(graph: Graph) -> bool:
    # A matrix could be a grey image, but is more often a batch of tokens or features.
    takes_an_image = any(_is_image(v) and v.rank > 2 for v in graph.inputs[:1])
    return takes_an_image or any("softmax" in node.op.lower() for node in graph.nodes[-3:])
