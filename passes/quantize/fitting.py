"""Takes all samples through the float and the quantized model together, one op at a time.

So each layer is fitted on what the quantized layers before it really give. The samples'
tensors wait in temporary files, which keeps memory independent of the number of samples.
"""

from __future__ import annotations

import itertools
import math
import os
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from onetui.ir import Array, Builder, DType, Error, Graph, Node, TensorType, Value
from onetui.ir.geometry import CLAMPS
from onetui.ir.quantization import as_matrix, converted, dequantize, quantize, same_elements
from onetui.passes.quantize.assignment import Assignment
from onetui.passes.quantize.converting import Converter, bias_of, block_of
from onetui.passes.quantize.grids import weight_slot
from onetui.passes.quantize.observing import Samples
from onetui.passes.quantize.plan import LayerFit
from onetui.passes.quantize.rounding import Problem, Rows, fitted_layer
from onetui.passes.quantize.schemes import Scheme
from onetui.runtime.context import Context
from onetui.runtime.linear import taps_of
from onetui.runtime.parallel import over_samples
from onetui.runtime.plan import NodeRunner

_MOST_SAMPLES = 128
_MOST_ELEMENTS = 6 << 20  # in the rows that one layer is fitted on
_ROWS_PER_INPUT = 40
_LEAST_ROWS = 12_000
_MOST_INPUTS = 4608  # of one filter; the work grows with their cube
_FITTED_OPS = ("conv_2d", "depthwise_conv_2d", "fully_connected")


class _Spool:
    """One tensor's array for each sample. Several threads may read and write at once."""

    def __init__(self, value: Value) -> None:
        self.value = value  # with the type that it is stored in
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 - `close` closes it
        self._places: dict[int, tuple[int, tuple[int, ...], np.dtype[Any]]] = {}
        self._size = 0
        self._lock = threading.Lock()

    def __setitem__(self, sample: int, array: Array) -> None:
        with self._lock:
            start, self._size = self._size, self._size + array.nbytes
        self._places[sample] = start, array.shape, array.dtype
        self._transfer(os.pwritev, np.ascontiguousarray(array), start)

    def __getitem__(self, sample: int) -> Array:
        start, shape, dtype = self._places[sample]
        array = np.empty(shape, dtype)
        self._transfer(os.preadv, array, start)
        return array

    def _transfer(self, call: Callable[..., int], array: Array, start: int) -> None:
        """One call may move only some of the bytes, as when the disk is nearly full."""
        data, done = array.reshape(-1).view(np.uint8).data, 0
        while done < len(data):
            done += call(self._file.fileno(), [data[done:]], start + done)

    def shape(self, sample: int) -> tuple[int, ...]:
        return self._places[sample][1]

    def close(self) -> None:
        self._file.close()


class _Path:
    """The live tensors of one of the two models, by their ids in the float graph."""

    def __init__(self, count: int) -> None:
        self.spools: dict[int, _Spool] = {}
        self._count = count

    def run(self, nodes: Sequence[Node], old: Node, results: Sequence[Value]) -> None:
        """Runs `nodes`, which stand for the float op `old`, on every sample."""
        runners = list(map(NodeRunner, nodes))
        # Nodes read a float operand by the id of its stored form, and any other by its own.
        sources = {
            spool.value.id if value.dtype is DType.F32 else value.id: spool
            for value in old.operands
            if (spool := self.spools.get(value.id))
        }

        spools = list(map(_Spool, results))

        def run(sample: int) -> None:
            arrays, context = {id: spool[sample] for id, spool in sources.items()}, Context()
            for runner in runners:
                operands = [
                    None if v is None else v.array if v.constant else arrays[v.id]
                    for v in runner.node.inputs
                ]
                arrays.update(
                    zip((v.id for v in runner.node.outputs), runner(operands, context), strict=True)
                )
            for spool in spools:
                spool[sample] = arrays[spool.value.id]

        list(over_samples(run, range(self._count)))
        self.spools.update(zip((value.id for value in old.outputs), spools, strict=True))

    def run_converted(self, assignment: Assignment, node: Node, fit: LayerFit | None) -> None:
        b = Builder()

        def convert(value: Value, type: TensorType) -> Value:
            spool = self.spools.get(value.id)
            return converted(b, spool.value if spool else value, type)

        converter = Converter(b, assignment.type_of, convert, assignment.plan.block)
        results = converter.op(node, assignment.scheme_of(node), fit)
        self.run(b.nodes, node, results)

    def release(self, ids: Sequence[int]) -> None:
        for id in ids:
            if spool := self.spools.pop(id, None):
                spool.close()


