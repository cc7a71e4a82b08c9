"""The two metadata tables from which ONE's profiler learns where each op came from."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from dataclasses import replace

from onetui.formats.tflite.graph_metadata import OP_TABLE, fingerprinted
from onetui.ir import Graph, Module
from onetui.passes.engine.driver import Rewritten
from onetui.passes.engine.working import Key, WorkingGraph

PROFILE_PASS = "generate_profile_data"
_SOURCES = "ONE_source_table"


def source_ops(loaded: Graph, rewrites: Sequence[Rewritten]) -> list[set[int]]:
    """Returns, for each node after the rewrites, the positions of the loaded nodes it came from."""
    graph = WorkingGraph(loaded)
    sources: dict[Key, set[int]] = {key: {index} for index, key in enumerate(graph.keys)}
    for change in (rewritten.change for rewritten in rewrites):
        if change.patch.graph == graph.id:
            root = graph.key_of[change.root]
            matched = set().union(*(sources[graph.key_of[node]] for node in change.matched))
            moved = {node: sources[key] for key, node in change.patch.removed}
            for key, node in change.patch.added:
                if node in moved:
                    sources[key] = moved[node]
                elif key[: len(root)] == root or key not in sources:
                    sources[key] = matched
            graph.apply(change.patch)
    return [sources[key] for key in graph.keys]


def _words(*numbers: int) -> bytes:
    return struct.pack(f"<{len(numbers)}I", *numbers)


def _table(rows: Sequence[tuple[int, bytes]]) -> bytes:
    """Encodes a count, then each row as its position, its length and its data."""
    return _words(len(rows)) + b"".join(_words(i, n) + data for i, (n, data) in enumerate(rows))


def _earlier_sources(loaded: Module) -> list[tuple[int, ...]] | None:
    """Returns each loaded node's sources from the file's own tables, or None if any is missing."""
    tables = dict(loaded.metadata)
    rows = {}
    at = 4
    data = tables.get(OP_TABLE, b"") if _SOURCES in tables else b""
    try:
        while at < len(data):
            position, count = struct.unpack_from("<2I", data, at)
            rows[position] = struct.unpack_from(f"<{count}I", data, at + 8)
            at += 8 + 4 * count
        return [rows[position] for position in range(len(loaded.main.nodes))]
    except (struct.error, KeyError):
        return None


def with_profile_data(loaded: Module, rewrites: Sequence[Rewritten], result: Module) -> Module:
    """Adds the tables for the main graph. As in ONE, tables from the loaded file are continued."""
    sources = source_ops(loaded.main, rewrites)
    tables = {}
    if earlier := _earlier_sources(loaded):
        sources = [{id for position in found for id in earlier[position]} for found in sources]
    else:
        labels = (node.output.label if node.outputs else node.op for node in loaded.main.nodes)
        names = [label.encode(errors="surrogateescape") + b"\0" for label in labels]
        tables[_SOURCES] = _table([(len(name), name) for name in names])
    tables[OP_TABLE] = _table([(len(found), _words(*sorted(found))) for found in sources])
    others = (entry for entry in result.metadata if entry[0] not in tables)
    return fingerprinted(replace(result, metadata=(*others, *tables.items())), [OP_TABLE])
