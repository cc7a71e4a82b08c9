"""What a comparison found."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from onetui.compare import summary
from onetui.compare.changes import GraphDifference
from onetui.compare.equalization import is_equalized
from onetui.compare.execution import Execution, Region
from onetui.compare.layout import Layout
from onetui.ir import Array, Node, Value
from onetui.ir.names import ShortNames
from onetui.runtime.checking.distance import Distance
from onetui.runtime.checking.verdict import Outcome, Reason, Verdict

_NOISY = 80.0  # dB; float32 rounding lies well above
_NAMED = 3  # of the noisiest layers
_UNDONE_DB = 6.0  # by which a total error must lie below the inherited one


@dataclass(frozen=True, eq=False)
class Pair:
    """Two tensors that should be equal. The verdict is on the error that their ops add."""

    a: Value
    b: Value
    paired_by: str  # "name", "position", "values" or "structure"
    layout: Layout
    region: Region  # A's ops
    other_region: Region
    lsb: float  # of the coarser quantization; 0 if there is none
    total: Distance
    added: Distance | None
    inherited: Distance | None
    worst_input: str
    verdict: Verdict
    changes: tuple[GraphDifference, ...]
    rescaled: bool = False  # the files themselves show that its scale was changed
    other_weights: bool = False  # one op makes it on both sides, from different weights
    float_share: float = 0.0  # the relative error that its float types explain
    clips_ignored: bool = False  # its scale leaves out values that the next op ignores
    summed_terms: int = 0  # if it is only rounding because a float32 sum is this long

    @property
    def op_changes(self) -> list[str]:
        """How its ops, their attributes or their constants changed."""
        return [change.text for change in self.changes if change.kind != "type"]

    @property
    def is_fault(self) -> bool:
        return self.verdict.outcome is Outcome.DIFFERENT

    @property
    def undoes_error(self) -> bool:
        """Whether its result is far closer than the tensors that it reads would allow."""
        return self.inherited is not None and self.total.sqnr > self.inherited.sqnr + _UNDONE_DB

    @property
    def has_bad_range(self) -> bool:
        """Whether the fault is a scale that clips these values, or rounds them away."""
        return self.verdict.reason in (Reason.CLIPPED, Reason.TOO_COARSE)

    @property
    def error_lsb(self) -> float | None:
        """The largest error in LSB."""
        return self.total.largest / self.lsb if self.lsb else None

    @property
    def nodes(self) -> tuple[Node, ...]:
        """Its ops, from the side that uses fewer of them."""
        return min(filter(None, (self.region.nodes, self.other_region.nodes)), key=len, default=())

    @property
    def ops(self) -> str:
        return Region(self.nodes).ops or "input"


class Amplification(NamedTuple):
    """An output that differs although no layer adds more than rounding."""

    output: Value
    verdict: Verdict  # on the output
    amplifier: Pair
    is_quantized: bool  # some layer before it rounds to other quantized values
    is_fault: bool


@dataclass(frozen=True)
class Unpaired:
    side: str  # "A" or "B"
    value: Value
    why: str
    outcome: Outcome | None = None  # if it affects the result


@dataclass(frozen=True, eq=False)
class Comparison:
    a: Execution  # both on the first input
    b: Execution
    inputs: tuple[str, ...]
    pairs: tuple[Pair, ...]  # in A's execution order
    unpaired: tuple[Unpaired, ...]
    is_input_random: bool = False
    amplification: Amplification | None = None
    unexercised: tuple[Pair, ...] = ()  # changed ops that agree only on inputs like these
    changed_decisions: tuple[str, ...] | None = None  # a classifier's inputs with another top class
    explained_by: tuple[str, ...] = ()  # the other arithmetics under which A gives B's tensors
    arithmetics_ruled_out: tuple[str, ...] = ()  # the others, if none of them does

    def with_amplification(self, found: Amplification | None) -> Comparison:
        """Adds the explanation of outputs that differ. A fault marks the op that amplifies."""
        if not (found and found.is_fault):
            return replace(self, amplification=found)
        detail = f"it amplifies rounding, so that {self.a.names.label(found.output)} differs"
        marked = Verdict(Reason.AMPLIFIED, detail, found.verdict.distance)
        at = found.amplifier.a.id
        pairs = (replace(pair, verdict=marked) if pair.a.id == at else pair for pair in self.pairs)
        return replace(self, pairs=tuple(pairs), amplification=found)

    @functools.cached_property
    def by_id(self) -> Mapping[int, Pair]:
        """The pairs by the id of A's value."""
        return {pair.a.id: pair for pair in self.pairs}

    @property
    def faults(self) -> list[Pair]:
        return [pair for pair in self.pairs if pair.is_fault]

    @functools.cached_property
    def first(self) -> Pair | Unpaired | None:
        """Where the two sides first diverge. Its `verdict` or `why` says how."""
        order = {value.id: index for index, value in enumerate(self.a.computed)}
        found: list[tuple[int, Pair | Unpaired]] = [(order[p.a.id], p) for p in self.faults]
        for left in (u for u in self.unpaired if u.outcome is Outcome.DIFFERENT):
            found.append((order[left.value.id] if left.side == "A" else len(order), left))
        return min(found, key=lambda each: each[0])[1] if found else None

    @property
    def outputs(self) -> list[Pair]:
        return [self.by_id[v.id] for v in self.a.graph.outputs if v.id in self.by_id]

    @property
    def noisiest(self) -> list[Pair]:
        noisy = [(p.added.sqnr, i) for i, p in enumerate(self.pairs) if p.added]
        return [self.pairs[index] for snr, index in sorted(noisy)[:_NAMED] if snr < _NOISY]

    @property
    def op_counts(self) -> dict[str, tuple[int, int]]:
        """The counts in A and in B of each op type whose count differs."""
        old, new = (
            Counter(n.op for g in s.graph.walk() for n in g.nodes) for s in (self.a, self.b)
        )
        changed = (op for op in old | new if old[op] != new[op] and not self.b.recorded)
        return {op: (old[op], new[op]) for op in changed}

    def other_tensor(self, pair: Pair) -> Array:
        """Returns B's real values on the first input, in the shape and order of A's."""
        return pair.layout.to_a(self.b.real(pair.b), self.a.tensor(pair.a).shape)

    @property
    def first_value(self) -> Value | None:
        """The tensor of A where they first diverge."""
        if isinstance(self.first, Pair):
            return self.first.a
        return self.first.value if self.first and self.first.side == "A" else None

    @functools.cached_property
    def verdict(self) -> Verdict:
        """The overall verdict. Its detail is the whole summary."""
        reason = Reason.EQUAL
        if self.first:
            reason = self.first.verdict.reason if isinstance(self.first, Pair) else Reason.UNPAIRED
        elif self.has_gap:
            reason = Reason.CANNOT_RUN
        elif self.with_reason(Reason.RANDOM_OP):
            reason = Reason.RANDOM_OP
        elif self.with_reason(Reason.RUNTIME_SATURATES):
            reason = Reason.RUNTIME_SATURATES
        elif any(pair.total.differing for pair in self.pairs):
            reason = Reason.ACCUMULATED
        totals = (pair.total for pair in self.outputs)
        return Verdict(
            reason, str(summary.summarize(self)), min(totals, key=lambda d: d.sqnr, default=None)
        )

    @property
    def clipping(self) -> list[Pair]:
        """The pairs that pass although their scale clips values, the noisiest first."""
        return sorted(self.with_reason(Reason.CLIPPING), key=lambda p: p.verdict.sqnr_db or 0)

    @property
    def has_gap(self) -> bool:
        """Whether no fault was found, but an op other than a random one could not be checked."""
        return not self.first and bool(summary.gap(self))

    def with_reason(self, reason: Reason) -> list[Pair]:
        return [pair for pair in self.pairs if pair.verdict.reason is reason]

    def names_of(self, left: Unpaired) -> ShortNames:
        return (self.a if left.side == "A" else self.b).names


