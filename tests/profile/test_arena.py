import base64
import importlib.util
import json
import random
import re
import struct
import subprocess
import sys
from itertools import combinations, permutations

import numpy as np
import pytest
from flatbuffers import flexbuffers

import onetui
from onetui.formats.tflite.arena_plan import ARENA_PLAN
from onetui.ir import Graph
from onetui.passes.arena import arena
from onetui.passes.arena.ordering import better_order, peak_bytes
from onetui.samples import sample_file
from support import commanding, model_of

BRANCHES = sample_file("two_branches.recipe")
# Its tensors take 48, 32, 32 and 64 bytes, which the greedy planner packs with a hole.
CHAIN = """graph(%x: f32[12]) {
%a = slice %x, [0], [8]
%b = neg %a
%y = concatenation %b, %b axis=0
return %y
}"""
IN_A_BRANCH = """graph @0(%c: bool[1], %x: f32[12]) {
%n = abs %x
%y = if %c, %n then=@1 otherwise=@2
return %y
}
graph @1(%p: f32[12]) {
%a = slice %p, [0], [8]
%b = neg %a
%d = concatenation %b, %b axis=0
return %d
}
graph @2(%q: f32[12]) {
%t = slice %q, [0], [4]
%r = pad %t, [[0,12]]
return %r
}"""
STATEFUL = """graph(%x: f32[4]) {
%h = var_handle shared_name="h"
%k = var_handle shared_name="k"
%wide = concatenation %x, %x, %x, %x axis=0
%other = pad %x, [[0,12]]
assign_variable %h, %wide
assign_variable %k, %other
%back = read_variable %h : f32[16]
%y = reduce_max %back, [0] keep_dims=true
return %y
}"""


def zeros(*shape):
    return str(np.zeros(shape, int).tolist())


def detector():
    options = dict.fromkeys(("y_scale", "x_scale", "h_scale", "w_scale"), 1.0) | {
        "max_detections": 3,
        "max_classes_per_detection": 1,
        "num_classes": 5,
        "nms_score_threshold": 0.1,
        "nms_iou_threshold": 0.5,
    }
    encoded = base64.b64encode(flexbuffers.Dumps(options)).decode()
    op = "custom.TFLite_Detection_PostProcess"
    return f"""graph(%boxes: f32[1,8,4], %scores: f32[1,8,6], %anchors: f32[8,4]) {{
%a, %b, %c, %d = {op} %boxes, %scores, %anchors options=base64"{encoded}"
return %a, %b, %c, %d
}}"""


def one_op(inputs, line, *constants):
    return "\n".join((f"graph({inputs}) {{", *constants, f"%y = {line}", "return %y", "}"))


# Each model, and the sizes of its scratch buffers after alignment.
KERNELS = {
    "float mean": (one_op("%x: f32[2,3,4,5,2]", "mean %x, [1,2]"), [32, 16]),
    "int8 sum": (
        one_op("%x: i8[3,40]{scale=0.5}", "sum %x, [0] : i8[40]{scale=2.0}"),
        [160, 16, 16],
    ),
    "add_n": (one_op("%x: f32[4]", "add_n %x, %x, %x"), [32]),
    "mirror_pad": (one_op("%x: f32[4,4]", "mirror_pad %x, [[1,1],[1,1]]"), [16, 16]),
    "int4 weights": (
        one_op(
            "%x: i8[1,16]{scale=0.5}",
            "fully_connected %x, $w : i8[1,4]{scale=1.0}",
            f"$w: i4[4,16]{{scale=0.5}} = {zeros(4, 16)}",
        ),
        [64],
    ),
    "int16 transpose_conv": (
        one_op(
            "%x: i16[1,2,2,1]{scale=0.5}",
            "transpose_conv [1,2,2,3], $w, %x padding=same : i16[1,2,2,3]{scale=1.0}",
            f"$w: i8[3,1,1,1]{{scale=0.5}} = {zeros(3, 1, 1, 1)}",
        ),
        [96],
    ),
    "detection": (detector(), [16, 128, 192, 32, 32, 96, 96, 32, 96, 160, 96]),
}


def planned(model):
    return model.optimize("plan_arena", target="tflite-micro").model


