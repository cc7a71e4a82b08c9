import numpy as np
import pytest

import onetui
from onetui.ir import Builder, DType, Quantization, TensorType, Value, constant
from onetui.ir.graph import provisional_id
from support import assert_matches_litert, assert_same, built, seeds
from support.layer_cases import activations, weights_of
from support.marks import on_x86

F32, I8, I16 = DType.F32, DType.I8, DType.I16
CASES = 12
ACTS = ["tanh", "tanh", "none", "relu", "relu6", "relu_n1_to_1"]


def variable(shape, dtype=F32, quant=None):
    return Value(provisional_id(), TensorType(dtype, shape, quant), variable=True)


def flip(rng):
    return bool(rng.integers(2))


def small(rng, dtype, *shape):
    """Weights under which a state neither dies out nor blows up."""
    weights = weights_of(rng, dtype, shape)
    return constant(weights.array / 3) if dtype is F32 else weights


def sequence(rng, op):
    """The input's leading axes, its batch, and attributes."""
    steps, batch = rng.integers(1, [6, 4]).tolist()
    attrs = {"act": str(rng.choice(ACTS)), "asymmetric_quantize_inputs": flip(rng)}
    if op.startswith("bi"):
        attrs["merge_outputs"] = flip(rng)
    if "sequence" not in op:
        return (batch,), batch, attrs
    attrs["time_major"] = flip(rng)
    return (steps, batch) if attrs["time_major"] else (batch, steps), batch, attrs


def twice(b, op, *operands, **attrs):
    """The second node finds the state that the first one left."""
    return built(b, [*b.results(op, *operands, **attrs), *b.results(op, *operands, **attrs)])


class Lstm:
    def __init__(self, rng):
        self.rng = rng
        self.coupled, self.peepholes, self.projected, self.normed = (flip(rng) for _ in range(4))
        self.depth, self.cells = rng.integers([1, 4], 24).tolist()
        # LiteRT overruns its scratch if a projection widens.
        self.width = int(rng.integers(1, self.cells + 1)) if self.projected else self.cells

    def gates(self, make, present=True, count=4):
        return [make() if present and (i or not self.coupled) else None for i in range(count)]

    def weights(self, dtype, depth, present=True):
        return self.gates(lambda: small(self.rng, dtype, self.cells, depth), present)

    def parts(self, dtype, peephole_dtype, bias):
        rng = self.rng
        return [
            *self.weights(dtype, self.depth),
            *self.weights(dtype, self.width),
            *self.gates(lambda: small(rng, peephole_dtype, self.cells), self.peepholes, 3),
            *self.gates(lambda: bias(self.cells)),
            small(rng, dtype, self.width, self.cells) if self.projected else None,
            bias(self.width) if self.projected and flip(rng) else None,
        ]

    def float_parts(self, dtype):
        return self.parts(dtype, dtype, lambda size: small(self.rng, F32, size))

    def states(self, batch):
        return [variable((batch, self.width)), variable((batch, self.cells))]

    def clips(self):
        return {name: float(self.rng.choice([0, 0.75])) for name in ("cell_clip", "proj_clip")}


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("dtype", [F32, I8], ids=["float", "hybrid"])
class TestFloatsMatchLiteRT:
    @pytest.mark.parametrize("op", ["lstm", "unidirectional_sequence_lstm"])
    def test_lstm(self, op, dtype):
        for rng in seeds(CASES):
            b, cell, (outer, batch, attrs) = Builder(), Lstm(rng), sequence(rng, op)
            x = b.input(TensorType(F32, (*outer, cell.depth)))
            norms = cell.gates(lambda: small(cell.rng, F32, cell.cells), cell.normed)  # noqa: B023
            operands = x, *cell.float_parts(dtype), *cell.states(batch), *norms
            assert_matches_litert(twice(b, op, *operands, **attrs, **cell.clips()))

    def test_bidirectional_lstm(self, dtype):
        op = "bidirectional_sequence_lstm"
        for rng in seeds(CASES):
            b, cell, (outer, batch, attrs) = Builder(), Lstm(rng), sequence(rng, op)
            x = b.input(TensorType(F32, (*outer, cell.depth)))
            second = b.input(x.type) if flip(rng) else None
            weighted = second is not None and flip(rng)
            # Merging batch-major results, LiteRT looks for later rows' states in the wrong place.
            attrs["merge_outputs"] &= attrs["time_major"] or batch == 1
            operands = [x, *cell.float_parts(dtype), *cell.float_parts(dtype)]
            operands += [*cell.states(batch), *cell.states(batch), second]
            operands += [w for _ in "fb" for w in cell.weights(dtype, cell.depth, weighted)]
            assert_matches_litert(twice(b, op, *operands, **attrs, **cell.clips()))

    @pytest.mark.parametrize(
        "op", ["rnn", "unidirectional_sequence_rnn", "bidirectional_sequence_rnn"]
    )
    def test_rnn(self, op, dtype):
        for rng in seeds(CASES):
            b, (outer, batch, attrs) = Builder(), sequence(rng, op)
            depth, *widths = rng.integers(1, 24, 3 if op.startswith("bi") else 2).tolist()
            operands = [x := b.input(TensorType(F32, (*outer, depth)))]
            for width in widths:
                operands += [small(rng, dtype, width, size) for size in (depth, width)]
                operands += [small(rng, F32, width), variable((batch, width))]
            if len(widths) == 2:
                if dtype is I8 and attrs["time_major"] and outer[0] > 1:
                    continue  # LiteRT runs the whole sequence once for each of its steps
                second, weighted = (b.input(x.type), flip(rng)) if flip(rng) else (None, False)
                # Batch-major, LiteRT's backward pass overlooks an input of its own.
                second = second if weighted or attrs["time_major"] else None
                extra = [small(rng, dtype, width, depth) if weighted else None for width in widths]
                operands += [second, *extra]
            assert_matches_litert(twice(b, op, *operands, **attrs))

    def test_svdf(self, dtype):
        for rng in seeds(CASES):
            b, (_, batch, attrs) = Builder(), sequence(rng, "svdf")
            depth, units, rank, memory = rng.integers(1, [20, 12, 4, 6]).tolist()
            x = b.input(TensorType(F32, (batch, depth)))
            weights = [small(rng, dtype, units * rank, size) for size in (depth, memory)]
            bias = small(rng, F32, units) if flip(rng) else None
            state = variable((batch, units * rank * memory))
            assert_matches_litert(twice(b, "svdf", x, *weights, bias, state, rank=rank, **attrs))


