"""The profile page's drawing of TFLite Micro's arena."""

from __future__ import annotations

from rich.style import Style
from rich.text import Text

from onetui.ir import Module
from onetui.ir.text.literals import printable
from onetui.passes.arena import arena
from onetui.profile import micro
from onetui.profile.arena_map import Run, arena_map
from onetui.tui.style import Styles


class ArenaView:
    """It is made in a job, since packing a large model takes a while."""

    def __init__(self, module: Module) -> None:
        self.arena = arena(module)
        self.refusal = micro.refusal(module)
        self.buffers = micro.peak_first(self.arena)
        self.table = micro.of_buffers(self.arena, self.buffers, module)
        self._maps: dict[tuple[int, int], list[list[Run]]] = {}

    def draw(self, row: int, width: int, height: int, styles: Styles) -> list[Text]:
        """Draws the sizes and the map. The buffer in the table's `row` is highlighted."""
        lines = [
            Text(f"TFLite Micro's {micro.size_line(self.arena)}"),
            Text(printable(micro.peak_line(self.arena)), styles.dim),
        ]
        if self.refusal:
            lines.append(Text(printable(self.refusal), styles.bad))
        size = width, max(height - len(lines) - 2, 2)
        if size not in self._maps:
            self._maps[size] = arena_map(self.arena, *size)
        for runs in self._maps[size]:
            lines.append(Text.assemble(*((r.text, self._style(r, row, styles)) for r in runs)))
        return lines

    def _style(self, run: Run, row: int, styles: Styles) -> Style:
        if run.buffer is None:
            return styles.dim
        is_selected = run.buffer is self.buffers[row]
        if run.is_label:
            return styles.title + Style(reverse=is_selected)
        if is_selected:
            return styles.good
        return styles.warning if run.buffer.is_live_at(self.arena.peak.time) else styles.value