def unpaired(a: Execution, b: Execution, pairs: Sequence[Pair]) -> Iterator[Unpaired]:
    sides = (
        ("A", a, b, [(p.a, p.region) for p in pairs]),
        ("B", b, a, [(p.b, p.other_region) for p in pairs]),
    )
    for letter, side, other, regions in sides:
        paired = {value.id for value, _ in regions}
        within = {v.id: end for end, r in regions[::-1] for n in r.nodes for v in n.outputs}
        outputs = {value.id for value in side.graph.outputs}
        by_name = {value.name: value for value in other.computed if value.name}
        for value in (value for value in side.computed if value.id not in paired):
            same_name = by_name.get(value.name)
            node = side.graph.producers.get(value.id)
            why, outcome = f"{other.name} has no matching tensor", None
            if failure := side.failure(value):
                why, outcome = f"{side.name} cannot run {failure}", Outcome.UNCHECKED
            elif same_name and other.failure(same_name):
                why = f"{other.name} cannot compute it"
            elif same_name and side.tensor(value).size != other.tensor(same_name).size:
                shapes = list(side.tensor(value).shape), list(other.tensor(same_name).shape)
                why = f"its shape is {shapes[0]} in {side.name} but {shapes[1]} in {other.name}"
                # An optimizer may use a name again; then the layers after it still agree.
                healed = value.id in within and not _faulty(pairs, within[value.id], letter)
                outcome = None if healed else Outcome.DIFFERENT
            elif other.recorded:
                why = f"it is not among the tensors from {other.name}"
            elif side.recorded:
                why = "it pairs with no tensor of the model"
            elif value.id in outputs:
                why = f"{other.name} has no such output"
                runs = not any(map(other.failure, other.graph.outputs))
                outcome = Outcome.DIFFERENT if runs else None
            elif is_equalized(value):
                why = "equalization has rescaled its channels"
            elif node and node.traits.only_moves:
                why = f"it only rearranges {side.names.label(node.input(0))}"
            elif value.id in within:
                why = f"it is a step towards {side.names.label(within[value.id])}"
            yield Unpaired(letter, value, why, outcome)


def _faulty(pairs: Sequence[Pair], value: Value, side: str) -> bool:
    return any(p.is_fault and (p.a if side == "A" else p.b).id == value.id for p in pairs)
