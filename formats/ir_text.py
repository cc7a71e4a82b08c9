"""`.ir` files: the text form, weights included."""

from __future__ import annotations

from pathlib import Path

from onetui.formats.files import Chunks, Notify, read_text
from onetui.ir import Error, Module
from onetui.ir.text import parse, to_text


def read(path: Path) -> Module:
    return parse(read_text(path))


def encode(module: Module, path: Path, notify: Notify) -> Chunks:
    for graph in module.graphs.values():
        if twice := [v for v in graph.inputs if v.id in graph.producers and not v.variable]:
            raise Error(f"IR text cannot say that an op writes the input {twice[0]}")
    return [to_text(module, weights=True).encode()]
