import sys

import numpy as np

from onetui.session import session_file
from onetui.session.watching import Watcher
from support.driving import driving
from support.looping import LOOP, written

CHAIN = """graph(%0 "x": f32[32]) {
  $1: f32[32] = random
  %2 "scaled" = mul %0, $1
  %3 "no_op" = add %2, 0.0
  %4 "y" = relu %3
  %5 "z" = add %4, %2
  return %5
}"""


async def answer(screen, key, text):
    await screen.press(key)
    screen.app.screen.query_one("Input").value = str(text)
    return await screen.press("enter")


def output(screen):
    return screen.state.traces().outputs()[0]


def edit_with(monkeypatch, tmp_path, old, new):
    (script := tmp_path / "editor.py").write_text(
        "import sys, pathlib; path = pathlib.Path(sys.argv[1])\n"
        f"path.write_text(path.read_text().replace({old!r}, {new!r}))"
    )
    monkeypatch.setenv("VISUAL", f"{sys.executable} -S {script}")


async def test_a_nan_is_hunted_through_a_loop_and_the_place_is_saved(tmp_path):
    async with driving(written(tmp_path)) as screen:
        assert "in while %1 body, iteration 1" in await screen.press("I")
        assert "in while %1 cond, iteration 2" in await screen.press(*"ssssss")
        assert "in while" not in await screen.press("O")
        await answer(screen, "B", "nan")
        assert "Ran to the end" in await screen.press("c")
        assert "Stopped at div %25 one in while %1 body, iteration 4" in await screen.press("c")
        assert "iteration 3" in await screen.press("P", "(")
        assert screen.screen.tensor.found.array == -1
        await answer(screen, "W", tmp_path / "demo.onetui")
    async with driving(session_file.load(tmp_path / "demo.onetui")) as screen:
        assert "iteration 3" in screen.text()
        assert screen.screen.tensor.found.array == -1
        assert "iteration 4: 1 of 1 element is NaN" in await screen.press("c")


async def test_jumps_overwrites_inputs_and_pieces(tmp_path):
    np.save(ones := tmp_path / "ones.npy", np.ones(32))
    async with driving(written(tmp_path, CHAIN)) as screen:
        await screen.press("R", "R", "down", "enter")
        assert screen.state.cursor.value.name == "z"
        await screen.press("backspace")
        assert "%2 overwritten" in await answer(screen, "m", ones)
        assert (output(screen) == 2).all()
        assert "outputs identical" in await screen.press("}")
        assert "overwritten" not in await screen.press("M")
        assert "input: random" in await answer(screen, "i", tmp_path / "gone.npy")
        assert "gone.npy: No such file" in screen.screen.note.message.plain
        assert "input: ones.npy" in await answer(screen, "i", ones)
        weights = screen.state.session.module.main.values[1].array
        assert np.array_equal(output(screen), np.maximum(weights, 0) + weights)
        assert (screen.state.session.history.arrays[0] == 1).all()
        await screen.press("E")
        assert "Wrote 1 op" in await answer(screen, "enter", tmp_path / "piece.tflite")


async def test_an_edit_keeps_weights_and_cursor_and_a_bad_one_the_model(tmp_path, monkeypatch):
    async with driving(written(tmp_path, CHAIN)) as screen:
        await screen.press("j", "j", "j")
        scaled = screen.state.traces().of(0).tensor(screen.state.session.module.main.values[2])
        edit_with(monkeypatch, tmp_path, "relu %3", "abs %33")
        text = await screen.press("e")
        assert "line 10: %33 is not defined" in text
        assert "= relu %3" in text
        edit_with(monkeypatch, tmp_path, "%33", "%3")
        assert "model.ir edited" in await screen.press("e", "enter")
        assert screen.state.cursor.row.node.op == "abs"
        assert screen.state.session.steps
        assert np.array_equal(output(screen), abs(scaled) + scaled)
        await answer(screen, "W", tmp_path / "demo.onetui")
    assert (tmp_path / "model.ir").read_text() == CHAIN
    assert "abs" in session_file.load(tmp_path / "demo.onetui").model.read_text()


async def test_watching_follows_a_renumbered_model(tmp_path):
    async with driving(settings := written(tmp_path, CHAIN, watch=True)) as screen:
        await screen.press("j", "j", "j", "}")
        settings.model.write_text(CHAIN.replace("%4", "%9").replace("relu", "tanh"))
        for _ in range(200):
            if "Reloaded model.ir" in await screen.press():
                break
            await screen.pilot.pause(0.05)
        assert str(screen.state.cursor.row.node) == "tanh %9"
        assert screen.state.session.span


def test_a_file_is_reloaded_once_its_writer_pauses(tmp_path):
    watcher = Watcher(settings := written(tmp_path))
    settings.model.unlink()
    assert watcher.changes() == watcher.changes() == []
    settings.model.write_text(LOOP + "\n")
    assert [watcher.changes() for _ in range(3)] == [[], [settings.model], []]