def assert_no_overlap(found):
    for a, b in combinations(found.buffers, 2):
        assert a.last < b.first or b.last < a.first or a.end <= b.offset or b.end <= a.offset


def test_of_two_equal_buffers_the_later_is_placed_first():
    found = arena(model_of(CHAIN).module)
    assert [(b.offset, b.bytes, b.first, b.last) for b in found.buffers] == [
        (0, 48, 0, 1),
        (96, 32, 1, 2),
        (64, 32, 2, 3),
        (0, 64, 3, 3),
    ]
    assert (found.head_bytes, found.peak.bytes, found.peak.node.op) == (128, 96, "concatenation")
    assert [b.name for b in found.peak.buffers] == ["y", "b"]


@pytest.mark.parametrize("name", KERNELS)
def test_a_kernel_gets_its_scratch(name):
    text, sizes = KERNELS[name]
    assert [b.bytes for b in arena(model_of(text).module).buffers if not b.value] == sizes


def test_a_plan_lasts_through_a_file_until_the_graph_changes(tmp_path):
    planned(model_of(CHAIN)).save(path := tmp_path / "planned.tflite")
    model = onetui.load(path)
    found = arena(model.module)
    assert (found.head_bytes, found.has_offline_plan) == (96, True)
    assert_no_overlap(found)
    changed = model_of(CHAIN.replace("neg", "hard_swish"))
    history = planned(changed).optimize("decompose_hardswish")
    assert ARENA_PLAN not in dict(history.module.metadata)


def test_no_plan_is_stored_where_the_runtime_does_as_well():
    history = onetui.load(sample_file("shapes_int8.tflite")).optimize("plan_arena")
    assert not history.steps and ARENA_PLAN not in dict(history.module.metadata)


def test_saving_plans_again_after_it_legalizes(tmp_path):
    (source := tmp_path / "a.ir").write_text("onetui-ir 1\n" + CHAIN.replace("neg", "erf"))
    saved = tmp_path / "a.tflite"
    assert commanding.onetui("opt", source, "--passes", "plan_arena", "-o", saved).status == 0
    found = arena(onetui.load(saved).module)
    assert found.head_bytes == found.peak.bytes


def test_a_reordering_moves_one_op_and_keeps_its_source():
    history = onetui.load(BRANCHES).optimize("plan_arena,generate_profile_data")
    (step,) = history.steps
    assert len(step.diff.splitlines()) == 2
    assert arena(history.module).head_bytes == 81_920
    table = struct.unpack_from("<13I", dict(history.module.metadata)["ONE_op_table"])
    assert table[3::3] == (0, 2, 1, 3)


def test_ops_on_one_variable_keep_their_order():
    model = model_of(STATEFUL)
    after = planned(model)
    assert arena(after.module).head_bytes < arena(model.module).head_bytes
    x = np.float32([1, 5, 2, 3])
    assert after.run({"x": x})["y"].tolist() == [5]


def random_model(seed, count):
    chance, sizes, lines = random.Random(seed), {"x": 16}, []
    for index in range(count):
        name, (a, b) = f"v{index}", chance.choices(list(sizes), k=2)
        if chance.random() < 0.3:
            lines.append(f"%{name} = concatenation %{a}, %{b} axis=0")
            sizes[name] = sizes[a] + sizes[b]
        elif chance.random() < 0.5:
            sizes[name] = sizes[a] + (more := chance.randrange(40))
            lines.append(f"%{name} = pad %{a}, [[0,{more}]]")
        else:
            sizes[name] = chance.randint(1, sizes[a])
            lines.append(f"%{name} = slice %{a}, [0], [{sizes[name]}]")
    text = "\n".join(lines) + "\n"
    ends = ", ".join(f"%{n}" for n in sizes if text.count(f"%{n},") + text.count(f", %{n} ") == 0)
    return model_of(f"graph(%x: f32[16]) {{\n{text}return {ends}\n}}")


def is_in_order(graph, nodes):
    producers = ((graph.producers.get(v.id), node) for node in nodes for v in node.operands)
    return all(nodes.index(a) < nodes.index(b) for a, b in producers if a)


