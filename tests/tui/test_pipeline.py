import shlex
from dataclasses import replace

import onnx

from onetui import Model, load
from onetui.formats.datasets import DataSet
from onetui.samples import SAMPLES, sample_file
from onetui.settings import Settings
from support.commanding import onetui
from support.driving import driving
from support.onnx_text import proto_of

SHARED = """graph(%0: f32[1,4]) {
    $1: f32[4,4] = random
    %14 = fully_connected %0, $1
    %15 = relu %14
    %19 = tanh %14
    return %15, %19
}"""


async def test_why_not_names_the_guard_nearest_first(tmp_path):
    (path := tmp_path / "shared.ir").write_text(SHARED)
    async with driving(Settings(path)) as screen:
        text = await screen.press("j", "j", "w")
        assert text.index("%14 has a second consumer, %19") < text.index("is not a constant")
    assert "%14 has a second consumer, %19" in onetui("opt", path, "--remarks").out


async def test_one_rewrite_applies_at_the_cursor_and_the_command_reproduces_it():
    async with driving() as screen:
        await screen.press(".", "/", *"mix/bn/mul", "enter", "a")
        await screen.press(*"fold_scale", "enter")
        state = screen.state
        assert [step.rule.name for step in state.session.steps][1:] == ["fold_scale_into_layer"]
        await screen.press("Y")
        arguments = shlex.split(screen.app.clipboard)[1:]
        assert (
            onetui("dump", "-p", "O1", *arguments).out == Model(state.session.history.module).text()
        )
        await screen.press("u")
        assert len(state.session.steps) > 20


async def test_passes_are_found_counted_switched_and_reordered():
    async with driving() as screen:
        await screen.press("p", "ctrl+a", *"fuse_pad")
        assert "4 matches" in await screen.press("space")
        await screen.press(*["backspace"] * 8, *"redundant_transpose", "space")
        await screen.press(*["backspace"] * 19, *"pad_with_conv", "<", "enter")
        names = [stage.pass_.name for stage in screen.state.session.stages]
        assert sorted(names) == ["fuse_pad_with_conv", "remove_redundant_transpose"]


async def test_a_node_shows_its_steps_and_source_ops():
    async with driving() as screen:
        text = await screen.press("}", "/", *"edges/relu", "enter", "o")
        for part in ("edges/bn/mul", "pad %", "fold_scale_into_layer", "fuse_activation"):
            assert part in text


async def test_one_key_goes_to_the_wrong_rewrite():
    wrong = replace(SAMPLES[0].settings, plugins=(sample_file("wrong_rule.py"),))
    async with driving(wrong) as screen:
        text = await screen.press("!")
        assert "≠ different" in text
        assert (
            screen.state.session.steps[screen.state.session.span.start].rule.name
            == "clamp_before_shift"
        )


async def test_any_step_saves_and_a_file_is_not_replaced_unasked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with driving() as screen:
        await screen.press(".", "ctrl+s", "enter")
        assert load("shapes.step1.tflite").module.op_count == screen.state.session.working.op_count
        assert "exists" in await screen.press("ctrl+s", "enter")


async def test_saving_shows_the_steps_that_fit_the_format(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "norm.ir").write_text(
        "onetui-ir 1\ngraph(%x: f32[2,4]) {\n%y = rms_norm %x, [2.0]\nreturn %y\n}"
    )
    async with driving(
        replace(SAMPLES[0].settings, model=tmp_path / "norm.ir", data=DataSet(), labels=None)
    ) as screen:
        assert "Saved" in await screen.press("ctrl+s", *"a.tflite", "enter")
        assert [step.pass_name for step in screen.state.session.steps] == ["decompose_for_tflite"]
        assert load("a.tflite").module.op_count == screen.state.session.working.op_count > 1


async def test_passes_that_make_graphs_can_be_chosen_again_and_undone(tmp_path):
    text = """g (bool c, float[2] x) => (float[2] y) {
        y = If(c) <then_branch = t () => (float[2] a) { a = Neg(x) },
                   else_branch = e () => (float[2] b) { b = Abs(x) }> }"""
    onnx.save(proto_of(text), path := tmp_path / "if.onnx")
    async with driving(Settings(path)) as screen:
        for keys in ((), ("{", "p", "enter"), ("u",)):
            await screen.press(*keys)
            assert "outputs identical" in await screen.press("}")
