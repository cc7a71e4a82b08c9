"""The passes that the user asked for, with their plug-ins and branches."""

from __future__ import annotations

import functools
import threading
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from onetui.passes import catalogue
from onetui.passes.engine.history import RewriteHistory
from onetui.passes.engine.rule import Pass
from onetui.passes.plugins import installed_passes, load_plugin
from onetui.passes.presets import PRESETS
from onetui.quantize.options import QUANTIZE
from onetui.runtime.tracing.cache import TensorCache
from onetui.session.loaded import LoadedModel
from onetui.settings import Branch, Settings


class Pipeline:
    """The passes that can be asked for by name: the catalogue's, and those of plug-ins."""

    def __init__(self, plugins: Sequence[Path] = ()) -> None:
        self.plugins = {p.name: p for path in plugins for p in load_plugin(path)}

    @functools.cached_property
    def known(self) -> Mapping[str, Pass]:
        """Every pass that can be asked for."""
        return {**catalogue.passes(), **{p.name: p for p in installed_passes()}, **self.plugins}

    def resolve(self, names: Iterable[str]) -> list[Pass]:
        return catalogue.resolve(names, self.plugins)

    def as_flag(self, passes: Sequence[Pass]) -> str:
        """Returns the passes as --passes takes them, using a preset's name where possible."""
        names = [pass_.name for pass_ in passes]
        for preset, members in PRESETS.items():
            if names[: len(members)] == list(members):
                return ",".join([preset, *names[len(members) :]])
        return ",".join(names)

    def check(self, settings: Settings) -> None:
        """Raises for a misspelled name before any work starts."""
        self.resolve(settings.passes)
        self.resolve(branch.passes for branch in settings.branches if branch.passes != QUANTIZE)

    def run(
        self,
        loaded: LoadedModel,
        cache: TensorCache | None = None,
        stop: threading.Event | None = None,
    ) -> RewriteHistory:
        """Runs the passes. A plug-in's rules run first, unless --passes gives their position."""
        settings = loaded.settings
        named = self.resolve(settings.passes)
        passes = [*(pass_ for pass_ in self.plugins.values() if pass_ not in named), *named]
        cache = cache or settings.new_cache()
        history = RewriteHistory(
            loaded.module, passes, loaded.arrays, cache, stop, context=settings.context
        )
        for branch in settings.branches:
            if branch.passes == QUANTIZE:
                from onetui.session.quantizing import quantize_loaded  # most starts do not need it

                history = (
                    quantize_loaded(loaded, history.first_steps(branch.step), stop=stop)
                    .measured()
                    .history
                )
            else:
                history = self.branched(history, branch, stop)
        return history

    def branched(
        self, history: RewriteHistory, branch: Branch, stop: threading.Event | None = None
    ) -> RewriteHistory:
        return history.branched(branch.step, self.resolve([branch.passes]), stop, branch.at)
