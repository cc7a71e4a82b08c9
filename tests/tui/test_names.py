import textwrap

import pytest

from onetui.settings import Settings
from support.commanding import onetui
from support.driving import driving


def chain(number):
    links = f"activation_{number}/Relu", *(f"batch_normalization_{n}/BiasAdd" for n in range(9))
    return ";".join(f"model/{link}" for link in links)


@pytest.fixture
def models(tmp_path):
    def write(name, second):
        (tmp_path / name).write_text(
            f'graph(%0 "x": f32[64]) {{\n  %1 "{chain(11)}" = relu %0\n'
            f'  %2 "{chain(12)}" = {second} %1\n  %3 "y" = neg %2\n  return %3\n}}\n'
        )
        return tmp_path / name

    return write("a.ir", "tanh"), write("a model with another op.ir", "logistic")


def unwrapped(text):
    return "".join(text.translate(dict.fromkeys(map(ord, "│ "))).split())


async def test_the_ir_shows_short_names_and_one_key_the_full_one(models):
    async with driving(Settings(models[0])) as driver:
        text = await driver.press("j")
        assert "activation_12/Relu" in text and "model/" not in text
        assert chain(11) in unwrapped(await driver.press("x"))
        await driver.press("escape")
        assert chain(11) in unwrapped(await driver.press("y"))
        assert driver.app.clipboard == chain(11)


async def test_the_comparison_has_an_op_column_and_full_names_on_a_key(models):
    async with driving(Settings(models[0], other=models[1])) as driver:
        await driver.until("The first tensor to diverge is activation_12/Relu")
        assert "%1 activation_11/Relu  relu" in driver.text()
        assert chain(12) in unwrapped(await driver.press("x"))
        await driver.press("escape")
        assert chain(12) in unwrapped(await driver.press("y"))


def test_the_closing_sentence_fits_two_lines_and_json_keeps_full_names(models, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    lines = onetui("compare", *models).out.splitlines()
    assert "activation_12/Relu (%2, tanh)" in lines[-1] and not lines[-2]
    assert len(textwrap.wrap(lines[-1], 80)) <= 2
    assert all(len(line) <= 80 for line in lines if line.startswith(("%", "tensor")))
    assert f'"name": "{chain(12)}"' in onetui("compare", *models, "--json").out


def test_commands_take_the_short_name(models, tmp_path):
    stopped = onetui("run", models[0], "--break-on", "name:activation_12/Relu").out
    assert "Stopped at tanh %2 activation_12/Relu" in stopped
    part = onetui("extract", models[0], "--to", "activation_11/Relu", "-o", tmp_path / "part.ir")
    assert "1 op." in part.out
