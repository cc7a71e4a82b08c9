from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from onetui.ir.declaration import OpDecl
from onetui.ir.dims import Dim
from onetui.ir.dtypes import Array, DType
from onetui.ir.graph import Graph
from onetui.ir.traits import Traits
from onetui.ir.types import TensorType
from onetui.ir.weights import Constant

def provisional_id() -> int:
    """A new value or graph has a negative id until it joins a module; see numbering.py."""

class Callee:
    """The base of `Graph`, by which a node tells the graphs among its attributes."""

@dataclass(frozen=True, eq=False)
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

    @property
    def label(self) -> str:
        """The name shown to users: the value's own name, or else its id."""
    @property
    def is_fixed(self) -> bool:
        """Whether it is a constant, and not just the initial state of a variable."""
    @property
    def dtype(self) -> DType: ...
    @property
    def rank(self) -> int: ...
    @property
    def dims(self) -> tuple[int, ...]: ...
    @property
    def array(self) -> Array: ...
    @property
    def ints(self) -> list[int]:
        """A constant's elements as a flat list: axes, sizes, permutations."""
    @property
    def symbolic_ints(self) -> list[Dim]:
        """Like `ints`, but an element that is decided at run time is a `Dynamic`."""
    @property
    def item(self) -> int:
        """A constant's only element: an axis, a count."""
    @property
    def scale(self) -> float: ...
    @property
    def zero_point(self) -> int: ...
    def as_constant(self, array: Array) -> Value:
        """Returns this value as a constant that holds `array`."""
    def with_sizes(self, sizes: Array | None) -> Value: ...
    def with_type(self, type: TensorType) -> Value: ...

@dataclass(frozen=True, eq=False)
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

    def __getitem__(self, attribute: str) -> Any: ...
    @property
    def decl(self) -> OpDecl | None: ...
    @property
    def title(self) -> str:
        """The node's op and id, with its name in the file if it has one."""
    @property
    def file_name(self) -> str:
        """What the file called this op, or the op that it replaced. It may be empty."""
    @property
    def traits(self) -> Traits: ...
    @property
    def is_onnx(self) -> bool: ...
    @property
    def operands(self) -> tuple[Value, ...]:
        """The inputs that are present."""
    def optional(self, index: int) -> Value | None: ...
    def input(self, index: int) -> Value: ...
    @property
    def output(self) -> Value:
        """The first result. While a node is being built it holds the requested dtype, if any."""
    @property
    def graphs(self) -> tuple[Graph, ...]:
        """The graphs that it calls."""
    @property
    def is_pure(self) -> bool:
        """Whether its operands alone decide its results, and it does nothing else."""
    def with_values(
        self, inputs: tuple[Value | None, ...], outputs: tuple[Value, ...] | None = None
    ) -> Node: ...
    def mapped(self, change: Callable[[Value], Value]) -> Node:
        """Applies `change` to every operand and result. Returns self if nothing changed."""
    def with_graphs(self, change: Callable[[Graph], Graph]) -> Node: ...
