"""Keeps metadata that describes the graph from outliving a change to the graph.

Reading a file records a fingerprint of what each such entry describes. The fingerprints are
metadata too, so they last through rewrites, `.ir` text and recipes. An entry whose fingerprint no
longer matches is rebuilt or dropped, whatever made the change.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any, NamedTuple

from onetui.formats.tflite import arena_plan, metadata
from onetui.formats.tflite.arena_plan import ARENA_PLAN
from onetui.formats.tflite.versions import used_operators
from onetui.ir import Error, Module, Value

FINGERPRINTS = "onetui.fingerprints"
OP_TABLE = "ONE_op_table"


class Refreshed(NamedTuple):
    module: Module
    notices: list[str]  # a sentence for each entry that was rebuilt or dropped


class _Kind(NamedTuple):
    fingerprint: Callable[[Module, bytes], Any]  # what the entry depends on, as a JSON value
    if_dropped: str
    # Takes the old fingerprint, or None. Returns the new entry, or None to drop it.
    rebuild: Callable[[Module, bytes, Any], bytes | None] = lambda *_: None
    if_rebuilt: str = ""


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _digest(module: Module, describe: Callable[[Value], object]) -> str:
    """Hashes the ops, their order and their connections, but no ids, names or weights."""
    connections = []
    for graph in arena_plan.written_graphs(module):
        computed = [value for value in graph.values.values() if value.constant is None]
        known = {value.id: (index, describe(value)) for index, value in enumerate(computed)}
        steps = [(node.op, node.operands, node.outputs) for node in graph.nodes]
        for op, *sides in (*steps, ("graph", graph.inputs, graph.outputs)):
            values = [[known[v.id] for v in side if v.id in known] for side in sides]
            connections.append((op, values))
    return _short_hash(repr(connections))


def _op_order(module: Module, data: bytes) -> str:
    return _digest(module, lambda value: None)


def _planned_memory(module: Module, plan: bytes) -> str:
    offsets = arena_plan.offsets(plan)

    def placement(value: Value) -> object:
        offset = offsets.get(value.id, arena_plan.UNPLANNED)
        return str(value.dtype), value.type.default_dims, value.variable, offset

    return _digest(module, placement)


def _plan_of_compiled_op(module: Module, plan: bytes, old: str | None) -> bytes | None:
    """Keeps a plan without a fingerprint if the model is useless without that plan."""
    return plan if old is None and arena_plan.compiled_op(module) else None


def _operators(module: Module, data: bytes) -> str:
    try:
        return _short_hash(repr(sorted(used_operators(module.nodes()))))
    except Error:
        return "invalid"


_KINDS = {
    "min_runtime_version": _Kind(
        _operators,
        "runtimes check each operator's own version instead",
        lambda module, data, old: None if old else data,
    ),
    ARENA_PLAN: _Kind(
        _planned_memory, "TFLite Micro will plan the arena itself", _plan_of_compiled_op
    ),
    "model_control_dependencies": _Kind(
        _op_order, "LiteRT will keep ops with side effects in the file's order"
    ),
    OP_TABLE: _Kind(_op_order, "the pass generate_profile_data writes a new one"),
    metadata.NAME: _Kind(
        lambda module, data: metadata.interface(module),
        "MediaPipe and the Task Library need new metadata",
        metadata.rebuilt,
        "new inputs and outputs have no description",
    ),
}


def _fingerprints(module: Module) -> dict[str, Any]:
    try:
        found = json.loads(dict(module.metadata).get(FINGERPRINTS, b"{}"))
    except ValueError:
        return {}
    return found if isinstance(found, dict) else {}


def without_fingerprints(module: Module) -> Module:
    kept = tuple(entry for entry in module.metadata if entry[0] != FINGERPRINTS)
    return module if kept == module.metadata else replace(module, metadata=kept)


def fingerprinted(module: Module, names: Collection[str] = _KINDS.keys()) -> Module:
    """Records that the entries with these names are right for the module as it is now."""
    old = _fingerprints(module)
    new = {
        name: _KINDS[name].fingerprint(module, data) if name in names else old.get(name)
        for name, data in module.metadata
        if name in _KINDS
    }
    if new == old:
        return module
    entries = without_fingerprints(module).metadata
    if new:
        entries += ((FINGERPRINTS, json.dumps(new).encode()),)
    return replace(module, metadata=entries)


def refreshed(module: Module) -> Refreshed:
    """Rebuilds or drops each entry that was made for another graph."""
    fingerprints = _fingerprints(module)
    entries, notices = [], []
    for name, data in module.metadata:
        kind, old = _KINDS.get(name), fingerprints.get(name)
        if kind is None or kind.fingerprint(module, data) == old:
            entries.append((name, data))
            continue
        cause = "the graph changed" if old else "the graph may have changed"
        if (new := kind.rebuild(module, data, old)) is None:
            notices.append(f"{name} was dropped, since {cause}; {kind.if_dropped}")
            continue
        entries.append((name, new))
        if new != data:
            notices.append(f"{name} was rebuilt, since {cause}; {kind.if_rebuilt}")
    if tuple(entries) != module.metadata:
        module = replace(module, metadata=tuple(entries))
    return Refreshed(fingerprinted(module), notices)


def plan_dependency(module: Module) -> str | None:
    """Returns why the module's graph must not change, or None if it may."""
    if ARENA_PLAN in dict(module.metadata) and (node := arena_plan.compiled_op(module)):
        return f"{node.title} was compiled for the memory plan in {ARENA_PLAN}"
    return None


def require_needed_plan(module: Module) -> None:
    if ARENA_PLAN not in dict(module.metadata) and (node := arena_plan.compiled_op(module)):
        raise Error(
            f"{node.title} only works with the memory plan of the graph that it was compiled in"
            f" ({ARENA_PLAN}); change the original model and compile it again"
        )
