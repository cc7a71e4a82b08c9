"""Decides which tensors are meant to be equal: by name, else by values, else by structure.

Each method pairs what the earlier ones left. Names come first, since converters keep many. Then a
sample of each tensor's elements is compared with those of same-sized tensors of the other model,
in each possible order of the axes, and the closest matches are taken first. After a fault the
values no longer agree, so the rest is paired by position: two layers are partners if the same
paired tensors lie before them, with equally many layers in between.
"""

from __future__ import annotations

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace

import numpy as np

from onetui.compare.equalization import channel_axes, channel_factors, equalized_ids, is_equalized
from onetui.compare.execution import Execution
from onetui.compare.layout import Layout, layouts
from onetui.compare.structure import Chains
from onetui.ir import Array, Value
from onetui.ir.names import EQUALIZED
from onetui.ir.onnx.scale_operands import QUANTIZE
from onetui.passes.rules.helpers.sinking import TRANSPOSED
from onetui.runtime.progress import counting

_SAMPLED = 512  # elements sampled from each tensor
_MIN_ELEMENTS = 8  # fewer elements than this may agree by chance
_ALIKE = 0.05  # the error's energy, as a share of the variance, below which values pair
_RELATED = 0.5  # and below which they at least show the layout
_CLEARLY = 4  # times the best misfit, above which a layout is ruled out
_QUANTIZED_COPY = re.compile(r"_(i8|u8|i16)$")  # the quantizer's, where the float tensor remains


@dataclass(frozen=True)
class Link:
    a: Value
    b: Value
    by: str  # "name", "position", "values" or "structure"
    layout: Layout = Layout()  # noqa: RUF009 - it is frozen


def matched_inputs(a: Sequence[Value], b: Sequence[Value]) -> list[tuple[Value, Value]]:
    """Pairs two models' inputs by name, and the rest in order."""
    named = {value.name: value for value in b if value.name}
    found = [(value, named.pop(value.name)) for value in a if value.name in named]
    left = ([v for v in side if all(v is not p[i] for p in found)] for i, side in enumerate((a, b)))
    return [*found, *zip(*left, strict=False)]


def pair(a: Execution, b: Execution) -> list[Link]:
    """Returns the pairs in A's execution order. A tensor has at most one partner."""
    pairing = _Pairing(a, b)
    if b.recorded:
        pairing.by_id()
        pairing.by_values()
    else:
        pairing.inputs()
        pairing.by_name()
        pairing.outputs()
        pairing.by_values()
        pairing.by_structure()
    return pairing.finished()


