"""Users' own rules, from a Python file or an installed package. Each is a pass of its name."""

from __future__ import annotations

import atexit
import functools
import sys
import traceback
import types
from pathlib import Path

from onetui.formats.files import naming_errors
from onetui.ir import Error
from onetui.passes.engine.rule import Pass, Rule

ENTRY_POINT = "onetui.rules"


def _passes_in(loaded: object) -> list[Pass]:
    found = vars(loaded).values() if isinstance(loaded, types.ModuleType) else [loaded]
    rules = (rule for rule in found if isinstance(rule, Rule))
    return [Pass.of(r) for r in rules if not r.is_built_in]


def load_plugin(path: Path) -> list[Pass]:
    """Runs a Python file and takes the rules that it defines."""
    with naming_errors(path):
        source = path.read_bytes()
        module = types.ModuleType(f"onetui_plugin_{path.stem}")
        sys.modules[module.__name__] = module
        module.__file__ = str(path)
        atexit.register(vars(module).clear)  # closes its files, which the command's exit would not
        try:
            exec(compile(source, path, "exec"), vars(module))
        except SyntaxError as error:
            raise Error(f"line {error.lineno or 1}: {error.msg}") from error
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            line = next((f.lineno for f in reversed(frames) if f.filename == str(path)), 1)
            kind = "" if isinstance(error, Error) else f"{type(error).__name__}: "
            raise Error(f"line {line}: {kind}{error}") from error
        if not (found := _passes_in(module)):
            raise Error("it defines no rule")
        return found


@functools.cache
def installed_passes() -> list[Pass]:
    from importlib.metadata import entry_points

    found = []
    for entry in entry_points(group=ENTRY_POINT):
        try:
            found += _passes_in(entry.load())
        except Exception as error:
            raise Error(f"the installed plug-in {entry.name} does not load: {error}") from error
    return found
