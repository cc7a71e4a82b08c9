"""Finds the tensor that each entry of a dump holds: by its name, or else by size and order."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from onetui.ir import DType, Graph, TensorType, Value

_INPUT = re.compile(r"(?<![a-z])in(put)?s?(?![a-z])")
_OUTPUT = re.compile(r"(?<![a-z])out(put)?s?(?![a-z])")


class Size(NamedTuple):
    amount: int
    in_bytes: bool  # or else in elements

    def fits(self, type: TensorType) -> bool:
        type = type.with_shape(type.default_dims)
        return self.amount == (type.nbytes if self.in_bytes else type.size)


def paired(graph: Graph, sizes: Mapping[str, Size | None]) -> dict[str, Value]:
    """Returns the tensor for each name that has one. Without a size, only the name can pair it.

    A tensor that is paired by size takes the entry's name, so that reports show the pairing.
    """
    find = _Names(graph)
    found = {name: value for name in sizes if (value := find(name))}
    groups: dict[tuple[str, Size], list[str]] = defaultdict(list)
    for name, size in sizes.items():
        if size and name not in found:
            groups[role_of(name), size].append(name)
    inputs, outputs = graph.inputs, graph.outputs
    results = [value for node in graph.nodes for value in node.outputs]
    pools: dict[str, list[Sequence[Value]]] = {"input": [inputs], "output": [outputs, results]}
    pools[""] = [outputs, results]
    if not found and not any(role for role, _ in groups):  # or the input would be named too
        pools[""] = [outputs, [*inputs, *outputs], results, [*inputs, *results]]
    for role, size in sorted(groups, reverse=True):  # those without a role come last
        names, taken = groups[role, size], {value.id for value in found.values()}
        free = [
            [v for v in pool if v.id not in taken and v.dtype.kind not in "OV"]
            for pool in pools[role]
        ]
        for name, value in zip(names, _as_many(len(names), size, free), strict=False):
            found[name] = Value(value.id, value.type, name)
    return found


def role_of(name: str) -> str:
    """Returns "input" or "output" if the name says so, and otherwise an empty string."""
    if _OUTPUT.search(name.lower()):
        return "output"
    return "input" if _INPUT.search(name.lower()) else ""


def _as_many(count: int, size: Size, pools: Iterable[Sequence[Value]]) -> Sequence[Value]:
    """Returns the tensors of that size from the first pool that has exactly `count` of them.

    With more or fewer, any pairing would be a guess. Raw bytes may also be real values in float32.
    """
    for pool in pools:
        stored = [v for v in pool if size.fits(v.type)]
        real = [v for v in pool if size.fits(TensorType(DType.F32, v.type.default_dims))]
        for fitting in (stored, real):
            if len(fitting) == count:
                return fitting
    return []


class _Names:
    """Finds a tensor by name. Punctuation may differ, since file names cannot hold all of it."""

    def __init__(self, graph: Graph) -> None:
        values = graph.values.values()
        counts = Counter(_loose(value.name) for value in values)
        self._loose = {_loose(v.name): v for v in values if counts[_loose(v.name)] == 1}
        self._exact = {str(v): v for v in values} | {v.name: v for v in reversed(list(values))}

    def __call__(self, name: str) -> Value | None:
        return self._exact.get(name) or self._loose.get(_loose(name))


def _loose(name: str) -> str:
    return re.sub(r"[\W_]+", "_", name).strip("_")
