"""The passes that the user asked for, with their plug-ins and branches."""

from __future__ import annotations

import functools
import re
import threading
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from onetui.ir import Array, Error, Module
from onetui.model import History
from onetui.passes import catalogue
from onetui.passes.engine.rule import Pass
from onetui.passes.plugins import installed_passes, load_plugin
from onetui.passes.presets import PRESETS
from onetui.runtime.tracing.cache import TensorCache
from onetui.settings import Settings


class Branch(NamedTuple):
    """Keeps the first `step` rewrites, then runs `passes`: to the end, or once `at` a value."""

    step: int
    passes: str
    at: int | None = None

    def __str__(self) -> str:
        return f"{self.step}:{self.passes}{'' if self.at is None else f'@{self.at}'}"

    @staticmethod
    def parse(text: str) -> Branch:
        if not (parts := re.fullmatch(r"(\d+):([^@]*)(?:@%?(\d+))?", text)):
            raise Error(f"--branch takes STEP:PASSES or STEP:PASS@VALUE, not {text}")
        return Branch(int(parts[1]), parts[2], int(parts[3]) if parts[3] else None)


class Pipeline:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.plugins = {p.name: p for path in settings.plugins for p in load_plugin(path)}

    @functools.cached_property
    def known(self) -> Mapping[str, Pass]:
        """Every pass that can be asked for."""
        return {**catalogue.passes(), **{p.name: p for p in installed_passes()}, **self.plugins}

    def resolve(self, names: Iterable[str]) -> list[Pass]:
        return catalogue.resolve(names, self.plugins)

    def spelling(self, passes: Sequence[Pass]) -> str:
        """As --passes takes them, by a preset's name where they start with one."""
        names = [pass_.name for pass_ in passes]
        for preset, members in PRESETS.items():
            if names[: len(members)] == list(members):
                return ",".join([preset, *names[len(members) :]])
        return ",".join(names)

    def check(self) -> None:
        """Raises for a misspelt name before any work starts."""
        self.resolve(self.settings.passes)
        for branch in map(Branch.parse, self.settings.branches):
            self.resolve([branch.passes])

    def run(
        self,
        module: Module,
        arrays: Sequence[Array] = (),
        cache: TensorCache | None = None,
        stop: threading.Event | None = None,
    ) -> History:
        """A plug-in's rules run first, wherever --passes does not place them itself."""
        named = self.resolve(self.settings.passes)
        passes = [*(pass_ for pass_ in self.plugins.values() if pass_ not in named), *named]
        cache = cache or self.settings.new_cache()
        history = History(module, passes, arrays, cache, stop)
        for branch in map(Branch.parse, self.settings.branches):
            history = self.branched(history, branch, stop)
        return history

    def branched(
        self, history: History, branch: Branch, stop: threading.Event | None = None
    ) -> History:
        if branch.step > len(history.steps):
            raise Error(f"there is no step {branch.step}; there are {len(history.steps)}")
        passes, kept = self.resolve([branch.passes]), history.rewrites[: branch.step]
        return History(history.loaded, passes, history.arrays, history.cache, stop, kept, branch.at)

    def finished(self, module: Module, arrays: Sequence[Array] = ()) -> History:
        """As a command wants it: cut short at --step, if that is given."""
        history, step = self.run(module, arrays), self.settings.step
        if step is None or step == len(history.steps):
            return history
        if step > len(history.steps):
            raise Error(f"there is no step {step}; there are {len(history.steps)}")
        return History(module, None, arrays, history.cache, kept=history.rewrites[:step])
