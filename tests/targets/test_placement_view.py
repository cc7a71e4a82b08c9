"""The TUI shows where each op runs, at every step."""

import re
import subprocess
import sys

from onetui.runtime import oracles
from onetui.settings import Settings
from support import model_of
from support.driving import driving
from support.placing import FLOOR_BETWEEN, FOREIGN_BETWEEN, MIXED, compiled_by_vela, needs_vela


def settings_for(text, folder, **more):
    model_of(text).save(path := folder / "m.ir")
    return Settings(path, **more)


def column(screen):
    return re.findall(r"^ *(NPU|CPU|XNN\d?|✗no) +[+~]? *%\d+ = ", screen, re.M)


async def test_a_pass_moves_an_op_onto_the_target(tmp_path):
    async with driving(settings_for(FOREIGN_BETWEEN, tmp_path)) as tui:
        assert column(tui.text()) == []
        screen = await tui.press("@", *"micro", "enter")
        assert column(screen) == ["CPU", "✗no", "CPU"]
        assert re.search("tflite-micro +2 CPU, 1 unsupported", screen.splitlines()[0])
        assert "! .tflite has no such op" in screen
        assert tui.state.session.history.context.target.name == "tflite-micro"
        assert "--target tflite-micro" in tui.state.session.settings.command()
        screen = await tui.press("}")
        assert set(column(screen)) == {"CPU"} and "unsupported" not in screen
        assert "arena" in screen.splitlines()[0]
        assert column(await tui.press("{")) == ["CPU", "✗no", "CPU"]
        assert column(await tui.press("@", *"no t", "up", "enter")) == []


async def test_partitions_are_numbered(tmp_path):
    async with driving(settings_for(FLOOR_BETWEEN, tmp_path, target="litert", passes=())) as tui:
        assert column(await tui.press()) == ["XNN1", "XNN1", "CPU", "XNN2"]
        assert "CPU: 1 × floor_mod" in await tui.press("C")


@needs_vela
async def test_velas_reason_is_shown_for_the_op_under_the_cursor(tmp_path):
    async with driving(settings_for(MIXED, tmp_path, target="ethos-u55-128", passes=())) as tui:
        screen = await tui.press("g", "j")
        assert column(screen) == ["CPU", "NPU", "CPU"]
        assert "1 NPU, 2 CPU" in screen.splitlines()[0]
        assert re.search("CPU: Vela: .*Float32", screen)


async def test_a_missing_tool_is_a_message(tmp_path, monkeypatch):
    async with driving(settings_for(MIXED, tmp_path)) as tui:
        monkeypatch.setattr(oracles, "is_installed", lambda package: False)
        screen = await tui.press("@", *"u55-64", "enter")
        assert "pip install ethos-u-vela" in screen and "not checked" in screen


@needs_vela
async def test_a_compiled_file_shows_the_npus_memory(tmp_path):
    async with driving(Settings(compiled_by_vela("ethos-u55-64", tmp_path))) as tui:
        screen = await tui.press()
        assert "it was compiled for ethos-u55-64" in screen and "nothing computes" not in screen
        assert re.search(r"\d+ B scratch, \d+ B weights, \d+ B commands", screen)


def test_the_first_frame_imports_nothing_that_only_a_target_needs():
    code = (
        "import sys, onetui.tui.app, onetui.tui.keys as keys; keys.main_keys();"
        "print('onetui.targets' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-P", "-c", code], text=True) == "False\n"
