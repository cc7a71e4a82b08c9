"""A compiler explorer for on-device neural networks. See docs/api.md."""

from __future__ import annotations

import importlib
import sys
import types
from typing import TYPE_CHECKING

__all__ = [
    "Comparison",
    "DataSet",
    "Error",
    "Evaluation",
    "Fit",
    "History",
    "Model",
    "Profile",
    "Quantization",
    "Run",
    "Text",
    "compare",
    "evaluate",
    "explore",
    "load",
]

if TYPE_CHECKING:
    from onetui.api import compare, evaluate, explore
    from onetui.compare.result import Comparison
    from onetui.evaluate.evaluation import Evaluation
    from onetui.formats.datasets import DataSet
    from onetui.formats.input_specs import Text
    from onetui.ir import Error
    from onetui.model import History, Model, Quantization, load
    from onetui.profile.timing import Profile
    from onetui.runtime.run import Run
    from onetui.targets.fit import Fit
else:
    # They are imported on first use, so that the command can set the process up before NumPy loads.
    _MODULE_OF = {
        "Comparison": "compare.result",
        "DataSet": "formats.datasets",
        "Error": "ir",
        "Evaluation": "evaluate.evaluation",
        "Fit": "targets.fit",
        "History": "model",
        "Model": "model",
        "Profile": "profile.timing",
        "Quantization": "model",
        "Run": "runtime.run",
        "Text": "formats.input_specs",
        "compare": "api",
        "evaluate": "api",
        "explore": "api",
        "load": "model",
    }

    class _Package(types.ModuleType):
        def __getattr__(self, name):
            if name not in _MODULE_OF:
                raise AttributeError(f"module 'onetui' has no attribute {name!r}")
            return getattr(importlib.import_module(f"onetui.{_MODULE_OF[name]}"), name)

        def __setattr__(self, name, value):
            """Importing a feature's package must not hide the function that has its name."""
            if not (name in _MODULE_OF and isinstance(value, types.ModuleType)):
                super().__setattr__(name, value)

        def __dir__(self):
            return __all__

    sys.modules[__name__].__class__ = _Package
