from types import SimpleNamespace

from onetui.passes import plugins
from onetui.samples import sample_file, wrong_rule
from support.commanding import SHAPES, assert_refused, onetui

WRONG = sample_file("wrong_rule.py")


def test_a_broken_guarantee_exits_with_1_and_saves_nothing_unless_forced(tmp_path):
    arguments = "opt", SHAPES, "--plugin", WRONG, "-o", (saved := tmp_path / "out.tflite")
    status, out, _ = onetui(*arguments)
    assert (status, saved.exists()) == (1, False)
    assert "clamp_before_shift changed values" in out
    assert (onetui(*arguments, "--force").status, saved.exists()) == (1, True)


def test_a_rule_that_raises_is_reported(tmp_path):
    (path := tmp_path / "my rules.py").write_text(
        "from onetui.passes import Op, rule\n@rule(Op('softmax'))\ndef oops(m):\n    return 1 / 0\n"
    )
    (failure,) = onetui("opt", SHAPES, "--plugin", path, "--json").json["failures"]
    assert "oops failed on softmax" in failure


def test_a_plugin_that_does_not_load_is_one_line(tmp_path):
    (path := tmp_path / "rules.py").write_text("\nimport nothing_of_this_name\n")
    assert_refused("opt", SHAPES, "--plugin", path, saying="line 2: ModuleNotFoundError")


def test_an_entry_point_adds_passes(monkeypatch, request):
    entry = SimpleNamespace(name="mine", load=lambda: wrong_rule)
    monkeypatch.setattr("importlib.metadata.entry_points", lambda group: [entry])
    plugins.installed_passes.cache_clear()
    request.addfinalizer(plugins.installed_passes.cache_clear)
    assert "clamp_before_shift" in onetui("passes").out
    assert onetui("opt", SHAPES, "-p", "clamp_before_shift").status == 1


def test_passes_show_a_real_before_and_after():
    out = onetui("passes", "fuse_activation_function").out
    assert "- %" in out
    assert "act=relu" in out


def test_a_rule_that_passes_none_to_compiled_code_is_reported(tmp_path):
    (path := tmp_path / "rules.py").write_text(
        "from onetui.passes import Op, rule\n"
        "@rule(Op('softmax'))\n"
        "def oops(m):\n"
        "    return m.graph.producer(m.root.optional(5)).output\n"
    )
    (failure,) = onetui("opt", SHAPES, "--plugin", path, "--json").json["failures"]
    assert "oops failed on softmax" in failure