class _Pairing:
    def __init__(self, a: Execution, b: Execution) -> None:
        self.a, self.b = a, b
        self._equalized = equalized_ids(a.graph), equalized_ids(b.graph)
        self.links: dict[int, Link] = {}
        self.taken: set[int] = set()  # B's ids
        self.possible: dict[int, list[Layout]] = {}  # by A's id: what the values leave open

    def _is_rescaled(self, a: Value, b: Value) -> bool:
        return not self.b.recorded and (a.id in self._equalized[0] or b.id in self._equalized[1])

    def _free(self) -> tuple[list[Value], list[Value]]:
        return (
            [v for v in self.a.computed if v.id not in self.links and not self.a.failure(v)],
            [v for v in self.b.computed if v.id not in self.taken and not self.b.failure(v)],
        )

    def _layouts(self, a: Value, b: Value) -> list[Layout]:
        if self.a.failure(a) or self.b.failure(b):
            return []
        return _layouts(self.a.tensor(a).shape, self.b.tensor(b).shape)

    def _misfits(self, a: Value, b: Value) -> list[tuple[float, Layout]]:
        ours, options = _sample(self.a, a), self._layouts(a, b)
        if self._is_rescaled(a, b):
            samples = np.array([self._unequalized_sample(a, b, layout) for layout in options])
        else:
            samples = np.array([_sample(self.b, b, layout) for layout in options])
        return list(zip(_misfit(ours, samples).tolist(), options, strict=True))

    def _unequalized_sample(self, a: Value, b: Value, layout: Layout) -> Array:
        """Takes out each channel's factor, which would make every layout fit as badly."""
        ours = self.a.real(a)
        theirs = layout.to_a(self.b.real(b), ours.shape)
        return _finite((theirs / channel_factors(ours, theirs)).flat[_positions(ours.size)])

    def _link(self, a: Value, b: Value, by: str, *, is_interface: bool = False) -> None:
        if a.id in self.links or b.id in self.taken or not (options := self._layouts(a, b)):
            return
        if by == "name" and not self.b.recorded and (is_equalized(a) or is_equalized(b)):
            if not channel_axes(self.b.tensor(b).shape):
                return
        elif by in ("values", "structure") and not is_interface and self._is_rescaled(a, b):
            return
        if self.a.tensor(a).shape == self.b.tensor(b).shape:
            # Whoever calls the model sees an input or output in the order of its shape.
            if is_interface:
                options = options[:1]
            elif by == "name" and (TRANSPOSED in a.name) == (TRANSPOSED in b.name):
                options = self._implied_layouts(a, b, options)
        if len(options) > 1:
            misfits = [(misfit, way) for misfit, way in self._misfits(a, b) if way in options]
            if (best := min(misfit for misfit, _ in misfits)) < _RELATED:
                options = [way for misfit, way in misfits if misfit <= _CLEARLY * best]
        self.links[a.id] = Link(a, b, by, options[0])
        self.possible[a.id] = options
        self.taken.add(b.id)

    def _implied_layouts(self, a: Value, b: Value, options: list[Layout]) -> list[Layout]:
        """Returns the layouts that tensors of one name and shape may have.

        A transpose that happens to fit would hide a fault, such as swapped operands. Only a
        conversion between ONNX's channels-first images and channels-last ones implies one.
        """
        nodes = self.a.graph.producers.get(a.id), self.b.graph.producers.get(b.id)
        rank = self.a.tensor(a).ndim
        if not (nodes[0] and nodes[1]) or nodes[0].is_onnx == nodes[1].is_onnx or rank < 4:
            return options[:1]
        sides = range(1, rank - 1) if nodes[0].is_onnx else range(2, rank)
        moved = Layout((0, rank - 1, *sides) if nodes[0].is_onnx else (0, *sides, 1))
        return [way for way in options if way in (options[0], moved)]

    def by_id(self) -> None:
        for value in self.a.computed:
            if other := self.b.graph.values.get(value.id):
                is_named = other.name == value.name
                self._link(value, other, "name" if is_named else "position", is_interface=True)

    def inputs(self) -> None:
        for a, b in matched_inputs(self.a.graph.inputs, self.b.graph.inputs):
            self._link(a, b, "name" if a.name == b.name != "" else "position", is_interface=True)

    def by_name(self) -> None:
        ours, theirs = (_uniquely_named(side.computed) for side in (self.a, self.b))
        output_ids = [{value.id for value in side.graph.outputs} for side in (self.a, self.b)]
        for name, a in ours.items():
            if (b := theirs.get(name)) and (a.id in output_ids[0]) == (b.id in output_ids[1]):
                self._link(a, b, "name", is_interface=a.id in output_ids[0])
        # Values miss an equalized tensor, and may take a transposed one for its neighbour.
        shortest_last = sorted(theirs, key=len, reverse=True)  # the one with the fewest marks wins
        marked = {_unmarked(name): theirs[name] for name in shortest_last}
        for name, a in ours.items():
            b = marked.get(_unmarked(name))
            if b and b.name != name and a.id not in output_ids[0] and b.id not in output_ids[1]:
                self._link(a, b, "name")

    def outputs(self) -> None:
        """Pairs outputs by their values, because converters rename and reorder them."""
        options = [
            (min(min(misfit for misfit, _ in self._misfits(a, b)), 1), i != j, a, b)
            for i, a in enumerate(self.a.graph.outputs)
            for j, b in enumerate(self.b.graph.outputs)
            if a.id not in self.links and b.id not in self.taken and self._layouts(a, b)
        ]
        for _, moved, a, b in sorted(options, key=lambda option: option[:2]):
            self._link(a, b, "values" if moved else "position", is_interface=True)

    def by_values(self) -> None:
        """Pairs the closest values first, so that a layer does not take a merely similar result."""
        ours, theirs = self._free()
        by_shape, by_size = defaultdict(list), defaultdict(list)
        for value in ours:
            by_shape[self.a.tensor(value).shape].append(value)
        for value in theirs:
            by_size[self.b.tensor(value).size].append(value)
        options: list[tuple[float, Value, Value]] = []
        for values in counting(by_shape.values(), "pairing shape"):
            size = self.a.tensor(values[0]).size
            views = [(b, way) for b in by_size[size] for way in self._layouts(values[0], b)]
            if size < _MIN_ELEMENTS or not views:
                continue
            samples = np.array([_sample(self.b, *view) for view in views])
            for a in values:
                misfits = _misfit(_sample(self.a, a), samples)
                nearest = np.argsort(misfits, kind="stable")[:8]
                options += ((misfits[i], a, views[i][0]) for i in nearest if misfits[i] < _ALIKE)
        for _, a, b in sorted(options, key=lambda option: option[0]):
            if a.id not in self.links and b.id not in self.taken:
                a, b = _unmoved(self.a, a, self.links), _unmoved(self.b, b, self.taken)
                if not self._would_cross(a, b):
                    self._link(a, b, "values")

    def _would_cross(self, a: Value, b: Value) -> bool:
        """Whether `a` only rearranges a tensor whose partner is computed after `b`."""
        node = self.a.graph.producers.get(a.id)
        link = self.links.get(node.input(0).id) if node and node.traits.only_moves else None
        if link is None:
            return False
        graph = self.b.graph
        partner, own = (graph.producers.get(value.id) for value in (link.b, b))
        return bool(partner and own and graph.positions[own] < graph.positions[partner])

    def by_structure(self) -> None:
        """Pairs layers by position, because values no longer agree after a fault."""
        if not all(self._free()):
            return
        ours, theirs = Chains(self.a), Chains(self.b)
        mine = {ours.of[id]: ours.of[id] for id in self.links}
        yours = {theirs.of[link.b.id]: ours.of[id] for id, link in self.links.items()}
        partner = {own: chain for chain, own in yours.items()}
        for chain, a in ours.last.items():
            if chain in mine or not (place := ours.place(chain, mine)):
                continue
            anchors = ((partner[at], layers) for at, layers in sorted(place) if at in partner)
            near = {c: theirs.last[c] for anchor in anchors for c in theirs.after(*anchor, yours)}
            alike = (c for c, b in near.items() if self._layouts(a, b))
            if found := [c for c in alike if theirs.place(c, yours) == place]:
                best = min(found, key=lambda c: min(m for m, _ in self._misfits(a, near[c])))
                self._link(a, near[best], "structure")
                mine[chain] = yours[best] = chain
                partner[chain] = best

    def finished(self) -> list[Link]:
        """Returns the links. Where the values did not show a layout, the previous one is used."""
        links = []
        last_layout: dict[int, Layout] = {}  # by rank
        for link in (self.links[v.id] for v in self.a.computed if v.id in self.links):
            rank = self.b.tensor(link.b).ndim
            if len(self.possible[link.a.id]) == 1:
                last_layout[rank] = link.layout
            elif last_layout.get(rank) in self.possible[link.a.id]:
                link = replace(link, layout=last_layout[rank])
            if self._awaits_bias(link):
                continue
            a = _once_quantized(self.a, link.a, self.links)
            links.append(replace(link, a=a, b=_once_quantized(self.b, link.b, self.taken)))
        return links

    def _awaits_bias(self, link: Link) -> bool:
        """Whether it is a quantized product whose bias, which makes up for it, is a float op."""
        in_a, in_b = _has_quantized_weights(self.a, link.a), _has_quantized_weights(self.b, link.b)
        if self.b.recorded or in_a == in_b:
            return False
        total = _after_bias(self.a, link.a) if in_a else _after_bias(self.b, link.b)
        return total is not None and total.id in (self.links if in_a else self.taken)


