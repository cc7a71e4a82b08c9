import threading
from dataclasses import replace

import numpy as np
import pytest

from onetui.formats.datasets import DataSet
from onetui.ir import DType, Quantization, constant
from onetui.samples import sample_file
from onetui.settings import Settings
from support.driving import driving

INT8 = Settings(sample_file("shapes_int8.tflite"), DataSet.of(sample_file("triangle.png")))


def holding(tmp_path, body):
    (path := tmp_path / "model.ir").write_text(body)
    return Settings(path)


async def test_a_quantized_layer_in_every_view(tmp_path):
    async with driving(INT8) as screen:
        await screen.press("j", "j", "t")
        stored = screen.app.screen.scene.tensor.array
        index = np.unravel_index(stored.argmax(), stored.shape)
        assert f"[{','.join(map(str, index))}] = {stored.max()} →" in await screen.press("+")
        text = await screen.press("enter")
        assert "the accumulator" in text
        assert f"= The kernel stored {stored.max()} too" in text
        assert "-128 -128" in await screen.press("escape", "v")
        assert "quantization range -128..127" in await screen.press("5")
        assert f"▾{index[3]}" in await screen.press("3")
        assert f"{int(stored.max()) + 128} LSB" in await screen.press("6")
        assert "not an image" in await screen.press("4")
        assert "outside the shape" in await screen.press(":", *"9", "enter")
        await screen.press("w", "enter")
        screen.app.screen.query_one("Input").value = str(tmp_path / "a b.npy")
        await screen.press("enter")
        np.testing.assert_array_equal(np.load(tmp_path / "a b.npy"), stored)
        assert "⌊(32 + 1 + 1 − 3) / 1⌋ + 1 = 32" in await screen.press("escape", "x")


async def test_without_colour_a_nan_is_found_and_marked(tmp_path, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    array = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    array[1, 2, 0] = -1
    np.save(tmp_path / "x.npy", array)
    settings = holding(tmp_path, "graph(%0: f32[2,3,4]) {\n %1 = sqrt %0\n return %1\n}")
    async with driving(replace(settings, data=DataSet.of(tmp_path / "x.npy"))) as screen:
        await screen.press("j", "enter")
        assert "[1,2,0] = nan" in await screen.press("n")
        assert "No breakdown here: sqrt computes %1" in await screen.press("7")
        assert "!!" in await screen.press("2")
        assert "! 1 not finite" in await screen.press("6")


async def test_the_difference_from_before_a_rewrite_and_from_a_pair():
    settings = replace(INT8, model=sample_file("shapes.tflite"), other=INT8.model)
    async with driving(settings, (120, 30)) as screen:
        await screen.press("escape", "G", "t")
        assert "No rewrite is displayed" in await screen.press("r")
        assert "minus pair" in await screen.press("d")
        scene = screen.app.screen.scene
        assert scene.shown.array.min() < -0.1  # the int8 sample prefers another class
        np.testing.assert_array_equal(
            scene.shown.array, scene.tensor.array - scene.other.tensor.array
        )
        await screen.press("escape", "}", "G", "t")
        assert "minus before" in await screen.press("r")
        assert np.abs(screen.app.screen.scene.shown.array).max() < 1e-5


def awkward():
    ramp = np.arange(-8, 7)
    yield constant(np.float32(1.5))
    yield constant(np.zeros((2, 0), np.float32))
    yield constant(np.array([[b"a\x1b[2J", b"[bold]"], [b"", b"\xff"]], object))
    yield constant((ramp * (1 + 2j)).astype(np.complex64))
    yield constant(ramp.reshape(1, 3, 1, 5, 1) > 0)
    yield constant(ramp.reshape(3, 5).astype(DType.BF16.numpy))
    yield constant(np.array([1e308, -1e308, np.inf]))
    yield constant(np.full((3, 2, 2), np.nan, np.float32))
    yield constant(np.array([2**63 - 1, -(2**63)]))
    yield constant(
        ramp[:12].reshape(3, 4).astype(DType.I4.numpy), Quantization([1] * 6, None, 1, 2)
    )


@pytest.mark.parametrize("size", [(80, 24), (20, 5)])
async def test_every_view_draws_any_tensor(size):
    from onetui.tui.tensors.keys import VIEWS
    from onetui.tui.tensors.page import Viewer
    from onetui.tui.tensors.viewed import Viewed

    async with driving(INT8, size) as screen:
        for value in awkward():
            viewed = Viewed(value, None, screen.state.traces(), screen.state.graph_id)
            viewer = Viewer(screen.state, viewed, viewed.tensor(threading.Event()))
            await screen.app.push_screen(viewer)
            await screen.pilot.pause()
            for kind in VIEWS[:-1]:
                viewer.show(kind)
                viewer.attempt(lambda: viewer.move(99, 99))  # noqa: B023
                drawn = "".join(line.plain for part in viewer.query("Part") for line in part.lines)
                assert drawn
                assert "\x1b" not in drawn
                if value.array.size and kind is VIEWS[0]:
                    assert "here:" not in drawn
            await screen.app.pop_screen()
