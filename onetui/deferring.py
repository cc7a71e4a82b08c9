"""Puts off running a slow module until something reads from it, whoever imports it."""

from __future__ import annotations

import sys
import threading
from collections.abc import Collection, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any


def defer_imports(names: Collection[str]) -> None:
    """`importlib.util.LazyLoader` will not do, since a second `import` makes it run the module."""
    sys.meta_path.insert(0, _Finder(names))


class _Finder:
    def __init__(self, names: Collection[str]) -> None:
        self._names = names

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target) if name in self._names else None
        if spec and spec.loader:
            spec.loader = _DeferringLoader(spec.loader)  # type: ignore[assignment]
        return spec


class _DeferringLoader:
    def __init__(self, loader: Any) -> None:
        self._loader = loader
        self._lock = threading.RLock()
        self._has_started = False

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        def read(name: str) -> Any:
            if not name.startswith("__") or name in ("__all__", "__version__"):
                self._run(module)
            return object.__getattribute__(module, name)

        vars(module)["__getattr__"] = read

    def _run(self, module: ModuleType) -> None:
        with self._lock:
            if not self._has_started:
                self._has_started = True
                self._loader.exec_module(module)
