"""Imports run one way, also inside functions and between the packages inside onetui/."""

import ast
import graphlib
import subprocess
import sys

import pytest

from support import ROOT

# Each may import those before it.
ORDER = [
    "kernels_cy",
    "ir",
    "formats",
    "runtime",
    "passes",
    "tensors.regions",
    "tensors.statistics",
    "wording",
    "tensors",
    "outputs",
    "debug",
    "profile",
    "hierarchy",
    "quantize",
    "settings",
    "samples",
    "compare",
    "targets",
    "graph",
    "session",
    "export",
    "evaluate",
    "stream",
    "learn",
    "model",
    "ops",
    "tui",
    "api",
    "cli",
    "deferring",
    "__init__",
    "__main__",
]
NEVER = {"ir": {"kernels_cy"}, "formats": {"kernels_cy"}, "runtime": {"formats"}}
FOLDERS = ("kernels_cy", "ir", "formats", "runtime", "passes", "samples", "tui", "onetui")


def module_name(path):
    parts = [part for part in path.relative_to(ROOT).with_suffix("").parts if part != "__init__"]
    return ".".join(parts if parts[0] == "onetui" else ["onetui", *parts])


FILES = {module_name(path): path for folder in FOLDERS for path in (ROOT / folder).rglob("*.py")}


def imports(module, for_types):
    """The names that a module imports, at any depth. Those for type checking only if asked for."""
    pending = [ast.parse(FILES[module].read_text(encoding="utf-8"))]
    for node in pending:
        if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING" and not for_types:
            continue
        pending += ast.iter_child_nodes(node)
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                name = f"{node.module}.{alias.name}"
                yield name if name in FILES else node.module


def package_of(module):
    inner = module.removeprefix("onetui").removeprefix(".") or "__init__"
    return inner if inner in ORDER else inner.partition(".")[0]


@pytest.mark.parametrize("package", ORDER)
def test_a_package_imports_only_from_below(package):
    allowed = set(ORDER[: ORDER.index(package) + 1]) - NEVER.get(package, set())
    modules = [module for module in FILES if package_of(module) == package]
    assert modules
    for module in modules:
        for name in imports(module, for_types=True):
            top = name.partition(".")[0]
            assert top != "onetui" or package_of(name) in allowed, f"{module} imports {name}"
            assert top != "textual" or package == "tui", f"{module} imports {name}"


def test_every_package_has_its_place():
    assert {package_of(module) for module in FILES} == set(ORDER)


def test_no_import_inside_a_function_hides_a_cycle():
    graph = {name: set(imports(name, for_types=False)) & FILES.keys() - {name} for name in FILES}
    assert set(graphlib.TopologicalSorter(graph).static_order()) == FILES.keys()


def test_a_tflite_model_needs_no_slow_import():
    code = (
        "import sys, onetui, onetui.samples as s;"
        "onetui.load(s.sample_file('shapes.tflite')).optimize().model.run();"
        "print({'onnx', 'ml_dtypes', 'textual', 'google', 'ai_edge_litert'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-P", "-c", code], text=True).strip() == "set()"