def can_fit(graph: Graph) -> bool:
    """A model with state, or with tensors that are no plain arrays, is only rounded to nearest."""
    values = graph.values.values()
    return graph.is_pure and not any(v.variable or v.dtype.kind in "OV" for v in values)


def fit_layers(assignment: Assignment, fit: Samples, held_out: Samples) -> dict[str, LayerFit]:
    graph = assignment.graph
    fit, held_out = fit.at_most(_MOST_SAMPLES * 3 // 4), held_out.at_most(_MOST_SAMPLES // 4)
    count = len(fit) + len(held_out)
    exact, rough = _Path(count), _Path(count)
    try:
        for path in (exact, rough):
            path.spools = {value.id: _Spool(value) for value in graph.inputs}
        both = replace(fit, indices=[*fit.indices, *held_out.indices])
        for sample, arrays in enumerate(both.map("Reading", lambda sample: sample.arrays)):
            for value, array in zip(graph.inputs, arrays, strict=True):
                exact.spools[value.id][sample] = rough.spools[value.id][sample] = array
        with threadpool_limits(1, "blas"):  # its own threads would change the sums' last bits
            return dict(_fits(assignment, exact, rough, fit, count))
    except OSError as error:
        raise Error(
            f"the samples' tensors cannot be kept in a temporary file: {error.strerror}"
        ) from error
    finally:
        for path in (exact, rough):
            path.release(list(path.spools))


def _fits(
    assignment: Assignment, exact: _Path, rough: _Path, fit: Samples, count: int
) -> Iterator[tuple[str, LayerFit]]:
    graph = assignment.graph
    layers = [node for node in graph.nodes if _is_fitted(node, assignment.scheme_of(node))]
    done = 0
    for node in graph.nodes:
        scheme, found = assignment.scheme_of(node), None
        fit.report(f"Fitting layer {min(done + 1, len(layers))} of {len(layers)}")
        if done < len(layers) and node is layers[done]:
            rows = _Sampler(node, scheme, assignment, exact, rough)
            parts = rows.of(range(len(fit)), 1), rows.of(range(len(fit), count), 0.5)
            if all(part.exact.shape[1] for part in parts):
                found = fitted_layer(_problem(node, scheme, assignment.plan.block), *parts)
                yield assignment.key_of(node), found
            done += 1
        if done == len(layers):
            return
        exact.run([node], node, node.outputs)
        rough.run_converted(assignment, node, found)
        dead = [v.id for v in node.operands if graph.consumers[v.id][-1] is node]
        exact.release(dead)
        rough.release(dead)


def _is_fitted(node: Node, scheme: Scheme) -> bool:
    if scheme.weights in (None, DType.F16) or node.op not in _FITTED_OPS:
        return False
    slot = weight_slot(node)
    weights = node.input(1)
    return bool(
        slot
        and not node.input(0).constant
        and weights.type.size <= _MOST_INPUTS * weights.dims[slot[1]]
    )


def _problem(node: Node, scheme: Scheme, block: int) -> Problem:
    slot, bias = weight_slot(node), bias_of(node)
    assert slot is not None
    weights = as_matrix(node.input(1).array, slot[1])
    bias = np.zeros(len(weights), np.float32) if bias is None else bias
    clamp = CLAMPS.get(node["act"], (-math.inf, math.inf))
    return Problem(weights, bias, clamp, scheme, block_of(node, scheme, block))


class _Sampler:
    """Picks windows of a layer's input at random, at the same places in both models."""

    def __init__(
        self, node: Node, scheme: Scheme, assignment: Assignment, exact: _Path, rough: _Path
    ) -> None:
        self._node, x, weights = node, node.input(0), node.input(1)
        self._exact, self._rough = exact.spools[x.id], rough.spools[x.id]
        self._depth = 1 if node.op == "depthwise_conv_2d" else weights.dims[-1]
        self._channels = self._exact.shape(0)[-1] if node.traits.windows else self._depth
        self._taps = math.prod(weights.dims[1:-1])
        # The layer's own conversion of its input is part of the error that it has to live with.
        self._type = assignment.type_of(x, scheme.activations) if scheme.activations else None
        self._rng = np.random.default_rng(0)
        self._tap_tables: dict[tuple[int, ...], tuple[Array, Array]] = {}  # by the input's shape

    def of(self, samples: range, share: float) -> Rows:
        inputs = self._taps * self._depth
        width = self._taps * (
            self._exact.shape(0)[-1] if self._taps > 1 or self._depth == 1 else self._depth
        )
        wanted = min(max(_LEAST_ROWS, _ROWS_PER_INPUT * inputs), _MOST_ELEMENTS // width)
        each = max(int(wanted * share) // len(samples), 1)
        # The places are drawn here, in order, and then any thread may gather them.
        places = [self._drawn(self._exact.shape(sample), each) for sample in samples]
        starts = [0, *itertools.accumulate(map(len, places))]
        shape = self._channels // self._depth, starts[-1], inputs
        rows = Rows(np.empty(shape, np.float32), np.empty(shape, np.float32))

        def gather(n: int) -> None:
            own = slice(starts[n], starts[n + 1])
            self._gather(samples[n], places[n], Rows(rows.exact[:, own], rows.quantized[:, own]))

        list(over_samples(gather, range(len(samples))))
        return rows

    def _drawn(self, shape: tuple[int, ...], count: int) -> Array:
        """Returns the numbers of some of the rows, or of the windows, of an input of this shape."""
        if self._node.traits.windows is None:
            total = math.prod(shape) // self._depth
        else:
            total = math.prod((shape[0], *map(len, self._taps_for(shape))))
        if total <= count:
            return np.arange(total)
        return np.sort(self._rng.choice(total, count, replace=False))

    def _taps_for(self, shape: tuple[int, ...]) -> tuple[Array, Array]:
        if shape not in self._tap_tables:
            node, x = self._node, self._node.input(0)
            assert node.traits.windows is not None
            down, across = node.traits.windows(
                node.with_values((x.with_type(x.type.with_shape(shape)), *node.inputs[1:]))
            )
            self._tap_tables[shape] = taps_of(down), taps_of(across)
        return self._tap_tables[shape]

    def _pixels(self, shape: tuple[int, ...], places: Array) -> tuple[Array, Array]:
        """Returns the pixel under each tap of these windows, and a mask that is 0 for padding."""
        if self._node.traits.windows is None:
            return places[:, None], np.ones((1, 1), np.float32)
        down, across = self._taps_for(shape)
        image, row, column = np.unravel_index(places, (shape[0], len(down), len(across)))
        ys, xs = down[row][:, :, None], across[column][:, None, :]
        inside = ((ys >= 0) & (xs >= 0)).reshape(len(places), self._taps)
        pixels = (image[:, None, None] * shape[1] + ys.clip(0)) * shape[2] + xs.clip(0)
        return pixels.reshape(inside.shape), inside.astype(np.float32)

    def _gather(self, sample: int, places: Array, into: Rows) -> None:
        exact, rough = self._exact[sample], self._rough[sample]
        if exact.shape != rough.shape:  # its shape depends on the data
            rough = quantize(self._rough.value.type, exact)
        pixels, inside = self._pixels(exact.shape, places)
        exact, rough = (a.reshape(-1, self._channels).take(pixels, 0) for a in (exact, rough))
        for windows, rows in zip((exact, self._as_read(rough)), into, strict=True):
            sizes = len(places), self._taps, len(rows), self._depth
            by_group = (windows * inside[:, :, None]).reshape(sizes).transpose(2, 0, 1, 3)
            rows.reshape(by_group.shape)[...] = by_group

    def _as_read(self, stored: Array) -> Array:
        real = dequantize(self._rough.value.type, stored)
        if self._type and not same_elements(self._type, self._rough.value.type):
            real = dequantize(self._type, quantize(self._type, real))
        return real
