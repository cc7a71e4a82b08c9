"""Which of its graphs a control-flow op runs, and on what, one call at a time.

Kernels run a loop in one go, and ONNX's loops only in their lowered form. This is how a trace
looks into the graphs as the file has them.
"""

from __future__ import annotations

import contextlib
import itertools
from collections import Counter
from collections.abc import Generator, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from onetui.ir import Array, Graph, Node, require
from onetui.runtime.context import FAILURES, Context
from onetui.runtime.plan import call_graph

# Yields a graph with its inputs, and is sent that graph's outputs.
_Schedule: TypeAlias = Generator[tuple[Graph, Sequence[Array]], list[Array], None]


class Call(NamedTuple):
    """One run of a subgraph: a branch taken, or an iteration of a loop."""

    graph: Graph
    arrays: Sequence[Array]
    state: Mapping[Any, Any]
    iteration: int  # how often the op has run this graph before


def calls(node: Node, operands: Sequence[Array | None], context: Context) -> Iterator[Call]:
    """Each call is made only when the next is asked for. One that fails is the last."""
    schedule, runs = _SCHEDULES.get(node.op, _once)(node, operands), Counter[int]()
    with contextlib.suppress(StopIteration, *FAILURES):
        graph, arrays = next(schedule)
        while len(arrays) == len(graph.inputs):
            yield Call(graph, arrays, dict(context.state), runs[graph.id])
            runs[graph.id] += 1
            results = call_graph(context, graph, arrays)
            # Copies, since a view would keep the whole of that run.
            graph, arrays = schedule.send([array.copy() for array in results])


def is_loop(node: Node) -> bool:
    return node.op in ("while", "onnx.Loop", "onnx.Scan")


def _once(node: Node, operands: Any) -> _Schedule:
    if node.op in ("call", "call_once", "stablehlo_composite"):
        yield node.graphs[0], operands


def _branch(node: Node, operands: Any) -> _Schedule:
    then, otherwise = ("then", "otherwise") if node.op == "if" else ("then_branch", "else_branch")
    yield node[then if operands[0].item() else otherwise], operands[1:]


def _while(node: Node, operands: Any) -> _Schedule:
    while (yield node["cond"], operands)[0].item():
        operands = yield node["body"], operands


def _onnx_loop(node: Node, operands: Any) -> _Schedule:
    from onetui.ir.onnx.schemas import own_inputs

    body, own = node["body"], own_inputs(node)
    limit, condition, carried = operands[0], operands[1] if own > 1 else None, operands[2:own]
    going = condition is None or condition.item()
    for number in itertools.count() if limit is None else range(limit.item()):
        if not going:
            return
        heads = [
            np.full((1,) if formal.type.shape == (1,) else (), head, formal.dtype.numpy)
            for head, formal in zip((number, True), body.inputs, strict=False)
        ]
        again, *results = yield body, [*heads, *carried, *operands[own:]]
        going, carried = condition is None or again.item(), results[: len(carried)]


def _onnx_scan(node: Node, operands: Any) -> _Schedule:
    from onetui.ir.onnx.schemas import own_inputs

    if (node.version or 0) < 9:  # the older form scans a batch, and runs on the reference evaluator
        return
    own, count = own_inputs(node), node["num_scan_inputs"]
    require(isinstance(count, int), "the attribute num_scan_inputs is missing")
    state = operands[: own - count]
    axes, backwards = (node[f"scan_input_{n}"] or [0] * count for n in ("axes", "directions"))
    sequences = [
        np.moveaxis(array, axis, 0)[:: -1 if backward else 1]
        for array, axis, backward in zip(operands[own - count : own], axes, backwards, strict=True)
    ]
    for rows in zip(*sequences, strict=True):
        results = yield node["body"], [*state, *map(np.array, rows), *operands[own:]]
        state = results[: len(state)]


_SCHEDULES = {
    "if": _branch,
    "onnx.If": _branch,
    "while": _while,
    "onnx.Loop": _onnx_loop,
    "onnx.Scan": _onnx_scan,
}
