"""TFLite Micro's arena in words and as a table, for the TUI and for `onetui profile`."""

from __future__ import annotations

from collections.abc import Sequence

from onetui import wording
from onetui.ir import Module
from onetui.passes.arena import Arena, Buffer
from onetui.passes.targets import MICRO
from onetui.profile.tables import Table

ASSUMPTIONS = "for portable kernels and 64-bit pointers; CMSIS-NN adds scratch of its own"


def refusal(module: Module) -> str | None:
    """Returns why TFLite Micro would not run a model, so that its arena means little."""
    refused = [(node, reason) for node in module.nodes() if (reason := MICRO.refusal(node))]
    if not refused:
        return MICRO.module_refusal(module)
    node, reason = refused[0]
    return f"{wording.counted(len(refused), 'op')} cannot run, first {node}: {reason}"


def size_line(arena: Arena) -> str:
    line = f"arena {arena.total_bytes:,} bytes: head {arena.head_bytes:,}"
    line += f" + tail {arena.tail_bytes:,}"
    if extra := arena.total_bytes - arena.used_bytes:
        line += f" + {extra:,} while it starts"
    return f"{line}, with an offline plan" if arena.has_offline_plan else line


def peak_line(arena: Arena) -> str:
    peak = arena.peak
    line = f"live peak {peak.bytes:,} at {peak.node or 'the start of a graph'}"
    if (gaps := arena.head_bytes - peak.bytes) > 0:
        line += f"; plan_arena may save {gaps:,}"
    return line


def tail_line(arena: Arena) -> str:
    tail = arena.tail
    return f"the tail has {tail.kernels:,} for kernels and {tail.variables:,} for variables"


def peak_first(arena: Arena) -> list[Buffer]:
    """Returns the buffers that make the peak, and then the others in order of time."""
    others = (buffer for buffer in arena.buffers if not buffer.is_live_at(arena.peak.time))
    return [*arena.peak.buffers, *sorted(others, key=lambda buffer: buffer.first)]


def of_buffers(arena: Arena, buffers: Sequence[Buffer], module: Module) -> Table:
    """Lists buffers. A row is about the op of the main graph that runs as its buffer is made."""
    positions, places = module.main.positions, [0]
    for node in arena.steps[1:]:
        places.append(positions.get(node, places[-1]) if node else places[-1])
    rows: list[Sequence[str]] = [
        (
            b.label,
            f"{b.offset:,}",
            f"{b.bytes:,}",
            f"{b.first}..{b.last}" if b.first >= 0 else "never",
            "▲" if b.is_live_at(arena.peak.time) else "",
            module.names.of(b.value) if b.value else b.name,
        )
        for b in buffers
    ]
    headings = ("", "offset", "bytes", "live", "peak", "name")
    made_at = [places[max(buffer.first, 0)] for buffer in buffers if positions]
    return Table(headings, rows, range(1, 5), made_at)
