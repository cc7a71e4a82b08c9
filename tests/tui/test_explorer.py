import pytest

from onetui.settings import Settings
from support.driving import driving

WIDE = (160, 50)


def written(tmp_path, text):
    (path := tmp_path / "model.ir").write_text(text)
    return Settings(path)


async def test_it_opens_on_the_ir_and_describes_the_input():
    async with driving() as screen:
        text = screen.text()
        assert sum("%" in line for line in text.splitlines()[1:19]) == 18
        assert "triangle.png → triangle" in text
        assert "range -1..1" in text


async def test_passes_and_rewrites_step_both_ways():
    async with driving(size=WIDE) as screen:
        loaded = screen.text()
        text = await screen.press(".")
        assert "rewrite 1/" in text
        assert "= identical" in text
        assert screen.state.session.steps[0].rule.explanation in text
        assert "- %" in text
        assert "pass 2/" in await screen.press("]", "]")
        assert await screen.press("[", "[") == loaded
        assert "outputs ≈ rounding" in await screen.press("}")


async def test_the_cursor_keeps_its_tensor_across_passes():
    async with driving() as screen:
        await screen.press("/", *"corners/relu", "enter")
        value = screen.state.cursor.value
        assert value.name == "corners/relu"
        await screen.press(*"]" * len(screen.state.session.stages))
        assert screen.state.cursor.value.id == value.id
        assert screen.state.cursor.row.node.op == "conv_2d"


async def test_ops_step_both_ways_and_stop_at_a_breakpoint():
    async with driving() as screen:
        await screen.press("s", "s", "S")
        assert screen.state.ops_run == 1
        text = await screen.press("j", "j", "j", "b", "g", "c")
        assert screen.state.ops_run == 4
        assert "●▶" in text
        assert "Ran to the end" in await screen.press("c")


async def test_the_tensor_pane_shows_results_and_weights():
    async with driving(size=WIDE) as screen:
        assert "▀" in screen.text()
        text = await screen.press("j", "j", "j", "right", "right")
        weights = screen.state.cursor.value
        assert weights.name == "edges/weights"
        assert f"min {weights.array.min():.4g}" in text
        assert "triangle  " in await screen.press("G")


async def test_folded_panes_come_forward_and_esc_never_quits():
    async with driving() as screen:
        assert "▀" in await screen.press("tab")
        assert "did nothing" in await screen.press("tab")
        assert "transpose" in await screen.press("escape", "escape", "escape")


async def test_help_and_the_palette_list_the_actions():
    async with driving() as screen:
        assert "Next single rewrite" in await screen.press("?")
        await screen.press("escape", "ctrl+p", *"light", "enter")
        assert not screen.app.current_theme.dark


async def test_the_diff_can_stand_side_by_side():
    async with driving(size=WIDE) as screen:
        text = await screen.press("}", "|")
        assert any("- %" in line and "│ + %" in line for line in text.splitlines())


@pytest.mark.parametrize("size", [(80, 24), WIDE, (20, 5)])
async def test_awkward_models_are_marked_not_fatal(tmp_path, size):
    text = r"""graph(%0 "[bold]in[/x]\x1b[2J": f32[batch,2]) {
        %1 = mystery %0 : f32[batch,2]
        %2 = relu %1
        return %2
    }"""
    async with driving(written(tmp_path, text), size) as screen:
        shown = screen.text() + await screen.press("c") + await screen.press(*"]].,[sSG", "tab")
        assert "\x1b" not in shown
        if size[0] >= 80:
            assert r"[bold]in[/x]\x1b[2J" in shown
            assert "f32[batch,2]" in shown
            assert "Stopped at mystery %1" in shown


async def test_without_a_model_it_offers_the_samples():
    async with driving(None) as screen:
        assert "shapes.tflite" in screen.text()
        assert "conv_2d" in await screen.press("enter")


async def test_an_action_that_refuses_says_why_from_the_palette_too():
    async with driving() as screen:
        assert "No tensor is overwritten" in await screen.press("ctrl+p", *"Restore", "enter")


async def test_a_home_folder_that_does_not_exist_is_a_message():
    async with driving() as screen:
        assert "No such file" in await screen.press("W", *"~nobody0/a.onetui", "enter")


async def test_long_named_types_are_whole_and_aligned(tmp_path):
    text = """graph(%x: f32[batch,2,sequence,8]) {
        %a = strided_slice %x, [0,0,0,0], [0,0,0,4], [1,1,1,1] end_mask=7 : f32[batch,2,sequence,4]
        %y = neg %a : f32[batch,2,sequence,4]
        return %y
    }"""
    async with driving(written(tmp_path, text)) as screen:
        rows = screen.text().splitlines()[1:5]
        assert len({row.index("f32[batch,2,sequence,") for row in rows}) == 1


async def test_a_narrow_side_by_side_diff_shows_what_changed():
    async with driving() as screen:
        text = await screen.press("]", "]", "]", "|")
        changed = [line.partition("│ +")[2] for line in text.splitlines() if "│ +" in line]
        assert len(changed) == 3
        assert all("padding=same" in line for line in changed)


async def test_the_passes_pane_takes_only_the_width_that_it_needs(tmp_path):
    text = "graph(%x: f32[2]) {\n  %y = neg %x\n  return %y\n}"
    async with driving(written(tmp_path, text), WIDE) as screen:
        assert screen.screen.passes.outer_size.width < 24
