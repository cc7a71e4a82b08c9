"""Transposed convolutions whose result has a size that LiteRT does not allow. Circle has them."""

from __future__ import annotations

from onetui.ir import Builder, Error, Node, Value
from onetui.ir.ops.convolutions import transposed_windows


def has_odd_size(node: Node) -> bool:
    """LiteRT insists that the result, convolved again, would have the input's size."""
    try:
        pairs = zip(transposed_windows(node), node.input(2).dims[1:3], strict=True)
        return any(window.steps != size for window, size in pairs)
    except (Error, ValueError):  # not known until run time, or invalid
        return False


def cropped_afterwards(b: Builder, node: Node) -> Value:
    """Computes the whole result and crops it. Where it is too small, the input gains zeros."""
    batch, *kept, channels = node.input(0).ints
    x = node.input(2)
    windows = transposed_windows(node)
    margins, whole = [], []
    for window, size in zip(windows, x.dims[1:3], strict=True):
        needed = max(size, -(-(window.before + window.size - window.taps) // window.stride) + 1)
        margins.append([0, needed - size])
        whole.append((needed - 1) * window.stride + window.taps)
    if any(map(any, margins)):
        x = b.pad(x, [[0, 0], *margins, [0, 0]])
    y = b.transpose_conv(
        [batch, *whole, channels],
        node.input(1),
        x,
        *node.inputs[3:],
        quant=node.output.type.quant,
        dtype=node.output.dtype,
        **{**node.attrs, "padding": "valid"},
    )
    return b.slice(y, [0, *(w.before for w in windows), 0], [batch, *kept, channels])
