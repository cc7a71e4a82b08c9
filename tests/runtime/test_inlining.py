"""A plan unrolls loops and holds variables, yet gives what the ops give one by one."""

import random

import numpy as np
import pytest

import onetui
from onetui.ir import DType, Dynamic, TensorType, constant
from onetui.runtime import inlining
from onetui.runtime.context import Context
from onetui.runtime.inputs import complete_inputs
from onetui.runtime.plan import plan_for
from onetui.runtime.tracing.streaming import stream
from support import assert_matches_litert
from support.control_flow import COUNTER, PAIR, assign, graph_of, model_from, read

ROWS = TensorType(DType.F32, (Dynamic(), 2))


def plan_of(model):
    return plan_for(model.module.main, complete_inputs(model.module.main, {}))


def kernels(model):
    return [task.kernel for task in plan_of(model).tasks]


def counted(b, count, x, step):
    """Applies `step` to a counter that runs up to `count`, and to x."""
    types = COUNTER, COUNTER, x.type.with_shape([Dynamic(), *x.type.shape[1:]])
    cond = graph_of(lambda b, i, count, x: b.less(i, count), *types)
    body = graph_of(lambda b, i, count, x: (b.add(i, 1), count, step(b, i, x)), *types)
    return b.results("while", 0, count, x, cond=cond, body=body)[2]


def rotated(b, i, x):
    """Its slices depend on the counter, and the first one is empty at the start."""
    i = b.reshape(i, [1])
    return b.concatenation(b.slice(x, i, [-1]), b.neg(b.slice(x, [0], i)))


def rotating(count):
    return model_from(
        lambda b, x: b.abs(counted(b, constant(count), x, rotated)), TensorType(DType.F32, (7,))
    )


@pytest.mark.parametrize("count", [0, 1, 6])
def test_a_counted_loop_over_changing_shapes_runs_natively(count):
    assert_matches_litert(model := rotating(count))
    assert plan_of(model).is_native


@pytest.mark.parametrize(("limit", "size"), [("UNROLLED_OPS", 20), ("UNROLLED_BYTES", 150)])
def test_iterations_past_the_limit_run_as_a_loop(monkeypatch, limit, size):
    monkeypatch.setattr(inlining, limit, size)
    assert_matches_litert(model := rotating(6))
    assert kernels(model)[0] == "StridedCopy" and kernels(model).count("Python") >= 1


def test_a_count_that_is_an_input_is_read_in_every_run():
    model = model_from(lambda b, n, x: counted(b, n, x, rotated), COUNTER, PAIR)
    got = [model(np.array(n, "i4"), np.array([1, 2], "f4")).tolist() for n in (2, 0, 3, 2)]
    assert got == [[2, -1], [1, 2], [-2, 1], [2, -1]]


def test_a_loop_that_ends_by_a_shape_is_unrolled_for_each_input_shape():
    cond = graph_of(lambda b, x: b.less(b.gather(b.shape(x), 0), 5), ROWS)
    body = graph_of(lambda b, x: b.concatenation(x, x), ROWS)
    model = model_from(lambda b, x: b.op("while", x, cond=cond, body=body), ROWS)
    assert [len(model(np.ones((n, 2), "f4"))) for n in (1, 3, 5, 1)] == [8, 6, 5, 8]
    assert plan_of(model).is_native


def test_shapes_that_depend_on_the_data_end_the_unrolling():
    def positives(b, i, x):
        return b.sub(b.gather_nd(x, b.where(b.greater(x, 0.0))), 1.0)

    four = TensorType(DType.F32, (4,))
    model = model_from(lambda b, x: counted(b, constant(2), x, positives), four)
    samples = [[3, 1, -1, 4], [5, 5, 5, 5], [3, 1, -1, 4]]
    assert [model(np.array(x, "f4")).tolist() for x in samples] == [[1, 2], [3] * 4, [1, 2]]


def test_iterations_share_their_weights_and_count_for_the_loop_in_a_profile():
    weights = np.array([[1, 2], [3, 4]], "f2")

    def grown(b, i, x):
        last = b.slice(x, b.mul(i, constant([1, 0])), [1, 2])
        return b.concatenation(x, b.fully_connected(last, b.cast(weights, dtype=DType.F32)))

    model = model_from(lambda b, x: counted(b, constant(3), x, grown), ROWS)
    assert model([[1, 0]]).tolist() == [[1, 0], [1, 3], [7, 15], [37, 81]]
    layers = [kernel for node, kernel, _ in plan_of(model).calls if node.op == "fully_connected"]
    assert len(layers) == 3 and len(set(layers)) == 1
    (op,) = model.profile(seconds=0).ops
    assert len(op.kernels) == 9 and op.cost.seconds > 0


