"""Presses random keys in the TUI."""

from __future__ import annotations

import asyncio
import sys
from random import Random

from seeds import ROOT

from onetui.ir import Error
from onetui.settings import Settings

sys.path.append(str(ROOT / "tests"))

from support.driving import driving

# None of these starts another program, writes a file or quits.
_KEYS = [*"jjjkGlh][.,}sScbIO)(PR><z|Lwao!dDtx$i", "enter", "enter", "escape", "escape", "tab"]
_PRESSES = 12


def browse(settings: Settings, rng: Random) -> None:
    asyncio.run(_browse(settings, rng))


async def _browse(settings: Settings, rng: Random) -> None:
    failures: list[Exception] = []
    async with driving(settings, rng.choice([(80, 24), (160, 40)])) as driver:
        # The TUI would show a job's bug as a message, like any error.
        driver.screen.jobs._failed = failures.append
        for key in rng.choices(_KEYS, k=_PRESSES):
            await driver.press(key)
            if driver.app.screen is not driver.screen:  # a dialog might take keys for a file's name
                await driver.press("down", "right", "escape")
    for failure in failures:
        if not isinstance(failure, Error):
            raise failure
