"""Turns what a rule returned into a patch, or declines it. Nothing is changed here.

A rule returns one value for each result of the root. Usually that is the result of a new node. It
then takes over the old result's id and name, and no consumer has to change. If the value existed
already, or is a constant, each consumer is replaced by a copy that reads it. A model's output must
keep its name, so there the existing value is renamed instead. Last, the root is removed together
with every node that was computed for it alone.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from onetui.ir import Array, Error, Node, Value
from onetui.ir.inference import refined
from onetui.ir.numbering import Numbering
from onetui.ir.traversal import needed_nodes
from onetui.ir.verifier import has_own_data
from onetui.passes.engine.match import Declined, Match
from onetui.passes.engine.working import Key, Patch, Placed, WorkingGraph

# Turns the array for the input at some position into what a changed interface takes there.
InputAdapter: TypeAlias = Callable[[int, Array], Array]


@dataclass(frozen=True)
class Change:
    """A patch, with the information that is needed to check it."""

    patch: Patch
    matched: tuple[Node, ...]  # in running order
    root: Node
    built: tuple[Node, ...]
    rewired: tuple[tuple[Node, Node], ...]  # the same op before and after its operands changed
    replaced: tuple[tuple[Value, Value], ...]  # each old result and its replacement
    adapt_input: InputAdapter | None = None
    changes_inner_values: bool = False  # whether some tensor keeps its id but not its values

    def adapted_inputs(self, arrays: Sequence[Array]) -> Sequence[Array]:
        """Adapts input arrays to the model's interface after this change."""
        return (
            [self.adapt_input(*pair) for pair in enumerate(arrays)] if self.adapt_input else arrays
        )


def to_change(
    match: Match, results: Sequence[Value], numbering: Numbering, reshapes: bool = False
) -> Change:
    """With `reshapes`, a new result's shape holds even where the old one was more exact."""
    graph, root = match.graph, match.root
    if len(results) < len(root.outputs) and any(
        map(graph.is_consumed, root.outputs[len(results) :])
    ):
        raise Error(f"it returned {len(results)} values for the results of {root}")
    pairs = list(zip(root.outputs, results, strict=False))
    built = [_inheriting(node, match.nodes) for node in needed_nodes(match.build.nodes, results)]
    if built and built[-1].is_onnx and not any(node.name for node in built):
        built = [*built[:-1], replace(built[-1], name=root.name)]
    inner, outer = _substitutions(
        graph, pairs, {v.id for node in built for v in node.outputs}, reshapes
    )

    def change(value: Value) -> Value:
        return outer.get(value.id, value)

    numbering.forget()
    built = [numbering.node(node.mapped(lambda v: inner.get(v.id, v))) for node in built]
    replacements = [numbering.value(inner.get(new.id, new)) for _, new in pairs]
    outer = {id: numbering.value(value) for id, value in outer.items()}
    key = graph.key_of[root]
    _check_order(graph, key, built, replacements)

    touched = {n: None for id in outer for n in _touching(graph, id, pairs) if n is not root}
    rewired = {node: node.mapped(change) for node in touched}
    placed_built = [node.mapped(change) for node in built]
    outputs = graph.outputs
    if any(value.id in outer and graph.is_output(value) for pair in pairs for value in pair):
        outputs = tuple(map(change, outputs))
    dead = _orphans(graph, root, rewired, placed_built, outputs)
    added: list[Placed] = [
        ((*key, index) if len(built) > 1 else key, node) for index, node in enumerate(placed_built)
    ]
    added += ((graph.key_of[old], new) for old, new in rewired.items() if old not in dead)
    patch = Patch(
        graph.id,
        in_order((graph.key_of[node], node) for node in dead | rewired.keys()),
        in_order(added),
        (graph.inputs, graph.outputs),
        (graph.inputs, outputs),
    )
    matched = tuple(sorted(set(match.nodes), key=graph.key_of.__getitem__))
    replaced = tuple(zip(root.outputs, replacements, strict=False))
    return Change(
        patch,
        matched=matched,
        root=root,
        built=tuple(built),
        rewired=tuple(rewired.items()),
        replaced=replaced,
    )


def _inheriting(node: Node, matched: Sequence[Node]) -> Node:
    """Gives a new node the place in the source of a matched op of its kind, or else the root's."""
    if node.metadata or node.origin:
        return node
    old = next((each for each in matched if each.op == node.op), matched[0])
    if not (old.metadata or old.file_name):
        return node
    return replace(node, metadata=old.metadata, origin=old.file_name)


def in_order(placed: Iterable[Placed]) -> tuple[Placed, ...]:
    return tuple(sorted(placed, key=lambda pair: pair[0]))


def _substitutions(
    graph: WorkingGraph, pairs: list[tuple[Value, Value]], built_ids: set[int], reshapes: bool
) -> tuple[dict[int, Value], dict[int, Value]]:
    """Returns two maps from value id to new value: for the new nodes, and for all other nodes.

    A new result takes over the old one's id and name, so its consumers need not change.
    """
    inner: dict[int, Value] = {}
    outer: dict[int, Value] = {}
    for old, new in pairs:
        if new.id == old.id:
            raise Error(f"it returned {old} as its own replacement")
        type = old.type.with_shape(new.type.shape) if reshapes else refined(old.type, new.type)
        successor = old if type.shape == old.type.shape else old.with_type(type)
        if new.constant and (new.id < 0 or graph.is_output(old)):
            outer[old.id] = Value(old.id, type, old.name, new.constant)
        elif new.id in built_ids and new.id not in inner:
            inner[new.id] = successor
            if successor is not old:
                outer[old.id] = successor
        elif not graph.is_output(old):
            outer[old.id] = inner.get(new.id, new)
        elif graph.producer(new) and not graph.is_output(new) and new.id not in outer:
            outer[new.id] = successor  # an output keeps its name, so the earlier value takes it
            if successor is not old:
                outer[old.id] = successor
        else:
            raise Declined(f"{old} is an output of the model, so some op has to write it")
    return inner, outer


def _touching(graph: WorkingGraph, id: int, pairs: list[tuple[Value, Value]]) -> list[Node]:
    value = next(value for pair in pairs for value in pair if value.id == id)
    producer = graph.producer(value)
    return [*graph.consumers(value), *([producer] if producer else [])]


def _check_order(graph: WorkingGraph, key: Key, built: list[Node], results: list[Value]) -> None:
    defined = {value.id for value in graph.inputs}

    def check(value: Value) -> None:
        if value.id in defined or has_own_data(value):
            return
        producer = graph.producer(value)
        if producer is None or graph.key_of[producer] >= key:
            raise Declined(f"{value} is not computed before this op")

    for node in built:
        for value in node.operands:
            check(value)
        defined.update(value.id for value in node.outputs)
    for value in results:
        check(value)


def _orphans(
    graph: WorkingGraph,
    root: Node,
    rewired: dict[Node, Node],
    built: list[Node],
    outputs: tuple[Value, ...],
) -> set[Node]:
    """Returns the root, and every node that was computed only for it."""
    still_read = {value.id for node in (*built, *rewired.values()) for value in node.operands}
    if outputs is not graph.outputs:
        still_read.update(value.id for value in outputs)
    dead = {root}
    pending = list(root.operands)
    while pending:
        node = graph.producer(pending.pop())
        if node is None or node in dead or not node.is_pure:
            continue
        if not any(
            value.id in still_read
            or graph.is_output(value)
            or any(consumer not in dead for consumer in graph.consumers(value))
            for value in rewired.get(node, node).outputs
        ):
            dead.add(node)
            pending += node.operands
    return dead
