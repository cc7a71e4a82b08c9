"""The attention ops of the domain com.microsoft, as ONNX Runtime's CPU kernels compute them."""

from __future__ import annotations

from collections.abc import Sequence

from onetui.ir.builder import Builder
from onetui.ir.dims import same_size
from onetui.ir.dtypes import DType
from onetui.ir.errors import require
from onetui.ir.graph import Node, Value
from onetui.ir.onnx.axes import cut, parts, with_axis, without_axis
from onetui.ir.onnx.dialect import lowering
from onetui.ir.onnx.idioms import (
    counting,
    joined,
    moved,
    scalar,
    shape_of,
    size_along,
    sizes_along,
)
from onetui.ir.onnx.lowerings.attention import (
    after_past,
    as_bias,
    head_product,
    key_positions,
    lowest,
    merged_heads,
    query_positions,
    rotary_embedded,
    rotated,
    scores_of,
    split_heads,
    within,
)
from onetui.ir.onnx.lowerings.microsoft_fused import plus
from onetui.ir.onnx.lowerings.products import product

_MULTI_HEAD = {"num_heads": 0, "unidirectional": 0, "mask_filter_value": -10000.0, "scale": 0.0}
_SELF_ATTENTION = {
    **_MULTI_HEAD,
    **dict.fromkeys(("do_rotary", "rotary_embedding_dim", "past_present_share_buffer"), 0),
    "qkv_hidden_sizes": (),
}
_GROUP_QUERY = {
    **dict.fromkeys(("num_heads", "kv_num_heads", "do_rotary", "rotary_interleaved"), 0),
    **dict.fromkeys(("smooth_softmax", "qk_output", "sliding_window_cache"), 0),
    **dict.fromkeys(("k_quant_type", "v_quant_type"), "NONE"),
    **{"scale": 0.0, "softcap": 0.0, "local_window_size": -1, "causal": 1},
    **{"kv_cache_bit_width": 0, "qk_norm_epsilon": 1e-6},
}
_ROTARY = {
    **dict.fromkeys(("interleaved", "num_heads", "rotary_embedding_dim", "is_packed_batching"), 0),
    "scale": 1.0,
}


def _split(b: Builder, x: Value, sizes: Sequence[int]) -> Sequence[Value]:
    return b.results("split_v", x, list(sizes), x.rank - 1, num_splits=len(sizes))


def _unpacked(b: Builder, x: Value, axis: int) -> list[Value]:
    return [without_axis(b, part, axis) for part in parts(b, x, axis, size_along(x, axis))]


def _attended_keys(b: Builder, mask: Value, keys: Value) -> list[Value]:
    """Returns masks from one with an element for each key, or from each sequence's bounds."""
    require(1 <= mask.rank <= 3, f"a mask of rank {mask.rank} is not supported")
    mask = b.cast(mask, dtype=DType.I32)
    if mask.rank > 1:
        shown = with_axis(b, b.greater(mask, 0), 1)
        return [shown if mask.rank == 3 else with_axis(b, shown, 1)]
    at = key_positions(b, keys)
    if same_size(shape_of(mask)[0], shape_of(keys)[0]):
        return [b.less(at, b.reshape(mask, [-1, 1, 1, 1]))]
    # The ends may be followed by the starts. The appended zeros stand in for those.
    batch = sizes_along(b, keys, 0)
    bounds = b.concatenation(mask, b.zeros_like(mask), axis=0)
    rows = b.reshape(counting(b, batch), [-1, 1, 1, 1])
    ends, starts = b.gather(bounds, rows), b.gather(bounds, b.add(rows, batch))
    return [b.less(at, ends), b.greater_equal(at, starts)]


