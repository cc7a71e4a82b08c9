"""`.ir` files: the text form, weights included."""

from __future__ import annotations

from pathlib import Path

from onetui.formats.files import Chunks, Notify, read_text
from onetui.ir import Module
from onetui.ir.text import parse, to_text


def read(path: Path) -> Module:
    return parse(read_text(path))


def encode(module: Module, path: Path, notify: Notify) -> Chunks:
    return [to_text(module, weights=True).encode()]
