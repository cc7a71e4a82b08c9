"""How large a model may be, in any format, and whether an allocation can fit.

Each limit is far above what real models need. docs/formats.md lists them.
"""

from __future__ import annotations

import contextlib
import functools
import math
import os
import resource
from pathlib import Path
from typing import TYPE_CHECKING

from onetui.ir.errors import Error, InvalidNode

if TYPE_CHECKING:
    from onetui.ir.graph import Graph
    from onetui.ir.module import Module
    from onetui.ir.types import TensorType

RANK = 32
ELEMENTS = 1 << 36
NESTING = 32  # of graphs that call graphs, and of brackets in text
OPS = 250_000  # a graph counts once for each node that calls it
CALLS = 2_000_000  # of subgraphs in one run, which is what ends an endless loop

_NEGLIGIBLE = 16 << 20  # bytes


def check_type(type: TensorType, what: object = "a tensor") -> None:
    dims = type.default_dims
    if len(dims) > RANK:
        raise InvalidNode(f"{what} has {len(dims):,} axes; the limit is {RANK}")
    # An empty tensor's other axes count too: loops still run over them.
    if math.prod(filter(None, dims)) > ELEMENTS:
        raise InvalidNode(f"{what} is {type.with_shape(dims)}; the limit is {ELEMENTS:,} elements")


def check_nesting(depth: int, what: str = "graphs") -> None:
    if depth > NESTING:
        raise Error(f"{what} nest too deeply; the limit is {NESTING}")


def check_ops(count: int) -> None:
    if count > OPS:
        raise Error(f"the model has too many ops; the limit is {OPS:,}")


def check_graphs(*roots: Graph) -> None:
    """Checks nesting depth and op count. Readers call it early, and again after reading."""
    check_nesting(max((graph.depth for graph in roots), default=0))
    check_ops(sum(graph.inlined_op_count for graph in roots))


def check_module(module: Module) -> None:
    check_graphs(*module.roots)
    for graph in module.graphs.values():
        for value in graph.values.values():
            check_type(value.type, value.label)


def require_memory(size: int, what: object) -> None:
    """Checks free memory before an allocation, as the OS overcommits and then kills on use."""
    if size > _NEGLIGIBLE and size > (free := free_memory()):
        raise Error(f"{what} needs {size >> 20:,} MiB of memory, and {free >> 20:,} MiB are free")


def require_table(*sizes: int) -> None:
    """Checks memory for a table of positions or weights, allowing for a few 64-bit copies."""
    require_memory(32 * math.prod(map(int, sizes)), "a table of positions")


def free_memory() -> int:
    """Returns the bytes that this process may still allocate, given the RAM and any `ulimit`."""
    page = os.sysconf("SC_PAGE_SIZE")
    mapped = resident = shared = 0
    with contextlib.suppress(OSError):  # only Linux has it
        mapped, resident, shared = map(int, Path("/proc/self/statm").read_text().split()[:3])
    own = (resident - shared) * page
    used = {resource.RLIMIT_AS: mapped * page, resource.RLIMIT_DATA: own, resource.RLIMIT_RSS: own}
    caps = {kind: resource.getrlimit(kind)[0] for kind in used}
    left = (cap - used[kind] for kind, cap in caps.items() if cap != resource.RLIM_INFINITY)
    return max(min([_installed_memory() - own, *left]), 0)


@functools.cache
def _installed_memory() -> int:
    """Returns the machine's memory in bytes, or the container's limit if that is lower."""
    sizes = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with contextlib.suppress(OSError, ValueError):
            sizes.append(int(Path("/sys/fs/cgroup", name).read_text()))
    return min(sizes)
