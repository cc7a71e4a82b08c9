"""A compiler explorer for on-device neural networks. See docs/api.md."""

from collections.abc import Mapping

from numpy.typing import ArrayLike

from onetui.ir import Error
from onetui.model import History, Model, load
from onetui.runtime.run import Run

__all__ = ["Error", "History", "Model", "Run", "explore", "load"]


def explore(
    model: Model, inputs: Mapping[str, ArrayLike] | None = None, passes: str = "O1"
) -> None:
    """Opens the screen on a model, and returns when the user quits."""
    from onetui.subject import Subject
    from onetui.tui.app import OneTui
    from onetui.workbench import Workbench

    bench = Workbench(Subject.in_memory(model, inputs or {}, passes))
    bench.pipeline.check()
    OneTui(bench).run()