def _multi_head(
    b: Builder, node: Node, heads: Sequence[Value], past: Sequence[Value | None], mask: Value | None
) -> list[Value]:
    """Returns the result, the present keys and values, and the scores."""
    queries = heads[0]
    keys, values = (after_past(b, old, new) for old, new in zip(past, heads[1:], strict=True))
    scores = plus(b, scores_of(b, queries, keys, node["scale"] or None), node.optional(5))
    if mask:
        penalty = scalar(node["mask_filter_value"], scores)
        scores = b.add(scores, as_bias(b, _attended_keys(b, mask, keys), penalty))
    if node["unidirectional"]:
        places = query_positions(b, queries, past[0] and sizes_along(b, past[0], 2))
        (earlier,) = within(b, places, keys, -1, 0)
        # ONNX Runtime lets a single query see all keys.
        earlier = b.logical_or(earlier, b.equal(sizes_along(b, queries, 2), 1))
        scores = b.add(scores, as_bias(b, [earlier], lowest(scores)))
    return [merged_heads(b, head_product(b, b.softmax(scores), values)), keys, values, scores]


@lowering("com.microsoft.Attention", attrs=_SELF_ATTENTION, widen=True)
def self_attention(b: Builder, node: Node) -> list[Value]:
    """Multi-head self-attention, with the projections of its input."""
    require(not node["do_rotary"], "do_rotary is not supported")
    require(not node["past_present_share_buffer"], "past_present_share_buffer is not supported")
    require(node.input(0).rank == 3, f"{node.input(0).type} must have 3 dimensions")
    projected = plus(b, product(b, node.input(0), node.input(1)), node.optional(2))
    sizes = node["qkv_hidden_sizes"] or [size_along(projected, 2) // 3] * 3
    heads = [split_heads(b, part, node["num_heads"]) for part in _split(b, projected, sizes)]
    past = node.optional(4)
    y, keys, values, _ = _multi_head(
        b, node, heads, _unpacked(b, past, 0) if past else (None, None), node.optional(3)
    )
    return [y, b.pack(keys, values, values_count=2)] if len(node.outputs) > 1 else [y]


@lowering("com.microsoft.MultiHeadAttention", attrs=_MULTI_HEAD, widen=True)
def multi_head_attention(b: Builder, node: Node) -> list[Value]:
    """Multi-head attention of queries, keys and values that are already projected."""
    require(not node.optional(8) and not node.optional(9), "a shared cache buffer is not supported")
    count, heads = node["num_heads"], []
    for x in filter(None, node.inputs[:3]):
        if x.rank == 5:  # packed as [batch, sequence, heads, 2 or 3, head size]
            heads += [moved(b, part, 2, 1) for part in _unpacked(b, x, 3)]
        else:
            heads.append(split_heads(b, x, count))
    require(len(heads) == 3, "it needs queries, keys and values")
    if bias := node.optional(3):
        # Keys and values that come as heads are a cache, and hold their bias already.
        is_cache = (key := node.optional(1)) is not None and key.rank == 4
        start = 0
        for index, x in enumerate(heads[:1] if is_cache else heads):
            size = count * size_along(x, 3)
            heads[index] = b.add(x, b.reshape(cut(b, bias, 0, start, size), [count, 1, -1]))
            start += size
    return _multi_head(b, node, heads, (node.optional(6), node.optional(7)), node.optional(4))


@lowering("com.microsoft.RotaryEmbedding", attrs=_ROTARY, widen=True)
def rotary_embedding(b: Builder, node: Node) -> Value:
    """Encodes positions by rotating pairs of each head's features."""
    x, positions, cos, sin = map(node.input, range(4))
    if positions.rank < 2:  # only the first position is given
        steps = with_axis(b, counting(b, sizes_along(b, x, -2)), 0)
        positions = b.add(steps, b.cast(positions, dtype=DType.I32))
    heads = node["num_heads"] or size_along(x, -1) // (2 * size_along(cos, 1))
    return rotary_embedded(b, node, b.gather(cos, positions), b.gather(sin, positions), heads)


def _grouped_heads(b: Builder, node: Node) -> list[Value]:
    counts = node["num_heads"], node["kv_num_heads"], node["kv_num_heads"]
    require(min(counts) > 0, "num_heads and kv_num_heads must be positive")
    given: Sequence[Value]
    if node.optional(1):
        given = [node.input(index) for index in range(3)]
    else:
        size = size_along(node.input(0), -1) // sum(counts)
        given = _split(b, node.input(0), [count * size for count in counts])
    return [split_heads(b, x, count) for x, count in zip(given, counts, strict=True)]


def _cache_length(b: Builder, past: Value | None, total: Value) -> Value:
    """A past that is longer than all that it holds is a buffer, and keeps its length."""
    return b.maximum(total, sizes_along(b, past, 2)) if past else total


def _updated_cache(
    b: Builder, past: Value | None, new: Value, first: Value, length: Value
) -> Value:
    """Writes the new rows behind the `first` rows of each sequence's past. Zeros follow them."""
    if past is None:
        return new
    held, added = sizes_along(b, past, 2), sizes_along(b, new, 2)
    rows = after_past(b, past, new)
    is_known = all(value.constant for value in (held, added, first, length))
    if is_known and (first.array == held.item).all() and length.item == held.item + added.item:
        return rows
    at, first = counting(b, length), b.reshape(first, [-1, 1])
    source = b.select_v2(b.less(at, first), at, b.add(b.sub(at, first), held))
    source = b.minimum(source, b.add(held, added))
    rows = b.pad(rows, [[0, 0], [0, 0], [0, 1], [0, 0]])
    return b.gather(rows, source, axis=2, batch_dims=1)


def _softmax_with_sink(b: Builder, node: Node, scores: Value) -> Value:
    """A sink is one more score for each head. It takes a share of the weights, but has no value."""
    sink = node.optional(11)
    if not sink and node["smooth_softmax"] != 1:
        return b.softmax(scores)
    extra = b.reshape(sink, [-1, 1, 1]) if sink else scalar(0, scores)
    peak = b.maximum(b.reduce_max(scores, [3], keep_dims=True), extra)
    shares = b.exp(b.sub(scores, peak))
    return b.div(shares, b.add(b.sum(shares, [3], keep_dims=True), b.exp(b.sub(extra, peak))))


@lowering("com.microsoft.GroupQueryAttention", attrs=_GROUP_QUERY, widen=True)
def group_query_attention(b: Builder, node: Node) -> list[Value]:
    """Causal attention in which heads share keys and values, with a cache of those."""
    is_quantized = (node["k_quant_type"], node["v_quant_type"]) != ("NONE", "NONE")
    require(not is_quantized, "a quantized cache is not supported")
    require(not node["sliding_window_cache"], "sliding_window_cache is not supported")
    require(not any(node.inputs[12:]), "operands after head_sink are not supported")
    queries, keys, values = _grouped_heads(b, node)
    ends = b.add(b.reshape(node.input(5), [-1, 1, 1, 1]), 1)
    total = b.reshape(node.input(6), [])
    # A prompt has no past, and its shorter sequences are padded at their ends.
    first = b.maximum(b.sub(ends, sizes_along(b, queries, 2)), 0)
    places = query_positions(b, queries, first)
    if node["do_rotary"]:
        given = node.optional(9)
        rows = with_axis(b, given, 1) if given else without_axis(b, places, 3)
        cos, sin = (b.gather(node.input(index), rows) for index in (7, 8))
        interleaved = bool(node["rotary_interleaved"])
        queries, keys = (rotated(b, x, cos, sin, interleaved) for x in (queries, keys))
    length = _cache_length(b, node.optional(3), total)
    keys = _updated_cache(b, node.optional(3), keys, first, length)
    values = _updated_cache(b, node.optional(4), values, first, length)
    scores = scores_of(b, queries, keys, node["scale"] or None, node["softcap"])
    if bias := node.optional(10):
        spare = b.sub(sizes_along(b, keys, 2), sizes_along(b, bias, 3))
        scores = b.add(scores, b.pad(bias, b.reshape(joined(b, *[0] * 7, spare), [4, 2])))
    window = node["local_window_size"]
    masks = within(b, places, keys, window - 1 if window > 0 else -1, 0 if node["causal"] else -1)
    masks.append(b.less(key_positions(b, keys), ends))
    weights = _softmax_with_sink(b, node, b.add(scores, as_bias(b, masks, lowest(scores))))
    y = merged_heads(b, head_product(b, weights, values))
    return [y, keys, values, weights if node["qk_output"] == 2 else scores]
