"""Sinking: on random graphs of every op that allows it, and on the shapes that real models have."""

import os

import numpy as np
import pytest

from onetui.ir import Builder, DType, Dynamic, Error, TensorType
from onetui.passes.rules.helpers.layouts import ELEMENTWISE, PERMUTABLE
from support import assert_matches_litert, built, model_of
from support.rewriting import assert_declines, assert_keeps_values, assert_rewrites

GRAPHS = 3 * int(os.environ.get("ONETUI_TRIALS", "16"))


class RandomGraph:
    def __init__(self, seed):
        self.rng, self.b = np.random.default_rng(seed), Builder()
        shape = self.rng.choice([1, 2, 2, 3, 4], self.rng.integers(2, 5)).tolist()
        if seed % 5 == 0:
            shape[0] = Dynamic(default=shape[0])
        self.values = [self.transpose(self.b.input(TensorType(DType.F32, tuple(shape)), "x"))]

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def axis(self, x, more=0):
        return int(self.rng.integers(-x.rank - more, x.rank + more))

    def transpose(self, x):
        return self.b.transpose(x, self.rng.permutation(x.rank).tolist())

    def ints(self, high, *shape):
        return self.rng.integers(0, high, shape).astype(np.int32)

    def other(self, x):
        """A tensor that broadcasts against x: an earlier one, a constant or a new input."""
        dims = [self.pick([1, size]) for size in x.type.default_dims][self.rng.integers(x.rank) :]
        twins = [v for v in self.values if v.type == x.type]
        if (kind := self.rng.random()) < 0.6:
            return self.pick(twins)
        if kind < 0.85:
            return self.rng.normal(size=dims).astype(np.float32)
        return self.b.input(TensorType(DType.F32, tuple(dims)), f"x{len(self.b.inputs)}")

    def sizes(self, x):
        dims, cut = list(x.dims), self.rng.integers(x.rank)
        head, size, tail = dims[:cut], dims[cut], dims[cut + 1 :]
        return self.pick([[*head, -1, *tail[1:]], [*head, 2, -1, *tail], [*head, 1, size, *tail]])

    def op(self, x):
        b, rank, axis, pick = self.b, x.rank, self.axis(x), self.pick
        masks = {f"{m}_mask": int(self.ints(1 << rank)) for m in ("begin", "end")}
        entries, size = self.rng.integers(1, rank + 1), x.type.default_dims[axis]
        choices = [
            lambda: self.transpose(x),
            lambda: b.op(pick(["tanh", "relu", "softmax", "log_softmax", "l2_normalization"]), x),
            lambda: b.op(pick(["add", "mul", "maximum", "prelu"]), x, self.other(x)),
            lambda: b.select_v2(b.less(self.other(x), x), x, self.other(x)),
            lambda: b.reshape(x, self.sizes(x)),
        ] * 4 + [
            lambda: b.concatenation(x, self.other(x), axis=axis),
            lambda: b.op(pick(["pad", "padv2"]), x, self.ints(2, rank, 2)),
            lambda: b.mirror_pad(x, self.ints(2, rank, 2), mode="symmetric"),
            lambda: b.tile(x, self.ints(2, rank) + 1),
            lambda: b.slice(x, self.ints(2, rank), [pick([-1, 1]) for _ in range(rank)]),
            lambda: b.strided_slice(
                x,
                self.ints(2, entries),
                self.ints(3, entries) + 2,
                self.ints(2, entries) + 1,
                shrink_axis_mask=pick([0, 1 << int(self.ints(entries))]),
                **masks,
            ),
            lambda: pick(b.results("split", axis, x, num_splits=2)),
            lambda: pick(b.results("split_v", x, [1, -1], axis, num_splits=2)),
            lambda: pick(b.results("unpack", x, axis=axis, num=size)),
            lambda: b.pack(x, self.other(x), values_count=2, axis=self.axis(x, 1)),
            lambda: b.expand_dims(x, self.axis(x, 1)),
            lambda: b.squeeze(x, squeeze_dims=pick([(), (axis,)])),
            lambda: b.gather(x, self.ints(size, *pick([(), (3,)])), axis=axis),
            lambda: b.op(
                pick(["mean", "sum"]), x, [axis, self.axis(x)], keep_dims=pick([True, False])
            ),
            lambda: b.cast(b.arg_max(x, axis), dtype=DType.F32),
            lambda: b.cumsum(x, axis),
            lambda: b.reverse_v2(x, [axis]),
            lambda: b.resize_bilinear(x, [3, 5]),
            lambda: b.max_pool_2d(x, filter=(2, 2), padding="same"),
        ]
        return pick(choices)()

    def model(self):
        for _ in range(16):
            count = len(self.b.nodes)
            try:
                y = self.op(self.pick(self.values[-3:]))
            except Error:
                y = None
            if y and y.type.shape and y.rank <= 5 and 0 < np.prod(y.type.default_dims) < 2000:
                self.values.append(y)
            else:
                del self.b.nodes[count:]
        outputs = {v.id: v for v in (self.values[-1], self.pick(self.values))}
        return built(self.b, list(outputs.values())).optimize([]).model


