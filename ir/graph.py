"""Values, nodes and graphs. All are immutable, so every step of a history can share them."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from onetui.ir.declaration import OpDecl, find_op
from onetui.ir.dims import Dim, Dynamic
from onetui.ir.dtypes import Array, DType
from onetui.ir.errors import InvalidNode, NotKnown
from onetui.ir.limits import require_memory
from onetui.ir.names import ShortNames, plain_name
from onetui.ir.traits import NO_TRAITS, Traits
from onetui.ir.types import Quantization, TensorType
from onetui.ir.weights import Constant

# A new value or graph has a negative id until it joins a module; see numbering.py.
provisional_id: Callable[[], int] = itertools.count(-1, -1).__next__


@dataclass(frozen=True, slots=True, eq=False)
class Value:
    """A tensor. Its id is unique in a module and lasts across rewrites; compare values by id."""

    id: int
    type: TensorType
    name: str = ""
    constant: Constant | None = None
    variable: bool = False  # state that ops update in place
    # What inference knows of the elements of a small integer tensor that is no constant: an object
    # array of ints and dimensions. Only builders and `informed` set it; a module never holds it.
    sizes: Array | None = None

    def __str__(self) -> str:
        return f"{'$' if self.constant else '%'}{self.id if self.id >= 0 else 'new'}"

    @property
    def label(self) -> str:
        """The name shown to users: the value's own name, or else its id."""
        return self.name or str(self)

    @property
    def is_fixed(self) -> bool:
        """Whether it is a constant, and not just the initial state of a variable."""
        return self.constant is not None and not self.variable

    @property
    def dtype(self) -> DType:
        return self.type.dtype

    @property
    def rank(self) -> int:
        if self.type.shape is None:
            raise NotKnown(f"the rank of {self} is not known until run time")
        return len(self.type.shape)

    @property
    def dims(self) -> tuple[int, ...]:
        if not self.type.is_static:
            raise NotKnown(f"the shape of {self} is not known until run time")
        return self.type.shape  # type: ignore[return-value]

    @property
    def array(self) -> Array:
        if self.constant is None:
            raise NotKnown(f"{self} is not a constant", self)
        return self.constant.array

    @property
    def ints(self) -> list[int]:
        """A constant's elements as a flat list: axes, sizes, permutations."""
        if self.constant and self.sizes is not None:  # sizes that inference is trying
            return list(self.sizes.flat)
        require_memory(40 * self.array.size, self)
        return [int(element) for element in self.array.reshape(-1)]

    @property
    def symbolic_ints(self) -> list[Dim]:
        """Like `ints`, but an element that is decided at run time is a `Dynamic`."""
        if self.constant:
            return list(self.ints)
        return [Dynamic()] * self.type.size if self.sizes is None else list(self.sizes.flat)

    @property
    def item(self) -> int:
        """A constant's only element: an axis, a count."""
        if self.array.size != 1:
            raise InvalidNode(f"{self} must hold one number, not {self.array.size}")
        return self.ints[0]

    @property
    def scale(self) -> float:
        return float(self._per_tensor().scales[0])

    @property
    def zero_point(self) -> int:
        zeros = self._per_tensor().zero_points
        return int(zeros[0]) if zeros.size else 0

    def _per_tensor(self) -> Quantization:
        quant = self.type.quant
        if quant is None or not quant.per_tensor:
            raise InvalidNode(f"{self} needs one scale and zero point")
        return quant

    def as_constant(self, array: Array) -> Value:
        """Returns this value as a constant that holds `array`."""
        return Value(self.id, self.type.with_shape(array.shape), self.name, Constant(array))

    def with_type(self, type: TensorType) -> Value:
        return Value(self.id, type, self.name, self.constant, self.variable, self.sizes)


def constant(data: Any, quant: Quantization | None = None, name: str = "") -> Value:
    """A new constant. Python's integers become int32 and its floats float32."""
    array = np.asarray(data)
    if array.dtype.kind in "SU":
        array = array.astype(object)
    elif not isinstance(data, np.ndarray | np.generic):
        if array.dtype.kind == "f" and array.size:
            array = array.astype(np.float32)
        elif array.dtype.kind in "if" and (array == array.astype(np.int32)).all():
            array = array.astype(np.int32)
    type = TensorType(DType.of(array), array.shape, quant)
    return Value(provisional_id(), type, name, Constant(array))


