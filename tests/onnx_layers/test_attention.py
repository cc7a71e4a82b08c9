"""Attention and rotary embedding against ONNX Runtime, with fixed and with dynamic sizes."""

import itertools

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

from support import assert_same, litert_outputs
from support.onnx_node import Input, OneNode, floats
from support.open_sizes import assert_converts_with_open_sizes

SIZES = ((2, 3, 4), (3, 6, 2), (1, 1, 5))  # the batch, the sequence and the past
SEEDS = itertools.count()
ANGLES = np.outer(np.arange(16), 0.7 ** np.arange(8))
COS, SIN = np.cos(ANGLES).astype(np.float32), np.sin(ANGLES).astype(np.float32)


def given(*shape):
    return Input(floats(np.random.default_rng([*shape, next(SEEDS)]), *shape))


def weights(*shape):
    return floats(np.random.default_rng(shape), *shape)


def shown(*shape):
    return np.random.default_rng(shape).random(shape) < 0.7


def check(make, sizes=SIZES):
    cases = [make(*size) for size in sizes]
    converted = litert_outputs(cases[0].converted(), cases[0].inputs.values())
    for got, want in zip(converted, cases[0].expected(), strict=True):
        assert_same(got, want)
    assert_converts_with_open_sizes(*cases)


@pytest.mark.parametrize(
    "attrs", [{}, {"is_causal": 1}, {"scale": 0.3, "softcap": 0.5}, {"qk_matmul_output_mode": 3}]
)
@pytest.mark.parametrize("mask", [None, "bool", "float"])
def test_onnx_attention_with_a_past(mask, attrs):
    def make(n, s, p):
        masks = {"bool": Input(shown(n, 1, s, p + s)), "float": given(s, p + s), None: None}
        new = given(n, 4, s, 8), given(n, 2, s, 8), given(n, 2, s, 6)
        past = given(n, 2, p, 8), given(n, 2, p, 6)
        outputs = 4 if "qk_matmul_output_mode" in attrs else 3
        return OneNode("Attention", *new, masks[mask], *past, version=23, outputs=outputs, **attrs)

    check(make)


def test_onnx_attention_gives_zeros_where_all_keys_are_masked():
    def make(n, s, p):
        mask = Input(shown(s, p) & (np.arange(s) > 0)[:, None])
        heads = {"q_num_heads": 2, "kv_num_heads": 1}
        qkv = given(n, s, 8), given(n, p, 4), given(n, p, 4)
        return OneNode("Attention", *qkv, mask, version=23, **heads)

    check(make)


def test_onnx_attention_with_padded_keys():
    def make(n, s, p):
        qkv = given(n, 2, s, 4), given(n, 2, s + p, 4), given(n, 2, s + p, 4)
        lengths = Input(s + p - np.arange(n))
        return OneNode("Attention", *qkv, None, None, None, lengths, version=24, is_causal=1)

    check(make)


def test_plain_attention_is_four_ops():
    node = OneNode("Attention", *(given(1, 2, 3, 4) for _ in range(3)), version=23)
    node.assert_converts("mul", "batch_matmul", "softmax", "batch_matmul")


