"""Moving transposes until they meet and cancel, or reach the model's inputs or outputs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from onetui.ir import Node, Value, constant
from onetui.ir.onnx.idioms import reshaped
from onetui.ir.ops.layout import permutation
from onetui.passes import Any, Const, Either, Match, Numerics, Op, rule
from onetui.passes.catalogue import define_pass
from onetui.passes.engine.pattern import Attempt
from onetui.passes.engine.rule import Phase, Visits
from onetui.passes.engine.working import WorkingGraph
from onetui.passes.rules.helpers.idioms import require_one_scale
from onetui.passes.rules.helpers.layouts import (
    CHANNELS_FIRST,
    ELEMENTWISE,
    MOST_AXES,
    PERMUTABLE,
    composed,
    data_slots,
    inside,
    inverse,
    is_sorted,
    order_of,
    shape_of,
)
from onetui.passes.rules.helpers.shapes import Dims, Shuffle, product
from onetui.passes.rules.helpers.sinking import (
    MOST_LINKS,
    SinkingEstimate,
    graph_cost,
    inner_results,
    is_link,
    leads_to_layer,
    transposed,
)

_INNER = Op("transpose", Any("x"), Const(), name="inner", shared=True)


@rule(Op("transpose", _INNER, Const()), quantized=True)
def compose_transposes(m: Match) -> Value:
    """Two transposes in a row are one, or none if the second undoes the first."""
    return transposed(m, m.x, composed(tuple(permutation(m.inner)), tuple(permutation(m.root))))


@rule(Op("transpose", Any("x"), Const()), quantized=True)
def drop_idle_transpose(m: Match) -> Value:
    """This transpose leaves every axis where it is."""
    x: Value = m.x
    m.require(permutation(m.root) == list(range(x.rank)), "it moves an axis")
    return x


class _ReadsTransposed(Op):
    """An op that can change its layout, and the transpose before any one of its operands."""

    _SOURCE = Op(name="source", shared=True)

    def __init__(self) -> None:
        super().__init__(PERMUTABLE, fused=True)

    def may_occur(self, graph: WorkingGraph) -> bool:
        return graph.has_any(("transpose", "reshape"))

    def match_node(self, node: Node, attempt: Attempt) -> Iterator[Attempt]:
        for value in filter(None, map(node.optional, data_slots(node))):
            source = attempt.graph.producer(value)
            if source and order_of(source):
                for entered in super().match_node(node, attempt):
                    yield from self._SOURCE.match_node(source, entered)


@rule(
    _ReadsTransposed(),
    numerics=Numerics.ROUNDING,
    quantized=True,
    visits=Visits.DOWNSTREAM,
    measure=graph_cost,
)
def sink_transpose(m: Match) -> Sequence[Value]:
    """This op works as well on the axes in their old order, so the transpose can come after it."""
    order = m.require(order_of(m.source), f"{m.source} is not a transpose")
    m.require(not is_sorted(order), f"{m.source} moves no axis")
    results, needed = inner_results(m, m.root, order)
    pays = SinkingEstimate(m.graph, m.root, order).pays(accept_ties=m.source.op == "transpose")
    m.require(pays, f"moving {m.source} past it would save no transpose")
    return [transposed(m, result, needed) for result in results]


@rule(Op("transpose", Op(name="link", fused=True), Const()), quantized=True)
def lift_transpose(m: Match) -> Value:
    """This op prepares a layer's input, so it takes the layer's layout and may fuse with it."""
    m.require(is_link(m.link), f"{m.link} is not a pad or an elementwise op on one tensor")
    # With the link that this adds, it must still be near enough for sinking to leave it alone.
    near = leads_to_layer(m.graph, m.root.output, MOST_LINKS - 1)
    m.require(near, "no convolution or pool follows")
    (x,) = (value for value in m.link.operands if not value.constant)
    m.require(x.rank == m.root.output.rank, f"{m.link} broadcasts {x} to more axes")
    narrows = x.dtype.kind == "f" and m.link.output.type.is_quantized
    m.require(not narrows, f"the transpose moves fewer bytes after {m.link}")
    return inner_results(m, m.link, inverse(tuple(permutation(m.root))))[0][0]


@rule(
    Op(PERMUTABLE, fused=True),
    numerics=Numerics.ROUNDING,
    quantized=True,
    visits=Visits.ONCE,
)
def compute_channels_last(m: Match) -> Sequence[Value]:
    """This op reads a channels-first image, and works as well with the channels last."""
    given = {value.id for value in m.graph.inputs if m.graph.is_main and value.rank == 4}
    images = (
        value.id in given or order_of(m.graph.producer(value)) == CHANNELS_FIRST
        for value in map(m.root.input, data_slots(m.root))
    )
    m.require(any(images), "it reads no channels-first image")
    results, needed = inner_results(m, m.root, CHANNELS_FIRST)
    m.require(len(needed) == 4 or m.root.op != "reshape", "its result is not an image")
    return [transposed(m, result, needed) for result in results]


_RESHAPED = Op("reshape", Op("transpose", Any("x"), Const(), name="first"), name="reshape")


@rule(Op("shape", _INNER), quantized=True)
def read_shape_before_transpose(m: Match) -> Value:
    """The sizes can be reordered instead of the tensor, which leaves the transpose free to move."""
    return m.build.gather(m.rebuild(m.root, m.x), permutation(m.inner))


def _shuffled(m: Match, between: Dims, result: Dims) -> Value:
    """Merges `m.first`, a reshape to `between` and the root, and reshapes to `result`."""
    require_one_scale(m, m.x)
    shuffle = Shuffle.of(
        permutation(m.first), shape_of(m.first.output), between, permutation(m.root)
    )
    axes = len(shuffle.order)
    m.require(axes <= max(MOST_AXES, len(between)), f"one transpose would need {axes} axes")
    x: Value = m.x
    if axes > 1:
        x = m.build.transpose(reshaped(m.build, x, shuffle.sizes), shuffle.order)
    return reshaped(m.build, x, result)


@rule(Op("transpose", _RESHAPED, Const()), quantized=True)
def merge_transposes_across_reshape(m: Match) -> Value:
    """The reshape only splits or joins axes, so the two transposes merge into one, or cancel."""
    return _shuffled(m, shape_of(m.reshape.output), shape_of(m.root.output))


_DENSE = Op("fully_connected", _RESHAPED, name="dense", fused=True)


@rule(
    Op("transpose", Either(Op("reshape", _DENSE), _DENSE), Const()),
    numerics=Numerics.ROUNDING,
    quantized=True,
)
def merge_transposes_across_dense(m: Match) -> Value:
    """A dense layer treats all rows alike, so the transpose before it can also reorder them."""
    units, depth = m.size(m.dense.input(1), 0), m.size(m.dense.input(1), 1)
    *rows, last = shape_of(m.root.input(0))
    keeps_rows = last == units and permutation(m.root)[-1] == len(rows)
    m.require(keeps_rows, f"it moves elements between the rows of {m.dense.output}")
    require_one_scale(m, m.dense.output)
    x = _shuffled(m, [*rows, depth], [product(rows), depth])
    result = m.rebuild(m.dense, x, *m.dense.inputs[1:])
    return reshaped(m.build, result, shape_of(m.root.output))


@rule(
    Op("batch_matmul", Any("x"), Op("transpose", Any("y"), Const(), name="moved")),
    numerics=Numerics.ROUNDING,
    quantized=True,
)
def fold_transpose_into_matmul(m: Match) -> Value:
    """A matrix product can read its second matrix transposed."""
    *batch, rows, columns = range(m.y.rank)
    m.require(permutation(m.moved) == [*batch, columns, rows], f"{m.moved} moves a batch axis")
    require_one_scale(m, m.y)
    m.require(m.y.type.quant == m.moved.output.type.quant, f"{m.moved} changes the quantization")
    return m.rebuild(m.root, m.x, m.y, adj_y=not m.root["adj_y"])


@rule(
    Op("fully_connected", _RESHAPED, Const("weights"), fused=True),
    numerics=Numerics.ROUNDING,
    quantized=True,
)
def fold_transpose_into_dense(m: Match) -> Value:
    """The transpose only shuffles each row of the input, so the weights are shuffled instead."""
    require_one_scale(m, m.x)
    quant, order, dims = m.weights.type.quant, tuple(permutation(m.first)), shape_of(m.first.output)
    m.require(0 not in dims, f"{m.x} is empty")
    m.require(not (quant and quant.block), f"{m.weights} has a scale for each block")
    m.require(m.root["weights_format"] == "default", f"{m.weights} is stored shuffled")
    units, depth = m.weights.dims
    starts = [axis for axis in range(len(dims)) if product(dims[axis:]) == depth]
    start = next((axis for axis in starts if order[:axis] == tuple(range(axis))), None)
    if start is None:
        m.decline(f"{m.first} moves elements between rows")
    axes = [1 + axis - start for axis in inside(range(len(dims)), order)[start:]]
    weights = m.weights.array.reshape(units, *dims[start:]).transpose(0, *axes)
    rows = reshaped(m.build, m.x, shape_of(m.reshape.output))
    return m.rebuild(m.root, rows, constant(weights.reshape(units, -1), quant), *m.root.inputs[2:])


define_pass(
    "remove_redundant_transpose",
    "Composes two transposes, or cancels them.",
    compose_transposes,
    drop_idle_transpose,
)
define_pass(
    "sink_transposes",
    "Moves transposes through any op that allows it, until they cancel.",
    sink_transpose,
    compose_transposes,
    read_shape_before_transpose,
)
define_pass(
    "forward_transpose_op",
    "Moves a transpose below an elementwise op.",
    sink_transpose,
    only=ELEMENTWISE,
)
define_pass(
    "fuse_transpose_with_mean",
    "Drops a transpose before a mean by renumbering the mean's axes.",
    sink_transpose,
    only="mean",
)
define_pass(
    "lift_transposes", "Moves a transpose above the ops that lead up to a layer.", lift_transpose
)
define_pass(
    "remove_unnecessary_transpose",
    "Shortens a chain of transpose, reshape and transpose.",
    merge_transposes_across_reshape,
)
define_pass(
    "merge_transposes_across_fullyconnected",
    "Merges a transpose of a dense layer's rows into the transpose before the layer.",
    merge_transposes_across_dense,
)
define_pass(
    "fuse_transpose_with_matmul",
    "Lets a matrix product transpose its second operand itself.",
    fold_transpose_into_matmul,
)
define_pass(
    "fuse_transpose_with_fullyconnected",
    "Absorbs a transpose before a flattening into a dense layer's weights.",
    fold_transpose_into_dense,
)
define_pass(
    "convert_nchw_to_nhwc",
    "Converts a channels-first graph to channels-last, with transposes at its inputs and outputs.",
    compute_channels_last,
    compose_transposes,
    phase=Phase.LOWER,
)