def test_diagonal_recurrent_weights_match_litert():
    rng, b = np.random.default_rng(0), Builder()
    cell = Lstm(rng)
    cell.projected, cell.width = False, cell.cells
    parts = cell.float_parts(F32)
    parts[4:8] = cell.gates(lambda: small(rng, F32, cell.cells))
    operands = b.input(TensorType(F32, (2, 3, cell.depth))), *parts, *cell.states(2), *[None] * 4
    attrs = {"act": "tanh", "diagonal_recurrent_tensors": True}
    assert_matches_litert(twice(b, "unidirectional_sequence_lstm", *operands, **attrs))


def integer_bias(rng):
    return lambda size: constant(rng.integers(-3000, 3000, size, "i4"), Quantization(1e-4))


@on_x86
@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("op", ["lstm", "unidirectional_sequence_lstm"])
def test_integer_lstm_matches_litert(op):
    for rng in seeds(2 * CASES):
        b, cell, (outer, batch, attrs) = Builder(), Lstm(rng), sequence(rng, op)
        x = b.input(TensorType(I8, (*outer, cell.depth), activations(rng, I8, 0.005, 0.02)))
        if cell.peepholes:  # LiteRT takes the integer peepholes to be as long as the result
            cell.width = cell.cells
        made, result = (Quantization(rng.uniform(0.004, 0.01), rng.integers(-20, 20)) for _ in "mr")
        result = result if cell.projected else made
        states = [
            variable((batch, cell.width), I8, result),
            variable((batch, cell.cells), I16, Quantization(2.0 ** rng.integers(-15, -8))),
        ]
        norms = cell.gates(lambda: small(cell.rng, I16, cell.cells), cell.normed)  # noqa: B023
        sums = (TensorType(I16, (0,), Quantization(rng.uniform(1e-4, 5e-4))) for _ in range(4))
        attrs |= {"intermediates": (*sums, TensorType(I8, (0,), made)), "act": "tanh"}
        operands = x, *cell.parts(I8, I16, integer_bias(rng)), *states, *norms
        assert_matches_litert(twice(b, op, *operands, quant=result, **attrs, **cell.clips()))


@on_x86
def test_lstm_with_gates_in_bytes_matches_litert():
    for rng in seeds(CASES):
        b, cell, batch = Builder(), Lstm(rng), int(rng.integers(1, 4))
        cell.projected, cell.peepholes = True, False
        x = b.input(TensorType(I8, (batch, cell.depth), activations(rng, I8, 0.005, 0.02)))
        result = Quantization(rng.uniform(0.004, 0.01), rng.integers(-20, 20))
        states = [
            variable((batch, cell.width), I8, result),
            variable((batch, cell.cells), I16, Quantization(2.0**-15)),
        ]
        parts = cell.parts(I8, I16, integer_bias(rng))
        parts[-1] = integer_bias(rng)(cell.width)  # LiteRT cannot do without
        norms = cell.gates(lambda: small(cell.rng, I16, cell.cells))  # noqa: B023
        scales = rng.uniform([1e-4, 0.01, 0.01], [1e-3, 0.05, 0.05], (4, 3)).flat
        sums = [TensorType(I8, (0,), Quantization(s, rng.integers(-20, 20))) for s in scales]
        attrs = {"intermediates": sums, "act": "tanh", "quant": result, **cell.clips()}
        assert_matches_litert(twice(b, "lstm", x, *parts, *states, *norms, **attrs))


