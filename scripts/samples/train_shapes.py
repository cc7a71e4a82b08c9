"""Trains the sample classifier on shapes that it draws, and writes shapes.tflite and triangle.png.

./dev python scripts/samples/train_shapes.py     (about a minute; NumPy does the training)
"""

from __future__ import annotations

import io
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image, ImageDraw

import onetui
from onetui.ir import Array, Builder, DType, Module, TensorType, Value, constant
from onetui.ir.numbering import renumbered

CLASSES = ("circle", "square", "triangle", "cross")
SIDE, BATCH, STEPS, EPSILON = 32, 32, 1500, 1e-3


class Block(NamedTuple):
    """Convolution, batch norm and activation."""

    name: str
    taps: int
    stride: int
    filters: int
    depthwise: bool = False

    @property
    def padding(self) -> list[list[int]]:
        total = max(self.taps - self.stride, 0)
        return [[0, 0], *[[total // 2, total - total // 2]] * 2, [0, 0]]


BLOCKS = (
    Block("edges", 3, 1, 8),
    Block("corners", 3, 2, 16),
    Block("shrink", 3, 2, 16, depthwise=True),
    Block("mix", 1, 1, 24),
    Block("parts", 3, 2, 32),
)


def draw(rng: np.random.Generator, kind: str, side: int = 2 * SIDE) -> Image.Image:
    dark, bright = (tuple(rng.integers(*span, 3).tolist()) for span in ((0, 90), (130, 256)))
    image = Image.new("RGB", (side, side), dark)
    pen = ImageDraw.Draw(image)
    radius, turn = rng.uniform(0.25, 0.42) * side, rng.uniform(0, 360)
    x, y = rng.uniform(radius, side - radius, 2).tolist()
    if kind == "cross":
        for angle in np.radians([turn, turn + 90]):
            dx, dy = radius * np.cos(angle), radius * np.sin(angle)
            pen.line([x - dx, y - dy, x + dx, y + dy], bright, int(radius / 2.2))
    else:
        corners = {"circle": 48, "square": 4, "triangle": 3}[kind]
        pen.regular_polygon((x, y, radius), corners, turn, bright)
    return image


def examples(rng: np.random.Generator, count: int) -> tuple[Array, Array]:
    labels = rng.integers(len(CLASSES), size=count)
    images = [draw(rng, CLASSES[n]).resize((SIDE, SIDE), Image.Resampling.BILINEAR) for n in labels]
    return np.array(images, np.float32) / 127.5 - 1, labels


class Network:
    """Each forward step returns its result and the function that takes a gradient back."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.weights: dict[str, Array] = {}
        self.gradients: dict[str, Array] = {}
        self.moments: dict[str, Array] = {}  # of each batch norm's input: mean and variance
        channels = 3
        for block in BLOCKS:
            shape = (1 if block.depthwise else block.filters, block.taps, block.taps, channels)
            self.weights[block.name] = rng.normal(0, 0.2, shape).astype(np.float32)
            self.weights[f"{block.name}/gamma"] = np.ones(channels := block.filters, np.float32)
            self.weights[f"{block.name}/beta"] = np.zeros(channels, np.float32)
        self.weights["dense"] = rng.normal(0, 0.1, (len(CLASSES), channels)).astype(np.float32)
        self.weights["bias"] = np.zeros(len(CLASSES), np.float32)

    def convolve(self, block: Block, x: Array) -> tuple[Array, Callable[[Array], Array]]:
        w, taps, stride = self.weights[block.name], block.taps, block.stride
        padded = np.pad(x, block.padding)
        windows = sliding_window_view(padded, (taps, taps), (1, 2))[:, ::stride, ::stride]
        patches = np.ascontiguousarray(windows.transpose(0, 1, 2, 4, 5, 3))
        y = (
            (patches * w).sum((3, 4))
            if block.depthwise
            else np.tensordot(patches, w, ((3, 4, 5), (1, 2, 3)))
        )

        def back(dy: Array) -> Array:
            if block.depthwise:
                spread = dy[:, :, :, None, None]
                self.gradients[block.name], dpatches = (
                    (patches * spread).sum((0, 1, 2))[None],
                    spread * w,
                )
            else:
                self.gradients[block.name] = np.tensordot(dy, patches, ((0, 1, 2), (0, 1, 2)))
                dpatches = np.tensordot(dy, w, 1)
            dx, reach = np.zeros_like(padded), dy.shape[1] * stride
            for i, j in np.ndindex(taps, taps):
                dx[:, i : i + reach : stride, j : j + reach : stride] += dpatches[:, :, :, i, j]
            first = block.padding[1][0]
            return dx[:, first : first + x.shape[1], first : first + x.shape[2]]

        return y, back

    def normalize(self, block: Block, x: Array) -> tuple[Array, Callable[[Array], Array]]:
        """Batch norm, then ReLU6."""
        name, axes = block.name, (0, 1, 2)
        mean, variance = moments = np.stack([x.mean(axes), x.var(axes)])
        self.moments[name] = 0.95 * self.moments.get(name, moments) + 0.05 * moments
        gain = 1 / np.sqrt(variance + EPSILON)
        unit = (x - mean) * gain
        y = np.clip(unit * self.weights[f"{name}/gamma"] + self.weights[f"{name}/beta"], 0, 6)

        def back(dy: Array) -> Array:
            dy = dy * ((y > 0) & (y < 6))
            along, across = (dy * unit).sum(axes), dy.sum(axes)
            self.gradients[f"{name}/gamma"], self.gradients[f"{name}/beta"] = along, across
            centred = dy - (across + unit * along) * (dy.shape[-1] / dy.size)
            return np.asarray(centred * self.weights[f"{name}/gamma"] * gain)

        return y, back

    def learn_from(self, x: Array, labels: Array) -> None:
        tape = []
        for block in BLOCKS:
            for layer in (self.convolve, self.normalize):
                x, back = layer(block, x)
                tape.append(back)
        features = x.mean((1, 2))
        odds = np.exp(features @ self.weights["dense"].T + self.weights["bias"])
        error = (
            odds / odds.sum(1, keepdims=True) - np.eye(len(CLASSES), dtype="f4")[labels]
        ) / BATCH
        self.gradients["dense"], self.gradients["bias"] = error.T @ features, error.sum(0)
        gradient = (error @ self.weights["dense"])[:, None, None] / (x.shape[1] * x.shape[2])
        for back in reversed(tape):
            gradient = back(gradient)


def train(rng: np.random.Generator) -> Network:
    network = Network(rng)
    velocity = {name: np.zeros_like(weights) for name, weights in network.weights.items()}
    for step in range(STEPS):
        network.learn_from(*examples(rng, BATCH))
        for name, gradient in network.gradients.items():
            velocity[name] = 0.9 * velocity[name] + gradient + 1e-3 * network.weights[name]
            network.weights[name] -= 0.08 * (1 - step / STEPS) * velocity[name]
    return network


def convert_naively(network: Network) -> Module:
    """Converts op for op from a channels-first framework, with nothing fused or cancelled."""
    b, names = Builder(), dict[int, str]()

    def named(name: str, value: Value) -> Value:
        names[value.id] = name
        return value

    def weight(name: str, array: Array) -> Value:
        return constant(array.astype(np.float32), name=name)

    x = b.input(TensorType(DType.F32, (1, 3, SIDE, SIDE)), "image")
    for block in BLOCKS:
        name, (mean, variance) = block.name, network.moments[block.name]
        scale = network.weights[f"{name}/gamma"] / np.sqrt(variance + EPSILON)
        shift = network.weights[f"{name}/beta"] - mean * scale
        x = named(f"{name}/to_nhwc", b.transpose(x, [0, 2, 3, 1]))
        if block.taps > 1:
            x = named(f"{name}/pad", b.pad(x, block.padding))
        op = "depthwise_conv_2d" if block.depthwise else "conv_2d"
        filters = weight(f"{name}/weights", network.weights[name])
        bias = weight(f"{name}/bias", np.zeros(block.filters))
        x = named(f"{name}/conv", b.op(op, x, filters, bias, stride=[block.stride] * 2))
        x = named(f"{name}/bn/mul", b.mul(x, weight(f"{name}/bn/scale", scale)))
        x = named(f"{name}/bn/add", b.add(x, weight(f"{name}/bn/shift", shift)))
        x = named(f"{name}/relu", b.relu6(x))
        if block is not BLOCKS[-1]:
            x = named(f"{name}/to_nchw", b.transpose(x, [0, 3, 1, 2]))
    x = named("pool", b.mean(x, [1, 2], keep_dims=True))
    x = named("pool/to_nchw", b.reshape(x, [1, -1, 1, 1]))
    x = named("flatten", b.reshape(x, [1, -1]))
    x = named(
        "dense", b.fully_connected(x, weight("dense/weights", network.weights["dense"]), None)
    )
    x = named("logits", b.add(x, weight("dense/bias", network.weights["bias"])))
    graph = b.graph(named("probabilities", b.softmax(x, beta=1.0)), "main")
    graph = graph.mapped(lambda v: Value(v.id, v.type, names.get(v.id, v.name), v.constant))
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo("labels.txt"), "\n".join(CLASSES))
    return renumbered(Module((graph,), properties={"archive": packed.getvalue()}))


def main() -> None:
    rng, folder = np.random.default_rng(0), Path(__file__).resolve().parents[2] / "samples"
    model = onetui.Model(convert_naively(train(rng)))
    model.save(folder / "shapes.tflite")
    draw(np.random.default_rng(5), "triangle", 512).reduce(4).save(folder / "triangle.png")
    images, labels = examples(rng, 1000)
    predictions = [
        model.run({"image": p.transpose(2, 0, 1)[None]}).outputs[0].argmax() for p in images
    ]
    print(f"{np.mean(predictions == labels):.1%} right on {len(labels)} fresh images")


if __name__ == "__main__":
    main()