@pytest.mark.parametrize("seed", range(10))
def test_a_small_graph_gets_the_best_of_all_orders(seed):
    graph = random_model(seed, 6).module.main

    def peak(nodes):
        return peak_bytes(Graph(graph.inputs, tuple(nodes), graph.outputs))

    best = min(peak(nodes) for nodes in permutations(graph.nodes) if is_in_order(graph, nodes))
    assert peak(better_order(graph) or graph.nodes) == best


@pytest.mark.parametrize("seed", range(4))
def test_a_plan_is_sound_and_never_worse(seed):
    model = random_model(seed, 25)
    after = planned(model).module
    assert is_in_order(after.main, after.main.nodes)
    assert_no_overlap(found := arena(after))
    assert found.peak.bytes <= found.head_bytes <= arena(model.module).head_bytes


def test_the_command_draws_the_arena_and_keeps_its_released_keys():
    arguments = "profile", BRANCHES, "--seconds", 0
    plain = commanding.onetui(*arguments, "--json").json
    found = commanding.onetui(*arguments, "--json", "--target", "tflite-micro").json
    assert "tflite_micro" not in plain and found["activations"] == plain["activations"]
    micro = found["tflite_micro"]
    assert (micro["head_bytes"], micro["peak_time"], micro["refusal"]) == (143_360, 2, None)
    text = commanding.onetui(*arguments, "--target", "tflite-micro").out
    assert "140 KiB ┤" in text and "live peak 143,360 at conv_2d %7" in text
    assert [line.split()[-1] for line in text.splitlines() if " ▲ " in line] == [
        "fine",
        "coarse",
        "image",
    ]


@pytest.mark.parametrize("line", ["pow %x, %x", "neg %x"])
def test_the_command_warns_of_a_refused_model(tmp_path, line):
    (path := tmp_path / "a.ir").write_text("onetui-ir 1\n" + one_op("%x: f32[4]", line))
    text = commanding.onetui("profile", path, "--seconds", 0, "--target", "tflite-micro").out
    assert ("warning: 1 op cannot run" in text) == line.startswith("pow")


# Starts each model in an arena of the given size, and prints its outputs. The log has the sizes.
ON_THE_RUNTIME = """
import json, sys
import numpy as np
from tflite_micro.python.tflite_micro.runtime import Interpreter
found = []
for path, size, inputs in json.loads(sys.argv[1]):
    micro = Interpreter.from_file(path, arena_size=size)
    for index in range(inputs):
        details = micro.get_input_details(index)
        ramp = 1 + np.arange(np.prod(details["shape"])) % 17
        micro.set_input(ramp.reshape(details["shape"]).astype(details["dtype"]), index)
    micro.invoke()
    micro.print_allocations()
    found.append(micro.get_output(0).tolist())
print(json.dumps(found))
"""


@pytest.mark.skipif(not importlib.util.find_spec("tflite_micro"), reason="needs tflite-micro")
def test_the_real_runtime_has_the_same_head_and_starts_in_the_stated_size(tmp_path):
    shrinking = [model_of(text) for text in (CHAIN, IN_A_BRANCH, STATEFUL)]
    shrinking += [onetui.load(BRANCHES), random_model(1, 40)]
    models = [*shrinking, *map(planned, shrinking), *(model_of(t) for t, _ in KERNELS.values())]
    arenas, jobs = [arena(model.module) for model in models], []
    for index, (model, found) in enumerate(zip(models, arenas, strict=True)):
        model.save(path := tmp_path / f"{index}.tflite")
        jobs.append((str(path), found.total_bytes, len(model.module.main.inputs)))
    command = [sys.executable, "-c", ON_THE_RUNTIME, json.dumps(jobs)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    heads, totals = (
        list(map(int, re.findall(rf"allocation {part} (\d+)", done.stderr)))
        for part in ("head", "total")
    )
    assert heads == [found.head_bytes for found in arenas]
    assert all(0 <= a.used_bytes - total <= 2048 for a, total in zip(arenas, totals, strict=True))
    count, outputs = len(shrinking), json.loads(done.stdout.splitlines()[-1])
    assert outputs[count : 2 * count] == outputs[:count]
    assert [heads[count + index] < heads[index] for index in range(count)] == [True] * count
    assert arenas[count + 1].has_offline_plan, "a plan should cover subgraphs too"
