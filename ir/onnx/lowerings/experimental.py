"""Ops of the first opsets that ONNX has dropped or redefined, and that ONNX Runtime still runs."""

from __future__ import annotations

import numpy as np

from onetui.ir.builder import Builder
from onetui.ir.errors import require
from onetui.ir.geometry import dims_of_rank
from onetui.ir.graph import Node, Value
from onetui.ir.onnx.dialect import lowered, lowering
from onetui.ir.onnx.idioms import sliced
from onetui.ir.onnx.lowerings.normalization import moments
from onetui.ir.onnx.lowerings.recurrent import ACTIVATIONS, activated
from onetui.ir.onnx.schemas import domain_and_type, opset


@lowering("Affine", attrs=ACTIVATIONS["Affine"], widen=True)
@lowering("ScaledTanh", attrs=ACTIVATIONS["ScaledTanh"], widen=True)
def scaled_activation(b: Builder, node: Node) -> Value:
    """An activation with the factors alpha and beta."""
    parameters = {name: float(node[name]) for name in ("alpha", "beta")}
    return activated(b, node.input(0), domain_and_type(node.op)[1], parameters)


@lowering("ParametricSoftplus", attrs={"alpha": 1.0, "beta": 1.0}, widen=True)
def parametric_softplus(b: Builder, node: Node) -> Value:
    """Multiplies the softplus of beta·x by alpha."""
    y = lowered(b, "Softplus", b.mul(node.input(0), float(node["beta"])))
    return b.mul(y, float(node["alpha"]))


@lowering("Scale", "ImageScaler", attrs={"scale": 1.0, "bias": ()}, widen=True)
def image_scaler(b: Builder, node: Node) -> Value:
    """Multiplies by a factor, and adds any bias to each channel."""
    y = b.mul(node.input(0), float(node["scale"]))
    bias = np.array(node["bias"], y.dtype.numpy).reshape(-1, 1, 1)
    return b.add(y, bias) if bias.size else y


@lowering("Crop", attrs={"border": (), "scale": ()})
def crop(b: Builder, node: Node) -> Value:
    """Cuts borders off an image, or cuts out a part whose size is `scale`."""
    *_, height, width = dims_of_rank(node.input(0), 4, "input")
    left, top, right, bottom = node["border"]
    rows, columns = node["scale"] or (height - top - bottom, width - left - right)
    fits = 0 <= top <= top + rows <= height and 0 <= left <= left + columns <= width
    require(fits, f"the part lies outside {node.input(0).type}")
    return sliced(b, node.input(0), {2: range(top, top + rows), 3: range(left, left + columns)})


@lowering(
    "MeanVarianceNormalization",
    unless=lambda node: opset(node) >= 9,
    attrs={"across_channels": 0, "normalize_variance": 1},
    widen=True,
)
def mean_variance_normalization(b: Builder, node: Node) -> Value:
    x = node.input(0)
    axes = [axis for axis in range(x.rank) if axis != 1 or node["across_channels"]]
    _, centred, variance = moments(b, x, axes)
    return b.div(centred, b.sqrt(variance)) if node["normalize_variance"] else centred
