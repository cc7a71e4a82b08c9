import re
import textwrap
from pathlib import Path

import pytest

from onetui.samples import sample_file
from onetui.settings import Settings
from support.driving import driving
from support.scoped import layered

RESIDUAL = """graph(%0 "x": f32[1,4]) {
  %1 = neg [1.0, 2.0, 3.0, 4.0]
  %2 = tanh %0
  %3 = mul %2, %1
  %4 = add %0, %3
  %5 = relu %4
  return %5
}
"""
DRAWING = """\
  ┌─────────┐
  │ input x │
  └────┬────┘
       │ f32[1,4]
╭──────┤
│ ┏━━━━▼━━━━┓
│ ┃ tanh %2 ┃
│ ┗━━━━┯━━━━┛
│      │ f32[1,4]
│ ╭────▼────╮
│ │ mul %3  │
│ ╰────┬────╯
│      │ f32[1,4]
╰───╮  │
  ╭─▼──▼────╮
  │ add %4  │
  ╰────┬────╯
       │ f32[1,4]
  ╭────▼────╮
  │ relu %5 │
  ╰────┬────╯
       │ f32[1,4]
 ┌─────▼─────┐
 │ output %5 │
 └───────────┘"""


@pytest.fixture
def model(tmp_path):
    def written(text, **settings):
        (tmp_path / "m.ir").write_text(text, encoding="utf-8")
        return Settings(tmp_path / "m.ir", **settings)

    return written


def cursor(text):
    return " | ".join(" ".join(line.split()) for line in re.findall("┃(.*?)┃", text))


async def test_ops_are_boxes_and_weights_are_not(model):
    async with driving(model(RESIDUAL), (60, 30)) as tui:
        text = await tui.press("v", "j")
        body = "\n".join(line.rstrip() for line in text.splitlines()[1:-3])
        assert textwrap.dedent(body).strip("\n") == DRAWING


async def test_the_main_cursor_follows_and_a_pass_is_marked(model):
    async with driving(model(RESIDUAL), (80, 30)) as tui:
        assert cursor(await tui.press("v", "G", "k")) == "relu %5"
        text = await tui.press("}")
        assert cursor(text) == "+ add relu %5 | - add, relu"
        assert cursor(await tui.press("c", "c")).endswith("| identical")
        assert cursor(await tui.press("g", "n")).startswith("+ add relu")
        assert cursor(await tui.press("k")) == "mul %3"
        await tui.press("escape")
        assert str(tui.state.cursor.value) == "%3"


async def test_blocks_open_and_close_as_in_the_main_view(model):
    async with driving(model(layered(3, 40))) as tui:
        assert cursor(await tui.press("v", "g", "j", "j")) == "▸ layer1 40 ops ×3"
        assert cursor(await tui.press("enter", "j")) == "sin %42"
        assert cursor(await tui.press("enter")).startswith("▸ layer1")
        await tui.press("escape")
        assert tui.state.cursor.row.heading.block.label == "layer1"
        assert cursor(await tui.press("v", "f")) == "tanh %41"


async def test_only_the_neighbourhood_of_the_cursor_is_laid_out(model):
    async with driving(model(layered(1, 300))) as tui:
        assert cursor(await tui.press("v", "g", *["pagedown"] * 14)) == "sin %70"
        assert len(tui.app.screen.view.drawing.boxes) < 50
        assert cursor(await tui.press("/", *"op250", "enter")) == "tanh %251"


async def test_each_colouring_is_also_in_words():
    settings = Settings(Path(sample_file("shapes_int8.tflite")), target="tflite-micro")
    async with driving(settings.compared_with(str(sample_file("shapes.tflite")))) as tui:
        await tui.press("escape", "v", "G", "k", "k")
        assert re.search(r"[µm]s <?\d+%$", cursor(await tui.press("c")))
        assert re.search(r"\d dB$", cursor(await tui.press("c")))
        assert cursor(await tui.press("c")).endswith("| CPU")


async def test_a_called_graph_opens_and_names_stay_text(model):
    text = """graph @0(%c "[b]画像\\u001b": bool[1], %x: f32[2]) {
      %y = if %c, %x then=@1 otherwise=@1 : f32[2]
      return %y
    }
    graph @1(%a: f32[2]) {
      %b = tanh %a
      return %b
    }"""
    async with driving(model(text)) as tui:
        shown = await tui.press("v", "g")
        assert "input [b]画像" in cursor(shown)
        assert "\x1b" not in shown
        assert "tanh" in await tui.press("j", "enter")
        assert cursor(await tui.press("backspace")).startswith("if ")
