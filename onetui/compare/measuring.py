"""Measures every pair, and separates the error that its ops add from the error they inherit.

The more precise side runs again with each op reading the other side's tensors. What then still
differs is the error that this op adds.
"""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from onetui.compare.execution import Execution, Region
from onetui.compare.pairing import Link
from onetui.compare.runtimes import ONNX_RUNTIME
from onetui.compare.sides import ExecutionPair, Sides
from onetui.ir import Array, Error, Value
from onetui.ir.quantization import quantize, real_range
from onetui.ir.saturation import useful_bounds
from onetui.passes.rules.helpers.onnx_runtime import in_onnx_runtime, may_saturate
from onetui.runtime.checking.distance import Distance
from onetui.runtime.checking.judging import judge, measure, without_ignored


@dataclass(frozen=True)
class Errors:
    total: Distance
    added: Distance | None  # None if the ops could not run on the other side's tensors
    inherited: Distance | None
    worst_input: str
    worst_snr: float  # of `added` on that input
    saturated: bool = False  # ONNX Runtime saturated, so `added` is from a run where it cannot
    ignored: bool = False  # `added` leaves out the clipping of values that the next op ignores

    def __add__(self, other: Errors) -> Errors:
        worst = min(self, other, key=lambda errors: errors.worst_snr)
        return Errors(
            self.total + other.total,
            self.added and other.added and self.added + other.added,
            self.inherited and other.inherited and self.inherited + other.inherited,
            worst.worst_input,
            worst.worst_snr,
            self.saturated or other.saturated,
            self.ignored or other.ignored,
        )


def errors_of(
    sides: Sides, run: ExecutionPair, links: Sequence[Link], stop: threading.Event | None
) -> list[Errors]:
    reference, other = (run.b, run.a) if sides.swapped else (run.a, run.b)
    by_id = {(link.b if sides.swapped else link.a).id: link for link in links}

    def reference_first(link: Link) -> tuple[Value, Value]:
        return (link.b, link.a) if sides.swapped else (link.a, link.b)

    def arranged(link: Link, array: Array) -> Array:
        move = link.layout.to_b if sides.swapped else link.layout.to_a
        return move(array, reference.tensor(reference_first(link)[0]).shape)

    def fits(link: Link) -> bool:
        """Some shapes depend on the input."""
        return run.a.tensor(link.a).size == run.b.tensor(link.b).size

    def theirs(value: Value) -> Array | None:
        if not ((link := by_id.get(value.id)) and fits(link)):
            return None
        source, type = reference_first(link)[1], reference.type(value)
        given = other.type(source)
        is_alike = (given.dtype, given.quant) == (type.dtype, type.quant)
        if is_alike and source.id not in other.factors:
            return arranged(link, other.tensor(source))
        return quantize(type, arranged(link, other.real(source)))

    regions = {link: (old, new) for link, old, new, _ in sides.regions(links)}
    consumers, outputs = reference.graph.consumers, {v.id for v in reference.graph.outputs}

    def useful(value: Value) -> tuple[float, float]:
        return useful_bounds(value, lambda v: consumers[v.id], lambda v: v.id in outputs)

    def measured(link: Link, stored: Array | None) -> Errors:
        value, source = reference_first(link)
        own = reference.real(value)
        if not fits(link):
            total = Distance(count=own.size, differing=own.size)
            return Errors(total, None, None, run.input, 0)
        actual = arranged(link, other.real(source))
        tolerance = sides.tolerance(link, *regions[link])
        if value.id not in reference.graph.producers:
            total = measure(own, actual, tolerance)
            return Errors(total, total, Distance(), run.input, total.sqnr)
        total = Distance.between(own, actual, real_range(other.type(source)))
        if stored is None or stored.shape != own.shape:
            return Errors(total, None, None, run.input, total.sqnr)
        forced = reference.real(value, stored)
        inherited = Distance.between(own, forced)
        region = regions[link][1 if sides.swapped else 0]
        rerun = functools.partial(reference.rerun, value, region, theirs)
        ignored = False
        if tolerance.allows_noise and tolerance.lsb:
            whole, forced = forced, without_ignored(forced, actual, useful(value))
            ignored = forced is not whole and bool((abs(whole - forced) > tolerance.lsb).any())
        added = measure(forced, actual, tolerance, rerun)
        saturated = False
        if other.name == ONNX_RUNTIME and other.recorded and judge(added, tolerance).differs:
            exact = _without_saturation(reference, value, region, theirs)
            if saturated := exact is not None and not np.array_equal(exact, actual):
                added = measure(forced, np.asarray(exact), tolerance, rerun)
        return Errors(total, added, inherited, run.input, added.sqnr, saturated, ignored)

    results = reference.run_on_other_tensors(theirs, stop)
    found = {v.id: measured(by_id[v.id], array) for v, array in results if v.id in by_id}
    return [found.get(id) or measured(link, None) for id, link in by_id.items()]


def _without_saturation(
    side: Execution, value: Value, region: Region, theirs: Callable[[Value], Array | None]
) -> Array | None:
    """Returns what ONNX Runtime gives for an integer product if it is kept from saturating."""
    if len(region.nodes) != 1 or not may_saturate(node := region.nodes[0]):
        return None

    def operand(value: Value) -> Array:
        array = theirs(value)
        return side.tensor(value) if array is None else array

    try:
        results = in_onnx_runtime(node, [operand(v) if v else None for v in node.inputs])()
    except Error:
        return None
    return side.real(value, results[[v.id for v in node.outputs].index(value.id)])
