import inspect

import numpy as np
import pytest

import onetui
from onetui import ops
from onetui.ir.declaration import core_ops
from support import assert_matches_litert

X = np.array([[-1.0, 2.0], [3.0, -4.0]], np.float32)


def test_every_core_op_has_a_documented_function():
    functions = [f for f in map(vars(ops).get, ops.__all__) if hasattr(f, "__signature__")]
    assert len(functions) == len(core_ops())
    assert all(function.__doc__ for function in functions)
    assert inspect.signature(ops.conv_2d).parameters["stride"].default == (1, 1)


def test_on_arrays_an_op_runs_at_once():
    assert ops.add(X, 1, act="relu").tolist() == [[0, 3], [4, 0]]
    assert ops.mul(X.astype("f8"), 0.1).dtype == np.float64
    assert ops.cast(X, dtype="i8").dtype == np.int8
    values, indices = ops.topk_v2(X, 1)
    assert (values.tolist(), indices.tolist()) == ([[2], [3]], [[1], [0]])
    assert not np.shares_memory(ops.reshape(X, [4]), X)


def test_a_wrong_dtype_names_the_op_the_operand_and_what_is_allowed():
    with pytest.raises(onetui.Error, match="logical_and: the operand b must be bool, not f32"):
        ops.logical_and(X > 0, X)


def test_in_a_graph_ops_build_a_model_with_scoped_names():
    weights = np.eye(2, dtype="f4")
    with ops.graph() as g:
        y = g.input("x", np.float32, (None, 2))
        for _ in range(2):
            with ops.name_scope("block"), ops.name_scope("inner"):
                y = ops.relu(ops.fully_connected(y, weights, name="dense"))
    weights[:] = 0  # the model has its own copy
    model = g.model(y)
    assert y.name == "block_1/inner/relu"
    assert model(X).tolist() == model(x=X).tolist() == [[0, 2], [3, 0]]
    assert model.run({"x": X})["block/inner/dense"].tolist() == X.tolist()
    assert_matches_litert(model)


def test_graphs_nest_for_a_loop():
    with ops.graph() as g:
        with ops.graph() as cond:
            keep_going = cond.model(ops.less(cond.input("n", "i32", ()), 100))
        with ops.graph() as body:
            doubled = body.model(ops.mul(body.input("n", "i32", ()), 2))
        (n,) = ops.while_(g.input("start", "i32", ()), cond=keep_going, body=doubled)
    assert g.model(n)(3) == 192


def test_a_value_serves_only_in_its_own_graph():
    with ops.graph() as first:
        x = first.input("x", "f32", (2,))
    with pytest.raises(onetui.Error, match="needs a graph"):
        ops.relu(x)
    with ops.graph(), pytest.raises(onetui.Error, match="x belongs to another graph"):
        ops.relu(x)


def test_explore_opens_the_tui_on_the_given_input(monkeypatch):
    opened = []
    monkeypatch.setattr("onetui.tui.app.OneTui.run", lambda app: opened.append(app._session))
    with ops.graph() as g:
        model = g.model(ops.relu(g.input("x", "f32", (2, 2))))
    onetui.explore(model, {"x": X})
    assert opened[0].traces().outputs()[0].tolist() == [[0, 2], [3, 0]]
