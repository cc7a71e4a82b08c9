"""Random keys, clicks and sizes in the TUI. It writes files in the working directory.

For a long run, from an empty directory, with tests/ in PYTHONPATH:
    python -m support.monkey SEED ROUNDS MODEL [OTHER]
"""

import asyncio
import sys
from pathlib import Path
from random import Random

from textual import events

from onetui.ir import Error
from onetui.settings import Settings
from onetui.tui.explorer.screen import Explorer
from onetui.tui.keys import main_keys
from onetui.tui.widgets.action_screen import ActionScreen
from onetui.tui.widgets.dialogs import Question
from onetui.tui.widgets.page import Page
from support.driving import driving

_SIZES = ((80, 24), (160, 50), (120, 30), (40, 10), (20, 5))
_DIALOG_KEYS = ("enter", "enter", "escape", "down", "down", "up", " ", "ctrl+a", ">", "e", "nan")
_ANSWERS = ("", "", "0", "0,1,2", "conv", "[b]x[/", "random", "zeros", "a.npy", "a.ir", "a.json")


def _burst(screen, rng):
    """Keys that come with no pause. No slash starts an answer, so files stay in the directory."""
    if isinstance(screen, Question):
        return [*rng.choice(_ANSWERS), "enter"]
    keys = _DIALOG_KEYS
    if isinstance(screen, Explorer | Page):
        declared = screen.KEYS if isinstance(screen, Page) else main_keys()
        keys = [action.keys[0] for action in declared if action.keys and "/" not in action.keys]
        if isinstance(screen, Explorer):
            keys += ["t", "t", "j", "j", "j", "]"] * 2
    words = rng.choices(keys, k=rng.choice((1, 1, 2, 4)))
    return [key for word in words for key in (word if word == "nan" else [word])]


async def monkey(settings, seed, rounds, patch, log=lambda *what: None):
    """Raises whatever a key raises, or whatever bug a job would show as a message."""
    rng, bugs = Random(seed), []

    def noted(screen, error, report=ActionScreen.report):
        bugs.extend([] if isinstance(error, Error) else [error])
        report(screen, error)

    patch.setattr(ActionScreen, "report", noted)
    patch.setenv("VISUAL", "true")
    async with driving(settings) as driver:
        app, pilot = driver.app, driver.pilot
        patch.setattr(app, "exit", lambda: None)
        for _ in range(rounds):
            if (dice := rng.random()) < 0.05:
                log("resize", size := rng.choice(_SIZES))
                await pilot.resize_terminal(*size)
            elif dice < 0.15:
                log("click", place := tuple(map(rng.randrange, app.size)))
                await pilot.click(offset=place, times=rng.choice((1, 2)))
            else:
                log(type(app.screen).__name__, keys := _burst(app.screen, rng))
                for key in keys:
                    app.post_message(events.Key(key, key if len(key) == 1 else None))
            await (driver.press() if rng.random() < 0.3 else driver.typed())
            driver.text()
            if bugs:
                raise bugs[0]


if __name__ == "__main__":
    import pytest

    seed, rounds, model, *other = sys.argv[1:]
    if any(Path().iterdir()):
        sys.exit("Run this in an empty directory.")
    opened = Settings(Path(model), other=Path(other[0]) if other else None)
    asyncio.run(monkey(opened, int(seed), int(rounds), pytest.MonkeyPatch(), print))
