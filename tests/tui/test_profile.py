import csv

from onetui.samples import sample_file
from onetui.settings import Settings
from support.driving import driving


async def test_the_op_with_most_macs_is_found_and_shown_in_the_ir():
    async with driving() as screen:
        assert "Live activations only: peak" in await screen.press("$")
        text = await screen.press("s")
        assert "by macs" in text and "295k" in text.splitlines()[9]
        await screen.press("enter")
        assert screen.state.cursor.value.name == "corners/conv"
        assert "by live" in await screen.press("$", *"ssss")
        assert "by time" in await screen.press("tab")  # op types have no such column


async def test_the_reason_why_there_is_no_profile_outlasts_a_key(tmp_path):
    (path := tmp_path / "m.ir").write_text(
        "graph(%x: f32[2]) {\n %y = custom.Foo %x : f32[2]\n return %y\n}"
    )
    async with driving(Settings(path)) as screen:
        await screen.press("$")
        assert "does not know this op" in await screen.press("j")


async def test_passes_show_how_they_moved_the_totals(tmp_path):
    async with driving() as screen:
        rows = [line.split()[:2] for line in (await screen.press("$", "3")).splitlines()]
        assert ["loaded", "39"] in rows and ["fuse_activation_function", "10"] in rows
        await screen.press("w", "ctrl+u", *str(tmp_path / "ops.csv"), "enter")
    with (tmp_path / "ops.csv").open() as file:
        assert len(list(csv.DictReader(file))) == 39


async def test_the_target_opens_its_arena_and_a_buffer_leads_to_its_op():
    settings = Settings(sample_file("two_branches.recipe"), target="tflite-micro")
    async with driving(settings) as screen:
        text = await screen.press("$")
        assert "head 143,360" in text and "140 KiB ┤" in text
        await screen.press("j", "enter")
        assert screen.state.cursor.value.name == "coarse"
