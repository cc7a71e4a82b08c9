"""The rewrites that a model needs before a file format can hold it."""

from __future__ import annotations

from pathlib import Path

from onetui.formats.tflite.fitting import can_hold
from onetui.ir import Module
from onetui.model import History as RewriteHistory
from onetui.passes import catalogue
from onetui.passes.engine.profile_data import PROFILE_PASS


def flat_format(path: Path) -> str | None:
    """The name of a file's format, if it holds core ops only."""
    name = path.suffix.lower().removeprefix(".")
    return name if name in ("tflite", "circle", "recipe") else None


def has_onnx_ops(module: Module) -> bool:
    return any(n.is_onnx for n in module.nodes())


def fitting_passes(module: Module, path: Path) -> list[str]:
    """Those that do in visible steps what saving to `path` would do unseen."""
    format, names = flat_format(path), []
    if format and has_onnx_ops(module):
        names += ["lower_onnx", "fold_constants"]
    if format == "tflite" and not all(can_hold(format, node) for node in module.nodes()):
        names.append("decompose_for_tflite")
    return names


def fitted_to(history: RewriteHistory, path: Path) -> RewriteHistory:
    """With further steps for the ops that the format of `path` cannot hold."""
    if not (names := fitting_passes(history.module, path)):
        return history
    profiling = [pass_ for pass_ in history.passes if pass_.name == PROFILE_PASS]
    passes, kept = catalogue.resolve([*names, *profiling]), history.rewrites
    longer = RewriteHistory(history.loaded, passes, history.arrays, history.cache, kept=kept)
    longer.passes, longer.failures = history.passes, history.failures + longer.failures
    return longer
