"""ONNX's Attention and RotaryEmbedding, and the steps that all attention ops share.

Queries, keys and values are [batch, heads, sequence, head size] here. Masks broadcast to
[batch, heads, queries, keys].
"""

from __future__ import annotations

import functools
import math

import numpy as np

from onetui.ir.builder import Builder
from onetui.ir.dims import Dynamic, same_size
from onetui.ir.dtypes import DType
from onetui.ir.errors import require
from onetui.ir.graph import Node, Value
from onetui.ir.onnx.axes import cut, with_axis
from onetui.ir.onnx.dialect import lowering
from onetui.ir.onnx.idioms import counting, joined, moved, scalar, shape_of, size_along, sizes_along
from onetui.ir.onnx.lowerings.products import scaled
from onetui.ir.onnx.reshaping import leading_sizes, reshaped_like, reshaped_to
from onetui.ir.onnx.schemas import opset


def _by_head(b: Builder, x: Value, heads: int) -> Value:
    """Reshapes [batch, sequence, hidden] to [batch, sequence, heads, head size]."""
    require(x.rank == 3, f"{x.type} must have 3 or 4 dimensions")
    hidden = size_along(x, 2)
    require(heads > 0 and hidden % heads == 0, f"{x.type} does not have {heads} heads")
    return reshaped_to(b, x, leading_sizes(b, x, 2), heads, hidden // heads)


def split_heads(b: Builder, x: Value, heads: int | None) -> Value:
    """Splits [batch, sequence, hidden] into heads. A tensor of rank 4 has them already."""
    return x if x.rank == 4 else moved(b, _by_head(b, x, heads or 0), 2, 1)


def merged_heads(b: Builder, x: Value) -> Value:
    x = moved(b, x, 1, 2)
    return reshaped_to(b, x, leading_sizes(b, x, 2), size_along(x, 2) * size_along(x, 3))


def after_past(b: Builder, past: Value | None, new: Value) -> Value:
    return b.concatenation(past, new, axis=2) if past else new


def head_product(b: Builder, x: Value, y: Value, adj_y: bool = False) -> Value:
    """Multiplies each head of `x` by its head of `y`. Heads that share one become more rows."""
    heads, groups = shape_of(x)[1], shape_of(y)[1]
    if isinstance(heads, Dynamic) or isinstance(groups, Dynamic) or groups in (1, heads):
        return b.batch_matmul(x, y, adj_y=adj_y)
    require(groups and heads % groups == 0, f"{heads} heads cannot share {groups} heads of keys")
    rows = b.mul(sizes_along(b, x, 2), heads // groups)
    stacked = reshaped_to(b, x, sizes_along(b, x, 0), groups, rows, sizes_along(b, x, 3))
    z = b.batch_matmul(stacked, y, adj_y=adj_y)
    return reshaped_to(b, z, leading_sizes(b, x, 3), sizes_along(b, z, 3))


def scores_of(
    b: Builder, queries: Value, keys: Value, scale: float | None, cap: float = 0
) -> Value:
    """Returns each query's scaled product with each key, squashed to ±`cap` if that is set."""
    scale = size_along(queries, 3) ** -0.5 if scale is None else scale
    if cap <= 0:
        return head_product(b, scaled(b, queries, scale), keys, adj_y=True)
    scores = head_product(b, scaled(b, queries, scale / cap), keys, adj_y=True)
    return b.mul(b.tanh(scores), float(cap))


def key_positions(b: Builder, keys: Value) -> Value:
    return counting(b, sizes_along(b, keys, 2))


def query_positions(b: Builder, queries: Value, first: Value | None) -> Value:
    """Returns a column of positions that count from `first`, or from 0."""
    column = with_axis(b, counting(b, sizes_along(b, queries, 2)), 1)
    return b.add(column, first) if first else column


def within(b: Builder, places: Value, keys: Value, left: int, right: int) -> list[Value]:
    """Returns masks of the keys at most this far from each query. A reach of −1 has no limit."""
    at = key_positions(b, keys)
    masks = []
    if left >= 0:
        masks.append(b.greater_equal(at, b.sub(places, min(left, 2**30))))
    if right >= 0:
        masks.append(b.less_equal(at, b.add(places, min(right, 2**30)) if right else places))
    return masks


def lowest(like: Value) -> Value:
    return scalar(np.finfo(like.dtype.numpy).min, like)


def as_bias(b: Builder, masks: list[Value], penalty: Value) -> Value:
    """Returns 0 where all masks are true, and `penalty` elsewhere."""
    return b.select_v2(functools.reduce(b.logical_and, masks), scalar(0, penalty), penalty)


def _padded_mask(b: Builder, mask: Value, keys: Value) -> Value:
    """From opset 24, a mask may leave out the last keys, which are then not attended to."""
    if same_size(shape_of(mask)[-1], shape_of(keys)[2]):
        return mask
    missing = b.sub(sizes_along(b, keys, 2), sizes_along(b, mask, -1))
    margins = b.reshape(joined(b, *[0] * (2 * mask.rank - 1), missing), [mask.rank, 2])
    return b.padv2(mask, margins, scalar(-math.inf, mask))


def _attention_bias(b: Builder, node: Node, queries: Value, keys: Value) -> Value | None:
    """Returns what the masks add to the scores: −∞ for a key that is not attended to."""
    mask, past, lengths = node.optional(3), node.optional(4), node.optional(6)
    hidden = scalar(-math.inf, queries)
    first = past and sizes_along(b, past, 2)
    masks = []
    if lengths:
        require(not past, "nonpad_kv_seqlen cannot be combined with a past")
        lengths = b.reshape(b.cast(lengths, dtype=DType.I32), [-1, 1, 1, 1])
        first = b.sub(lengths, sizes_along(b, queries, 2))
        masks.append(b.less(key_positions(b, keys), lengths))
    left, right = (node.attrs.get(f"{side}_window_size", -1) for side in ("left", "right"))
    places = query_positions(b, queries, first)
    masks += within(b, places, keys, left, 0 if node["is_causal"] else right)
    biases = [as_bias(b, masks, hidden)] if masks else []
    if mask:
        is_bool = mask.dtype is DType.BOOL
        mask = as_bias(b, [mask], hidden) if is_bool else b.cast(mask, dtype=queries.dtype)
        biases.append(_padded_mask(b, mask, keys) if opset(node) >= 24 else mask)
    return functools.reduce(b.add, biases) if biases else None


def _may_hide_all_keys(node: Node) -> bool:
    mask = node.optional(3)
    if node.optional(6) or node.attrs.get("left_window_size", -1) >= 0:
        return True
    if mask is None or not mask.constant:
        return mask is not None
    shown = mask.array if mask.dtype is DType.BOOL else mask.array != -math.inf
    return not shown[..., 0].all()  # neither a causal mask nor a right window hides the first key


@lowering("Attention", widen=True)
def attention(b: Builder, node: Node) -> list[Value]:
    queries = split_heads(b, node.input(0), node["q_num_heads"])
    keys, values = (
        after_past(b, node.optional(3 + i), split_heads(b, node.input(i), node["kv_num_heads"]))
        for i in (1, 2)
    )
    capped = scores_of(b, queries, keys, node["scale"], node["softcap"])
    bias = _attention_bias(b, node, queries, keys)
    biased = b.add(capped, bias) if bias else capped
    if bias and _may_hide_all_keys(node):  # a query that sees no key gives zeros, not NaN
        sees = b.reduce_any(b.greater(bias, -math.inf), [-1], keep_dims=True)
        weights = b.softmax(b.add(capped, b.select_v2(sees, bias, 0.0)))
        weights = b.mul(weights, b.cast(sees, dtype=weights.dtype))
    else:
        weights = b.softmax(biased)
    y = head_product(b, weights, values)
    stages = scores_of(b, queries, keys, node["scale"]), capped, biased, weights
    mode = node["qk_matmul_output_mode"]
    require(0 <= mode < len(stages), f"there is no qk_matmul_output_mode {mode}")
    return [merged_heads(b, y) if node.input(0).rank == 3 else y, keys, values, stages[mode]]


def rotated(b: Builder, x: Value, cos: Value, sin: Value, interleaved: bool) -> Value:
    """Rotates pairs of the first features of each head. The tables hold one angle for each pair."""
    size, pairs = size_along(x, -1), size_along(cos, -1)
    require(2 * pairs <= size, f"a head of size {size} does not have {pairs} pairs")
    # Each feature is multiplied by its partner's sine, so the tables are widened, and not x split.
    own = np.arange(2 * pairs, dtype=np.int32)
    angles = own // 2 if interleaved else own % pairs
    partners = own ^ 1 if interleaved else (own + pairs) % (2 * pairs)
    signs = np.where(partners > own, -1, 1).astype(x.dtype.numpy)
    cos, sin = (b.gather(table, angles, axis=table.rank - 1) for table in (cos, sin))
    part = cut(b, x, -1, 0, 2 * pairs)
    swapped = b.gather(part, partners, axis=x.rank - 1)
    y = b.add(b.mul(part, cos), b.mul(swapped, b.mul(sin, signs)))
    if 2 * pairs == size:
        return y
    return b.concatenation(y, cut(b, x, -1, 2 * pairs, size - 2 * pairs), axis=x.rank - 1)


def rotary_embedded(b: Builder, node: Node, cos: Value, sin: Value, heads: int) -> Value:
    """Lowers RotaryEmbedding, given tables of [batch or 1, sequence, pairs]."""
    x = node.input(0)
    by_head = x if x.rank == 4 else _by_head(b, x, heads)
    pairs = (node["rotary_embedding_dim"] or size_along(by_head, 3)) // 2
    head_axis = 2 if x.rank == 3 else 1
    cos, sin = (with_axis(b, cut(b, table, -1, 0, pairs), head_axis) for table in (cos, sin))
    y = rotated(b, by_head, cos, sin, bool(node["interleaved"]))
    return reshaped_like(b, y, x) if x.rank == 3 else y


@lowering("RotaryEmbedding", widen=True)
def rotary_embedding(b: Builder, node: Node) -> Value:
    cos, sin = node.input(1), node.input(2)
    if positions := node.optional(3):
        cos, sin = b.gather(cos, positions), b.gather(sin, positions)
    require(cos.rank == sin.rank == 3, "the tables must have a row for each position")
    return rotary_embedded(b, node, cos, sin, node["num_heads"] or 0)
