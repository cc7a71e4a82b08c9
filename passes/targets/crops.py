"""Transposed convolutions that crop their result further than LiteRT allows. Circle has them."""

from __future__ import annotations

from onetui.ir import Builder, Error, Node, Value, require
from onetui.ir.ops.convolutions import transposed_windows


def crops_too_far(node: Node) -> bool:
    """LiteRT insists that the result, convolved again, would have the input's size."""
    if node.op != "transpose_conv":
        return False
    try:
        pairs = zip(transposed_windows(node), node.input(2).dims[1:3], strict=True)
        return any(window.steps < size for window, size in pairs)
    except (Error, ValueError):  # not known until run time, or invalid
        return False


def cropped_afterwards(b: Builder, node: Node) -> Value:
    batch, *kept, channels = node.input(0).ints
    windows = transposed_windows(node)
    whole = [
        (n - 1) * w.stride + w.taps for w, n in zip(windows, node.input(2).dims[1:3], strict=True)
    ]
    fits = all(w.before + w.size <= size for w, size in zip(windows, whole, strict=True))
    require(fits, "its result is too small along one axis and too large along the other")
    attrs = {**node.attrs, "padding": "valid"}
    y = b.transpose_conv(
        [batch, *whole, channels],
        *node.inputs[1:],
        quant=node.output.type.quant,
        dtype=node.output.dtype,
        **attrs,
    )
    return b.slice(y, [0, *(w.before for w in windows), 0], [batch, *kept, channels])
