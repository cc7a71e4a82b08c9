"""The two sides of a comparison: which is the reference, and what error their formats explain."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from onetui.compare.equalization import channel_factors, is_equalized
from onetui.compare.execution import Execution, Region
from onetui.compare.pairing import Link
from onetui.ir import Value
from onetui.runtime.checking.tolerance import Tolerance

_ESTIMATED_DB = 30.0


@dataclass(frozen=True)
class ExecutionPair:
    """The executions of both sides on one input."""

    input: str
    a: Execution
    b: Execution
    is_random: bool = False


class Sides:
    """`swapped` says that B is the more precise side, and so the reference."""

    def __init__(self, run: ExecutionPair, links: Sequence[Link]) -> None:
        self.a, self.b = run.a, run.b
        bits = [sum(_bits(run.a, link.a) for link in links)]
        bits.append(sum(_bits(run.b, link.b) for link in links))
        self.swapped = not run.b.recorded and bits[1] > bits[0]
        scaled = [(self.a.type(k.a), self.b.type(k.b)) for k in links]
        same = [x.quant == y.quant for x, y in scaled if x.is_quantized and x.dtype is y.dtype]
        # Two calibrations agree on hardly any scale. Within one, another scale is not rounding.
        self.one_calibration = sum(same) > len(same) / 2

    def unequalized(self, run: ExecutionPair, links: Sequence[Link]) -> ExecutionPair:
        """Returns the run with the other side's equalized tensors at the reference's scale."""
        factors = {}
        for link in filter(self._is_equalized, links):
            a, b = run.a.real(link.a), run.b.real(link.b)
            if a.size == b.size and self.swapped:
                factors[link.a.id] = channel_factors(link.layout.to_a(b, a.shape), a)
            elif a.size == b.size:
                factors[link.b.id] = channel_factors(link.layout.to_b(a, b.shape), b)
        if not factors:
            return run
        if self.swapped:
            return replace(run, a=replace(run.a, factors=factors))
        return replace(run, b=replace(run.b, factors=factors))

    def _is_equalized(self, link: Link) -> bool:
        """Whether its two tensors may differ by a factor for each channel."""
        if self.b.recorded or not (is_equalized(link.a) or is_equalized(link.b)):
            return False
        if is_equalized(link.a) != is_equalized(link.b):
            return True
        # Both are equalized. Their factors are the same unless they were calibrated apart.
        quantized = self.a.type(link.a).is_quantized, self.b.type(link.b).is_quantized
        return any(quantized) and not (all(quantized) and self.one_calibration)

    def regions(self, links: Sequence[Link]) -> Iterator[tuple[Link, Region, Region, bool]]:
        """Yields each link, its two regions, and whether they read the same pairs alike."""
        ours, theirs = {k.a.id: k for k in links}, {k.b.id: k for k in links}
        for link in links:
            old, new = self.a.region(link.a, ours), self.b.region(link.b, theirs)
            read = [ours[value.id] for value in old.reads]
            same = [k.b.id for k in read] == [value.id for value in new.reads]
            is_moved = any(k.layout.axes or self._is_equalized(k) for k in (link, *read))
            yield link, old, new, same and not is_moved

    def tolerance(self, link: Link, ours: Region, theirs: Region) -> Tolerance:
        old, new = self.a.precision(link.a, ours), self.b.precision(link.b, theirs)
        if self.b.recorded:
            new = replace(old, formats=old.formats | new.formats)
        tolerance = Tolerance(new, old) if self.swapped else Tolerance(old, new)
        # Estimated factors are not exact enough for a float op's tolerance.
        sides = (link.a, *ours.reads), (link.b, *theirs.reads)
        is_estimated = len({any(map(is_equalized, values)) for values in sides}) > 1
        if is_estimated and not (tolerance.allows_noise or tolerance.lsb or self.b.recorded):
            return replace(tolerance, budget_db=_ESTIMATED_DB)
        return tolerance


def _bits(side: Execution, value: Value) -> int:
    """Estimates a tensor's precision: the fewest bits among it and its op's operands."""
    node = side.graph.producers.get(value.id)
    types = (side.type(side.origin(v)) for v in (value, *(node.operands if node else ())))
    return min((t.dtype.bits for t in types if t.is_quantized or t.dtype.kind == "f"), default=32)
