"""A closer look at the tensor or the op under the cursor."""

from __future__ import annotations

import functools
import threading
from typing import TYPE_CHECKING

from onetui.ir import Error
from onetui.tui.keys import action
from onetui.tui.widgets.dialogs import TextDialog

if TYPE_CHECKING:
    from onetui.tensors.explaining import OpExplanation
    from onetui.tensors.notable import Notable
    from onetui.tensors.regions import Tensor
    from onetui.tui.explorer.screen import Explorer


@action("View", "t", "View the tensor in full")
def view_tensor(screen: Explorer) -> None:
    from onetui.tui.tensors.page import Viewer  # the first frame does not need it
    from onetui.tui.tensors.viewed import Viewed, notable_finder

    viewed = Viewed.at_cursor(screen.state)
    finding_notable = notable_finder(screen.state, viewed)

    def job(stop: threading.Event) -> tuple[Tensor, Notable | None]:
        tensor = viewed.tensor(stop)
        return tensor, finding_notable(tensor, stop)

    def show(found: tuple[Tensor, Notable | None]) -> None:
        if screen.is_active:
            tensor, notable = found
            chosen = screen.tensor.chosen_slice(tensor.array.shape)
            viewer = Viewer(screen.state, viewed, tensor)
            viewer.scene.open_on(chosen, notable)
            screen.app.push_screen(viewer)

    screen.jobs.start("computing the tensor", job, show)


@action("View", "x", "Explain the op")
def explain_op(screen: Explorer) -> None:
    from onetui.tensors import explaining
    from onetui.tui.tensors.op_page import op_lines
    from onetui.tui.tensors.viewed import traces_at_cursor

    node = screen.state.cursor.row.node
    traces = traces_at_cursor(screen.state)
    graph = screen.state.graph_id
    if node is None:
        raise Error("There is no op here; move the cursor to one.")

    def job(stop: threading.Event) -> OpExplanation:
        return explaining.explain_op(node, lambda value: traces.of(graph, stop).tensor(value))

    def show(about: OpExplanation) -> None:
        if screen.is_active:
            screen.app.push_screen(TextDialog(str(node), functools.partial(op_lines, about)))

    screen.jobs.start("explaining", job, show)
