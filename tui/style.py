"""The two themes, as the styles that panes draw with."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any

from rich.style import Style
from textual.app import App
from textual.theme import Theme

from onetui.runtime.checking.verdict import Outcome

# By the terminal's colours and the theme. Left to itself, Rich rounds each colour to the nearest
# that the terminal has, which makes tinted rows black. So the smaller palettes are exact.
_COLOURS = {
    "truecolor dark": {
        "text": "#d5dae3", "dim": "#8a93a3", "line": "#3b4252", "page": "#15181e", "bar": "#222733",
        "cursor": "#323d55", "blue": "#7ab0f5", "amber": "#e8bd72", "violet": "#c3a2f0",
        "green": "#86d18f", "red": "#f2858d", "added": "#16301f", "removed": "#3a1b20",
    },
    "truecolor light": {
        "text": "#22272f", "dim": "#626b79", "line": "#c3c9d3", "page": "#fcfcfa", "bar": "#e9ecf1",
        "cursor": "#d3e0f7", "blue": "#1559b7", "amber": "#8a5700", "violet": "#7240b5",
        "green": "#146c2b", "red": "#b3202d", "added": "#e1f5e4", "removed": "#fde7e9",
    },
    "256 dark": {
        "text": "#e4e4e4", "dim": "#b2b2b2", "line": "#4e4e4e", "page": "#1c1c1c", "bar": "#303030",
        "cursor": "#444444", "blue": "#87d7ff", "amber": "#ffd787", "violet": "#d7afff",
        "green": "#87d787", "red": "#ffafaf", "added": "#005f00", "removed": "#5f0000",
    },
    "256 light": {
        "text": "#262626", "dim": "#585858", "line": "#c6c6c6", "page": "#ffffff", "bar": "#e4e4e4",
        "cursor": "#afd7ff", "blue": "#005faf", "amber": "#875f00", "violet": "#5f00af",
        "green": "#005f00", "red": "#af0000", "added": "#d7ffd7", "removed": "#ffd7d7",
    },
    # None of 16 colours is a tint that all the others can be read on, so a marked row has one ink.
    "standard dark": {
        "text": "#ffffff", "dim": "#aaaaaa", "line": "#555555", "page": "#000000", "bar": "#000000",
        "cursor": "#0000aa", "blue": "#55ffff", "amber": "#ffff55", "violet": "#ff55ff",
        "green": "#55ff55", "red": "#ff5555", "added": "#00aa00", "removed": "#aa0000",
        "on cursor": "#ffffff", "on added": "#000000", "on removed": "#ffffff",
    },
    "standard light": {
        "text": "#000000", "dim": "#555555", "line": "#aaaaaa", "page": "#ffffff", "bar": "#ffffff",
        "cursor": "#0000aa", "blue": "#0000aa", "amber": "#aa00aa", "violet": "#000000",
        "green": "#00aa00", "red": "#aa0000", "added": "#00aa00", "removed": "#aa0000",
        "on cursor": "#ffffff", "on added": "#000000", "on removed": "#ffffff",
    },
}  # fmt: skip


def themes(color_system: str | None) -> list[Theme]:
    """Returns the dark and the light theme for a terminal, by Rich's name for its colours."""
    system = color_system if color_system in ("256", "standard") else "truecolor"
    return [_theme(name, f"{system} {name}") for name in ("dark", "light")]


def _theme(name: str, palette: str) -> Theme:
    c = _COLOURS[palette]
    return Theme(
        name=f"onetui-{name}",
        primary=c["blue"],
        accent=c["blue"],
        foreground=c["text"],
        background=c["page"],
        surface=c["page"],
        panel=c["bar"],
        success=c["green"],
        warning=c["amber"],
        error=c["red"],
        dark=name == "dark",
        variables={
            "palette": palette,
            "border-blurred": c["line"],
            "block-cursor-background": c["cursor"],
            "block-cursor-foreground": c.get("on cursor", c["text"]),
            "scrollbar": c["line"],
            "scrollbar-background": c["page"],
        },
    )


# Meaning never rests on colour alone.
VERDICT_SIGNS = {
    Outcome.IDENTICAL: "=",
    Outcome.ROUNDING: "≈",
    Outcome.UNCHECKED: "?",
    Outcome.DIFFERENT: "≠",
}


@dataclass(frozen=True)
class Styles:
    coloured: bool
    text: Style
    dim: Style
    title: Style
    key: Style
    tab: Style  # the chosen one of several
    value: Style
    constant: Style
    attribute: Style
    good: Style
    warning: Style
    bad: Style
    added: Style
    removed: Style
    cursor: Style

    def verdict(self, outcome: Outcome) -> Style:
        if outcome is Outcome.DIFFERENT:
            return self.bad + Style(bold=True)
        return self.warning if outcome is Outcome.UNCHECKED else self.good


def styles_of(app: App[Any]) -> Styles:
    return _styles(app.current_theme.variables["palette"], not app.no_color)


@functools.cache
def _styles(palette: str, coloured: bool) -> Styles:
    c = _COLOURS[palette]

    def row(kind: str) -> Style:
        return Style(color=c.get(f"on {kind}"), bgcolor=c[kind])

    return Styles(
        coloured=coloured,
        text=Style(color=c["text"]),
        dim=Style(color=c["dim"]),
        title=Style(color=c["text"], bold=True),
        key=Style(color=c["blue"], bold=True),
        tab=Style(color=c["blue"], bold=True, reverse=True),
        value=Style(color=c["blue"]),
        constant=Style(color=c["amber"]),
        attribute=Style(color=c["violet"]),
        good=Style(color=c["green"]),
        warning=Style(color=c["amber"]),
        bad=Style(color=c["red"]),
        added=row("added"),
        removed=row("removed"),
        cursor=row("cursor") if coloured else Style(reverse=True),
    )
