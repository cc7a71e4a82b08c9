"""Well-known architectures as PyTorch exports them to ONNX, with random weights.

Widths and input sizes are the real ones. Where a network repeats a block, a few stand for all.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from networks import Network, Tensor


def _shuffle_unit(n: Network, x: Tensor, width: int) -> Tensor:
    def pointwise(x: Tensor) -> Tensor:
        return n.op("LeakyRelu", n.conv(x, width // 2), alpha=0.1)

    if x.shape[1] == width:
        kept, x = n.split(x, 2)
        stride = 1
    else:
        kept, stride = pointwise(n.depthwise(x, 3, 2)), 2
    x = n.op("Concat", kept, pointwise(n.depthwise(pointwise(x), 3, stride)), axis=1)
    groups = n.reshape(x, 1, 2, width // 2, *x.shape[2:])
    return n.reshape(n.transpose(groups, 0, 2, 1, 3, 4), *x.shape)


def shuffle_detector(n: Network) -> list[Tensor]:
    """ShuffleNetV2 with a feature pyramid and heads of 5×5 depthwise layers, like NanoDet."""

    def leaky(x: Tensor) -> Tensor:
        return n.op("LeakyRelu", x, alpha=0.1)

    def separable(x: Tensor, stride: int = 1) -> Tensor:
        return leaky(n.conv(leaky(n.depthwise(x, 5, stride)), 96))

    x = leaky(n.conv(n.input(1, 3, 320, 320), 24, 3, 2))
    x = n.op("MaxPool", x, kernel_shape=(3, 3), strides=(2, 2), pads=(1,) * 4)
    levels = []
    for width, units in ((116, 4), (232, 8), (464, 4)):
        for _ in range(units):
            x = _shuffle_unit(n, x, width)
        levels.append(leaky(n.conv(x, 96)))
    for i in (1, 0):
        joined = n.op("Concat", n.doubled(levels[i + 1], "linear"), levels[i], axis=1)
        levels[i] = separable(leaky(n.conv(joined, 96)))
    for i in (1, 2):
        joined = n.op("Concat", separable(levels[i - 1], 2), levels[i], axis=1)
        levels[i] = separable(leaky(n.conv(joined, 96)))
    heads = (n.reshape(n.conv(separable(separable(x)), 112), 1, 112, -1) for x in levels)
    return [n.transpose(n.op("Sigmoid", n.op("Concat", *heads, axis=2)), 0, 2, 1)]


def thin_shuffle_detector(n: Network) -> list[Tensor]:
    """ShuffleNetV2 at half its width, like FastestDet. A gather takes every other channel."""

    def pointwise(x: Tensor, width: int) -> Tensor:
        return n.op("Relu", n.conv(x, width))

    def wide(x: Tensor) -> Tensor:
        return n.op("Relu", n.depthwise(x, 5))

    def unit(x: Tensor, width: int) -> Tensor:
        half, stride = width // 2, 1 if x.shape[1] == width else 2
        if stride == 1:
            pairs = n.transpose(n.reshape(x, half, 2, -1), 1, 0, 2)
            halves = n.reshape(pairs, 2, 1, half, *x.shape[2:])
            kept, x = (n.op("Gather", halves, index) for index in (0, 1))
        else:
            kept = pointwise(n.depthwise(x, 3, 2), half)
        x = pointwise(n.depthwise(pointwise(x, half), 3, stride), half)
        return n.op("Concat", kept, x, axis=1)

    window = {"kernel_shape": (3, 3), "strides": (2, 2), "pads": (1,) * 4}
    x = n.op("MaxPool", n.op("Relu", n.conv(n.input(1, 3, 352, 352), 24, 3, 2)), **window)
    levels = []
    for width, units in ((48, 4), (96, 8), (192, 4)):
        for _ in range(units):
            x = unit(x, width)
        levels.append(x)
    fine, coarse = n.op("AveragePool", levels[0], **window), n.doubled(x, "nearest")
    x = pointwise(n.op("Concat", fine, levels[1], coarse, axis=1), 96)
    branches = n.op("Concat", wide(x), wide(wide(x)), wide(wide(wide(x))), axis=1)
    x = pointwise(n.op("Relu", n.op("Add", x, n.conv(branches, 96))), 96)
    objects, boxes, classes = (n.conv(wide(x), width) for width in (1, 4, 80))
    scores = n.op("Sigmoid", objects), boxes, n.op("Softmax", classes, axis=1)
    return [n.op("Concat", *scores, axis=1)]


def _classified(n: Network, x: Tensor) -> list[Tensor]:
    pooled = n.op("Flatten", n.op("GlobalAveragePool", x))
    return [n.op("Gemm", pooled, n.weights(1000, x.shape[1]), n.weights(1000), transB=1)]


def _inverted_residuals(
    n: Network,
    stem: int,
    blocks: list[tuple[int, int, int, int]],
    activation: Callable[[Tensor], Tensor],
    gate: str,
) -> list[Tensor]:
    """Each block is (expanded width, filter side, stride, width), with squeeze-and-excitation."""
    x = activation(n.conv(n.input(1, 3, 224, 224), stem, 3, 2))
    for expanded, side, stride, width in blocks:
        y = x if expanded == x.shape[1] else activation(n.conv(x, expanded))
        y = activation(n.depthwise(y, side, stride))
        squeezed = activation(n.conv(n.op("ReduceMean", y, [2, 3]), expanded // 4))
        y = n.conv(n.op("Mul", y, n.op(gate, n.conv(squeezed, expanded))), width)
        x = n.op("Add", x, y) if x.shape == y.shape else y
    return _classified(n, activation(n.conv(x, 4 * x.shape[1])))


def efficientnet(n: Network) -> list[Tensor]:
    """EfficientNet-B0."""
    blocks = [(32, 3, 1, 16), (96, 3, 2, 24), (144, 3, 1, 24), (144, 5, 2, 40), (240, 5, 1, 40)]
    blocks += [(240, 3, 2, 80), (480, 3, 1, 80), (480, 5, 1, 112), (672, 5, 1, 112)]
    blocks += [(672, 5, 2, 192), (1152, 5, 1, 192), (1152, 3, 1, 320)]
    return _inverted_residuals(n, 32, blocks, n.silu, "Sigmoid")


def mobilenet_v3(n: Network) -> list[Tensor]:
    """MobileNetV3-Small."""
    blocks = [(16, 3, 2, 16), (72, 3, 2, 24), (88, 3, 1, 24), (96, 5, 2, 40), (240, 5, 1, 40)]
    blocks += [(120, 5, 1, 48), (144, 5, 1, 48), (288, 5, 2, 96), (576, 5, 1, 96)]
    return _inverted_residuals(n, 16, blocks, lambda x: n.op("HardSwish", x), "HardSigmoid")


def _perceptron(n: Network, x: Tensor) -> Tensor:
    width = x.shape[-1]
    return n.linear(n.op("Gelu", n.linear(n.layer_norm(x), 4 * width)), width)


def convnext(n: Network) -> list[Tensor]:
    """ConvNeXt-T, with a block in each stage."""

    def normalized(x: Tensor) -> Tensor:
        return n.transpose(n.layer_norm(n.transpose(x, 0, 2, 3, 1)), 0, 3, 1, 2)

    x = normalized(n.conv(n.input(1, 3, 224, 224), 96, 4, 4))
    for width in (96, 192, 384, 768):
        if width != x.shape[1]:
            x = n.conv(normalized(x), width, 2, 2)
        y = _perceptron(n, n.transpose(n.depthwise(x, 7), 0, 2, 3, 1))
        x = n.op("Add", x, n.transpose(n.op("Mul", y, n.weights(width)), 0, 3, 1, 2))
    return _classified(n, x)


def _heads(n: Network, x: Tensor, count: int, size: int) -> Tensor:
    return n.transpose(n.reshape(n.linear(x, count * size), *x.shape[:2], count, size), 0, 2, 1, 3)


def _merged(n: Network, heads: Tensor, like: Tensor) -> Tensor:
    return n.linear(n.reshape(n.transpose(heads, 0, 2, 1, 3), *like.shape), like.shape[-1])


def _attention(n: Network, x: Tensor, size: int, biased: bool = False) -> Tensor:
    """Self-attention with heads of this size, spelled out as before opset 23."""
    q, k, v = (_heads(n, x, x.shape[2] // size, size) for _ in range(3))
    scores = n.op("MatMul", n.op("Mul", q, size**-0.5), n.transpose(k, 0, 1, 3, 2))
    if biased:
        scores = n.op("Add", scores, n.weights(*scores.shape[1:]))
    return _merged(n, n.op("MatMul", n.op("Softmax", scores), v), x)


def vit(n: Network) -> list[Tensor]:
    """Two layers of DINOv2's ViT-S/14."""
    patches = n.reshape(n.conv(n.input(1, 3, 224, 224), 384, 14, 14), 1, 384, -1)
    x = n.op("Concat", n.weights(1, 1, 384), n.transpose(patches, 0, 2, 1), axis=1)
    x = n.op("Add", x, n.weights(*x.shape))
    for _ in range(2):
        y = n.layer_norm(x)
        y = _merged(n, n.op("Attention", *(_heads(n, y, 6, 64) for _ in range(3))), x)
        x = n.op("Add", x, n.op("Mul", y, n.weights(384)))
        x = n.op("Add", x, n.op("Mul", _perceptron(n, x), n.weights(384)))
    return [n.layer_norm(x)]


