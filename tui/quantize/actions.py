"""Quantizing, and editing the result."""

from __future__ import annotations

from typing import TYPE_CHECKING

from onetui.ir import Error, Value
from onetui.settings import Branch
from onetui.tui.keys import action
from onetui.tui.passes.pipeline_actions import run_branch
from onetui.tui.widgets.dialogs import ask

if TYPE_CHECKING:
    from onetui.quantize.result import Quantized
    from onetui.tui.explorer.screen import Explorer


@action("Quantizing", "Q", "Quantize, or show its layers")
def quantize(screen: Explorer) -> None:
    from onetui.tui.quantize.editing import Editor  # the first frame does not need these
    from onetui.tui.quantize.page import LayersPage

    def go_to(value: Value | None) -> None:
        session, result = screen.session, screen.session.quantized
        if value and result:
            session.show_stage(len(session.stages))
            screen.state.enter(session.module.main.id)
            graph = screen.state.graph
            writers = (
                n for n in graph.nodes if n.outputs and result.float_tensor(n.output) == value
            )
            screen.state.relist(next((graph.key_of[node] for node in writers), ()))
        screen.changed()

    def start() -> None:
        if result := screen.session.quantized:
            value = screen.state.cursor.value
            screen.app.push_screen(LayersPage(screen, value and result.float_tensor(value)), go_to)
        else:
            Editor(screen, screen).choose_scheme()

    screen.once_optimized(start)


def _float_tensor(screen: Explorer, result: Quantized, value: Value | None) -> Value:
    if found := value and result.float_tensor(value):
        return found
    raise Error("Move the cursor to a tensor that the quantized model computes.")


@action("Quantizing", "T", "Change this layer's precision")
def change_precision(screen: Explorer) -> None:
    from onetui.tui.quantize.editing import Editor

    result, node = screen.session.quantized, screen.state.cursor.row.node
    if result is None:
        raise Error("Quantize the float model first, with Q.")
    value = _float_tensor(screen, result, node.output if node and node.outputs else None)
    Editor(screen, screen).choose_precision(result, value)


@action("Quantizing", "r", "Edit this tensor's range")
def edit_range(screen: Explorer) -> None:
    from onetui.passes.quantize.plan import parse_range
    from onetui.tui.quantize.editing import Editor, range_text

    session, value = screen.session, screen.state.cursor.value
    if result := session.quantized:
        Editor(screen, screen).edit_range(result, _float_tensor(screen, result, value))
        return
    if not (value and value.type.is_quantized and not value.constant):
        raise Error("Move the cursor to a computed, quantized tensor, or quantize with Q.")

    def given(text: str) -> None:
        low, high = parse_range(text)
        branch = Branch(session.span.stop, f"set_range={value}:{low}..{high}")
        screen.once_optimized(lambda: run_branch(screen, branch))

    ask(screen, f"Range of {value}", given, range_text(value.type))
