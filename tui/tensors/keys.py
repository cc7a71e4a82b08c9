"""Everything that the user can do in the viewer."""

from __future__ import annotations

import functools
import itertools
import re
import sys
import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from onetui import wording
from onetui.formats.arrays import write_array
from onetui.ir import Error
from onetui.runtime.context import Job
from onetui.tensors import scans
from onetui.tensors.notable import Notable, largest_error
from onetui.tensors.regions import Index, Tensor
from onetui.tensors.viewpoint import format_index, parse_index
from onetui.tui.keys import Keys
from onetui.tui.tensors.breakdown import BreakdownView
from onetui.tui.tensors.distributions import Histogram, Ranges
from onetui.tui.tensors.grid import Grid
from onetui.tui.tensors.maps import HeatMap, ImageView, Sheet
from onetui.tui.tensors.scene import Other, TensorView
from onetui.tui.tensors.viewed import before_rewrite, paired
from onetui.tui.widgets.dialogs import ask, ask_where, choose
from onetui.tui.widgets.page import add_common_keys

if TYPE_CHECKING:
    from onetui.tui.tensors.page import Viewer

VIEWS: tuple[type[TensorView], ...] = (
    Grid,
    HeatMap,
    Sheet,
    ImageView,
    Histogram,
    Ranges,
    BreakdownView,
)
VIEWER_KEYS = _key = Keys()

_VIEWS, _MOVING, _VALUES = "Tensor viewer: views", "Tensor viewer: moving", "Tensor viewer: values"
_CLOSER: dict[type[TensorView], type[TensorView]] = {
    Sheet: HeatMap,
    Ranges: HeatMap,
    Grid: BreakdownView,
}
_FAR = sys.maxsize


def _show(kind: type[TensorView], viewer: Viewer) -> None:
    viewer.show(kind)


for _number, _kind in enumerate(VIEWS, 1):
    _key(_VIEWS, str(_number), _kind.about)(functools.partial(_show, _kind))


def _cycle(viewer: Viewer, direction: int) -> None:
    viewer.show(VIEWS[(VIEWS.index(type(viewer.view)) + direction) % len(VIEWS)])


_key(_VIEWS, "tab", "Next view")(lambda viewer: _cycle(viewer, +1))
_key(_VIEWS, "shift+tab", "Previous view")(lambda viewer: _cycle(viewer, -1))


@_key(_VIEWS, "enter", "Look closer")
def look_closer(viewer: Viewer) -> None:
    if not isinstance(viewer.view, BreakdownView):
        viewer.came_from.append(viewer.view)
        viewer.view = viewer.views[_CLOSER.get(type(viewer.view), Grid)]


@_key(_VIEWS, "escape", "Go back")
def go_back(viewer: Viewer) -> None:
    if viewer.came_from:
        viewer.view = viewer.came_from.pop()
    else:
        viewer.dismiss()


add_common_keys(VIEWER_KEYS, _VIEWS)

_key(_MOVING, "down j", "Down")(lambda viewer: viewer.move(+1, 0))
_key(_MOVING, "up k", "Up")(lambda viewer: viewer.move(-1, 0))
_key(_MOVING, "right l", "Right")(lambda viewer: viewer.move(0, +1))
_key(_MOVING, "left h", "Left")(lambda viewer: viewer.move(0, -1))
_key(_MOVING, "pagedown", "Down a page")(lambda viewer: viewer.move(viewer.view.page, 0))
_key(_MOVING, "pageup", "Up a page")(lambda viewer: viewer.move(-viewer.view.page, 0))
_key(_MOVING, "g home", "To the start")(lambda viewer: viewer.move(-_FAR, -_FAR))
_key(_MOVING, "G end", "To the end")(lambda viewer: viewer.move(_FAR, _FAR))


def _next_channel(viewer: Viewer, direction: int) -> None:
    point = viewer.scene.point
    viewer.scene.point = point.to_channel((point.channel + direction) % point.channels)


def _next_slice(viewer: Viewer, direction: int) -> None:
    if not viewer.scene.point.outer_axes:
        raise Error("There is no further axis; < and > change the channel.")
    viewer.scene.point = viewer.scene.point.to_next_slice(direction)


def _more_products(viewer: Viewer, direction: int) -> None:
    if isinstance(viewer.view, BreakdownView):
        viewer.view.next_page(direction)


_key(_MOVING, ">", "Next channel")(lambda viewer: _next_channel(viewer, +1))
_key(_MOVING, "<", "Previous channel")(lambda viewer: _next_channel(viewer, -1))
_key(_MOVING, "]", "Next along the other axes")(lambda viewer: _next_slice(viewer, +1))
_key(_MOVING, "[", "Previous along them")(lambda viewer: _next_slice(viewer, -1))
_key(_MOVING, ".", "Next products (breakdown)")(lambda viewer: _more_products(viewer, +1))
_key(_MOVING, ",", "Previous products")(lambda viewer: _more_products(viewer, -1))


@_key(_MOVING, ":", "Go to an index")
def go_to_index(viewer: Viewer) -> None:
    scene = viewer.scene

    def go(text: str) -> None:
        scene.point = replace(scene.point, index=parse_index(text, scene.point.shape))

    heading = f"Go to an index in {format_index(scene.point.shape)}"
    ask(viewer, heading, go, example=format_index(scene.point.index).strip("[]"))


