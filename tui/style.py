"""The two themes, as the styles that panes draw with."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any

from rich.style import Style
from textual.app import App
from textual.theme import Theme

from onetui.runtime.checking.verdict import Outcome

_COLOURS = {
    "dark": {
        "text": "#d5dae3", "dim": "#838c9c", "line": "#3b4252", "page": "#15181e", "bar": "#222733",
        "cursor": "#323d55", "blue": "#7ab0f5", "amber": "#e8bd72", "violet": "#c3a2f0",
        "green": "#86d18f", "red": "#f2858d", "added": "#17291e", "removed": "#2f1b20",
    },
    "light": {
        "text": "#22272f", "dim": "#626b79", "line": "#c3c9d3", "page": "#fcfcfa", "bar": "#e9ecf1",
        "cursor": "#d3e0f7", "blue": "#1559b7", "amber": "#8a5700", "violet": "#7240b5",
        "green": "#146c2b", "red": "#b3202d", "added": "#e1f5e4", "removed": "#fde7e9",
    },
}  # fmt: skip

THEMES = [
    Theme(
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
            "border-blurred": c["line"],
            "block-cursor-background": c["cursor"],
            "block-cursor-foreground": c["text"],
            "scrollbar": c["line"],
            "scrollbar-background": c["page"],
        },
    )
    for name, c in _COLOURS.items()
]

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
    return _styles("dark" if app.current_theme.dark else "light", not app.no_color)


@functools.cache
def _styles(theme: str, coloured: bool) -> Styles:
    c = _COLOURS[theme]
    return Styles(
        coloured=coloured,
        text=Style(color=c["text"]),
        dim=Style(color=c["dim"]),
        title=Style(color=c["text"], bold=True),
        key=Style(color=c["blue"], bold=True),
        value=Style(color=c["blue"]),
        constant=Style(color=c["amber"]),
        attribute=Style(color=c["violet"]),
        good=Style(color=c["green"]),
        warning=Style(color=c["amber"]),
        bad=Style(color=c["red"]),
        added=Style(bgcolor=c["added"]),
        removed=Style(bgcolor=c["removed"]),
        cursor=Style(bgcolor=c["cursor"]) if coloured else Style(reverse=True),
    )
