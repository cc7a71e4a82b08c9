"""The arena as TFLite Micro lays it out for a model."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from onetui.formats.tflite import arena_plan
from onetui.formats.tflite.converted import completed
from onetui.formats.tflite.graph_metadata import refreshed
from onetui.ir import Module, Node
from onetui.passes.arena import packing
from onetui.passes.arena.lifetimes import Buffer, timeline
from onetui.passes.arena.sizes import aligned
from onetui.passes.arena.tail import Tail, interface_bytes, tail, tensor_count

# Covers an arena that starts at an unaligned address, and small changes between releases.
_MARGIN = 256


class Peak(NamedTuple):
    """The time at which most bytes are live. No plan for this order of ops needs less."""

    bytes: int
    time: int
    node: Node | None
    buffers: list[Buffer]  # the largest first


@dataclass(frozen=True)
class Arena:
    buffers: Sequence[Buffer]
    steps: Sequence[Node | None]  # the op that starts at each time; None where a graph is entered
    tail: Tail
    startup_bytes: int  # what AllocateTensors itself borrows of the head's space
    has_offline_plan: bool

    @functools.cached_property
    def head_bytes(self) -> int:
        return max((buffer.end for buffer in self.buffers), default=0)

    @property
    def tail_bytes(self) -> int:
        return aligned(sum(self.tail) + _MARGIN)

    @property
    def used_bytes(self) -> int:
        """What the runtime reports as used. An arena of this size can be too small to start."""
        return self.head_bytes + self.tail_bytes

    @property
    def total_bytes(self) -> int:
        """The size to give the arena."""
        return max(self.head_bytes, self.startup_bytes) + self.tail_bytes

    @functools.cached_property
    def peak(self) -> Peak:
        live = packing.live_bytes(self.buffers, len(self.steps))
        time = max(range(len(live)), key=lambda t: (live[t], self.steps[t] is not None))
        buffers = [buffer for buffer in self.buffers if buffer.is_live_at(time)]
        buffers.sort(key=lambda buffer: -buffer.bytes)
        return Peak(live[time], time, self.steps[time], buffers)


def arena(module: Module) -> Arena:
    """Computes the arena, with the offline plan in the module if that still fits the graph."""
    plan = dict(refreshed(module).module.metadata).get(arena_plan.ARENA_PLAN, b"")
    planned = arena_plan.offsets(plan)
    module = completed(module)
    buffers, steps = timeline(module)
    offsets = runtime_offsets(buffers, planned)
    return Arena(
        buffers=[replace(b, offset=at) for b, at in zip(buffers, offsets, strict=True)],
        steps=steps,
        tail=tail(module),
        startup_bytes=_startup_bytes(module, buffers),
        has_offline_plan=bool(planned),
    )


def runtime_offsets(buffers: Sequence[Buffer], planned: Mapping[int, int]) -> list[int]:
    """Returns the offsets that the runtime ends up with, given a plan's offsets by value id."""
    fixed = {
        index: planned[buffer.value.id]
        for index, buffer in enumerate(buffers)
        if buffer.value and planned.get(buffer.value.id, arena_plan.UNPLANNED) >= 0
    }
    return packing.greedy(buffers, fixed)


def _startup_bytes(module: Module, buffers: Sequence[Buffer]) -> int:
    """Kernels are prepared one by one; then the planner makes a record of every tensor."""
    scratch = sum(buffer.value is None for buffer in buffers)
    tensors = sum(map(tensor_count, module.graphs.values()))
    requests = 16 * (scratch + 12)
    preparing = max(map(_operand_descriptions, module.nodes()), default=0)
    planning = 32 * (tensors + scratch) + 40 * len(buffers)
    # The descriptions of the inputs and outputs are added to the tail only afterwards.
    return max(aligned(requests + max(preparing, planning) - interface_bytes(module)), 0)


def _operand_descriptions(node: Node) -> int:
    quants = [value.type.quant for value in (*node.operands, *node.outputs)]
    return sum(64 + (32 + 4 * quant.scales.size if quant else 0) for quant in quants)
