"""Patterns, which read like the graph they match: `Op("mul", Any("x"), Const("scale"))`."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from typing import NamedTuple

from onetui.formats.tflite.schema import schema
from onetui.ir import Error, Node, Value
from onetui.ir.declaration import core_ops
from onetui.ir.errors import did_you_mean
from onetui.ir.quantization import dequantize
from onetui.passes.engine.working import WorkingGraph


class Attempt(NamedTuple):
    """A match in progress."""

    graph: WorkingGraph
    # A lenient attempt goes on past a failed guard and notes it, to answer "why not?".
    lenient: bool
    bound: Mapping[str, Value | Node] = {}
    ops: tuple[tuple[Op, Node], ...] = ()
    objections: tuple[str, ...] = ()

    def objecting(self, reason: str) -> Iterator[Attempt]:
        if self.lenient:
            yield self._replace(objections=(*self.objections, reason))

    def binding(self, name: str, found: Value | Node) -> Iterator[Attempt]:
        earlier = self.bound.get(name)
        if not name or earlier is found:
            yield self
        elif earlier is None:
            yield Attempt(
                self.graph, self.lenient, {**self.bound, name: found}, self.ops, self.objections
            )
        elif isinstance(earlier, Value) and isinstance(found, Value) and earlier.id == found.id:
            yield self
        else:
            yield from self.objecting(f"{earlier} and {found} would have to be one tensor")


class Pattern:
    @property
    def root_ops(self) -> Set[str] | None:
        """The ops that it can match as a rule's root; None for any."""
        return None

    def match(self, value: Value, attempt: Attempt) -> Iterator[Attempt]:
        """Yields every way in which `value` matches."""
        node = attempt.graph.producer(value)
        return self.match_node(node, attempt) if node else iter(())

    def match_node(self, node: Node, attempt: Attempt) -> Iterator[Attempt]:
        raise NotImplementedError

    def may_match(self, value: Value, graph: WorkingGraph) -> bool:
        """A quick look at ops and constants alone. If it says no, `match` would find nothing."""
        node = graph.producer(value)
        return node is not None and self.may_match_node(node, graph)

    def may_match_node(self, node: Node, graph: WorkingGraph) -> bool:
        return True

    def may_occur(self, graph: WorkingGraph) -> bool:
        """Whether the graph has the kinds of op that a match needs."""
        return True


class Any(Pattern):
    """Any value. A name used twice binds one value."""

    def __init__(self, name: str = "") -> None:
        self.name = name

    def match(self, value: Value, attempt: Attempt) -> Iterator[Attempt]:
        return attempt.binding(self.name, value)

    def may_match(self, value: Value, graph: WorkingGraph) -> bool:
        return True


class Const(Any):
    """A constant."""

    def match(self, value: Value, attempt: Attempt) -> Iterator[Attempt]:
        for bound in attempt.binding(self.name, value):
            if value.is_fixed:
                yield bound
            else:
                yield from bound.objecting(f"{value} is not a constant")

    def may_match(self, value: Value, graph: WorkingGraph) -> bool:
        return value.constant is not None


class Number(Const):
    """A constant that holds just this number. One such as 1/6 need only have five digits right."""

    def __init__(self, number: float, name: str = "") -> None:
        super().__init__(name)
        self.number = number
        self._tolerance = 0.0 if float(number * 256).is_integer() else 1e-5

    def match(self, value: Value, attempt: Attempt) -> Iterator[Attempt]:
        for bound in super().match(value, attempt):
            if not value.constant or self._is_held_by(value):
                yield bound
            else:
                yield from bound.objecting(f"{value} is not {self.number:g}")

    def may_match(self, value: Value, graph: WorkingGraph) -> bool:
        return value.constant is not None and all(dim == 1 for dim in value.type.shape or ())

    def _is_held_by(self, value: Value) -> bool:
        if value.dtype.kind not in "fiu" or value.array.size != 1:
            return False
        held = float(dequantize(value.type, value.array).item())
        return math.isclose(held, self.number, rel_tol=self._tolerance)


