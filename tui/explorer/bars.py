"""The lines above and below the panes."""

from __future__ import annotations

from collections import Counter

from rich.text import Text

from onetui import wording
from onetui.ir.text.literals import printable
from onetui.runtime.checking.verdict import Outcome, worst
from onetui.tui.debug.debugger import whereabouts
from onetui.tui.explorer.inspection import Outputs
from onetui.tui.explorer.state import ExplorerState
from onetui.tui.style import VERDICT_SIGNS, Styles, styles_of
from onetui.tui.widgets.lines import Lines, flowed, spread

_OUTPUTS = {
    Outcome.IDENTICAL: "outputs identical",
    Outcome.ROUNDING: "outputs ≈ rounding",
    Outcome.UNCHECKED: "outputs unchecked",
    Outcome.DIFFERENT: "OUTPUTS DIFFER",
}


class TitleBar(Lines):
    """The model, how far the passes have got, and what it was fed."""

    outputs: Outputs | None = None

    def __init__(self, state: ExplorerState) -> None:
        super().__init__()
        self.state = state

    def draw(self, width: int, height: int) -> list[Text]:
        state, styles = self.state, styles_of(self.app)
        roomy, loaded = width >= 120, state.loaded
        sources = loaded.sources or "none"
        fed = Text.assemble(
            ("input: ", styles.dim), wording.shortened(sources, 30 if roomy else 14)
        )
        count = loaded.model.module.op_count
        ops = Text(
            f"{count} → {state.op_count} ops" if state.span else wording.counted(count, "op")
        )
        name = Text(
            wording.shortened(loaded.settings.model.name, 36 if roomy else 22), styles.title
        )
        name.append(" edited" * loaded.edited, styles.warning)
        place = Text(f"pass {state.stage_number}/{len(state.stages)}" if state.stages else "")
        if len(state.span) == 1:
            stage = state.stages[state.stage_number - 1]
            place.append(f"  rewrite {state.span.stop - stage.start}/{stage.end - stage.start}")
        verdict = Text()
        if self.outputs and state.span:
            outcome = self.outputs.verdict.outcome
            verdict = Text(_OUTPUTS[outcome], styles.verdict(outcome))
        if self.outputs and self.outputs.predictions and (roomy or not state.span):
            label = wording.shortened(self.outputs.predictions[0].label, 24 if roomy else 14)
            fed += Text.assemble((" → ", styles.dim), (label, styles.good))
        inside = Text(printable(whereabouts(state)), styles.warning)
        altered = Text(f"{len(state.overwrites)} overwritten" * bool(state.overwrites), styles.bad)
        parts = [name, place, ops, verdict, inside, altered]
        for spare in (name, ops, None):  # what a narrow screen can best do without
            left = Text("   " if roomy else "  ").join(part for part in parts if part)
            if left.cell_len + fed.cell_len < width:
                break
            parts = [part for part in parts if part is not spare]
        return [spread(left, fed, width)]


class NoteBar(Lines):
    """Why the rewrite on show is right, and its verdict; or a passing message."""

    message: Text | None = None
    cannot_run = ""  # why the model as loaded gives no outputs
    _rows = 2

    def __init__(self, state: ExplorerState) -> None:
        super().__init__()
        self.state = state

    def redraw(self) -> None:
        """A long message borrows rows, since what to do about it comes last."""
        lines = (
            self.message.wrap(self.app.console, max(self.size.width, 20)) if self.message else ()
        )
        rows = max(2, min(len(lines), self.app.size.height // 5))
        if rows != self._rows:
            self.styles.height = self._rows = rows
        super().redraw()

    def draw(self, width: int, height: int) -> list[Text]:
        styles = styles_of(self.app)
        if self.message:
            return list(self.message.wrap(self.app.console, width))
        first, second = self._steps(styles) if self.state.span else self._loaded(styles)
        wrapped = list(first.wrap(self.app.console, width))
        if (
            self.state.span
            and len(wrapped) == 2
            and height == 2
            and wrapped[1].cell_len < width // 2
        ):
            return [wrapped[0], Text.assemble(wrapped[1], "  ", second)]
        return [first, second]

    def _loaded(self, styles: Styles) -> tuple[Text, Text]:
        state = self.state
        if self.cannot_run:
            advice = printable(state.loaded.advice) or "c runs it up to the op that fails."
            return Text(f"It does not run: {printable(self.cannot_run)}", styles.bad), Text(advice)
        fed = printable(state.loaded.inputs_description)
        hint = Text.assemble("The model as loaded. ", ("s", styles.key), " runs an op")
        if other := state.loaded.baseline:
            hint = Text.assemble(
                ("d", styles.key), f" compares it with {wording.shortened(other.name, 26)}; ",
                ("D", styles.key), " goes to the first divergence",
            )  # fmt: skip
        elif state.stages:
            count = wording.counted(len(state.stages), "pass")
            hint += Text.assemble("; ", ("]", styles.key), f" steps through {count}")
        elif state.history:
            hint.append("; no pass changes it")
        module = state.loaded.model.module
        if others := [s.key for s in module.signatures if s.graph != module.main.id]:
            fed += f". Other entry points, by --signature: {printable(', '.join(others))}"
        return hint + Text("."), Text(f"Fed {fed}", styles.dim)

    def _steps(self, styles: Styles) -> tuple[Text, Text]:
        state = self.state
        span, pass_ = state.span, state.stages[state.stage_number - 1].pass_
        rules = {state.steps[index].rule for index in span}
        rule = rules.pop() if len(rules) == 1 else None
        known = state.history.verdicts.known[span.start : span.stop] if state.history else []
        line = Text()
        if len(known) < len(span):
            line.append("checking…", styles.dim)
        else:
            verdict = worst(known)
            counts = Counter(other.outcome for other in known)
            tally = ", ".join(f"{count} {outcome}" for outcome, count in counts.items())
            text = str(verdict) if len(span) == 1 else tally
            line.append(
                f"{VERDICT_SIGNS[verdict.outcome]} {printable(text)}",
                styles.verdict(verdict.outcome),
            )
        name = rule.name if rule and len(span) == 1 else wording.counted(len(span), "rewrite")
        line.append(f"  {pass_.name} › {name}" if name != pass_.name else f"  {name}", styles.dim)
        if not (numerics := (rule or pass_).numerics).keeps_values:
            line.append(f"  lossy: {numerics}", styles.warning)
        return Text(printable(rule.explanation if rule else pass_.summary)), line


class KeyBar(Lines):
    """The main keys, or what is keeping the program busy."""

    hints: tuple[tuple[str, str], ...] = (
        ("] [", "pass"), (". ,", "rewrite"), ("s", "step"), ("c", "continue"), ("b", "break"),
        ("/", "search"), ("t", "tensor"), ("x", "explain"), ("← →", "operand"), ("Enter", "open"),
        ("Tab", "pane"),
        ("^P", "all actions"), ("q", "quit"),
    )  # fmt: skip
    busy = ""
    message: Text | None = None

    def draw(self, width: int, height: int) -> list[Text]:
        if self.message:
            return [self.message]
        styles = styles_of(self.app)
        right = Text.assemble(("?", styles.key), (" help", styles.dim))
        if self.busy:
            right = Text.assemble(
                (self.busy, styles.warning), ("  Esc", styles.key), " stops  ", right
            )
        hints = (
            Text.assemble((key, styles.key), (f" {what}", styles.dim)) for key, what in self.hints
        )
        return [spread(flowed(hints, width - right.cell_len - 2)[0], right, width)]
