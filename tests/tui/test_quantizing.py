from dataclasses import replace

import onetui
from onetui.formats.datasets import DataSet
from onetui.ir import DType
from onetui.quantize.options import QuantizeOptions
from onetui.session import session_file
from onetui.session.preparing import prepare
from onetui.settings import Settings
from support.commanding import SHAPES, TRIANGLE
from support.driving import driving
from support.quantizing import DRAWINGS, UNEVEN

CALIBRATED = Settings(
    SHAPES, DataSet.of(TRIANGLE), quantize=QuantizeOptions(calibration=DataSet.of(DRAWINGS))
)
CLEAR = "ctrl+u"


async def test_a_new_user_gets_from_float_to_a_saved_int8_file(tmp_path, monkeypatch):
    (tmp_path / "data").symlink_to(DRAWINGS)
    monkeypatch.chdir(tmp_path)
    async with driving(Settings(SHAPES), (160, 50)) as screen:
        assert "Calibration data" in await screen.press("Q", "enter")
        assert "Scale pixels" in await screen.press(*"data", "enter")
        text = await screen.press("enter")
        assert "100.0% agreement" in text
        quality = screen.screen.session.quantized.quality
        assert any(
            "correct_biases" in line and quality.sqnr_text in line for line in text.splitlines()
        )
        assert "Sample 2 of 32: circle_2.png" in await screen.press("+")
        assert "Saved a.tflite" in await screen.press("ctrl+s", CLEAR, *"a.tflite", "enter")
    assert onetui.load("a.tflite").module.find_tensor("mix/relu").dtype is DType.I8


async def test_edits_are_measured_undone_and_kept_by_a_session(tmp_path):
    async with driving(CALIBRATED) as screen:
        session = screen.screen.session
        await screen.press("Q", "enter")
        await screen.press("/", *"mix/relu", "enter")
        assert "u undoes it" in await screen.press("T", *"int16", "enter")
        assert session.quantized.plan.precisions["mix/relu"].name == "int16"
        good = session.quantized.quality.sqnr_db
        await screen.press("/", *"shrink/relu", "enter")
        await screen.press("r", CLEAR, *"0..0.05", "enter")
        assert session.quantized.quality.sqnr_db < good - 10
        await screen.press("u")
        assert session.quantized.quality.sqnr_db == good
        session_file.save(session.settings, path := tmp_path / "a.onetui")
        again = prepare(session_file.load(path)).result.module
        assert onetui.Model(again).text(weights=True) == onetui.Model(session.module).text(
            weights=True
        )


async def test_the_layers_page_shows_a_range_and_searches_for_mixed_precision():
    options = replace(CALIBRATED.quantize, scheme="int8", fast=True)
    async with driving(replace(CALIBRATED, model=UNEVEN, quantize=options)) as screen:
        await screen.press("Q", "enter")
        await screen.press("Q")
        text = await screen.press("!")
        assert all(words in text for words in ("▸ parts/relu", "Float values", "32 channels"))
        text = await screen.press("m", *"25dB", "enter")
        assert "Output SQNR against file size" in text and "2 ops in" in text


async def test_a_range_of_an_int8_file_is_edited():
    async with driving(
        Settings(SHAPES.with_name("shapes_int8.tflite"), DataSet.of(TRIANGLE))
    ) as screen:
        await screen.press("/", *"shrink/relu", "enter")
        assert "triangle" in (await screen.press("r", CLEAR, *"0..6", "enter")).splitlines()[0]
        assert screen.screen.session.module.find_tensor("shrink/relu").scale > 0.02
