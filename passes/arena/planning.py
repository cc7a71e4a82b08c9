"""Packs the arena ahead of time, and stores the offsets where TFLite Micro looks for them."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from onetui.formats.tflite import arena_plan
from onetui.formats.tflite.arena_plan import ARENA_PLAN
from onetui.formats.tflite.graph_metadata import Refreshed, fingerprinted
from onetui.ir import Module
from onetui.passes.arena import packing
from onetui.passes.arena.layout import Arena, arena, runtime_offsets
from onetui.passes.presets import PLAN_PASS


class Plan(NamedTuple):
    head_bytes: int
    offsets: dict[int, int]  # by value id; empty if no plan is better than the present layout


def best_plan(present: Arena) -> Plan:
    """Returns the best packing found. A plan has no place for scratch, which the runtime adds."""
    best, buffers = Plan(present.head_bytes, {}), present.buffers
    candidates = packing.packings(buffers)
    while best.head_bytes > present.peak.bytes and (offsets := next(candidates, None)):
        if packing.height(buffers, offsets) >= best.head_bytes:
            continue
        planned = {b.value.id: at for b, at in zip(buffers, offsets, strict=True) if b.value}
        head = packing.height(buffers, runtime_offsets(buffers, planned))
        if head < min(best.head_bytes, arena_plan.MAX_OFFSET):
            best = Plan(head, planned)
    return best


def with_plan(module: Module) -> Refreshed:
    """Adds a plan if that makes the head smaller, and says what came of it."""
    if node := arena_plan.compiled_op(module):
        return Refreshed(module, [f"{PLAN_PASS} keeps the plan that {node} was compiled with"])
    present = arena(module)
    plan = best_plan(present)
    peak = f"the live peak is {present.peak.bytes:,}"
    if not plan.offsets:
        notice = f"{PLAN_PASS} found no better packing: the head is {present.head_bytes:,} bytes"
        return Refreshed(module, [f"{notice}, and {peak}"])
    others = (entry for entry in module.metadata if entry[0] != ARENA_PLAN)
    entry = ARENA_PLAN, arena_plan.encoded(module, plan.offsets)
    module = replace(module, metadata=(*others, entry))
    notice = f"{PLAN_PASS} packed the head from {present.head_bytes:,} to {plan.head_bytes:,} bytes"
    return Refreshed(fingerprinted(module, [ARENA_PLAN]), [f"{notice}; {peak}"])
