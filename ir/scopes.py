"""Where an op is in the program that it was exported from: its scope and its source line."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from typing import TypeAlias

from onetui.ir.graph import Node
from onetui.ir.names import CLASS_AND_NAME, module_names

# Module names from the outside in. An index stays with its list: ("model", "layers.1", "mlp").
Scope: TypeAlias = tuple[str, ...]

_NAME_SCOPES = "pkg.torch.onnx.name_scopes"
_STACK_TRACE = "pkg.torch.onnx.stack_trace"
DOC_STRING = "onnx.doc_string"  # the key of a node's doc string in `Node.metadata`
_NO_MODULE = "_empty_nn_module_stack_from_metadata_hook"  # for ops that the exporter added
_DEEPEST = 24  # levels; no real model has as many
_QUOTED = re.compile(r"'([^']*)'")
_PART = re.compile(r"[^.]+(?:\.\d+(?![^.]))?")
_FRAME = re.compile(r'File "([^"\n]+)", line (\d+)[^\n]*(?:\n +(?!File ")([^\n]*))?')
_OLD_FRAME = re.compile(r"^(\S+\.py)\((\d+)\): ()", re.MULTILINE)  # innermost first
_TORCH_ITSELF = re.compile(r"(^|[/\\])torch[/\\]")


def scope_name(scope: Scope) -> str:
    return ".".join(scope)


def scope_of(node: Node) -> Scope | None:
    """Returns the scope that the node's own metadata or name gives, or None."""
    for key, text in node.metadata:
        if key == _NAME_SCOPES:
            # It lists each module's full name, and last the op's own.
            module = ["", *_QUOTED.findall(text)[:-1]][-1]
            return None if module == _NO_MODULE else _split(module)
    name = node.file_name.partition(";")[0]  # a converter lists the ops that it fused
    folders, slash, last = name.rpartition("/")
    if CLASS_AND_NAME.fullmatch(last):
        return _scope_of_path(name)
    return _scope_of_path(folders) if slash else None


@functools.lru_cache(4096)
def _scope_of_path(path: str) -> Scope:
    return _split(".".join(module_names(path)))


@functools.lru_cache(4096)
def _split(name: str) -> Scope:
    return tuple(_PART.findall(name)[:_DEEPEST])


def scopes_of(nodes: Sequence[Node]) -> list[Scope]:
    """Returns every op's scope. One that has none takes what the ops around it have in common."""
    return filled(list(map(scope_of, nodes)))


def filled(scopes: Sequence[Scope | None]) -> list[Scope]:
    """Replaces each None by the common start of the nearest scopes before and after it."""
    following: list[Scope | None] = []
    latest: Scope | None = None
    for scope in reversed(scopes):
        following.append(latest := latest if scope is None else scope)
    result, latest = [], None
    for scope, after in zip(scopes, reversed(following), strict=True):
        latest = latest if scope is None else scope
        result.append(common_scope(latest or (), after or ()) if scope is None else scope)
    return result


def common_scope(a: Scope, b: Scope) -> Scope:
    shared = next((i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), len(b))
    return a[:shared]


def source_of(node: Node) -> str:
    """Returns the innermost line of the model's own code, such as `model.py:12`, or nothing."""
    return _frame(node)[0]


def source_code_of(node: Node) -> str:
    """Returns the text of that line, if the file has it."""
    return _frame(node)[1]


def _frame(node: Node) -> tuple[str, str]:
    notes = dict(node.metadata)
    frames = _FRAME.findall(notes.get(_STACK_TRACE, ""))[::-1]
    frames = frames or _OLD_FRAME.findall(notes.get(DOC_STRING, ""))
    own = [frame for frame in frames if not _TORCH_ITSELF.search(frame[0])]
    if not frames:
        return "", ""
    file, line, code = (own or frames)[0]
    return f"{file}:{line}", code.strip()
