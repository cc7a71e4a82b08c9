"""One side of a comparison: a graph, and its tensors for one input."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from onetui.ir import Array, Error, Graph, Node, Quantization, TensorType, Value
from onetui.ir.names import ShortNames
from onetui.ir.onnx.scale_operands import onnx_quantizations
from onetui.ir.traversal import backward_slice, derived_constants
from onetui.runtime.arithmetic import REFERENCE, Arithmetic
from onetui.runtime.checking.judging import real_values
from onetui.runtime.checking.tolerance import Precision, is_random
from onetui.runtime.context import Context
from onetui.runtime.plan import NodeRunner, run_nodes
from onetui.runtime.progress import counting
from onetui.runtime.tracing.streaming import stream
from onetui.runtime.tracing.trace import Trace


@dataclass(frozen=True)
class Region:
    """The ops that make a paired tensor out of other paired tensors."""

    nodes: tuple[Node, ...] = ()
    reads: tuple[Value, ...] = ()

    @property
    def ops(self) -> str:
        names = [node.op for node in self.nodes]
        return ", ".join(names) if len(names) <= 5 else f"{len(names)} ops up to {names[-1]}"

    @property
    def is_random(self) -> bool:
        return any(map(is_random, self.nodes))


@dataclass(frozen=True, eq=False)
class Execution:
    """A graph's run. A `recorded` one has tensors but no ops, and shares ids with A."""

    name: str
    graph: Graph
    tensor: Callable[[Value], Array]  # raises Error if there is none
    recorded: bool = False
    arithmetic: Arithmetic = REFERENCE
    trace: Trace | None = None
    # By value id, what an equalized tensor's channels are multiplied by. `real` undoes it.
    factors: Mapping[int, Array] = field(default_factory=dict)

    @staticmethod
    def of(name: str, trace: Trace) -> Execution:
        """Variables are compared as they were before the run."""
        tensor = functools.partial(trace.tensor, after=0)
        return Execution(name, trace.graph, tensor, arithmetic=trace.cache.arithmetic, trace=trace)

    @staticmethod
    def of_outputs(name: str, trace: Trace) -> Execution:
        """Computes the outputs at once, and uses the trace only if other tensors are asked for."""
        traced, graph = Execution.of(name, trace), trace.graph
        context = Context(stop=trace.stop, arithmetic=traced.arithmetic)
        try:
            arrays = stream(graph, list(map(traced.tensor, graph.inputs)), context)
        except Error:
            return traced  # which knows what each failure blocks
        return traced.with_outputs(arrays)

    def with_outputs(self, arrays: Sequence[Array]) -> Execution:
        """Returns this execution, with outputs that need not be computed again."""
        known = {value.id: array for value, array in zip(self.graph.outputs, arrays, strict=True)}
        return replace(self, tensor=lambda v: known[v.id] if v.id in known else self.tensor(v))

    def with_draws_of(self, other: Execution) -> Execution:
        """Runs again with the random numbers that a recorded execution drew."""
        drawn = {
            value.id: other.tensor(value)
            for node in self.graph.nodes
            if is_random(node)
            for value in node.outputs
            if value.id in other.graph.values and other.tensor(value).dtype == value.dtype.numpy
        }
        if not (drawn and self.trace):
            return self
        inputs = list(map(self.tensor, self.graph.inputs))
        trace = Trace(self.graph, inputs, self.trace.cache, overrides=drawn)
        trace.stop = self.trace.stop
        return Execution.of(self.name, trace)

    def with_recorded(self, name: str, arrays: Mapping[Value, Array]) -> Execution:
        """Returns an execution of the tensors that a runtime or device computed for this graph."""

        def typed(value: Value) -> Value:
            quant = self._quantizations.get(value.id, value.type.quant)
            return value.with_type(TensorType(value.dtype, value.type.shape, quant))

        by_id = {value.id: array for value, array in arrays.items()}
        graph = Graph(tuple(map(typed, arrays)), (), ())
        return Execution(name, graph, lambda value: by_id[value.id], recorded=True)

    @property
    def names(self) -> ShortNames:
        return self.graph.names

    def failure(self, value: Value) -> str:
        try:
            self.tensor(value)
        except Error as error:
            return str(error)
        return "it is not a tensor" if value.dtype.kind == "V" else ""

    @functools.cached_property
    def derived(self) -> set[int]:
        """The ids of values that are computed from constants alone, and so count as weights."""
        return derived_constants(self.graph)

    def is_fixed(self, value: Value) -> bool:
        return value.is_fixed or value.id in self.derived

    @functools.cached_property
    def computed(self) -> list[Value]:
        """The values to compare, in execution order."""
        results = (value for node in self.graph.nodes for value in node.outputs)
        outputs = {value.id: value for value in self.graph.outputs}
        wanted = (v for v in (*self.graph.inputs, *results) if v.id not in self.derived)
        return list(({v.id: v for v in wanted if v.dtype.kind != "V"} | outputs).values())

    @functools.cached_property
    def _quantizations(self) -> Mapping[int, Quantization]:
        def fixed(value: Value) -> Array | None:
            return self.tensor(value) if self.is_fixed(value) and not self.failure(value) else None

        return onnx_quantizations(self.graph, fixed)

    def type(self, value: Value) -> TensorType:
        """Returns a value's type, including the quantization that ONNX keeps in operands."""
        quant = self._quantizations.get(value.id)
        return TensorType(value.dtype, value.type.shape, quant) if quant else value.type

    def origin(self, value: Value) -> Value:
        """Returns a weight as it is stored, before ops that dequantize or rearrange it."""
        while value.id in self.derived and not self.type(value).is_quantized:
            if not (operands := self.graph.producers[value.id].operands):
                break
            value = operands[0]
        return value

    def real(self, value: Value, stored: Array | None = None) -> Array:
        """Returns a tensor's real values. A string is represented by its checksum."""
        array = self.tensor(value) if stored is None else stored
        try:
            real = real_values(self.type(value), array)
        except (ValueError, IndexError):
            label = self.names.label(value)
            raise Error(f"{self.name}: the scales of {label} do not fit its shape") from None
        factors = self.factors.get(value.id)
        return real if factors is None or real.ndim != factors.ndim else real / factors

    def precision(self, value: Value, region: Region) -> Precision:
        return Precision.of(self.type(value), region.nodes, lambda v: self.type(self.origin(v)))

    def rerun(
        self,
        value: Value,
        region: Region,
        theirs: Callable[[Value], Array | None],
        change: Callable[[Array], Array],
    ) -> Array:
        """Computes a value again from `theirs`, with `change` applied to what its region reads."""

        def given(operand: Value) -> Array:
            array = theirs(operand)
            return self.tensor(operand) if array is None else change(array)

        results = run_nodes(region.nodes, given, Context(arithmetic=self.arithmetic))
        return self.real(value, results[value.id])

    def region(self, value: Value, paired: Container[int]) -> Region:
        def producer(id: int) -> Node | None:
            return None if id in self.derived and id != value.id else self.graph.producers.get(id)

        nodes = sorted(
            backward_slice(producer, [value], paired), key=self.graph.positions.__getitem__
        )
        reads = {v.id: v for node in reversed(nodes) for v in node.operands if v.id in paired}
        return Region(tuple(nodes), tuple(reads.values()))

    def run_on_other_tensors(
        self, theirs: Callable[[Value], Array | None], stop: threading.Event | None
    ) -> Iterator[tuple[Value, Array]]:
        """Yields each op's results with `theirs` as its operands. Ops that fail are skipped."""
        context = Context(stop=stop, arithmetic=self.arithmetic)
        own: dict[int, Array] = {}

        def operand(value: Value) -> Array:
            if (array := theirs(value)) is not None:
                return array
            return own[value.id] if value.id in own else self.tensor(value)

        for node in counting(self.graph.nodes, "measuring op"):
            context.check_stop()
            if node.outputs and node.output.id in self.derived:
                continue
            with contextlib.suppress(Error):
                results = NodeRunner(node)(
                    [operand(v) if v else None for v in node.inputs], context
                )
                own.update((v.id, array) for v, array in zip(node.outputs, results, strict=True))
                yield from zip(node.outputs, results, strict=True)
            for value in node.operands:
                if self.graph.consumers[value.id][-1] is node:
                    own.pop(value.id, None)
