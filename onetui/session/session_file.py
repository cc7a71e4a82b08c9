"""`.onetui` files: settings as JSON, with paths relative to the file."""

from __future__ import annotations

import dataclasses
import json
import os
import shlex
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from onetui.formats.files import naming_errors, read_text, write_atomically
from onetui.formats.inputs import is_number, split_input
from onetui.ir import Error
from onetui.settings import Settings

SUFFIX, VERSION = ".onetui", 1
_VERSION_KEY = "onetui-session"


def is_session(path: Path) -> bool:
    return path.suffix.lower() == SUFFIX


def save(settings: Settings, path: Path) -> None:
    with naming_errors(path):
        if not is_session(path):
            raise Error(f"a session's name must end in {SUFFIX}")
        folder = path.resolve().parent
        relative = _moved(settings, lambda p: Path(os.path.relpath(_absolute(p), folder)))
        lines = (
            f"  {json.dumps(key)}: {json.dumps(value, default=Path.as_posix)}"
            for key, value in ({_VERSION_KEY: VERSION} | _changed_fields(relative)).items()
        )
        write_atomically(path, [("{\n" + ",\n".join(lines) + "\n}\n").encode()])


def load(path: Path, plugins: Sequence[Path] = ()) -> Settings:
    """A plug-in is code, so the settings have only the `plugins` that the user named."""
    with naming_errors(path):
        try:
            fields = json.loads(read_text(path))
        except json.JSONDecodeError as error:
            raise Error(f"line {error.lineno}: {error.msg}") from error
        except (RecursionError, ValueError) as error:
            raise Error("this is not a saved session") from error
        if not isinstance(fields, dict) or type(fields.get(_VERSION_KEY)) is not int:
            raise Error("this is not a saved session")
        if (version := fields.pop(_VERSION_KEY)) > VERSION:
            raise Error(f"this is session version {version}, which needs a newer onetui")
        folder = path.resolve().parent if path.is_symlink() else path.parent
        settings = _moved(_decoded(fields, Settings, "the session"), folder.joinpath)
        if settings.arithmetic not in ("reference", "xnnpack"):
            raise Error(f"arithmetic cannot be {settings.arithmetic}")
        named = {plugin.name for plugin in plugins}
        if needed := [str(p) for p in settings.plugins if p.name not in named]:
            flags = shlex.join(word for plugin in needed for word in ("--plugin", plugin))
            raise Error(f"it needs a plug-in, which is Python code; if you trust it, add {flags}")
        return replace(settings, plugins=tuple(plugins))


def _absolute(path: Path) -> Path:
    """The file itself may be a link whose name matters, as its suffix does."""
    return path.parent.resolve() / path.name


def _moved(settings: Settings, move: Callable[[Path], Path]) -> Settings:
    from onetui.compare.runtimes import RUNTIMES

    def moved(item: Any) -> Any:
        if isinstance(item, tuple):
            return tuple(map(moved, item))
        return move(item) if isinstance(item, Path) else item

    def input(spec: str) -> str:
        name, path = split_input(spec)
        if is_number(path):
            return spec
        return f"{name}={move(path).as_posix()}" if name else move(path).as_posix()

    changes = {name: moved(item) for name, item in vars(settings).items()}
    changes["inputs"] = tuple(map(input, settings.inputs))
    if settings.against and settings.against not in RUNTIMES:
        changes["against"] = move(Path(settings.against)).as_posix()
    return Settings(**changes)


def _changed_fields(record: Any) -> dict[str, Any]:
    found = {}
    for field in dataclasses.fields(record):
        item, factory = getattr(record, field.name), field.default_factory
        if item != (field.default if factory is dataclasses.MISSING else factory()):
            found[field.name] = _changed_fields(item) if dataclasses.is_dataclass(item) else item
    return found


def _decoded(item: Any, kind: Any, name: str) -> Any:
    """Checks JSON against an annotation, so that a new setting needs no code here."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        return None if item is None else _decoded(item, arguments[0], name)
    if origin is tuple and isinstance(item, list):
        return tuple(_decoded(each, arguments[0], name) for each in item)
    if origin is Mapping and isinstance(item, dict):
        return {key: _decoded(each, arguments[1], name) for key, each in item.items()}
    if isinstance(kind, type) and dataclasses.is_dataclass(kind) and isinstance(item, dict):
        kinds = typing.get_type_hints(kind)
        for unknown in item.keys() - kinds.keys():
            raise Error(f"{name} has a setting that this onetui does not know: {unknown}")
        try:
            return kind(**{key: _decoded(each, kinds[key], key) for key, each in item.items()})
        except TypeError as error:
            raise Error(f"{name} names no model") from error
    if kind in (Path, str) and isinstance(item, str) and "\0" not in item:
        return kind(item)
    if kind in (int, bool) and type(item) is kind and item >= 0:
        return item
    raise Error(f"{name} cannot be {json.dumps(item)[:40]}")
