import gc
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import onetui
from onetui.ir import Builder, DType, Dynamic, Module, Signature, TensorType, Value, constant
from onetui.ir.graph import provisional_id
from onetui.ir.numbering import renumbered
from onetui.runtime.context import Context, Stopped
from onetui.runtime.plan import call_graph, execute
from support import assert_matches_litert, assert_same, built, litert_outputs
from support.control_flow import COUNTER, PAIR, assign, graph_of, model_from, read


def loop(b, count, x, step):
    """Applies `step` to x while a counter runs down."""
    types = COUNTER, x.type.with_shape([Dynamic()])
    cond = graph_of(lambda b, i, x: b.greater(i, 0), *types)
    body = graph_of(lambda b, i, x: (b.sub(i, 1), step(b, x)), *types)
    return b.results("while", count, x, cond=cond, body=body)[1]


def doubled(b, x):
    return b.concatenation(x, x)


@pytest.mark.parametrize("count", [0, 1, 5])
def test_a_loop_may_change_shapes(count):
    model = model_from(lambda b, i, x: b.neg(loop(b, i, x, doubled)), COUNTER, PAIR)
    assert model.module.main.outputs[0].type.shape == (Dynamic(),)
    (got,) = model.run({"x0": count, "x1": [1, 2]}).outputs
    assert got.tolist() == [-1, -2] * 2**count


def test_nested_loops_keep_a_shape_that_does_not_change():
    def inner(b, x):
        return loop(b, constant(3), x, lambda b, x: b.add(x, x))

    model = model_from(lambda b, i, x: loop(b, i, x, inner), COUNTER, PAIR)
    assert model.module.main.outputs[0].dims == (2,)
    assert model.run({"x0": 2, "x1": [1, 2]}).outputs[0].tolist() == [64, 128]


def test_a_fixed_shape_loop_starts_afresh_and_leaves_earlier_runs_alone():
    model = model_from(lambda b, i, x: loop(b, i, x, lambda b, x: b.add(x, 1.0)), COUNTER, PAIR)
    counts = [0, 3, 0, 200_000, 1]
    runs = [model.run({"x0": count, "x1": [index, 0]}) for index, count in enumerate(counts)]
    assert [run.outputs[0].tolist() for run in runs] == [[i + n, n] for i, n in enumerate(counts)]


def test_threads_may_share_a_fixed_shape_loop():
    model = model_from(lambda b, i, x: loop(b, i, x, lambda b, x: b.add(x, 1.0)), COUNTER, PAIR)
    counts = range(20_000, 20_016)
    with ThreadPoolExecutor(4) as pool:
        assert [got[0] for got in pool.map(lambda n: model(n, [0, 0]), counts)] == list(counts)


def test_a_fixed_shape_loop_names_the_op_that_fails_and_runs_again():
    cond = graph_of(lambda b, i, x: b.less(i, 3), COUNTER, PAIR)
    body = graph_of(
        lambda b, i, x: (b.add(i, 1), b.add(x, b.gather([1.0, 2.0], b.sub(2, i)))), COUNTER, PAIR
    )
    model = model_from(
        lambda b, i, x: b.results("while", i, x, cond=cond, body=body)[1], COUNTER, PAIR
    )
    for _ in range(2):
        assert model(1, [0, 1]).tolist() == [3, 4]
        with pytest.raises(onetui.Error, match=r"^gather %\d+: an index is outside"):
            model(0, [0, 1])


def test_an_endless_loop_over_constants_can_be_stopped():
    cond = graph_of(lambda b, i: b.equal(i, i), COUNTER)
    body = graph_of(lambda b, i: i, COUNTER)
    graph = graph_of(lambda b: b.op("while", 1, cond=cond, body=body))
    threading.Timer(0.02, (stop := threading.Event()).set).start()
    with pytest.raises(Stopped):
        execute(graph, [], Context(stop=stop))


@pytest.mark.parametrize("condition", [True, False])
def test_branches_may_differ_in_shape(condition):
    branches = {"then": graph_of(doubled, PAIR), "otherwise": graph_of(lambda b, x: b.neg(x), PAIR)}
    model = model_from(
        lambda b, c, x: b.op("if", c, x, **branches), TensorType(DType.BOOL, (1,)), PAIR
    )
    (got,) = model.run({"x0": [condition], "x1": [1, 2]}).outputs
    assert got.tolist() == ([1, 2, 1, 2] if condition else [-1, -2])


@pytest.mark.parametrize(
    ("op", "attribute"), [("call", "subgraph"), ("stablehlo_composite", "decomposition")]
)
def test_one_graph_called_twice(op, attribute):
    attrs = {attribute: graph_of(lambda b, x: b.add(b.mul(x, x), 1.0), PAIR)}
    model = model_from(lambda b, x: b.op(op, b.op(op, x, **attrs), **attrs), PAIR)
    assert model.run({"x0": [1, 2]}).outputs[0].tolist() == [5, 26]


