"""A compiler explorer for on-device neural networks. See docs/api.md."""

from onetui.ir import Error
from onetui.model import History, Model, load
from onetui.runtime.run import Run

__all__ = ["Error", "History", "Model", "Run", "load"]