@dataclass(frozen=True, slots=True, eq=False)
class Node:
    """One use of an op. `None` among the inputs is an omitted optional operand.

    Attributes are bools, numbers, strings, bytes, DTypes, TensorTypes, arrays, Graphs, or tuples
    of these. One that equals its declared default may be absent: read them as `node["name"]`.
    """

    op: str
    inputs: tuple[Value | None, ...]
    outputs: tuple[Value, ...]
    attrs: Mapping[str, Any] = field(default_factory=dict)
    name: str = ""
    version: int | None = None  # the op's version or opset in the file that it came from
    # Notes of the exporter, such as the source line. A rewrite passes them on to the new nodes.
    metadata: tuple[tuple[str, str], ...] = ()
    # For a node that a rewrite made: the name in the file of the op that it stands for.
    origin: str = ""

    def __str__(self) -> str:
        return f"{self.op} {self.outputs[0]}" if self.outputs else self.op

    def __getitem__(self, attribute: str) -> Any:
        if attribute in self.attrs:
            return self.attrs[attribute]
        decl = self.decl
        if decl is None or attribute not in decl.defaults:
            raise InvalidNode(f"the attribute {attribute} is missing")
        return decl.defaults[attribute]

    @property
    def decl(self) -> OpDecl | None:
        return find_op(self.op)

    @property
    def title(self) -> str:
        """The node's op and id, with its name in the file if it has one."""
        name = self.name or (self.outputs[0].name if self.outputs else "")
        return f"{self} ({plain_name(name)})" if name else str(self)

    @property
    def file_name(self) -> str:
        """What the file called this op, or the op that it replaced. It may be empty."""
        return self.origin or self.name or (self.outputs[0].name if self.outputs else "")

    @property
    def traits(self) -> Traits:
        decl = find_op(self.op)
        return decl.traits if decl else NO_TRAITS

    @property
    def is_onnx(self) -> bool:
        return self.op.startswith("onnx.")

    @property
    def operands(self) -> tuple[Value, ...]:
        """The inputs that are present."""
        return tuple([value for value in self.inputs if value is not None])

    def optional(self, index: int) -> Value | None:
        return self.inputs[index] if index < len(self.inputs) else None

    def input(self, index: int) -> Value:
        value = self.optional(index)
        if value is None:
            raise InvalidNode(f"operand {index} is missing")
        return value

    @property
    def output(self) -> Value:
        """The first result. While a node is being built it holds the requested dtype, if any."""
        if not self.outputs:
            raise InvalidNode("the result's type must be given")
        return self.outputs[0]

    @property
    def graphs(self) -> tuple[Graph, ...]:
        """The graphs that it calls."""
        return tuple([value for value in self.attrs.values() if isinstance(value, Graph)])

    @property
    def is_pure(self) -> bool:
        """Whether its operands alone decide its results, and it does nothing else."""
        decl = self.decl
        if decl is None or not decl.pure:
            return False
        return not self.attrs or all(graph.is_pure for graph in self.graphs)

    def with_values(
        self, inputs: tuple[Value | None, ...], outputs: tuple[Value, ...] | None = None
    ) -> Node:
        outputs = self.outputs if outputs is None else outputs
        return Node(
            self.op,
            inputs,
            outputs,
            self.attrs,
            self.name,
            self.version,
            self.metadata,
            self.origin,
        )

    def mapped(self, change: Callable[[Value], Value]) -> Node:
        """Applies `change` to every operand and result. Returns self if nothing changed."""
        inputs = tuple([value and change(value) for value in self.inputs])
        outputs = tuple(map(change, self.outputs))
        same = inputs == self.inputs and outputs == self.outputs
        return self if same else self.with_values(inputs, outputs)

    def with_graphs(self, change: Callable[[Graph], Graph]) -> Node:
        if not self.graphs:
            return self
        changed = {k: change(v) for k, v in self.attrs.items() if isinstance(v, Graph)}
        if all(graph is self.attrs[key] for key, graph in changed.items()):
            return self
        return replace(self, attrs={**self.attrs, **changed})


@dataclass(frozen=True, eq=False)
class Graph:
    """Nodes in execution order. A graph is closed: what it needs from a caller is an input."""

    inputs: tuple[Value, ...]
    nodes: tuple[Node, ...]
    outputs: tuple[Value, ...]
    name: str = ""
    id: int = field(default_factory=provisional_id)

    @functools.cached_property
    def values(self) -> Mapping[int, Value]:
        """Every value by id, in order of first appearance."""
        in_nodes = (value for node in self.nodes for value in (*node.inputs, *node.outputs))
        everything = itertools.chain(self.inputs, in_nodes, self.outputs)
        return {value.id: value for value in everything if value is not None}

    @functools.cached_property
    def names(self) -> ShortNames:
        """The names to show for its tensors, and for those of the graphs that it calls."""
        return ShortNames(value for graph in self.walk() for value in graph.values.values())

    @functools.cached_property
    def producers(self) -> Mapping[int, Node]:
        return {value.id: node for node in self.nodes for value in node.outputs}

    @functools.cached_property
    def consumers(self) -> Mapping[int, list[Node]]:
        """For every value's id, the nodes that read it, in order."""
        found: dict[int, list[Node]] = {id: [] for id in self.values}
        for node in self.nodes:
            for id in {value.id for value in node.operands}:
                found[id].append(node)
        return found

    @functools.cached_property
    def positions(self) -> Mapping[Node, int]:
        return {node: index for index, node in enumerate(self.nodes)}

    @functools.cached_property
    def callees(self) -> tuple[Graph, ...]:
        return tuple(graph for node in self.nodes if node.attrs for graph in node.graphs)

    @functools.cached_property
    def callers(self) -> Mapping[int, list[Node]]:
        """For the id of each graph that it calls, the nodes that do so."""
        found: dict[int, list[Node]] = {}
        for node in self.nodes:
            for id in {graph.id for graph in node.graphs}:
                found.setdefault(id, []).append(node)
        return found

    @functools.cached_property
    def depth(self) -> int:
        """How deeply its calls nest."""
        return max((callee.depth + 1 for callee in self.callees), default=0)

    @functools.cached_property
    def inlined_op_count(self) -> int:
        """The number of nodes that the graph would have with every call inlined."""
        return len(self.nodes) + sum(callee.inlined_op_count for callee in self.callees)

    @functools.cached_property
    def is_pure(self) -> bool:
        return all(node.is_pure for node in self.nodes)

    def walk(self) -> Iterator[Graph]:
        """Yields this graph and every graph that it calls at any depth, once each."""
        seen, pending = {self.id}, [self]
        while pending:
            yield (graph := pending.pop())
            for callee in graph.callees:
                if callee.id not in seen:
                    seen.add(callee.id)
                    pending.append(callee)

    def mapped(self, change: Callable[[Value], Value]) -> Graph:
        return Graph(
            tuple(map(change, self.inputs)),
            tuple(node.mapped(change) for node in self.nodes),
            tuple(map(change, self.outputs)),
            self.name,
            self.id,
        )
