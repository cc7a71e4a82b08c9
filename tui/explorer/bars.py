"""The lines above and below the panes."""

from __future__ import annotations

from rich.text import Text

from onetui import wording
from onetui.ir.ethos_u import whole_program
from onetui.ir.text.literals import printable
from onetui.runtime.checking.judging import NOISE_FLOOR
from onetui.runtime.checking.quality import BEST_SQNR
from onetui.runtime.checking.verdict import Outcome
from onetui.tui.debug.debugger import describe_call
from onetui.tui.explorer.inspection import Outputs
from onetui.tui.explorer.state import ExplorerState
from onetui.tui.hierarchy.source import source_lines
from onetui.tui.outputs.listing import headline
from onetui.tui.style import VERDICT_SIGNS, Styles, styles_of
from onetui.tui.widgets.lines import Lines, spread

_OUTPUTS = {
    Outcome.IDENTICAL: "outputs identical",
    Outcome.ROUNDING: "outputs ≈ rounding",
    Outcome.UNCHECKED: "outputs unchecked",
    Outcome.DIFFERENT: "OUTPUTS DIFFER",
}


def _outputs_text(outputs: Outputs, styles: Styles) -> Text:
    outcome, sqnr = outputs.verdict.outcome, outputs.verdict.sqnr_db
    if outputs.is_noisy and sqnr is not None and sqnr < BEST_SQNR:
        return Text(f"outputs {sqnr:.1f} dB", styles.bad if sqnr < NOISE_FLOOR else styles.warning)
    return Text(_OUTPUTS[outcome], styles.verdict(outcome))


class TitleBar(Lines):
    """The model, how far the passes have got, and its input."""

    outputs: Outputs | None = None

    def __init__(self, state: ExplorerState) -> None:
        super().__init__()
        self.state = state

    def draw(self, width: int, height: int) -> list[Text]:
        state, styles = self.state, styles_of(self.app)
        roomy, loaded = width >= 120, state.session.loaded
        sources = loaded.sources or "none"
        inputs = Text.assemble(
            ("input: ", styles.dim), wording.shortened(sources, 30 if roomy else 14)
        )
        count = loaded.module.op_count
        ops = Text(
            f"{count:,} → {state.session.working.op_count:,} ops"
            if state.session.span
            else wording.counted(count, "op")
        )
        name = Text(
            wording.shortened(loaded.settings.model.name, 36 if roomy else 22), styles.title
        )
        if loaded.edited:
            name.append(" edited", styles.warning)
        place = Text(
            f"pass {state.session.stage_number}/{len(state.session.stages)}"
            if state.session.stages
            else ""
        )
        if len(state.session.span) == 1:
            stage = state.session.stages[state.session.stage_number - 1]
            place.append(
                f"  rewrite {state.session.span.stop - stage.start}/{stage.end - stage.start}"
            )
        verdict = Text()
        if self.outputs and state.session.span:
            verdict = _outputs_text(self.outputs, styles)
        if self.outputs and self.outputs.reading and (roomy or not state.session.span):
            inputs += headline(self.outputs.reading, 24 if roomy else 14, styles)
        inside = Text(printable(describe_call(state)), styles.warning)
        overwritten = len(state.session.overwrites)
        altered = Text(f"{overwritten} overwritten" if overwritten else "", styles.bad)
        target = Text(state.placement.target if state.placement else "", styles.title)
        counts = state.placement.counts(styles) if state.placement else Text()
        parts = [name, place, ops, target, counts, verdict, inside, altered]
        if target and not roomy:
            inputs = Text()
        for spare in (name, ops, target, None):  # what a narrow screen can best do without
            left = Text("   " if roomy else "  ").join(part for part in parts if part)
            if left.cell_len + inputs.cell_len < width:
                break
            parts = [part for part in parts if part is not spare]
        return [spread(left, inputs, width)]


