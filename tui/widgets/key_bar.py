"""The bottom line of every view."""

from __future__ import annotations

from rich.text import Text

from onetui.tui.style import styles_of
from onetui.tui.widgets.lines import Lines, flowed, spread


class KeyBar(Lines):
    """The main keys, or what is keeping the program busy."""

    hints: tuple[tuple[str, str], ...] = (
        ("] [", "pass"), (". ,", "rewrite"), ("s", "step"), ("c", "continue"), ("b", "break"),
        ("Q", "quantize"), ("v", "graph"), ("/", "search"), ("@", "target"), ("t", "tensor"),
        ("x", "explain"), ("← →", "operand"), ("Enter", "open"), ("Tab", "pane"),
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
