"""Drives the TUI through Textual's pilot."""

import contextlib

from onetui.samples import SAMPLES
from onetui.session.loaded import LoadedModel
from onetui.session.session import Session
from onetui.tui.app import OneTui
from onetui.tui.widgets.key_bar import KeyBar


class Driver:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app
        self.screen = pilot.app.screen

    @property
    def state(self):
        return self.screen.state

    async def press(self, *keys):
        """Presses keys, waits for the work that they start, and returns what is on the screen."""
        await self.pilot.press(*keys)
        await self.typed()
        while any(hasattr(s, "jobs") and not s.jobs.idle for s in self.app.screen_stack):
            await self.pilot.pause(0.01)
        while any(bar.busy for bar in self.app.screen.query(KeyBar)):
            await self.pilot.pause(0.01)
        await self.pilot.pause()
        return self.text()

    async def typed(self):
        await self.pilot.pause()
        while not self.app.typeahead.idle and self.app.is_running:
            await self.pilot.pause()

    async def until(self, wanted):
        """Waits until `wanted` is displayed, for work that another screen has started."""
        for _ in range(1000):
            if wanted in self.text():
                return
            await self.pilot.pause(0.01)
        raise AssertionError(f"no {wanted!r} in\n{self.text()}")

    def text(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())


@contextlib.asynccontextmanager
async def driving(settings=SAMPLES[0].settings, size=(80, 24)):
    app = OneTui(settings and Session(LoadedModel.open(settings)))
    async with app.run_test(size=size) as pilot:
        await pilot.pause()
        driver = Driver(pilot)
        await driver.press()
        yield driver