class NoteBar(Lines):
    """Why the displayed rewrite is right, and its verdict; or a temporary message."""

    message: Text | None = None
    cannot_run = ""  # why the model as loaded gives no outputs
    _rows = 2

    def __init__(self, state: ExplorerState) -> None:
        super().__init__()
        self.state = state

    @property
    def most_rows(self) -> int:
        return self.app.size.height // 4

    def redraw(self) -> None:
        """Grows to fit a long message, since its advice comes at the end."""
        lines = (
            self.message.wrap(self.app.console, max(self.size.width, 20)) if self.message else ()
        )
        rows = max(2, min(len(lines), self.most_rows))
        if rows != self._rows:
            self.styles.height = self._rows = rows
        super().redraw()

    def draw(self, width: int, height: int) -> list[Text]:
        styles = styles_of(self.app)
        if self.message:
            return list(self.message.wrap(self.app.console, width))
        first, second = self._steps(styles) if self.state.session.span else self._loaded(styles)
        if not (self.state.session.span or self.cannot_run):
            first, second = source_lines(self.state, width, styles) or (first, second)
        placement = None if self.state.session.span else self.state.placement
        if placement and (reason := placement.whole_reason(self.state.cursor.row.node, styles)):
            lines = list(reason.wrap(self.app.console, width))
            return lines if len(lines) > 1 else [first, reason]
        wrapped = list(first.wrap(self.app.console, width))
        if (
            self.state.session.span
            and len(wrapped) == 2
            and height == 2
            and wrapped[1].cell_len < width // 2
        ):
            return [wrapped[0], Text.assemble(wrapped[1], "  ", second)]
        return [first, second]

    def _loaded(self, styles: Styles) -> tuple[Text, Text]:
        state = self.state
        if self.cannot_run and (program := whole_program(state.session.loaded.module)):
            first = Text(f"Only the NPU can run it; it was compiled for {program.npu}.")
            return first, Text(f"The NPU needs {program.sizes}.")
        if self.cannot_run:
            advice = printable(state.session.loaded.advice) or "c runs it up to the op that fails."
            return Text(f"It does not run: {printable(self.cannot_run)}", styles.bad), Text(advice)
        inputs = printable(state.session.loaded.inputs_description)
        hint = Text.assemble("The model as loaded. ", ("s", styles.key), " runs an op")
        if other := state.session.loaded.baseline:
            hint = Text.assemble(
                ("d", styles.key), f" compares it with {wording.shortened(other.name, 26)}; ",
                ("D", styles.key), " goes to the first divergence",
            )  # fmt: skip
        elif state.folding.is_on:
            hint = Text.assemble(
                "Folded by scope. ", ("J", styles.key), " goes to a block, ", ("Enter", styles.key),
                " opens it, and ", ("]", styles.key), " runs a pass",
            )  # fmt: skip
        elif state.session.stages:
            count = wording.counted(len(state.session.stages), "pass")
            hint += Text.assemble("; ", ("]", styles.key), f" steps through {count}")
        elif state.session.history and state.session.history.notices:
            hint.append(f"; {printable(state.session.history.notices[0])}", styles.warning)
        elif state.session.history:
            hint.append("; no pass changes it")
        module = state.session.loaded.module
        if others := [s.key for s in module.signatures if s.graph != module.main.id]:
            inputs += f". Other entry points, by --signature: {printable(', '.join(others))}"
        return hint + Text("."), Text(f"Input: {inputs}", styles.dim)

    def _steps(self, styles: Styles) -> tuple[Text, Text]:
        session = self.state.session
        span, stage = session.span, session.stages[session.stage_number - 1]
        rules = {session.steps[span.start].rule} if len(span) == 1 else set(stage.rules)
        rule, pass_ = rules.pop() if len(rules) == 1 else None, stage.pass_
        checked = session.history and session.history.verdicts.tally(span)
        line = Text()
        if not checked:
            line.append("checking…", styles.dim)
        else:
            verdict = checked.worst
            tally = ", ".join(f"{count} {outcome}" for outcome, count in checked.counts.items())
            text = str(verdict) if len(span) == 1 else tally
            line.append(
                f"{VERDICT_SIGNS[verdict.outcome]} {printable(text)}",
                styles.verdict(verdict.outcome),
            )
        name = rule.name if rule and len(span) == 1 else wording.counted(len(span), "rewrite")
        line.append(f"  {pass_.name} › {name}" if name != pass_.name else f"  {name}", styles.dim)
        if (rule or pass_).is_lossy:
            line.append(f"  lossy: {(rule or pass_).guarantee}", styles.warning)
        return Text(printable(rule.explanation if rule else pass_.summary)), line
