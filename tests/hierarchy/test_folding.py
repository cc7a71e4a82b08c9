import re
from dataclasses import replace

import onnx
import pytest
from onnx import numpy_helper

from onetui.settings import Settings
from onetui.tui.session.bookmarks import bookmark, return_to
from support import shared_file
from support.driving import driving
from support.modules import save_layers


@pytest.fixture
def layers(tmp_path):
    return Settings(save_layers(tmp_path / "layers.onnx", 15))


def row_with(text, label):
    return next(line for line in text.splitlines() if f" {label} " in line)


async def test_a_large_model_opens_folded_and_drills_down_to_a_source_line(layers):
    async with driving(layers) as screen:
        assert "onnx." not in screen.text()
        row = row_with(screen.text(), "layers.1")
        assert " ".join(row.split()).startswith("▸ layers.1 ×15, as layers.0 7 ops 128 params")
        text = await screen.press("J", "J", "enter", "J", "enter")
        assert "model.layers.1.mlp.up  net/model.py:20" in text
        assert "x = step_20(x)" in text
        assert "▸ mlp" in await screen.press("left")
        assert "▸ layers.1 " in await screen.press("left")
        assert screen.state.cursor.row.heading.block.label == "layers.1"
        await screen.until("µs")


async def test_search_opens_the_scope_and_the_toggle_keeps_the_place(layers):
    async with driving(layers) as screen:
        assert "▾ layers.9" in await screen.press("/", *"layers.9.mlp", "enter")
        value = screen.state.cursor.value
        assert value.name == "val_66"
        assert "▸" not in await screen.press("f")
        assert screen.state.cursor.value is value
        assert "model.layers.9.mlp.up" in await screen.press("x")
        await screen.press("escape", "f")
        assert screen.state.cursor.row.heading.block.label == "layers.9"
        mark = bookmark(screen.state)
        await screen.press("g")
        return_to(screen.state, None, mark)
        assert screen.state.cursor.row.heading.block.label == "layers.9"


async def test_a_folded_row_counts_a_pass_s_changes_and_one_rewrite_is_opened(layers):
    async with driving(layers) as screen:
        assert "+7 −7" in row_with(await screen.press("]"), "layers.3")
        assert "+1 −2" in row_with(await screen.press("}"), "layers.3")
        text = await screen.press(",")
        assert "▾ layers.14" in text
        assert "act=relu" in text
        assert "▸ layers.14" in await screen.press("{", "G")


@pytest.mark.parametrize(("factor", "shown"), [(-1, r"≠ -?\d+ dB"), (float("nan"), "≠ different")])
async def test_a_folded_row_shows_the_worst_error_inside(layers, tmp_path, factor, shown):
    proto = onnx.load(layers.model)
    spoiled = proto.graph.initializer[8]
    spoiled.CopyFrom(numpy_helper.from_array(factor * numpy_helper.to_array(spoiled), spoiled.name))
    onnx.save(proto, other := tmp_path / "spoiled.onnx")
    async with driving(replace(layers, other=other)) as screen:
        text = await screen.press("escape")
        assert re.search(shown, row_with(text, "layers.4"))
        assert "≠" not in row_with(text, "layers.3")


async def test_a_model_without_scopes_says_so(tmp_path):
    (path := tmp_path / "m.ir").write_text("graph(%x: f32[2]) {\n %y = neg %x\n return %y\n}")
    async with driving(Settings(path)) as screen:
        assert "no scopes" in await screen.press("f")


@pytest.mark.parametrize("size", [(80, 24), (160, 50)])
async def test_eight_keys_reach_a_source_line_in_a_llama_s_second_mlp(size):
    async with driving(Settings(shared_file("exports/llama_dd18.onnx")), size) as screen:
        text = await screen.press(*"JJJ", "enter", *"JJJ", "enter")
        assert "layers.1.mlp.gate_proj  torch/nn/modules/linear.py:134" in text
