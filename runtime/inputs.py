"""Turns what a caller gives into one array for each of a graph's inputs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from onetui.ir import Array, DType, Error, Graph, TensorType, Value
from onetui.ir.input_sizes import sized_inputs, usual_dims
from onetui.ir.limits import require_memory
from onetui.ir.lookup import find_value
from onetui.ir.quantization import quantize

RANDOM = "random"  # the source of an input that nothing was given for
_CHUNK = 1 << 20  # numbers are drawn as doubles, which for a large input would not fit at once


def random_input(value: Value, seed: int = 0) -> Array:
    """Returns random values: of both signs for data, and small ones for possible indices."""
    type = value.type.with_shape(usual_dims(value.type))
    require_memory(type.nbytes, f"the input {value.label}, {type},")
    rng, flat = np.random.default_rng(seed), np.empty(type.size, value.dtype.numpy)
    for start in range(0, flat.size, _CHUNK):
        part = flat[start : start + _CHUNK]
        part[:] = _drawn(value, rng, part.size)
    return flat.reshape(type.dims)


def zero_input(type: TensorType) -> Array:
    """Returns real zeros: a quantized tensor holds its zero points."""
    if type.dtype is DType.STRING:
        return np.full(type.dims, b"", object)
    return quantize(type, np.zeros(type.dims, np.float32))


def _drawn(value: Value, rng: np.random.Generator, count: int) -> Array:
    dtype = value.dtype
    if dtype.kind in "iu" and (dtype.bits <= 16 or value.type.is_quantized):
        wide = np.uint64 if dtype is DType.U64 else np.int64
        return rng.integers(*dtype.limits, count, wide, endpoint=True)
    if dtype.kind in "iuV":
        # Token ids, masks and segment ids all admit 0 and 1; a size or a count should not be 0.
        least = 1 if len(value.type.default_dims) < 2 else 0
        return rng.integers(least, least + 2, count)
    if dtype is DType.STRING:
        return np.array([b"one", b"two", b"three"], object)[rng.integers(0, 3, count)]
    if dtype is DType.BOOL:
        return rng.random(count) < 0.5
    real = rng.uniform(-1, 1, count)
    return real + 1j * rng.uniform(-1, 1, count) if dtype.kind == "c" else real


def checked_input(value: Value, given: ArrayLike, role: str = "input") -> Array:
    """Returns the array for an input. It is converted only if at most float precision is lost."""
    array, dtype = np.asarray(given), value.dtype.numpy
    if array.shape != value.type.shape and not value.type.admits(array.shape):
        if not (array.ndim and value.type.admits((1, *array.shape))):
            shape = list(array.shape)
            raise Error(f"the {role} {value.label} is {value.type}, but was given {shape}")
        array = array[None]  # one sample without its batch axis
    if array.dtype == dtype:
        return array
    found = DType.of(array)
    with np.errstate(all="ignore"):
        if (found.kind == "O") == (value.dtype.kind == "O") and found.kind != "c":
            converted = array.astype(dtype)
            if value.dtype.kind in "fcO" or np.array_equal(converted, array):
                return converted
    raise Error(f"the {role} {value.label} is {value.dtype}, which cannot hold the given {found}")


def complete_inputs(
    graph: Graph, given: Mapping[str, ArrayLike], aliases: Mapping[str, Value] | None = None
) -> list[Array]:
    """Returns the inputs in the graph's order. Those not given are random (fixed seed)."""
    by_id = {find_value(graph.inputs, key, "input", aliases).id: a for key, a in given.items()}
    return with_random_inputs(
        graph, {v.id: checked_input(v, by_id[v.id]) for v in graph.inputs if v.id in by_id}
    )


def with_random_inputs(graph: Graph, given: Mapping[int, Array]) -> list[Array]:
    """Returns the arrays given by id, and random ones of sizes that fit them for other inputs."""
    if len(given) == len(graph.inputs):
        return [given[value.id] for value in graph.inputs]
    sized = sized_inputs(graph, {id: array.shape for id, array in given.items()})
    return [
        given[value.id] if value.id in given else random_input(value, seed=index)
        for index, value in enumerate(sized)
    ]


def usable_inputs(graph: Graph, arrays: Sequence[Array]) -> list[Array]:
    """Reuses the inputs of an earlier form of a graph.

    Those that no longer fit become random (fixed seed).
    """

    def fits(index: int, value: Value) -> bool:
        given = arrays[index] if index < len(arrays) else None
        return (
            given is not None
            and given.dtype == value.dtype.numpy
            and value.type.admits(given.shape)
        )

    kept = {value.id: arrays[i] for i, value in enumerate(graph.inputs) if fits(i, value)}
    return with_random_inputs(graph, kept)