def test_an_error_inside_a_subgraph_names_the_inner_op():
    model = model_from(lambda b, x: loop(b, constant(1), x, lambda b, x: b.gather(x, [2])), PAIR)
    with pytest.raises(onetui.Error, match=r"^gather %\d+: an index is outside"):
        model.run()


def accumulate(b, x):
    b.results("call_once", init=graph_of(lambda b: assign(b, [10.0, 20.0])))
    assign(b, total := b.add(read(b), x))
    return total


def test_state_is_fresh_unless_a_run_is_continued():
    model, inputs = model_from(accumulate, PAIR), {"x0": [1, 2]}
    assert_matches_litert(model)
    first = model.run(inputs)
    second = model.run(inputs, after=first)
    runs = model.run(inputs, after=second), model.run(inputs, after=first), model.run(inputs), first
    assert [run.outputs[0].tolist() for run in runs] == [[13, 26], [12, 24], [11, 22], [11, 22]]


def test_reading_an_unassigned_variable_is_an_error():
    with pytest.raises(onetui.Error, match="nothing has been assigned"):
        model_from(read).run()


def test_ops_see_a_variable_tensor_as_it_is_now():
    state = Value(provisional_id(), PAIR, "state", variable=True)
    graph = graph_of(lambda b: (b.add(b.reshape(state, [2]), 1.0), state))
    context = Context()
    assert [array.tolist() for array in call_graph(context, graph, [])] == [[1, 1], [0, 0]]
    context.assign(state, np.array([3, 4], "f4"))
    assert [array.tolist() for array in call_graph(context, graph, [])] == [[4, 5], [3, 4]]


def test_hash_tables():
    def build(b, keys):
        table = b.hashtable(table_id=1, key_dtype=DType.I64, value_dtype=DType.STRING)
        b.results("hashtable_import", table, np.array([1, 5, 1]), np.array([b"a", b"b", b"c"]))
        return b.hashtable_find(table, keys, np.array([b"?"])), b.hashtable_size(table)

    model = model_from(build, TensorType(DType.I64, (3,)))
    assert_matches_litert(model, {"x0": [5, 2, 1]})


@pytest.mark.parametrize("op", ["random_uniform", "random_standard_normal", "multinomial"])
def test_seeded_random_ops_draw_what_litert_draws(op):
    logits = np.array([[0, 1, -np.inf, 2], [1, 1, 1, 1]], "f4")
    operands = (logits, 25) if op == "multinomial" else ([3, 7],)
    b = Builder()
    model = built(b, b.op(op, *operands, seed=-(2**40) - 5, seed2=2**33 + 7))
    first = model.run()
    assert_same(first.outputs[0], litert_outputs(model, [])[0])
    assert (model.run(after=first).outputs[0] != first.outputs[0]).any()


def test_unseeded_random_ops_repeat_but_differ_from_each_other():
    model = model_from(lambda b: (b.random_uniform([4]), b.random_uniform([4])))
    first, second = model.run().outputs
    assert first.tolist() == model.run().outputs[0].tolist() != second.tolist()


@pytest.fixture
def two_signatures(tmp_path):
    rows = TensorType(DType.F32, (Dynamic(),))
    roots = graph_of(accumulate, PAIR), graph_of(doubled, rows)
    signatures = tuple(
        Signature(key, graph.id, ((f"{key}_in", 0),), ((f"{key}_out", 0),))
        for key, graph in zip(("add", "twice"), roots, strict=True)
    )
    onetui.Model(renumbered(Module(roots, signatures))).save(path := tmp_path / "two.tflite")
    return path


def test_a_signature_is_run_by_its_own_names(two_signatures):
    model = onetui.load(two_signatures)
    assert model.signatures == ("add", "twice")
    first = model.run({"add_in": [1, 1]})
    between = model.run({"twice_in": [7]}, signature="twice", after=first)
    assert between["twice_out"].tolist() == [7, 7]
    assert model.run({"x0": [1, 1]}, after=between)["add_out"].tolist() == [12, 22]
    with pytest.raises(onetui.Error, match="no signature named thrice; there is add, twice"):
        model.run(signature="thrice")


def test_a_chosen_signature_gets_fixed_shapes_and_is_run_but_not_moved(two_signatures, tmp_path):
    model = onetui.load(two_signatures, {"twice_in": [3]}, "twice")
    assert model.run().outputs[0].shape == model.optimize([]).model.run().outputs[0].shape == (6,)
    model.save(copy := tmp_path / "copy.tflite")
    assert onetui.load(copy).run().outputs[0].shape == (2,)


def test_a_run_keeps_its_own_copy_of_strings():
    model = model_from(lambda b, x: b.reshape(x, [1, 1]), TensorType(DType.STRING, (1,)))
    run = model.run({"x0": (words := np.array([b"before"], object))})
    words[0] = b"after"
    assert run.outputs[0].item() == b"before"


def test_plans_do_not_keep_graphs_alive():
    model = model_from(lambda b, i, x: loop(b, i, x, doubled), COUNTER, PAIR)
    model.run()
    graphs = [weakref.ref(graph) for graph in model.module.graphs.values()]
    del model
    gc.collect()
    assert [graph() for graph in graphs] == [None] * 3