def swin(n: Network) -> list[Tensor]:
    """The first stage of Swin-T: a block with plain windows, and one with shifted windows."""

    def rolled(x: Tensor, shift: int) -> Tensor:
        for axis in (1, 2) if shift else ():
            parts = n.slice(x, axis, shift, 56), n.slice(x, axis, 0, shift)
            x = n.op("Concat", *parts, axis=axis)
        return x

    x = n.layer_norm(n.transpose(n.conv(n.input(1, 3, 224, 224), 96, 4, 4), 0, 2, 3, 1))
    for shift in (0, 3):
        y = n.reshape(rolled(n.layer_norm(x), shift), 1, 8, 7, 8, 7, 96)
        y = _attention(n, n.reshape(n.transpose(y, 0, 1, 3, 2, 4, 5), 64, 49, 96), 32, biased=True)
        y = n.transpose(n.reshape(y, 1, 8, 8, 7, 7, 96), 0, 1, 3, 2, 4, 5)
        x = n.op("Add", x, rolled(n.reshape(y, *x.shape), -shift))
        x = n.op("Add", x, _perceptron(n, x))
    return [x]


def whisper_encoder(n: Network) -> list[Tensor]:
    """One layer of Whisper tiny, on 30 s of sound."""
    x = n.op("Gelu", n.conv(n.op("Gelu", n.conv(n.input(1, 80, 3000), 384, 3)), 384, 3, 2))
    x = n.op("Add", n.transpose(x, 0, 2, 1), n.weights(1500, 384))
    x = n.op("Add", x, _attention(n, n.layer_norm(x), 64))
    return [n.layer_norm(n.op("Add", x, _perceptron(n, x)))]


