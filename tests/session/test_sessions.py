import json
from dataclasses import replace

import pytest

from onetui.debug.breakpoints import Breakpoint
from onetui.formats.datasets import DataSet
from onetui.session import session_file
from onetui.settings import Bookmark, Settings
from support.commanding import SHAPES, TRIANGLE, assert_refused, onetui


def test_a_session_moves_with_its_folder(tmp_path):
    def settings(folder):
        return Settings(
            folder / "a.tflite",
            DataSet.of({"image": folder / "in put.png", "rate": folder / "a=b.npy"}, "0..1"),
            {"image": (1, 3)},
            ("O0",),
            other=folder / "b.onnx",
            step=3,
            breakpoints=(Breakpoint.parse("op:add nan"),),
            bookmark=Bookmark(tensor="%3", callers=((0, 0), (1, 4, 2))),
        )

    (old := tmp_path / "old").mkdir()
    session_file.save(settings(old), old / "demo.onetui")
    assert session_file.load(old.rename(new := tmp_path / "new") / "demo.onetui") == settings(new)


def test_commands_take_a_session_and_flags_override_it(tmp_path):
    session_file.save(Settings(SHAPES, DataSet.of(TRIANGLE, "0..1")), path := tmp_path / "d.onetui")
    assert "triangle.png, resized to 32x32, range 0..1" in onetui("run", path).out
    assert onetui("dump", path).out == onetui("dump", SHAPES).out
    assert "range 0..9" in onetui("run", path, "--range", "0..9").out


def test_a_plugin_runs_only_when_the_user_names_it(tmp_path):
    plugin, ran = tmp_path / "wrong_rule.py", tmp_path / "ran"
    plugin.write_text(f"{SHAPES.with_name(plugin.name).read_text()}open({str(ran)!r}, 'w').close()")
    saved = replace(Settings(SHAPES), plugins=(plugin,))
    session_file.save(saved, path := tmp_path / "d.onetui")
    assert_refused(path, saying=f"add --plugin {plugin}")
    assert not ran.exists()
    assert onetui(path, "--plugin", plugin).status == 0
    assert ran.exists()


@pytest.mark.parametrize(
    ("fields", "saying"),
    [
        ({"onetui-session": 2}, "needs a newer onetui"),
        ({"onetui-session": None}, "not a saved session"),
        ({"step": -1}, "step cannot be -1"),
        ({"inputs": "x.png"}, "inputs cannot be"),
        ({"colour": 1}, "does not know: colour"),
        ({"arithmetic": "fast"}, "there is no arithmetic fast"),
        ({"model": "gone.tflite"}, "gone.tflite: No such file"),
    ],
)
def test_a_damaged_session_is_refused(tmp_path, fields, saying):
    content = {"onetui-session": 1, "model": str(SHAPES)} | fields
    (path := tmp_path / "d.onetui").write_text("\ufeff" + json.dumps(content))
    assert_refused(path, saying=saying)
