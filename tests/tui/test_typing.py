"""Keys that come faster than the TUI can answer them, and keys at random."""

from textual import events

from onetui.samples import SAMPLES, sample_file
from support.driving import driving
from support.monkey import monkey


async def at_once(screen, *keys):
    for key in keys:
        screen.app.post_message(events.Key(key, key if len(key) == 1 else None))
    return await screen.press()


async def test_keys_typed_ahead_reach_the_dialog_that_the_first_one_opens():
    async with driving() as screen:
        await at_once(screen, *"/shrink/relu", "enter", "?", "escape", "escape", "b")
        assert screen.state.cursor.value.name == "shrink/relu"
        assert screen.app.screen is screen.screen and len(screen.state.session.breakpoints) == 1
        assert "No tensor is overwritten" in await at_once(screen, "ctrl+p", *"restore", "enter")
        assert "~no such user" in await at_once(screen, "i", *"~no such user", "enter")


async def test_choosing_what_to_compare_with_keeps_the_breakpoints():
    async with driving() as screen:
        await at_once(screen, *"jjjbd", *str(sample_file("shapes_int8.tflite")), "enter")
        await screen.until("The first tensor to diverge")
        assert "●" in await screen.press("escape")
        assert screen.state.session.settings.other.name == "shapes_int8.tflite"


async def test_random_keys_raise_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    await monkey(SAMPLES[2].settings, seed=1, rounds=30, patch=monkeypatch)
