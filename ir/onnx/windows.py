"""ONNX's ways to pad and slide a window, in terms of the core's "same" and "valid"."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from onetui.ir.builder import Builder
from onetui.ir.dtypes import Array
from onetui.ir.errors import NotKnown, require
from onetui.ir.geometry import Window
from onetui.ir.graph import Node, Value
from onetui.ir.limits import require_table
from onetui.ir.onnx.idioms import shape_of

_AUTO_PADS = ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
_ANY_SIZE = 1 << 20  # stands for a dynamic size that the padding does not depend on
ONE_ROW = Window(size=1, taps=1, stride=1, dilation=1, before=0, after=0)


def per_axis(node: Node, name: str, count: int, default: int) -> tuple[int, ...]:
    values = tuple(node.attrs.get(name) or (default,) * count)
    require(len(values) == count, f"{name} must have {count} elements, not {len(values)}")
    require(min(values, default=default) >= default, f"{name} cannot be less than {default}")
    return values


def auto_pad(node: Node) -> str:
    mode: str = node.attrs.get("auto_pad") or "NOTSET"
    require(mode in _AUTO_PADS, f"auto_pad must be one of {', '.join(_AUTO_PADS)}, not {mode}")
    return mode


def declared_windows(node: Node, sizes: Sequence[int], taps: Sequence[int]) -> list[Window]:
    """One window for each of `sizes`, with the padding that the node's attributes ask for."""
    count, mode = len(sizes), auto_pad(node)
    require(len(taps) == count, f"the window must have {count} axes, not {len(taps)}")
    strides, dilations = (per_axis(node, name, count, 1) for name in ("strides", "dilations"))
    padding = "same" if mode.startswith("SAME") else "valid"
    axes = zip(sizes, taps, strides, dilations, strict=True)
    windows = [Window.padded(*axis, padding) for axis in axes]
    if mode == "SAME_LOWER":
        return [replace(w, before=w.after, after=w.before) for w in windows]
    if mode == "NOTSET":
        pads = per_axis(node, "pads", 2 * count, 0)
        return [replace(w, before=pads[i], after=pads[count + i]) for i, w in enumerate(windows)]
    return windows


def windows_over(node: Node, x: Value, taps: Sequence[int]) -> list[Window]:
    """The windows over `channels_last(x)`."""
    sizes = [size if isinstance(size, int) else _ANY_SIZE for size in shape_of(x)[2:]]
    windows = declared_windows(node, sizes, taps)
    if (mode := auto_pad(node)).startswith("SAME"):
        windows = [replace(w, is_same=has_dynamic_size(w) and w.stride > 1) for w in windows]
    if mode == "SAME_LOWER":
        require_fixed_padding(windows)
    return [ONE_ROW, *windows] if len(windows) == 1 else windows


def has_dynamic_size(window: Window) -> bool:
    """Whether the window slides along an axis of dynamic size. Its `steps` mean nothing then."""
    return window.size == _ANY_SIZE


def require_fixed_padding(windows: Sequence[Window]) -> None:
    if any(window.is_same for window in windows):
        raise NotKnown("the padding depends on a size that is not known until run time")


def without_excess(window: Window) -> Window:
    """Drops the taps that only ever read padding, if there is more padding than input."""
    if has_dynamic_size(window) or not window.steps or window.before + window.after <= window.size:
        return window
    reach = (window.steps - 1) * window.stride
    skipped = max(window.before - reach, 0) // window.dilation
    before = window.before - skipped * window.dilation
    taps = min(window.taps - skipped, -(-(before + window.size) // window.dilation))
    if taps <= 0:
        return window
    stride = window.stride if reach else before + window.size
    shorter = replace(window, taps=taps, stride=stride, before=before)
    shorter = replace(shorter, after=max(reach + shorter.span - before - window.size, 0))
    return shorter if shorter.steps == window.steps else window


def core_padding(windows: Sequence[Window]) -> str | None:
    """Returns "valid" or "same" if that equals the padding of these windows, or else None."""

    def alike(window: Window, word: str) -> bool:
        if window.is_same:
            return word == "same"
        other = Window.padded(window.size, window.taps, window.stride, window.dilation, word)
        if has_dynamic_size(window) and window.stride > 1:
            return word == "valid" and other == window
        return (other.before, other.steps) == (window.before, window.steps)

    return next((word for word in ("valid", "same") if all(alike(w, word) for w in windows)), None)


def bordered(b: Builder, x: Value, windows: Sequence[Window], filler: float = 0) -> Value:
    """Pads a channels-last tensor explicitly with the windows' padding."""
    require_fixed_padding(windows)
    margins = [[0, 0], *([w.before, w.after] for w in windows), [0, 0]]
    if filler:
        return b.padv2(x, margins, np.array(filler, x.dtype.numpy))
    return b.pad(x, margins) if np.any(margins) else x


def padded(b: Builder, x: Value, windows: Sequence[Window], filler: float = 0) -> tuple[Value, str]:
    """The input and the `padding` for a core op that slides these windows."""
    word = core_padding(windows)
    return (x, word) if word else (bordered(b, x, windows, filler), "valid")


def positions(window: Window) -> Array:
    """[steps, taps]: where each tap reads. Padding lies outside 0 to size."""
    require_table(window.steps, window.taps)
    starts = np.arange(window.steps) * window.stride - window.before
    return starts[:, None] + np.arange(window.taps) * window.dilation


def flat_positions(windows: Sequence[Window]) -> tuple[Array, Array]:
    """[all steps, all taps]: each tap's index in the flattened input, and whether it is inside."""
    require_table(*(window.steps * window.taps for window in windows))
    count, sizes = len(windows), [window.size for window in windows]
    flat: Array = np.zeros((), np.int64)
    inside: Array = np.ones((), bool)
    for axis, window in enumerate(windows):
        shape = [1] * (2 * count)
        shape[axis], shape[count + axis] = window.steps, window.taps
        at = positions(window).reshape(shape)
        pitch = np.prod(sizes[axis + 1 :], dtype=np.int64)
        flat, inside = flat + at * pitch, inside & (at >= 0) & (at < window.size)
    taps = int(np.prod([window.taps for window in windows]))
    return flat.reshape(-1, taps), inside.reshape(-1, taps)
