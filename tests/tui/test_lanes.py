from onetui.passes.engine.diff import Diff
from onetui.passes.engine.working import WorkingGraph
from onetui.samples import sample_file
from onetui.settings import Settings
from onetui.tui.explorer.lanes import lanes
from onetui.tui.explorer.rows import Listing
from support import model_of
from support.driving import driving

NESTED = """
graph(%0: f32[2]) {
  %1 = relu %0
  %2 = tanh %1
  %3 = add %1, %2
  %4 = add %0, %3
  return %4
}
"""


def drawn(count, rows=slice(None), first=None):
    main = model_of(NESTED).module.main
    graph = WorkingGraph(main)
    listing = Listing(graph, Diff())
    shown = [listing[index] for index in range(len(listing))][rows]
    cells = lanes(graph, shown, count, main.values.get(first))
    return ["".join(cell.sign for cell in row) for row in cells]


def test_short_skips_lie_inside_long_ones():
    assert drawn(2) == ["╭──", "├╭▸", "│├▸", "│╰▸", "╰─▸", "   "]


def test_lanes_run_off_both_ends_of_the_view():
    assert drawn(2, slice(1, 3)) == ["├╭▸", "│├▸"]


def test_the_tensor_under_the_cursor_gets_the_last_lane():
    assert drawn(1)[0] == "  "
    assert drawn(1, first=0)[:5] == ["╭─", "├▸", "│ ", "│ ", "╰▸"]


async def test_a_model_with_a_skip_connection_opens_with_lanes():
    async with driving(Settings(sample_file("residual_block.recipe"))) as screen:
        assert "╰▸  %12 = add" in screen.text()
        assert "╰▸" not in await screen.press("L")