def unet(n: Network) -> list[Tensor]:
    """Three levels, with group normalization."""

    def block(x: Tensor, width: int) -> Tensor:
        x = n.conv(n.op("Relu", n.conv(x, width, 3)), width, 3)
        scale, bias = n.weights(width), n.weights(width)
        return n.silu(n.op("GroupNormalization", x, scale, bias, num_groups=8))

    def halved(x: Tensor) -> Tensor:
        return n.op("MaxPool", x, kernel_shape=(2, 2), strides=(2, 2))

    top = block(n.input(1, 3, 128, 128), 32)
    middle = block(halved(top), 64)
    x = n.op("ConvTranspose", block(halved(middle), 128), n.weights(128, 64, 2, 2), strides=(2, 2))
    x = n.doubled(block(n.op("Concat", x, middle, axis=1), 64), "linear")
    return [n.conv(block(n.op("Concat", x, top, axis=1), 32), 2)]


def yolo(n: Network) -> list[Tensor]:
    """The backbone of YOLOv8n at 320×320, one step of its neck, and one head."""

    def conv(x: Tensor, width: int, side: int = 1, stride: int = 1) -> Tensor:
        return n.silu(n.conv(x, width, side, stride))

    def cross_stage(x: Tensor, width: int) -> Tensor:
        a, b = n.split(conv(x, width), 2)
        c = n.op("Add", b, conv(conv(b, width // 2, 3), width // 2, 3))
        return conv(n.op("Concat", a, b, c, axis=1), width)

    levels = [conv(n.input(1, 3, 320, 320), 16, 3, 2)]
    for width in (32, 64, 128, 256):
        levels.append(cross_stage(conv(levels[-1], width, 3, 2), width))
    pools = [conv(levels[-1], 128)]
    for _ in range(3):
        pools.append(n.op("MaxPool", pools[-1], kernel_shape=(5, 5), pads=(2,) * 4))
    x = n.doubled(conv(n.op("Concat", *pools, axis=1), 256), "nearest")
    x = cross_stage(n.op("Concat", x, levels[-2], axis=1), 128)
    sides = n.reshape(n.conv(conv(x, 64, 3), 64), 1, 4, 16, -1)
    boxes = n.conv(n.op("Softmax", n.transpose(sides, 0, 2, 1, 3), axis=1), 1)
    scores = n.op("Sigmoid", n.reshape(n.conv(conv(x, 80, 3), 80), 1, 80, -1))
    return [n.op("Concat", n.reshape(boxes, 1, 4, -1), scores, axis=1)]


def _llama(n: Network, tokens: int, past: int) -> list[Tensor]:
    """Two layers at the widths of SmolLM-135M, with grouped queries and a cache."""

    def normalized(x: Tensor) -> Tensor:
        return n.op("RMSNormalization", x, n.weights(576))

    def project(x: Tensor, width: int) -> Tensor:
        return n.op("MatMul", x, n.weights(x.shape[-1], width))

    def heads(x: Tensor, count: int) -> Tensor:
        return n.transpose(n.reshape(project(x, count * 64), 1, tokens, count, 64), 0, 2, 1, 3)

    x, caches = n.input(1, tokens, 576), []
    angles = n.input(1, tokens, 32)
    turn = n.op("Cos", angles), n.op("Sin", angles)
    mask = np.tri(tokens, past + tokens, past, bool)
    for _ in range(2):
        y = normalized(x)
        q, k = (n.op("RotaryEmbedding", heads(y, count), *turn) for count in (9, 3))
        caches += [n.op("Concat", n.input(1, 3, past, 64), new, axis=2) for new in (k, heads(y, 3))]
        y = n.transpose(n.op("Attention", q, *caches[-2:], mask), 0, 2, 1, 3)
        x = n.op("Add", x, project(n.reshape(y, *x.shape), 576))
        y = normalized(x)
        x = n.op("Add", x, project(n.op("Mul", n.silu(project(y, 1536)), project(y, 1536)), 576))
    return [x, *caches]


def llama_prompt(n: Network) -> list[Tensor]:
    return _llama(n, tokens=128, past=16)


def llama_token(n: Network) -> list[Tensor]:
    return _llama(n, tokens=1, past=512)


ARCHITECTURES = {
    build.__name__: build
    for build in (
        *(shuffle_detector, thin_shuffle_detector, efficientnet, mobilenet_v3, convnext),
        *(unet, yolo, vit, swin, whisper_encoder, llama_prompt, llama_token),
    )
}
