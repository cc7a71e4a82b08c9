"""What every view is drawn from, and what a view must do."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, TypeVar

from rich.text import Text

from onetui.ir import Error
from onetui.runtime.context import Job
from onetui.tensors import scans
from onetui.tensors.notable import Notable
from onetui.tensors.regions import CHUNK, Index, Tensor
from onetui.tensors.statistics import Summary, summarize
from onetui.tensors.viewpoint import Viewpoint
from onetui.tui.jobs import Jobs
from onetui.tui.style import Styles
from onetui.tui.tensors.viewed import Viewed

T = TypeVar("T")

_REMEMBERED = 64


class Pending(Exception):
    """What is needed is being computed, and the screen is drawn again when it has been."""


class _Failure(NamedTuple):
    """Remembered like a result, so that the job does not start again at every frame."""

    reason: str


class Other(NamedTuple):
    """The tensor that is subtracted."""

    name: str
    tensor: Tensor


class Scene:
    """A tensor, and how the user has chosen to look at it."""

    def __init__(
        self, viewed: Viewed, tensor: Tensor, jobs: Jobs, redraw: Callable[[], None]
    ) -> None:
        self.viewed, self.tensor = viewed, tensor
        self.point = Viewpoint.of(viewed.value, tensor.array.shape)
        self.stored = False  # quantized elements as they are stored; a difference in LSB
        self.own_range = False  # scaled to each slice, not to the whole tensor
        self.other: Other | None = None  # set by `subtract`
        self._suggested: Viewpoint | None = self.point  # where the cursor is until the user moves
        self._reason = ""
        self._jobs, self._redraw = jobs, redraw
        self._known: dict[Hashable, Any] = {}
        self._asked: dict[str, Hashable] = {}

    def subtract(self, other: Other | None) -> None:
        self.other = other
        self._known.clear()
        for doing in self._asked:
            self._jobs.forget(doing)

    def open_on(self, chosen: Index | None, notable: Notable | None) -> None:
        """Starts on the slice that the user chose earlier, or else on the notable one."""
        if chosen is None:
            self.suggest(notable)
        else:
            self.point, self._suggested = replace(self.point, index=chosen), None

    def suggest(self, notable: Notable | None) -> None:
        """Moves to a slice, unless the user has moved the cursor."""
        if notable and self.point == self._suggested:
            self.point = self._suggested = replace(self.point, index=notable.start)
            self._reason = notable.reason

    @property
    def reason(self) -> str:
        """Why this slice is shown, if it is the suggested one."""
        is_suggested = self._suggested and self._suggested.label == self.point.label
        return self._reason if is_suggested else ""

    def later(self, doing: str, key: Hashable, job: Job[T], elements: int | None = None) -> T:
        """Returns a job's result, cached by `key`.

        A job that reads many `elements` (by default, the whole tensor) runs in the background.
        Until it has finished, this raises Pending.
        """
        key = doing, key
        if key not in self._known:
            if (self.tensor.array.size if elements is None else elements) <= CHUNK:
                self._remember(key, _caught(job, threading.Event()))
            else:
                if self._asked.get(doing) != key or not self._jobs.is_running(doing):
                    self._asked[doing] = key
                    arrived = functools.partial(self._arrived, key)
                    self._jobs.start(doing, functools.partial(_caught, job), arrived)
                raise Pending
        self._known[key] = found = self._known.pop(key)
        if isinstance(found, _Failure):
            raise Error(found.reason)
        result: T = found
        return result

    def _remember(self, key: Hashable, result: object) -> None:
        self._known[key] = result
        if len(self._known) > _REMEMBERED:
            del self._known[next(iter(self._known))]

    def _arrived(self, key: Hashable, result: object) -> None:
        self._remember(key, result)
        self._redraw()

    @property
    def shown(self) -> Tensor:
        tensor, other, stored = self.tensor, self.other, self.stored
        if other is None:
            return Tensor.plain(tensor.array) if stored else tensor
        job = functools.partial(scans.difference, tensor, other.tensor, in_lsb=stored)
        return self.later("subtracting", stored, job)

    @property
    def summary(self) -> Summary:
        shown = self.shown
        return self.later("summarizing", self.stored, lambda _: summarize(*shown, histogram=False))


def _caught(job: Job[T], stop: threading.Event) -> T | _Failure:
    try:
        return job(stop)
    except (Error, ValueError, MemoryError) as error:  # scales that do not fit the shape, for one
        return _Failure(str(error) or "there is not enough memory")


class TensorView:
    """One way to draw a scene. By default the arrows move through the slice."""

    name: ClassVar[str]
    about: ClassVar[str]
    hints: ClassVar[tuple[tuple[str, str], ...]] = ()  # its own keys, for the key bar

    page = 1  # how many rows PgDn moves

    def draw(self, scene: Scene, width: int, height: int, styles: Styles) -> list[Text]:
        """May raise Pending, or an Error that says why there is nothing to draw."""
        raise NotImplementedError

    def move(self, scene: Scene, down: int, across: int) -> None:
        row, column = scene.point.cell
        scene.point = scene.point.to_cell(row + down, column + across)

    def click(self, scene: Scene, x: int, y: int) -> None:
        pass


def slice_heading(scene: Scene, styles: Styles, *, channel: bool = True) -> Text:
    """Returns a heading that names the slice and the keys that change it."""
    point = scene.point
    line = Text.assemble((point.label, styles.title) if point.shape else ("a scalar", styles.dim))
    if len(point.axes) == 2:
        line.append(f"  axis {point.axes[0]} down, {point.axes[1]} across", styles.dim)
    if channel and point.channel_axis not in (None, *point.axes):
        line.append(f"  channel {point.channel} of 0..{point.channels - 1} ", styles.dim)
        line.append("< >", styles.key)
    if point.outer_axes:
        line.append(f"  axis {', '.join(map(str, point.outer_axes))} ", styles.dim)
        line.append("[ ]", styles.key)
    if channel and scene.reason:
        line.append(f"  {scene.reason}", styles.warning)
    return line
