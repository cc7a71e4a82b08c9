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

from onetui.debug.breakpoints import Breakpoint
from onetui.formats.datasets import DataSet
from onetui.formats.files import naming_errors, read_text, write_atomically
from onetui.formats.images import PixelRange
from onetui.formats.input_specs import InputSpec
from onetui.ir import Error
from onetui.outputs.spec import OutputSpec
from onetui.quantize.options import Goal, QuantizeOptions
from onetui.runtime.arithmetic import Arithmetic, find_arithmetic
from onetui.settings import Bookmark, Branch, Settings, parse_against

SUFFIX, VERSION = ".onetui", 1
_VERSION_KEY = "onetui-session"
_DATA_KEYS = {"inputs": "specs", "pixels": "pixels"}  # the file's keys for the data set's fields
_FILE_KEYS = {name: key for key, name in _DATA_KEYS.items()}
# Settings that are stored as the text of their flag.
_PARSERS: Mapping[object, Callable[[str], object]] = {
    InputSpec: InputSpec.parse,
    PixelRange: PixelRange.parse,
    Branch: Branch.parse,
    OutputSpec: OutputSpec.parse,
    Goal: Goal.parse,
    Breakpoint: Breakpoint.parse,
    Arithmetic: find_arithmetic,
    str | Path | None: parse_against,
}


def is_session(path: Path) -> bool:
    return path.suffix.lower() == SUFFIX


def save(settings: Settings, path: Path) -> None:
    with naming_errors(path):
        if not is_session(path):
            raise Error(f"a session's name must end in {SUFFIX}")
        folder = path.resolve().parent
        relative = _moved(settings, lambda p: Path(os.path.relpath(_absolute(p), folder)))
        lines = (
            f"  {json.dumps(key)}: {json.dumps(value, default=str)}"
            for key, value in ({_VERSION_KEY: VERSION} | _encoded(relative)).items()
        )
        write_atomically(path, [("{\n" + ",\n".join(lines) + "\n}\n").encode()])


def load(path: Path, plugins: Sequence[Path] = ()) -> Settings:
    """Reads a session. Plug-ins are code, so only the `plugins` that the user named are kept."""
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
        data = {name: fields.pop(key) for key, name in _DATA_KEYS.items() if key in fields}
        if "data" in fields:
            raise Error("the session has a setting that this onetui does not know: data")
        decoded = _decoded(fields | {"data": data}, Settings, "the session")
        settings: Settings = _moved(decoded, folder.joinpath)
        named = {plugin.name for plugin in plugins}
        if needed := [str(p) for p in settings.plugins if p.name not in named]:
            flags = shlex.join(word for plugin in needed for word in ("--plugin", plugin))
            raise Error(f"it needs a plug-in, which is Python code; if you trust it, add {flags}")
        return replace(settings, plugins=tuple(plugins))


def _absolute(path: Path) -> Path:
    """Resolves the folder only: the file may be a link whose name and suffix matter."""
    return path.parent.resolve() / path.name


def _moved(item: Any, move: Callable[[Path], Path]) -> Any:
    """Applies `move` to every path in the settings."""
    if isinstance(item, Path):
        return move(item)
    if isinstance(item, tuple):
        return tuple(_moved(each, move) for each in item)
    if isinstance(item, Settings | QuantizeOptions | DataSet | InputSpec):
        return replace(item, **{name: _moved(each, move) for name, each in vars(item).items()})
    return item


def _encoded(settings: Settings) -> dict[str, Any]:
    fields = _changed_fields(settings)
    data = fields.pop("data", {})
    stored = {key: data[name] for key, name in _DATA_KEYS.items() if name in data}
    return {"model": fields.pop("model")} | stored | fields


def _changed_fields(record: Any) -> dict[str, Any]:
    found = {}
    for field in dataclasses.fields(record):
        item, factory = getattr(record, field.name), field.default_factory
        if item != (field.default if factory is dataclasses.MISSING else factory()):
            is_record = dataclasses.is_dataclass(item) and type(item) not in _PARSERS
            found[field.name] = _changed_fields(item) if is_record else item
    return found


def _decoded(item: Any, kind: Any, name: str) -> Any:
    """Checks JSON against an annotation, so that a new setting needs no code here."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if kind in _PARSERS and isinstance(item, str) and "\0" not in item:
        return _PARSERS[kind](item)
    if origin in (types.UnionType, typing.Union):
        return None if item is None else _decoded(item, arguments[0], name)
    if origin is tuple and isinstance(item, list):
        return tuple(_decoded(each, arguments[0], name) for each in item)
    if origin is Mapping and isinstance(item, dict):
        return {key: _decoded(each, arguments[1], name) for key, each in item.items()}
    if kind in (Settings, QuantizeOptions, DataSet, Bookmark) and isinstance(item, dict):
        kinds = typing.get_type_hints(kind)
        if unknown := item.keys() - kinds.keys():
            raise Error(f"{name} has a setting that this onetui does not know: {min(unknown)}")
        if kind is Settings and "model" not in item:
            raise Error(f"{name} names no model")
        return kind(
            **{
                key: _decoded(each, kinds[key], _FILE_KEYS.get(key) or key)
                for key, each in item.items()
            }
        )
    if kind in (Path, str) and isinstance(item, str) and "\0" not in item:
        return kind(item)
    if kind in (int, bool) and type(item) is kind and item >= 0:
        return item
    raise Error(f"{name} cannot be {json.dumps(item)[:40]}")
