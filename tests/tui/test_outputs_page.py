import numpy as np
import pytest
from PIL import Image

from onetui.formats.datasets import DataSet
from onetui.outputs.spec import OutputSpec
from onetui.samples import sample_file
from onetui.settings import Settings
from support.driving import driving

DETECTOR = """graph(%x: f32[1,16,16,3]) {
  $b: f32[1,2,4] = [[[0.0,0.0,0.5,0.5],[0.5,0.5,1.0,1.0]]]
  $s: f32[1,2,2] = [[[0.1,0.77],[0.46,0.1]]]
  %p = abs $b
  %q = abs $s
  return %p, %q
}"""


def settings_of(tmp_path, text, data, **more):
    (path := tmp_path / "model.ir").write_text(text)
    return Settings(path, DataSet.of(data), passes=(), **more)


@pytest.mark.parametrize("colour", ["", "1"])
async def test_boxes_are_named_drawn_and_saved(tmp_path, monkeypatch, colour):
    if not colour:
        monkeypatch.setenv("NO_COLOR", "1")
    (labels := tmp_path / "labels.txt").write_text("[red]dog\ncat\n")
    settings = settings_of(tmp_path, DETECTOR, sample_file("triangle.png"), labels=labels)
    async with driving(settings) as screen:
        assert "What are the outputs?" in await screen.press("V")
        assert "cannot be read as tokens" in await screen.press(*"tokens", "enter")
        text = await screen.press("V", *"boxes", "enter")
        top = text.splitlines()[1]
        assert top.startswith(" ┏ cat 0.77 ━") and "dog" not in text
        side = sum("┃" in line for line in text.splitlines()) + 1
        assert top.index("┓") == pytest.approx(2 * side + 1, abs=1)  # a square stays square
        assert "[red]dog 0.46" in await screen.press("<")
        assert "┏" not in await screen.press("h")
        await screen.press("w")
        screen.app.screen.query_one("Input").value = str(tmp_path / "a b.png")
        await screen.press("enter")
        assert Image.open(tmp_path / "a b.png").format == "PNG"
        assert "→ cat 0.77 +1 V" in await screen.press("escape")
        assert screen.screen.session.settings.outputs == OutputSpec.parse("boxes,threshold=0.45")
        assert "cat 0.770  [red]dog 0.460" in await screen.press("G")


async def test_a_heat_map_opens_on_the_nan_and_keeps_the_users_choice(tmp_path):
    array = np.ones((1, 8, 8, 5), np.float32)
    array[0, 0, 0, 1], array[0, 3, 3, 3] = 50, -1
    np.save(tmp_path / "x.npy", array)
    text = "graph(%0: f32[1,8,8,5]) {\n %1 = sqrt %0\n return %1\n}"
    async with driving(settings_of(tmp_path, text, tmp_path / "x.npy"), (120, 30)) as screen:
        assert "[0,:,:,1]" in screen.text() and "most varied" in screen.text()
        assert "[0,:,:,3]" in await screen.press("j")
        assert "channel 3 of 0..4 < >  most NaNs" in await screen.press("t")
        assert "most NaNs" not in await screen.press(">")
        await screen.press("escape", ">")
        assert "[0,:,:,4]" in await screen.press("k")
        assert "channel 4 of" in await screen.press("t")