class Either(Pattern):
    """The first of several alternative patterns that matches."""

    def __init__(self, *choices: Pattern) -> None:
        self.choices = choices

    @property
    def root_ops(self) -> Set[str] | None:
        ops = [choice.root_ops for choice in self.choices]
        if not all(ops):
            return None
        if all(each is ops[0] for each in ops):
            return ops[0]
        return frozenset().union(*filter(None, ops))

    def match(self, value: Value, attempt: Attempt) -> Iterator[Attempt]:
        for choice in self.choices:
            yield from choice.match(value, attempt)

    def match_node(self, node: Node, attempt: Attempt) -> Iterator[Attempt]:
        for choice in self.choices:
            yield from choice.match_node(node, attempt)

    def may_match(self, value: Value, graph: WorkingGraph) -> bool:
        return any(choice.may_match(value, graph) for choice in self.choices)

    def may_match_node(self, node: Node, graph: WorkingGraph) -> bool:
        return any(choice.may_match_node(node, graph) for choice in self.choices)

    def may_occur(self, graph: WorkingGraph) -> bool:
        return any(choice.may_occur(graph) for choice in self.choices)


def _op_names(text: str) -> frozenset[str]:
    """Refuses a list in which no name is an op's, since its rule would silently never match."""
    names = text.split()
    if names and not any(map(_may_exist, names)):
        raise Error(f"there is no op {names[0]}{did_you_mean(names[0], core_ops())}")
    return frozenset(names)


def _may_exist(op: str) -> bool:
    if "." in op or op in core_ops():  # the names of custom and ONNX ops have a dot
        return True
    return op.islower() and schema("recipe").op_number(op) is not None


class Op(Pattern):
    """A node of one of `ops`, and its leading operands.

    `ops` is a set or space-separated names; if it is empty, any op matches. `name` binds the node.
    Commutative ops match in either order. The node must have no fused activation unless `fused`
    (True for any, or the name of the one that it must have). It must have no consumer outside the
    match, unless it is `shared` or the root.
    """

    def __init__(
        self,
        ops: str | Set[str] = "",
        *operands: Pattern,
        name: str = "",
        fused: bool | str = False,
        shared: bool = False,
    ) -> None:
        self.ops = _op_names(ops) if isinstance(ops, str) else ops
        self.operands = operands
        self.name = name
        self.fused = fused
        self.shared = shared

    @property
    def root_ops(self) -> Set[str] | None:
        return self.ops or None

    def match_node(self, node: Node, attempt: Attempt) -> Iterator[Attempt]:
        if self.ops and node.op not in self.ops:
            return
        orders: list[Sequence[Value | None]] = [node.inputs]
        if self.operands and node.traits.commutative:
            orders.append(node.inputs[::-1])
        ops = (*attempt.ops, (self, node))
        entered = Attempt(attempt.graph, attempt.lenient, attempt.bound, ops, attempt.objections)
        for named in entered.binding(self.name, node):
            for inputs in orders:
                yield from self._match_operands(inputs, 0, named)

    def may_match_node(self, node: Node, graph: WorkingGraph) -> bool:
        if self.ops and node.op not in self.ops:
            return False
        if self._may_match_operands(node.inputs, graph):
            return True
        return node.traits.commutative and self._may_match_operands(node.inputs[::-1], graph)

    def may_occur(self, graph: WorkingGraph) -> bool:
        if self.ops and not graph.has_any(self.ops):
            return False
        return all(operand.may_occur(graph) for operand in self.operands)

    def _may_match_operands(self, inputs: Sequence[Value | None], graph: WorkingGraph) -> bool:
        for pattern, value in zip(self.operands, inputs, strict=False):
            if value is None or not pattern.may_match(value, graph):
                return False
        return True

    def _match_operands(
        self, inputs: Sequence[Value | None], index: int, attempt: Attempt
    ) -> Iterator[Attempt]:
        if index == len(self.operands):
            yield attempt
        elif index < len(inputs) and (value := inputs[index]):
            for matched in self.operands[index].match(value, attempt):
                yield from self._match_operands(inputs, index + 1, matched)


class Where(Op):
    """Any op. The engine offers it to the rule only if it passes a test that is quick to make.

    The rule still checks what it needs, since it is asked "why not?" about other ops too.
    """

    def __init__(self, test: Callable[[Node, WorkingGraph], bool]) -> None:
        super().__init__(fused=True)
        self._test = test

    def may_match_node(self, node: Node, graph: WorkingGraph) -> bool:
        return self._test(node, graph)
