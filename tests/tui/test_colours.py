"""What is left of each palette once Rich has rounded it to a terminal's colours."""

import itertools

import pytest
from rich.color import ColorSystem
from rich.terminal_theme import TerminalTheme

from onetui.tui.style import styles_of, themes
from support.driving import driving

SYSTEMS = {
    "truecolor": ColorSystem.TRUECOLOR,
    "256": ColorSystem.EIGHT_BIT,
    "standard": ColorSystem.STANDARD,
}
_CORNERS = [(n & 1, n >> 1 & 1, n >> 2) for n in range(8)]
XTERM = TerminalTheme(
    (0, 0, 0),
    (229, 229, 229),
    [tuple(205 * on for on in corner) for corner in _CORNERS],
    [(127, 127, 127), *(tuple(255 * on for on in corner) for corner in _CORNERS[1:])],
)


def shown(colour, system):
    return colour.downgrade(SYSTEMS[system]).get_truecolor(XTERM)


def contrast(a, b):
    def luminance(rgb):
        linear = [c / 12.92 if c <= 0.04 else ((c + 0.055) / 1.055) ** 2.4 for c in rgb.normalized]
        return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2] + 0.05

    low, high = sorted(map(luminance, (a, b)))
    return high / low


@pytest.mark.parametrize("system", SYSTEMS)
async def test_the_diffs_rows_stay_distinct_and_readable(system):
    async with driving() as driver:
        await driver.press("]", "]")
        for theme in themes(system):
            theme.name += f"-{system}"
            driver.app.register_theme(theme)
            driver.app.theme = theme.name
            driver.screen.changed()
            await driver.press()
            assert styles_of(driver.app).coloured
            ir, backgrounds = driver.screen.ir, {}
            for y, row in enumerate(ir.visible_rows):
                is_cursor = y + ir.scroll_y == driver.state.cursor.index
                for segment in ir.render_line(y):
                    if segment.text.strip() and row.mark != "~":
                        paper = shown(segment.style.bgcolor, system)
                        assert contrast(shown(segment.style.color, system), paper) >= 3, segment
                        backgrounds["cursor" if is_cursor else row.mark] = paper
            assert backgrounds.keys() == {"cursor", "+", "-", " "}
            for a, b in itertools.combinations(backgrounds.values(), 2):
                assert max(abs(x - y) for x, y in zip(a, b, strict=True)) >= 15