def moves(model):
    return sum(node.op in ("transpose", "reshape") for node in model.module.main.nodes)


@pytest.mark.parametrize("passes", ["sink_transposes", "O1", "convert_nchw_to_nhwc"])
def test_random_graphs_keep_their_values(passes):
    sunk = set()
    for seed in range(GRAPHS):
        model = RandomGraph(seed).model()
        try:
            model.run()
        except Error:  # a dynamic axis turned out too small
            continue
        history = model.optimize(passes)
        try:
            assert_keeps_values(model, history)
            assert passes != "sink_transposes" or moves(history.model) <= moves(model)
        except AssertionError as error:
            story = [model.text(), *(f"{s.rule}\n{s.diff}" for s in history.steps[:12])]
            raise AssertionError("\n".join([f"seed {seed}", *story])) from error
        sunk |= {step.rewritten.change.root.op for step in history.steps}
    if passes == "convert_nchw_to_nhwc":  # it acts on four axes in one order only
        assert sunk
    else:
        assert len(sunk - ELEMENTWISE) >= len(set(PERMUTABLE) - ELEMENTWISE) // 2


def test_a_channels_first_block_keeps_transposes_at_its_edges_only():
    model = model_of("""graph(%x: f32[1,4,6,6]) {
        $w: f32[4,4,3,3] = random
        $v: f32[4,8,1,1] = random
        $shift: f32[4,1,1] = random
        %a = onnx.Conv %x, $w pads=[1,1,1,1]
        %b = onnx.Add %a, $shift
        %gate = onnx.Sigmoid %b
        %swish = onnx.Mul %b, %gate
        %pooled = onnx.GlobalAveragePool %swish
        %excited = onnx.Mul %swish, %pooled
        %sum = onnx.Add %excited, %x
        %both = onnx.Concat %sum, %swish axis=1
        %y = onnx.Conv %both, $v
        return %y
    }""")
    history = model.optimize("O1")
    ops = [node.op for node in history.module.main.nodes]
    assert ops[0] == ops[-1] == "transpose"
    assert not {"transpose", "reshape"} & set(ops[1:-1])
    assert_keeps_values(model, history)
    assert_matches_litert(history.model)


def test_a_transpose_is_not_copied_for_each_consumer():
    assert_declines(
        "sink_transposes",
        """graph(%x: f32[2,3]) {
            %t = transpose %x, [1,0]
            %a = relu %t
            %b = tanh %t
            return %a, %b
        }""",
    )


def test_a_channel_shuffle_becomes_one_transpose():
    model = model_of("""graph(%x: f32[1,3,5,8]) {
        %first = transpose %x, [0,3,1,2]
        %groups = reshape %first, [1,2,4,3,5]
        %swapped = transpose %groups, [0,2,1,3,4]
        %joined = reshape %swapped, [1,8,3,5]
        %y = transpose %joined, [0,2,3,1]
        return %y
    }""")
    history = model.optimize("O1")
    assert [node.op for node in history.module.main.nodes] == ["reshape", "transpose", "reshape"]
    assert_keeps_values(model, history)


def test_a_mean_renumbers_its_axes():
    assert_rewrites(
        "fuse_transpose_with_mean",
        """graph(%x: f32[2,3,4,5]) {
            %t = transpose %x, [0,3,1,2]
            %y = mean %t, [2,-1]
            return %y
        }""",
        "graph(%x: f32[2,3,4,5]) {\n%y = mean %x, [1,2]\nreturn %y\n}",
    )
