"""What the command does to its own process, which the tests that call `main` never see."""

import subprocess
import sys

import onnx
import pytest

from onetui.samples import sample_file
from support.onnx_text import proto_of

# A plug-in with a file that it never closes. At the exit, it says whether ml_dtypes has run.
PLUGIN = """
import atexit, sys
from onetui.passes import Op, rule

log = open(__file__ + ".log", "w")
atexit.register(lambda: log.write(str("ml_dtypes._finfo" in sys.modules)))

@rule(Op("neg"))
def never(m):
    m.decline("it is only here for its file")
"""


def python(*arguments, cwd=None):
    return subprocess.check_output([sys.executable, *map(str, arguments)], text=True, cwd=cwd)


def test_a_deferred_module_runs_once_and_only_when_it_is_read(tmp_path):
    (tmp_path / "slow.py").write_text("print('runs')\nanswer = 42\n")
    code = (
        "from onetui.deferring import defer_imports; defer_imports(['slow']);"
        "import slow; import slow; print('imported');"
        "from slow import answer; print(answer, slow.answer, hasattr(slow, 'other'))"
    )
    assert python("-c", code, cwd=tmp_path).splitlines() == ["imported", "runs", "42 42 False"]


@pytest.mark.parametrize(("to", "is_loaded"), [("DOUBLE", False), ("BFLOAT16", True)])
def test_only_a_narrow_type_loads_ml_dtypes(to, is_loaded, tmp_path):
    number = onnx.TensorProto.DataType.Value(to)
    body = f"c = Cast<to={number}>(x) y = Cast<to=1>(c)"
    onnx.save(
        proto_of(f"g (float[2] x) => (float[2] y) {{ {body} }}"), model := tmp_path / "m.onnx"
    )
    (plugin := tmp_path / "rules.py").write_text(PLUGIN)
    saved = tmp_path / "out.onnx"
    python("-P", "-m", "onetui", "opt", model, "-p", "simplify", "--plugin", plugin, "-o", saved)
    assert (tmp_path / "rules.py.log").read_text() == str(is_loaded)


def test_all_output_arrives_although_the_command_exits_at_once():
    text = python("-P", "-m", "onetui", "dump", sample_file("shapes.tflite"))
    assert text.rstrip().endswith("}")