@_key(_MOVING, "a", "Choose rows and columns")
def choose_axes(viewer: Viewer) -> None:
    scene, shape = viewer.scene, viewer.scene.point.shape
    pairs = list(itertools.permutations(scene.point.wide_axes, 2))
    if not pairs:
        raise Error("It has no two axes to choose between.")

    def chosen(axes: tuple[int, ...]) -> None:
        scene.point = scene.point.along(axes)

    choices = [
        (f"axis {a} down, axis {b} across   {shape[a]}×{shape[b]}", (a, b)) for a, b in pairs
    ]
    choose(viewer, f"Axes of {format_index(shape)}", choices, chosen)


@_key(_MOVING, "c", "Another axis as channels")
def next_channel_axis(viewer: Viewer) -> None:
    point = viewer.scene.point
    if point.channel_axis is not None:
        axis = point.wide_axes[
            (point.wide_axes.index(point.channel_axis) + 1) % len(point.wide_axes)
        ]
        viewer.scene.point = replace(point, channel_axis=axis)
        viewer.say(f"The channels are along axis {axis}.")


def _jump(viewer: Viewer, find: Callable[..., Index | None], none: str) -> None:
    scene = viewer.scene

    def arrived(index: Index | None) -> None:
        if index is None:
            raise Error(none)
        scene.point = replace(scene.point, index=index)
        viewer.redraw()

    shown = scene.shown
    viewer.jobs.start("searching", lambda stop: find(shown, stop=stop), arrived)


@_key(_VALUES, "+ =", "Go to the largest")
def go_to_largest(viewer: Viewer) -> None:
    _jump(viewer, functools.partial(scans.extreme, sign=+1), "No element is a number.")


@_key(_VALUES, "-", "Go to the smallest")
def go_to_smallest(viewer: Viewer) -> None:
    _jump(viewer, functools.partial(scans.extreme, sign=-1), "No element is a number.")


@_key(_VALUES, "n", "Go to the first NaN or inf")
def go_to_nan(viewer: Viewer) -> None:
    _jump(viewer, scans.first_not_finite, "There is no NaN and no infinity.")


@_key(_VALUES, "v", "Stored or real values")
def flip_values(viewer: Viewer) -> None:
    if not viewer.scene.tensor.quant:
        raise Error("It is not quantized: the stored values are the real ones.")
    viewer.scene.stored = not viewer.scene.stored


@_key(_VALUES, "o", "Scale to its own range")
def flip_range(viewer: Viewer) -> None:
    viewer.scene.own_range = not viewer.scene.own_range


def _subtract(viewer: Viewer, name: str, finding: Callable[[], Job[Tensor]]) -> None:
    """Subtracts another tensor, or stops subtracting it if it is subtracted already."""
    scene = viewer.scene
    if scene.other and scene.other.name == name:
        scene.subtract(None)
        return
    computing, axes = finding(), scene.point.axes

    def job(stop: threading.Event) -> tuple[Tensor, Notable | None]:
        other = computing(stop)
        scans.require_same_shape(scene.tensor, other)
        return other, largest_error(scene.tensor, other, axes, stop)

    def arrived(found: tuple[Tensor, Notable | None]) -> None:
        scene.subtract(Other(name, found[0]))
        scene.suggest(found[1])
        viewer.redraw()

    viewer.jobs.start("computing", job, arrived)


@_key(_VALUES, "d", "Subtract its pair")
def subtract_pair(viewer: Viewer) -> None:
    _subtract(viewer, "pair", lambda: paired(viewer.state, viewer.scene.viewed))


@_key(_VALUES, "r", "Subtract its pre-rewrite value")
def subtract_earlier(viewer: Viewer) -> None:
    _subtract(viewer, "before", lambda: before_rewrite(viewer.state, viewer.scene.viewed))


@_key(_VALUES, "w", "Save the tensor")
def save(viewer: Viewer) -> None:
    scene, label = viewer.scene, viewer.scene.viewed.value.label
    choices = [("the tensor", scene.tensor)]
    if scene.tensor.quant:
        choices = [
            ("the stored integers", Tensor.plain(scene.tensor.array)),
            ("the real values", scene.tensor),
        ]
    if scene.other:
        choices.insert(0, ("the difference", scene.shown))

    def write(what: str, tensor: Tensor, path: Path) -> None:
        def job(_: threading.Event) -> None:
            write_array(path, label, tensor.whole_real())

        viewer.jobs.start("saving", job, lambda _: viewer.say(f"Saved {what} as {path}"))

    def chosen(choice: tuple[str, Tensor]) -> None:
        name = re.sub(r"\W+", "_", label).strip("_")[-48:] or "tensor"
        heading = f"Save {choice[0]} as .npy or .npz"
        ask_where(viewer, heading, f"{name}.npy", functools.partial(write, *choice))

    choose(viewer, "Save", [(choice[0], choice) for choice in choices], chosen)


@_key(_VALUES, "W", "Save every tensor")
def save_all(viewer: Viewer) -> None:
    def write(path: Path) -> None:
        def saved(counts: tuple[int, int]) -> None:
            written, total = counts
            failed = f"; {total - written} cannot be computed" if written < total else ""
            viewer.say(f"Saved {wording.counted(written, 'tensor')} as {path}{failed}")

        viewer.jobs.start("saving all", viewer.scene.viewed.saving_all(path), saved)

    name = f"{viewer.state.session.loaded.settings.model.stem}.npz"
    ask_where(viewer, "Save the graph's inputs and results, as stored, as .npz", name, write)
