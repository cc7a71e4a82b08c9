"""Keys that arrive together, as they do over SSH or while the program is busy.

Textual hands each key at once to whatever has the focus. The letters after a `/` would then be
commands of the main screen, and a second Esc would go to a dialog that the first has closed.
"""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable

from textual import events
from textual.app import App
from textual.message_pump import MessagePump
from textual.widgets import Input

_MOVES = frozenset(("up", "down", "left", "right", "pageup", "pagedown", *"hjkl"))


class Typeahead:
    """Holds each key back until the one before it has had its effect."""

    def __init__(self, app: App[None], deliver: Callable[[events.Event], Awaitable[None]]) -> None:
        self._app, self._deliver = app, deliver
        self._events: asyncio.Queue[events.Event] = asyncio.Queue()
        self._undone = 0

    @property
    def idle(self) -> bool:
        return not self._undone

    def add(self, event: events.Event) -> None:
        self._undone += 1
        self._events.put_nowait(event)

    async def run(self) -> None:
        await self._settle()
        settled = True
        while True:
            plain = self._is_plain(event := await self._events.get())
            if not (plain or settled):
                await self._settle()
            await self._deliver(event)
            if settled := not plain:
                await self._settle()
            self._undone -= 1

    def _is_plain(self, event: events.Event) -> bool:
        """Such keys open and close nothing, so a run of them need not wait for each frame."""
        if not isinstance(event, events.Key):
            return False
        if self._app.screen.is_modal:
            return isinstance(self._app.focused, Input) and (event.character or "").isalnum()
        return event.key in _MOVES

    async def _settle(self) -> None:
        """Waits until a key, the messages that it causes and any new screen have been handled."""
        app, before = self._app, None
        for rounds in range(8):
            if rounds >= 2 and before == (app.screen, app.focused):
                return
            before = app.screen, app.focused
            for node in (*(app.focused or app.screen).ancestors_with_self, *app.screen_stack):
                await _drained(node)


async def _drained(pump: MessagePump) -> None:
    reached = asyncio.get_running_loop().create_future()
    if pump.call_later(reached.set_result, None):
        ended = () if isinstance(pump, App) else (pump.task,)  # a closing widget drops its queue
        await asyncio.wait((reached, *ended), return_when=asyncio.FIRST_COMPLETED)
