"""The passes that did something, each with its worst verdict."""

from __future__ import annotations

from rich.text import Text
from textual import events
from textual.message import Message

from onetui import wording
from onetui.tui.explorer.state import ExplorerState
from onetui.tui.style import VERDICT_SIGNS, styles_of
from onetui.tui.widgets.lines import Lines, spread

_NARROWEST, _WIDEST = 21, 38


class PassesPane(Lines, can_focus=True):
    class Clicked(Message):
        def __init__(self, number: int) -> None:
            super().__init__()
            self.number = number

    def __init__(self, state: ExplorerState) -> None:
        super().__init__()
        self.state = state
        self._top = 0

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset and offset.y + self._top <= len(self.state.session.stages):
            self.post_message(self.Clicked(offset.y + self._top))

    @property
    def needed_width(self) -> int:
        """The columns that its longest row and its border take."""
        session = self.state.session
        if session.history and session.history.failures:
            return _WIDEST
        longest = max((len(stage.pass_.label) for stage in session.stages), default=0)
        numbers = 2 * len(str(session.loaded.module.op_count)) + (8 if session.quantized else 3)
        return max(_NARROWEST, min(longest + numbers + 7, _WIDEST))

    def draw(self, width: int, height: int) -> list[Text]:
        state, styles = self.state, styles_of(self.app)
        count, history = state.session.loaded.module.op_count, state.session.history
        digits = len(str(max([count, *(stage.ops for stage in state.session.stages)])))
        rows = [(Text("  "), "loaded", "", count)]
        qualities = state.session.quantized.qualities if state.session.quantized else {}
        for stage in state.session.stages:
            sign = Text("  ")
            if checked := history and history.verdicts.tally(range(stage.start, stage.end)):
                outcome = checked.worst.outcome
                sign = Text(f"{VERDICT_SIGNS[outcome]} ", styles.verdict(outcome))
            name = stage.pass_.label
            change = f"{stage.ops - count:+}".replace("-", "−") if stage.ops != count else ""
            if quality := qualities.get(stage.end):
                name, change = stage.pass_.name, quality.sqnr_text
            rows.append((sign, name, change, count := stage.ops))
        lines = []
        for number, (sign, name, change, ops) in enumerate(rows):
            here = number == state.session.stage_number
            right = Text.assemble((change, styles.dim), f" {ops:{digits}} ")
            label = wording.shortened(name, width - right.cell_len - 4)
            left = Text.assemble("▸" if here else " ", sign, (label, styles.title if here else ""))
            lines.append(spread(left, right, width))
            if here:
                lines[-1].stylize(styles.cursor)
        if history is None:
            return [*lines, Text("   …", styles.dim)]
        fired = {stage.pass_ for stage in state.session.stages}
        if no_ops := sum(pass_ not in fired for pass_ in history.passes):
            lines.append(Text(f"   {no_ops} did nothing", styles.dim))
        for failure in history.failures:
            text = Text(f" ! {wording.shortened(str(failure), 300)}", styles.bad)
            lines += text.wrap(self.app.console, width)
        self._top = max(0, min(state.session.stage_number - height // 2, len(lines) - height))
        return lines[self._top :]
