"""What a rule's function is given."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NoReturn, TypeVar

import numpy as np

from onetui.ir import Builder, Error, Node, TensorType, Value
from onetui.ir.graph import provisional_id
from onetui.ir.inference import infer, infer_values, informed, with_known_operands
from onetui.ir.quantization import converted, same_elements
from onetui.passes.engine.context import PassContext
from onetui.passes.engine.working import WorkingGraph

T = TypeVar("T")


class Declined(Exception):
    """A guard stopped a rule. The message is the "why not?" that users read."""


class BadArgument(Error):
    """A pass was asked for something that the model lacks. It ends the run, as bad input does."""


class Match:
    """A pattern's names are attributes: a Value for `Any` and `Const`, a Node for `Op`.

    Build the replacement with `m.build` and return it. Do not modify the graph.
    """

    def __init__(
        self,
        graph: WorkingGraph,
        nodes: Sequence[Node],
        bound: Mapping[str, Value | Node],
        context: PassContext,
    ) -> None:
        self.context = context
        self.graph = graph
        self.root = nodes[0]
        self.bound = bound
        self.nodes = list(nodes)  # a rule that uses a node outside its pattern adds it here
        self.build = Builder()

    def __getattr__(self, name: str) -> Any:
        try:
            return self.bound[name]
        except KeyError:
            raise AttributeError(f"the pattern binds no {name}") from None

    def decline(self, reason: str) -> NoReturn:
        raise Declined(reason)

    def require(self, found: T | None, reason: str) -> T:
        """Returns `found`, or stops the rule if it is None, false or empty. Arrays always pass."""
        if found is None or not (isinstance(found, np.ndarray) or found):
            raise Declined(reason)
        return found

    def size(self, value: Value, axis: int) -> int:
        """Returns the size of one axis, or stops the rule if that size is not known."""
        dim = (value.type.shape or ())[axis] if -value.rank <= axis < value.rank else None
        if not isinstance(dim, int):
            raise Declined(f"dimension {axis} of {value} is not known")
        return dim

    def informed(self, node: Node) -> Node:
        """Returns a node whose operands have their `sizes`, where they are computed from shapes."""
        return informed(node, self.graph.producer, self.graph.known)

    def inferred(self, node: Node) -> Sequence[Value]:
        """Returns a node's results, with all that inference knows of their types and elements."""
        return infer_values(self.with_known_operands(node))

    def with_known_operands(self, node: Node) -> Node:
        """Returns a node for inference only: what is known of an operand takes its place."""
        return with_known_operands(node, self.graph.producer, self.graph.known)

    def converted(self, value: Value, type: TensorType) -> Value:
        """Returns a value with the dtype and quantization of `type`.

        If the value was itself converted from that type, its source is returned. So conversions
        stay only at the border of the ops that have changed their types.
        """
        producer = self.graph.producer(value)
        if producer and producer.op == "dequantize" and same_elements(producer.input(0).type, type):
            self.nodes.append(producer)
            return producer.input(0)
        return converted(self.build, value, type)

    def rebuild(
        self, node: Node, *inputs: Value | None, like: Value | None = None, **attrs: Any
    ) -> Value:
        """Builds a copy of a node with other operands (if any are given) or attributes.

        Its result is quantized as `like`, or else as it was.
        """
        merged = {**node.attrs, **attrs}
        merged = node.decl.without_defaults(node.decl.per_axis(merged)) if node.decl else merged
        declared = (like,) if like else node.outputs
        opset = node.version if node.is_onnx else None
        template = Node(node.op, inputs or node.inputs, declared, merged, node.name, opset)
        outputs = tuple(Value(provisional_id(), type) for type in infer(template))
        self.build.nodes.append(template.with_values(template.inputs, outputs))
        return outputs[0]