@pytest.mark.parametrize("dtype", [F32, pytest.param(DType.U8, marks=on_x86)], ids=str)
def test_basic_lstm_matches_litert(dtype):
    for rng in seeds(CASES):
        b, (batch, depth, cells) = Builder(), rng.integers(1, [4, 24, 24]).tolist()
        weights, bias = small(rng, dtype, 4 * cells, depth + cells), small(rng, F32, 4 * cells)
        codes, wide = (F32, None), (F32, None)
        if dtype is not F32:
            codes, wide = (dtype, Quantization(2**-7, 128)), (I16, Quantization(2**-11))
            bias = integer_bias(rng)(4 * cells)
        x, hidden, state = (
            b.input(TensorType(kind, (batch, size), quant))
            for (kind, quant), size in ((codes, depth), (codes, cells), (wide, cells))
        )
        attrs = {"kernel_type": "basic", "act": "tanh"}
        results = b.results("lstm", x, hidden, weights, bias, state, **attrs)
        assert_matches_litert(built(b, results))


def test_a_basic_lstm_keeps_variable_states():
    rng, b = np.random.default_rng(0), Builder()
    x, states = b.input(TensorType(F32, (2, 3))), (variable((2, 4)), variable((2, 4)))
    operands = x, states[0], small(rng, F32, 16, 7), small(rng, F32, 16), states[1]
    assert_matches_litert(twice(b, "lstm", *operands, kernel_type="basic", act="tanh"))


@pytest.mark.usefixtures("isa")
def test_integer_svdf_matches_litert():
    for rng in seeds(CASES):
        b, (batch, depth, units, rank, memory) = (
            Builder(),
            rng.integers(1, [4, 20, 12, 4, 6]).tolist(),
        )
        x = b.input(TensorType(I8, (batch, depth), activations(rng, I8)))
        weights = small(rng, I8, units * rank, depth), small(rng, I16, units * rank, memory)
        state = variable((batch, units * rank * memory), I16, Quantization(rng.uniform(1e-3, 4e-3)))
        attrs = {"rank": rank, "act": "relu", "quant": activations(rng, I8, 0.05, 0.2)}
        assert_matches_litert(
            twice(b, "svdf", x, *weights, integer_bias(rng)(units), state, **attrs)
        )


def test_a_run_starts_afresh_unless_it_continues_another():
    b, one = Builder(), np.ones((1, 1), "f4")
    x = b.input(TensorType(F32, (1, 1)), "x")
    model = built(b, b.rnn(x, one, one, np.zeros(1, "f4"), variable((1, 1))))
    first = model.run({"x": one})
    assert model.run({"x": one}, after=first).outputs[0] == 2
    assert model.run({"x": one}).outputs[0] == first.outputs[0] == 1


def test_a_state_of_the_wrong_size_is_named():
    b, one = Builder(), np.ones((1, 1), "f4")
    with pytest.raises(onetui.ir.Error, match=r"state .* not \[1, 1\]"):
        b.rnn(one, one, one, np.zeros(1, "f4"), variable((1, 2)))


@pytest.mark.parametrize("as_named", [False, True])
@pytest.mark.parametrize("every_step", [False, True])
def test_gru_follows_its_formula(as_named, every_step):
    rng, b = np.random.default_rng(0), Builder()
    shapes = (5, 1, 2), (12, 2), 12, (12, 4), 12, (1, 4)
    x, w, w_bias, r, r_bias, h = (rng.normal(size=shape).astype("f4") for shape in shapes)
    layers = (r, r_bias, w, w_bias) if as_named else (w, w_bias, r, r_bias)
    input = b.input(TensorType(F32, x.shape), "x")
    model = built(b, b.gru(input, *layers, h, return_sequences=every_step))
    states = []
    for frame in x:
        new, old = np.split(frame @ w.T + w_bias, 3, 1), np.split(h @ r.T + r_bias, 3, 1)
        keep, reset = (1 / (1 + np.exp(-new[gate] - old[gate])) for gate in (0, 1))
        states.append(h := keep * h + (1 - keep) * np.tanh(new[2] + reset * old[2]))
    assert_same(model.run({"x": x}).outputs[0], np.stack(states if every_step else [h]))
