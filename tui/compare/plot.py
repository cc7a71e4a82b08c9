"""Error against depth."""

from __future__ import annotations

import math
from collections.abc import Sequence

from rich.text import Text

from onetui.compare.result import Pair
from onetui.runtime.checking.distance import Distance
from onetui.tui.style import Styles
from onetui.tui.widgets.charts import BARS
from onetui.tui.widgets.lines import spread

_MARGIN = 8  # for the axis's labels
_WIDEST = 12  # cells for one pair


class Plot:
    """A column for each pair, or for several if there are many: then it shows their worst."""

    def __init__(self, pairs: Sequence[Pair], width: int) -> None:
        self.pairs = pairs
        room = max(width - _MARGIN, 1)
        count = max(min(len(pairs), room), 1)
        self.cells = min(room // count, _WIDEST)
        edges = [len(pairs) * column // count for column in range(count + 1)]
        self.columns = list(map(range, edges, edges[1:]))
        ratios = [d.sqnr for p in pairs for d in (p.total, p.added) if d and math.isfinite(d.sqnr)]
        self.top = max(10 * math.floor(min(ratios, default=0) / 10), 0)
        self.bottom = max(10 * math.ceil((max(ratios, default=0) + 2) / 10), self.top + 20)

    def pair_at(self, x: int) -> Pair | None:
        column = (x - _MARGIN) // self.cells
        within = self.columns[column] if 0 <= column < len(self.columns) else ()
        return max((self.pairs[i] for i in within), key=lambda p: self.level(p.added), default=None)

    def level(self, distance: Distance | None) -> float:
        """Returns a bar's height, from 0 for no error to 1 at the top of the plot."""
        if distance is None or not distance.differing:
            return 0
        return max(0.001, min((self.bottom - distance.sqnr) / (self.bottom - self.top), 1))

    def lines(self, width: int, height: int, cursor: Pair | None, styles: Styles) -> list[Text]:
        rows, solid = height - 2, max(self.cells - 1 - (self.cells > 5), 1)
        labels = {0: self.top, rows - 1: self.bottom}
        if rows % 2:
            labels[rows // 2] = (self.top + self.bottom) // 2
        lines = [
            Text.assemble((f"{labels[row]:3} dB ┤" if row in labels else f"{'│':>8}", styles.dim))
            for row in range(rows)
        ]
        axis = Text.assemble((f"{'└':>8}", styles.dim))
        for column in self.columns:
            pairs = [self.pairs[index] for index in column]
            added = max((self.level(pair.added) for pair in pairs), default=0)
            total = max((self.level(pair.total) for pair in pairs), default=0)
            faulty = any(pair.is_fault for pair in pairs)
            for row, line in enumerate(reversed(lines)):
                eighths = max(0, min(math.ceil(added * rows * 8) - 8 * row, 8))
                if not eighths and math.ceil(total * rows) == row + 1:
                    line.append("━" * solid, styles.warning)
                else:
                    line.append(BARS[eighths] * solid, styles.bad if faulty else styles.value)
                line.append(" " * (self.cells - solid))
            sign = "▲" if cursor in pairs else ""
            if faulty:
                sign += "≠"
            sign = sign[:solid]
            for cell in sign.center(solid, "─").ljust(self.cells, "─"):
                axis.append(cell, {"▲": styles.title, "≠": styles.bad}.get(cell, styles.dim))
        legend = Text.assemble(
            ("█", styles.value), (" added  ", styles.dim),
            ("━", styles.warning), (" in total  ", styles.dim),
            ("≠", styles.bad), (" fault", styles.dim),
        )  # fmt: skip
        heading = Text.assemble(
            ("Error by depth", styles.title), ("  as SQNR; taller is worse", styles.dim)
        )
        return [
            spread(heading, legend, width),
            *lines,
            axis.append("─" * (width - len(axis)), styles.dim),
        ]
