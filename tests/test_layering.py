"""Imports run one way."""

import ast
import subprocess
import sys

import pytest

from support import ROOT

MAY_IMPORT = {
    "kernels_cy": set(),
    "ir": set(),
    "formats": {"ir"},
    "runtime": {"ir", "kernels_cy"},
    "passes": {"ir", "formats", "runtime"},
    "workbench": {"ir", "formats", "runtime", "passes"},
    "tui": {"ir", "formats", "runtime", "passes", "workbench", "textual"},
    "cli": {"ir", "formats", "runtime", "passes", "workbench", "tui"},
}


def layer_of(module):
    top, second, *_ = [*module.split("."), ""]
    if top == "onetui":
        return second if second in MAY_IMPORT else "workbench"
    return top if top == "textual" else None


def files_of(layer):
    if layer == "workbench":
        own = (path for path in (ROOT / "onetui").rglob("*.py") if "cli" not in path.parts)
        entry_points = (ROOT / "onetui/__main__.py", ROOT / "onetui/__init__.py")
        return [path for path in own if path not in entry_points]
    return list((ROOT / ("onetui/cli" if layer == "cli" else layer)).rglob("*.py"))


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_a_layer_imports_only_from_below(layer):
    assert files_of(layer)
    for path in files_of(layer):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                used = {layer_of(prefix + alias.name) for alias in node.names}
                assert used <= {*MAY_IMPORT[layer], layer, None}, f"{path}:{node.lineno}"


def test_a_tflite_model_needs_no_slow_import():
    code = (
        "import sys, onetui, onetui.samples as s;"
        "onetui.load(s.sample_file('shapes.tflite')).optimize().model.run();"
        "print({'onnx', 'ml_dtypes', 'textual', 'google', 'ai_edge_litert'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-P", "-c", code], text=True).strip() == "set()"
