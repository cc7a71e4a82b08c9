"""Asking why, and changing what the passes do."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from rich.text import Text

from onetui import wording
from onetui.ir import Error, Node
from onetui.ir.text import brief
from onetui.ir.text.literals import printable
from onetui.passes.engine.history import RewriteHistory
from onetui.passes.engine.provenance import origin
from onetui.passes.engine.remarks import Remark, RuleTester
from onetui.passes.engine.rule import Pass
from onetui.runtime.checking.verdict import Outcome
from onetui.runtime.progress import counting
from onetui.settings import Branch
from onetui.tui.keys import action
from onetui.tui.style import Styles, styles_of
from onetui.tui.widgets.clipboard import copy
from onetui.tui.widgets.dialogs import TextDialog, choose

if TYPE_CHECKING:
    from onetui.tui.explorer.screen import Explorer


def run_branch(screen: Explorer, branch: Branch) -> None:
    state = screen.state

    def done(history: RewriteHistory) -> None:
        state.session.take_branch(branch, history)
        screen.history_changed()
        if len(history.steps) == branch.step:
            screen.say("These passes change nothing here. u goes back.")

    screen.jobs.start("running passes", state.session.branching(branch), done)


@action("Passes", "p", "Choose passes from here on")
def edit_pipeline(screen: Explorer) -> None:
    from onetui.tui.passes.pipeline_editor import PipelineEditor

    def edit() -> None:
        state = screen.state
        known = list(state.session.pipeline.known.values())
        module = state.session.module
        step = state.session.span.stop
        heading = f"Passes to run after step {step}" if step else "Passes to run"
        editor = PipelineEditor(
            heading, known, state.session.history.passes if state.session.history else ()
        )

        def count(stop: threading.Event) -> dict[Pass, int]:
            tester = RuleTester(module, stop, screen.session.settings.context)
            return {pass_: tester.count(pass_) for pass_ in counting(known, "pass")}

        def chosen(passes: list[Pass] | None) -> None:
            if passes is not None:
                run_branch(screen, Branch(step, state.session.pipeline.as_flag(passes)))

        screen.jobs.start("counting matches", count, editor.show_counts)
        screen.app.push_screen(editor, chosen)

    screen.once_optimized(edit)


@action("Passes", "u", "Undo the last change of passes")
def undo_branch(screen: Explorer) -> None:
    if screen.session.undo_branch():
        screen.history_changed()
    else:
        screen.say("There is nothing to undo. p chooses passes, and a applies one rewrite.")


def _op_at_cursor(screen: Explorer) -> Node:
    row = screen.state.cursor.row
    if row.node is None or row.mark == "-":
        raise Error("Move the cursor to an op that is in the model at this step.")
    return row.node


def _with_remarks(screen: Explorer, then: Callable[[Node, list[Remark]], None]) -> None:
    def ask_rules() -> None:
        state, node = screen.state, _op_at_cursor(screen)
        module, graph, step = state.session.module, state.graph_id, state.session.span.stop
        index = state.graph.index(state.cursor.row.key)
        # The pipeline's own passes first, so that a rule goes under the name that it runs as.
        passes = [
            *(state.session.history.passes if state.session.history else ()),
            *state.session.pipeline.known.values(),
        ]

        def job(stop: threading.Event) -> list[Remark]:
            same_node = module.graphs[graph].nodes[index]
            return RuleTester(module, stop, screen.session.settings.context).about(
                graph, same_node, list(dict.fromkeys(passes))
            )

        def done(remarks: list[Remark]) -> None:
            if state.session.span.stop == step:
                then(node, remarks)

        screen.jobs.start("trying rules", job, done)

    screen.once_optimized(ask_rules)


def _named(remark: Remark, styles: Styles) -> Text:
    name = Text(printable(remark.pass_.name), styles.title)
    name.append(printable(f" › {remark.rule} at {remark.root}"), styles.dim)
    return name + Text("  lossy", styles.warning) if remark.rule.is_lossy else name


@action("Passes", "w", "Why not? Rules near this op")
def why_not(screen: Explorer) -> None:
    def show(node: Node, remarks: list[Remark]) -> None:
        def draw(width: int, styles: Styles) -> list[Text]:
            lines = [Text(brief.line(node)), Text()]
            for remark in remarks:
                lines.append(_named(remark, styles))
                lines += (Text(f"  ✗ {printable(why)}", styles.warning) for why in remark.reasons)
                if not remark.reasons:
                    lines.append(Text("  ✓ applies now; close this and press a", styles.good))
            return lines

        screen.app.push_screen(TextDialog("Rules that nearly match, nearest first", draw))

    _with_remarks(screen, show)


@action("Passes", "a", "Apply one rewrite here")
def apply_here(screen: Explorer) -> None:
    def apply(remark: Remark) -> None:
        run_branch(
            screen, Branch(screen.session.span.stop, remark.rule.name, remark.root.output.id)
        )

    def offer(node: Node, remarks: list[Remark]) -> None:
        styles = styles_of(screen.app)
        if choices := [(_named(r, styles), r) for r in remarks if r.root.outputs and not r.reasons]:
            choose(screen, "Apply one rewrite", choices, apply)
        else:
            screen.say(f"No rule applies to {node}. w says why not.")

    _with_remarks(screen, offer)


@action("Passes", "!", "First rewrite that differs")
def first_difference(screen: Explorer) -> None:
    state = screen.state

    def search() -> None:
        history = state.session.history

        def job(stop: threading.Event) -> int | None:
            assert history is not None
            verdicts = (history.verdicts.at(index, stop) for index in range(len(history.steps)))
            return next((i for i, v in enumerate(verdicts) if v.outcome is Outcome.DIFFERENT), None)

        def found(index: int | None) -> None:
            if index is None:
                screen.say("No rewrite's verdict is 'different'.")
            elif state.session.history is history:
                state.session.show_step(index + 1)
                if added := state.session.steps[index].patch.added:
                    state.relist(added[-1][0])
                screen.changed(show_changes=True)

        screen.jobs.start("looking for a difference", job, found)

    screen.once_optimized(search)


@action("Passes", "o", "Where this op came from")
def show_origin(screen: Explorer) -> None:
    state, node = screen.state, _op_at_cursor(screen)
    steps, sources = origin(
        node, [step.rewritten for step in state.session.steps[: state.session.span.stop]]
    )
    if not steps:
        screen.say(f"{node} is as it was loaded.")
        return
    styles = styles_of(screen.app)

    def go(index: int) -> None:
        state.session.show_step(index)
        screen.changed(show_changes=True)

    def source(op: Node) -> Text:
        name = wording.cut_name(state.session.names.shorten(op.file_name), 32)
        return Text.assemble(("loaded   ", styles.dim), brief.line(op), ("  " + name, styles.dim))

    def step(index: int) -> Text:
        what = printable(
            f"{state.session.steps[index].pass_name} › {state.session.steps[index].rule}"
        )
        return Text.assemble((f"step {index + 1:<4}", styles.dim), what)

    choices = [(source(op), 0) for op in sources] + [(step(index), index + 1) for index in steps]
    choose(screen, f"Where {node} came from", choices, go)


@action("Passes", "Y", "Copy the command for this view")
def copy_command(screen: Explorer) -> None:
    copy(screen, "the command", screen.session.settings.command(), screen.note.most_rows)