def test_a_branch_on_the_counter_is_inlined():
    def step(b, i, x):
        branches = {
            "then": graph_of(lambda b, x: b.concatenation(x, x), x.type),
            "otherwise": graph_of(lambda b, x: b.neg(x), x.type),
        }
        return b.op("if", b.equal(i, 1), x, **branches)

    model = model_from(lambda b, x: counted(b, constant(2), x, step), PAIR)
    assert model([1, 2]).tolist() == [-1, -2, -1, -2]
    assert plan_of(model).is_native


def test_an_unrolled_op_that_fails_is_named():
    def step(b, i, x):
        return b.concatenation(x, b.gather(x, b.cast(x, dtype=DType.I32)))

    model = model_from(lambda b, x: counted(b, constant(1), x, step), PAIR)
    assert model([1, 0]).tolist() == [1, 0, 0, 1] and plan_of(model).is_native
    with pytest.raises(onetui.Error, match=r"^gather %\d+: an index is outside"):
        model([2, 0])


def test_a_random_op_in_a_loop_draws_on_from_one_iteration_to_the_next():
    def step(b, i, x):
        return b.concatenation(x, b.random_uniform([1], seed=1, seed2=2))

    model = model_from(lambda b, x: counted(b, constant(3), x, step), PAIR)
    assert len(set(model([5, 6]).tolist())) == 5


def initialized(b):
    init = graph_of(lambda b: [*assign(b, [1.0, 2.0], "a"), *assign(b, [3.0, 4.0], "b")])
    b.results("call_once", init=init)


def test_variables_cost_one_step_and_earlier_runs_keep_what_they_read():
    def swap(b, x):
        initialized(b)
        first, second = read(b, "a"), read(b, "b")
        assign(b, b.add(second, x), "a")
        assign(b, first, "b")
        return first, second, read(b, "a")

    model, runs = model_from(swap, PAIR), [None]
    assert kernels(model) == ["Python", "Python", "Elementwise"]
    for _ in range(3):
        runs.append(model.run({"x0": np.full(2, 10, "f4")}, after=runs[-1]))
    seen = [[array[0] for array in run.outputs] for run in runs[1:]]
    assert seen == [[1, 3, 13], [13, 1, 11], [11, 13, 23]]


@pytest.mark.parametrize("in_this_run", [True, False])
def test_a_variable_of_another_shape_is_not_read(in_this_run):
    def build(b):
        if in_this_run:
            assign(b, [1.0, 2.0, 3.0])
        else:
            b.results("call_once", init=graph_of(lambda b: assign(b, [1.0, 2.0, 3.0])))
        return read(b)

    with pytest.raises(onetui.Error, match=r"^read_variable %\d+: .*32\[3\]"):
        model_from(build).run()


def shuffled(b, rng, x, flag, depth):
    """Random reads and assignments, also inside branches and loops that may or may not inline."""
    for _ in range(rng.randint(1, 4)):
        name, kind = rng.choice("ab"), rng.randrange(5 if depth else 3)
        if kind == 0:
            x = b.sub(read(b, name), b.mul(x, 0.5))
        elif kind in (1, 2):
            assign(b, x if kind == 1 else b.neg(read(b, rng.choice("ab"))), name)
        elif kind == 3:
            inner = [
                graph_of(lambda b, x, f: shuffled(b, rng, x, f, depth - 1), PAIR, COUNTER)
                for _ in range(2)
            ]
            condition = b.greater(rng.choice([flag, constant(0), constant(1)]), 0)
            x = b.op("if", condition, x, flag, then=inner[0], otherwise=inner[1])
        else:
            types = COUNTER, PAIR
            cond = graph_of(lambda b, i, x: b.greater(i, 0), *types)
            body = graph_of(
                lambda b, i, x: (b.sub(i, 1), shuffled(b, rng, x, i, depth - 1)), *types
            )
            x = b.results("while", rng.choice([flag, constant(2)]), x, cond=cond, body=body)[1]
    return x


@pytest.mark.parametrize("seed", range(30))
def test_variables_behave_as_they_do_op_by_op(seed):
    def build(b, x, flag):
        initialized(b)
        return shuffled(b, random.Random(seed), x, flag, 2), read(b, "ab"[seed % 2])

    model, run, context = model_from(build, PAIR, COUNTER), None, Context()
    for flag in (1, 0, 2):
        arrays = [np.array([5, flag], "f4"), np.array(flag, "i4")]
        run = model.run({"x0": arrays[0], "x1": arrays[1]}, after=run)
        np.testing.assert_array_equal(run.outputs, stream(model.module.main, arrays, context))
