"""Ctrl+S."""

from dataclasses import replace

from onetui import load
from onetui.samples import SAMPLES, sample_file
from onetui.settings import Settings
from support.driving import driving


async def test_a_wrong_rule_blocks_the_save_until_it_is_forced(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = replace(SAMPLES[0].settings, plugins=(sample_file("wrong_rule.py"),))
    async with driving(settings) as screen:
        shown = await screen.press("}", "ctrl+s", *"a.tflite", "enter")
        assert "clamp_before_shift changed values" in shown and "Save it anyway" in shown
        await screen.press("enter")
        assert not list(tmp_path.iterdir())
        await screen.press("ctrl+s", *"a.tflite", "enter")
        assert "Saved a.tflite without checks" in await screen.press("down", "enter")
        assert load("a.tflite").module.op_count == screen.state.session.working.op_count


async def test_a_notice_is_shown(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (path := tmp_path / "net.ir").write_text(
        'metadata "model_control_dependencies" = b"1"\n'
        "graph(%x: f32[2]) {\n%y = neg %x\nreturn %y\n}"
    )
    async with driving(Settings(path)) as screen:
        shown = await screen.press("ctrl+s", *"a.tflite", "enter")
        assert "Saved" in shown and "model_control_dependencies was dropped" in " ".join(
            shown.split()
        )