_layouts = functools.lru_cache(1024)(layouts)


def _once_quantized(side: Execution, value: Value, paired: Container[int]) -> Value:
    """Steps over a quantize that is the only consumer, so that its error counts for the layer."""
    consumers = side.graph.consumers[value.id]
    if len(consumers) != 1 or consumers[0].op not in QUANTIZE or value.dtype.kind != "f":
        return value
    is_interface = any(value.id == end.id for end in side.graph.outputs)
    result = consumers[0].output
    return value if is_interface or result.id in paired or side.failure(result) else result


def _has_quantized_weights(side: Execution, value: Value) -> bool:
    node = side.graph.producers.get(value.id)
    weights = filter(side.is_fixed, node.operands) if node and node.traits.layer else ()
    return any(side.type(side.origin(each)).is_quantized for each in weights)


def _after_bias(side: Execution, value: Value) -> Value | None:
    """Returns the sum, if the only consumer of a tensor adds a constant to it."""
    consumers = side.graph.consumers[value.id]
    if len(consumers) != 1 or consumers[0].op not in ("add", "onnx.Add"):
        return None
    return consumers[0].output if any(map(side.is_fixed, consumers[0].operands)) else None


def _unmarked(name: str) -> str:
    return _QUANTIZED_COPY.sub("", name).replace(TRANSPOSED, "").replace(EQUALIZED, "")


def _uniquely_named(values: Sequence[Value]) -> dict[str, Value]:
    """Returns values by unique name, skipping generated TFLite names such as t12."""
    counts = Counter(value.name for value in values)
    named = (v for v in values if v.name and counts[v.name] == 1)
    return {v.name: v for v in named if not (v.name[0] == "t" and v.name[1:].isdecimal())}


def _unmoved(side: Execution, value: Value, paired: Container[int]) -> Value:
    """Steps back over ops that only rearrange elements, to the tensor that was computed."""
    while (node := side.graph.producers.get(value.id)) and node.traits.only_moves:
        if node.input(0).id in paired or side.is_fixed(node.input(0)):
            break
        value = node.input(0)
    return value


@functools.lru_cache(256)
def _positions(size: int) -> Array:
    return np.arange(size) if size <= _SAMPLED else np.random.default_rng(0).choice(size, _SAMPLED)


def _sample(side: Execution, value: Value, layout: Layout = Layout()) -> Array:  # noqa: B008
    stored, quant = side.tensor(value), side.type(value).quant
    if quant and not quant.per_tensor:
        real = layout.sample(side.real(value), _positions(stored.size))
    else:
        real = side.real(value, layout.sample(stored, _positions(stored.size)))
    return _finite(real)


def _finite(real: Array) -> Array:
    return np.asarray(np.clip(np.nan_to_num(real.real.astype(np.float64)), -1e30, 1e30))


def _misfit(ours: Array, theirs: Array) -> Array:
    """Returns each row's squared error relative to the variance; infinite if `ours` is constant."""
    if not ours.size or not (variance := ours.var()):
        return np.full(len(theirs), np.inf)
    return np.asarray(np.square(theirs - ours).mean(1) / variance)
