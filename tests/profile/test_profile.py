import csv
import itertools
import json

import numpy as np
import pytest

from onetui.ir import DType, Graph, Node, TensorType, Value
from onetui.profile import costs
from onetui.profile.timing import profile
from support.commanding import SHAPES, assert_refused, onetui

MODEL = """graph @0 (%x: f32[1,8,8,3]) {
  $w: f32[4,3,3,3] = random
  $d: f32[1,3,3,4] = random
  $m: f32[4,5] = random
  %a = conv_2d %x, $w padding=valid
  %b = depthwise_conv_2d %a, $d stride=[2,2] padding=same
  %c = reshape %b, [9,4]
  %n = neg $m
  %y = batch_matmul %c, %n
  %z = where %y
  return %z
}"""


@pytest.fixture
def model(tmp_path):
    (path := tmp_path / "model.ir").write_text(f"onetui-ir 1\n{MODEL}")
    return path


def profiled(*arguments):
    return onetui("profile", *arguments, "--seconds", 0)


def test_each_op_has_its_time_its_macs_and_the_shapes_of_the_run(model):
    ops = profiled(model, "--json").json["ops"]
    assert [(op["op"], op["macs"], op["parameters"], op["seconds"] > 0) for op in ops] == [
        ("conv_2d", 6 * 6 * 4 * 27, 108, True),
        ("depthwise_conv_2d", 3 * 3 * 4 * 9, 36, True),
        ("reshape", 0, 0, False),
        ("neg", 0, 20, False),
        ("batch_matmul", 9 * 4 * 5, 0, True),
        ("where", 0, 0, True),
    ]
    assert [bool(op["kernels"]) for op in ops] == [op["seconds"] > 0 for op in ops]
    assert ops[-1]["kernels"] == ["Python"]
    assert ops[-1]["results"][0]["shape"] == [45, 2]


def test_live_memory_counts_activations_from_their_op_to_their_last_consumer(model):
    found = profiled(model, "--json").json
    x, a, b, y, z = 768, 576, 144, 180, 720
    assert [op["live_bytes"] for op in found["ops"]] == [x + a, a + b, b + b, b, b + y, y + z]
    assert found["activations"]["peak_bytes"] == found["activations"]["arena_bytes"] == x + a


def test_tensors_that_are_live_together_never_overlap_in_the_arena():
    memory = profiled(SHAPES, "--json").json["activations"]
    for a, b in itertools.combinations(memory["plan"], 2):
        if a["first_op"] <= b["last_op"] and b["first_op"] <= a["last_op"]:
            assert (
                max(a["offset"] - b["offset"] - b["bytes"], b["offset"] - a["offset"] - a["bytes"])
                >= 0
            )
    assert memory["peak_bytes"] <= memory["arena_bytes"] < sum(b["bytes"] for b in memory["plan"])


def test_totals_follow_the_passes():
    found = profiled(SHAPES, "--passes", "O1", "--json").json
    first, *_, last = found["passes"]
    assert first["after"] == "loaded"
    assert first["ops"] > last["ops"] == len(found["ops"])
    assert first["result_bytes"] > last["result_bytes"] == found["total"]["result_bytes"]


def test_the_tables_are_sorted_and_cut(model):
    status, out, _ = profiled(model, "--top", 2, "--sort", "bytes", "--arena")
    types, ops, arena, totals = (part.splitlines() for part in out.split("\n\n"))
    assert (status, types[1].split()[0], len(arena)) == (0, "where", 7)
    assert [line.split()[1] for line in ops[1:]] == ["where", "conv_2d"]
    assert totals[-1].startswith("activations only: peak 1.31 KiB at conv_2d")


def test_a_name_stays_text_in_the_csv(tmp_path):
    x = Value(0, TensorType(DType.F32, (2,)), "x")
    y = Value(1, x.type, '=1+1,"two"\x1b')
    graph = Graph((x,), (Node("neg", (x,), (y,)),), (y,))
    costs.write_csv(profile(graph, [np.ones(2, np.float32)], 0), path := tmp_path / "cost.csv")
    (row,) = csv.DictReader(path.read_text().splitlines())
    assert row["name"].startswith('\'=1+1,"two"') and "\x1b" not in row["name"]
    assert (row["op"], row["result_bytes"]) == ("neg", "8")


def test_the_trace_lays_the_ops_end_to_end(model, tmp_path):
    profiled(model, "--trace", path := tmp_path / "trace.json")
    ops = [e for e in json.loads(path.read_text())["traceEvents"] if e.get("cat") == "op"]
    assert len(ops) == 6
    assert [e["ts"] for e in ops[1:]] == pytest.approx([e["ts"] + e["dur"] for e in ops[:-1]])
    assert_refused("profile", model, "--seconds", 0, "--csv", path / "a.csv", saying="a.csv")
