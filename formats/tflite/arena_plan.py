"""TFLite Micro's offline memory plan: each tensor's offset in the arena, by tensor index."""

from __future__ import annotations

import struct
from collections.abc import Mapping, Sequence

from onetui.formats.tflite.schema import Table
from onetui.ir import Graph, Module, Node
from onetui.ir.verifier import COMPILED_OPS

ARENA_PLAN = "OfflineMemoryAllocation"
UNPLANNED = -1  # the runtime places this tensor itself
MAX_OFFSET = 2**31 - 1
_VERSION_AND_SUBGRAPH = struct.pack("<2I", 0, 0)
_HEADER = struct.Struct("<8sI")  # a version and a subgraph, then the number of offsets


def compiled_op(module: Module) -> Node | None:
    """Returns an op that only works with the plan that it was compiled with, if there is one."""
    return next((node for node in module.nodes() if node.op in COMPILED_OPS), None)


def offsets(plan: bytes) -> dict[int, int]:
    """Returns the offsets by value id, which is a tensor's index in the file that was read."""
    try:
        count = _HEADER.unpack_from(plan)[1]
        return dict(enumerate(struct.unpack_from(f"<{count}i", plan, _HEADER.size)))
    except struct.error:
        return {}


def encoded(module: Module, planned: Mapping[int, int]) -> bytes:
    """Returns a plan that covers every graph, with these offsets by value id."""
    highest = max(id for graph in module.graphs.values() for id in graph.values)
    table = [planned.get(id, UNPLANNED) for id in range(highest + 1)]
    return _packed(_VERSION_AND_SUBGRAPH, table)


def _packed(header: bytes, table: Sequence[int]) -> bytes:
    return _HEADER.pack(header, len(table)) + struct.pack(f"<{len(table)}i", *table)


def written_graphs(module: Module) -> list[Graph]:
    """Returns the graphs in the order in which a file stores them."""
    return sorted(module.graphs.values(), key=lambda graph: graph.id != module.roots[0].id)


def reindex(document: Table, module: Module) -> None:
    """Makes the plan in a module's document follow the tensors, which writing numbers anew."""
    for entry in document["metadata"]:
        buffer = document["buffers"][entry["buffer"]]
        if entry["name"] == ARENA_PLAN and (old := offsets(buffer["data"])):
            new: list[int] = []
            for graph, table in zip(written_graphs(module), document["subgraphs"], strict=True):
                if old.keys() & graph.values.keys():  # a plan may cover only the first graph
                    new += (old.get(id, UNPLANNED) for id in sorted(graph.values))
                    new += [UNPLANNED] * (len(table["tensors"]) - len(graph.values))
            buffer["data"] = _packed(buffer["data"], new)