@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize("rotated", [16, 8])
@pytest.mark.parametrize("form", ["onnx", "onnx tables", "microsoft", "microsoft offset"])
def test_rotary_embedding(form, rotated, interleaved):
    def make(n, s, p):
        x = given(n, s, 32) if interleaved else given(n, 2, s, 16)
        places = np.arange(n * s).reshape(n, s) % len(COS)
        cos, sin = COS[:, : rotated // 2], SIN[:, : rotated // 2]
        operands = {
            "onnx": (cos, sin, Input(places)),
            "onnx tables": (Input(cos[places]), Input(sin[places])),
            "microsoft": (Input(places), cos, sin),
            "microsoft offset": (Input([p]), cos, sin),
        }[form]
        op = "RotaryEmbedding" if "onnx" in form else "com.microsoft.RotaryEmbedding"
        attrs = {"interleaved": interleaved, "rotary_embedding_dim": rotated, "num_heads": 2}
        return OneNode(op, x, *operands, version=23, **attrs)

    check(make)


def key_mask(kind, n, s, total):
    ends = total - np.arange(n) % total
    masks = {
        "ends": ends,
        "bounds": np.concatenate([ends, np.arange(n) % 2]),
        "keys": np.arange(total) < ends[:, None],
        "pairs": shown(n, s, total) | (np.arange(total) == 0),
    }
    return Input(masks[kind].astype(np.int32)) if kind else None


@pytest.mark.parametrize("causal", [0, 1])
@pytest.mark.parametrize("mask", [None, "ends", "keys", "pairs"])
def test_multi_head_attention(mask, causal):
    def make(n, s, p):
        return OneNode(
            "com.microsoft.MultiHeadAttention",
            *(given(n, s, 8) for _ in range(3)),
            weights(24),
            key_mask(mask, n, s, p + s),
            given(1, 2, s, p + s),
            *(given(n, 2, p, 4) for _ in range(2)),
            num_heads=2,
            unidirectional=causal,
            outputs=3,
        )

    check(make)


@pytest.mark.parametrize("as_heads", [False, True])
def test_multi_head_cross_attention(as_heads):
    def make(n, s, p):
        shape = (n, 2, p, 4) if as_heads else (n, p, 8)
        operands = given(n, s, 8), given(*shape), given(*shape), weights(24)
        return OneNode("com.microsoft.MultiHeadAttention", *operands, num_heads=2, scale=0.2)

    check(make)


def test_packed_multi_head_attention_equals_the_unpacked_one():
    """ONNX Runtime has no CPU kernel for the packed forms."""
    op, packed = "com.microsoft.MultiHeadAttention", given(2, 3, 2, 3, 4).array
    q, k, v = (Input(packed[:, :, :, index].reshape(2, 3, 8)) for index in range(3))
    (wanted,) = OneNode(op, q, k, v, num_heads=2).expected()
    for operands in ([Input(packed)], [q, Input(packed[:, :, :, 1:])]):
        node = OneNode(op, *operands, num_heads=2)
        assert_same(node.model().run(node.inputs).outputs[0], wanted)


@pytest.mark.parametrize("mask", [None, "ends", "bounds", "keys"])
def test_self_attention_with_a_past(mask):
    def make(n, s, p):
        operands = given(n, s, 6), weights(6, 24), weights(24), key_mask(mask, n, s, p + s)
        attrs = {"num_heads": 2, "unidirectional": 1, "outputs": 2}
        return OneNode("com.microsoft.Attention", *operands, given(2, n, 2, p, 4), **attrs)

    check(make)


GENERATING = ((2, 1, 4), (3, 1, 6), (1, 3, 5), (2, 4, 0))


@pytest.mark.parametrize(
    ("form", "attrs"),
    [
        ("plain", {}),
        ("plain", {"local_window_size": 2, "softcap": 0.5, "scale": 0.4}),
        ("plain", {"smooth_softmax": 1}),
        ("plain", {"do_rotary": 1}),
        ("packed", {"do_rotary": 1, "rotary_interleaved": 1}),
        ("buffer", {"do_rotary": 1}),
        ("extras", {"do_rotary": 1}),
    ],
)
def test_group_query_attention(form, attrs):
    def make(n, s, p):
        qkv = given(n, s, 64), given(n, s, 32), given(n, s, 32)
        held = p + 5 if form == "buffer" and p else p
        lengths = p + s - 1 - np.arange(n, dtype=np.int32) * (p > 0)
        operands = [
            *((given(n, s, 128), None, None) if form == "packed" else qkv),
            *(given(n, 2, held, 16) for _ in range(2)),
            Input(lengths),
            Input(np.int32(p + s)),
            *((COS, SIN) if "do_rotary" in attrs else ()),
        ]
        if form == "extras":
            places = np.tile(np.arange(s) + 2 * p, (n, 1))
            operands += Input(places), given(n, 1, s, p + s), weights(4)
        heads = {"num_heads": 4, "kv_num_heads": 2}
        return OneNode("com.microsoft.GroupQueryAttention", *operands, outputs=3, **heads, **attrs)

    check(make, GENERATING)


def test_group_query_attention_of_prompts_that_differ_in_length():
    qkv = given(2, 4, 64), given(2, 4, 32), given(2, 4, 32)
    operands = *qkv, None, None, Input(np.int32([3, 1])), np.int32(4), COS, SIN
    attrs = {"num_heads": 4, "kv_num_heads": 2, "do_rotary": 1}
    OneNode("com.microsoft.GroupQueryAttention", *operands, outputs=3, **attrs).assert_agrees()


@pytest.mark.parametrize(
    "attrs", [{}, {"left_window_size": 1, "right_window_size": 0}, {"right_window_size": 2}]
)
def test_onnx_attention_with_windows_and_a_short_mask(attrs):
    qkv = given(2, 2, 5, 4), given(2, 2, 6, 4), given(2, 2, 6, 4)
    node = OneNode("Attention", *qkv, given(5, 4), version=25, **attrs)
    (wanted,) = ReferenceEvaluator(node.proto).run(None, node.inputs)
    assert_same(node.model().run(node.inputs, fallback=False).outputs[0], wanted)
