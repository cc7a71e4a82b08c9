import threading

import numpy as np

from onetui import Model
from onetui.samples import SAMPLES, sample_file
from onetui.session.loaded import LoadedModel
from onetui.session.session import Session
from onetui.settings import Settings
from support.driving import driving

INT8 = next(sample for sample in SAMPLES if sample.other).settings


async def test_two_models_open_on_the_fault_and_enter_shows_it_in_the_ir():
    async with driving(INT8) as driver:
        text = await driver.press()
        assert "The first tensor to diverge is shrink/relu" in text
        assert "▲≠" in text
        assert "it is a step towards edges/relu" in await driver.press("tab")
        assert "type: i8[1,8,8,16]" in await driver.press("tab")
        await driver.press("tab", "j", "enter")
        assert driver.state.cursor.value.name == "mix/relu"
        await driver.press("g", "D")
        await driver.until("25% of them")
        assert driver.state.cursor.value.name == "shrink/relu"
        await driver.until("op ≠ different")


async def test_d_asks_what_to_compare_with():
    async with driving() as driver:
        assert "Compare with" in await driver.press("d")
        assert "no runtime or file nope" in await driver.press(*"nope", "enter")
        await driver.press("d")
        driver.app.focused.value = str(INT8.model)
        await driver.press("enter")
        await driver.until("The first tensor to diverge is shrink/relu")


def test_a_paired_tensor_comes_in_real_values_and_this_side_s_layout():
    session = Session(LoadedModel.open(Settings(sample_file("shapes.onnx"), other=INT8.model)))
    named = {value.name: value for value in session.module.main.values.values()}
    ours = Model(session.module).run(session.loaded.named_arrays)["edges/relu"]
    theirs = session.paired_tensor(named["edges/relu"])(threading.Event())
    np.testing.assert_allclose(theirs, ours, atol=0.03)
    assert session.paired_tensor(named["edges/conv"])(threading.Event()) is None
