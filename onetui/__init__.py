"""A compiler explorer for on-device neural networks. See docs/api.md."""

from __future__ import annotations

import importlib
from collections.abc import Mapping
from typing import TYPE_CHECKING

__all__ = ["Error", "History", "Model", "Run", "explore", "load"]

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from onetui.ir import Error
    from onetui.model import History, Model, load
    from onetui.runtime.run import Run
else:
    # On first use, so that the command can set the process up before NumPy loads.
    _HOMES = {
        "Error": "ir",
        "History": "model",
        "Model": "model",
        "load": "model",
        "Run": "runtime.run",
    }

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'onetui' has no attribute {name!r}")
        return getattr(importlib.import_module(f"onetui.{_HOMES[name]}"), name)

    def __dir__():
        return __all__


def explore(
    model: Model, inputs: Mapping[str, ArrayLike] | None = None, passes: str = "O1"
) -> None:
    """Opens the screen on a model, and returns when the user quits."""
    from onetui.session.loaded import LoadedModel
    from onetui.tui.app import OneTui
    from onetui.tui.explorer.state import ExplorerState

    state = ExplorerState(LoadedModel.in_memory(model, inputs or {}, passes))
    state.pipeline.check()
    OneTui(state).run()
