import struct
from pathlib import Path

import pytest

from onetui.ir import Error
from onetui.passes import catalogue
from onetui.passes.legalizing import legalized
from onetui.passes.targets import target_of
from onetui.runtime.arithmetic import find_arithmetic
from onetui.session.preparing import prepare
from onetui.settings import Settings
from support import model_of

HARD_SWISH = "graph(%x: f32[4]) {\n%y = hard_swish %x\nreturn %y\n}"


def test_o1_keeps_values_and_the_interface():
    assert [p.name for p in catalogue.resolve("O1") if p.is_lossy] == []


def test_a_pass_that_is_left_out_says_so():
    with pytest.raises(Error, match="fuse_bcq is left out"):
        catalogue.resolve("fuse_bcq")


def test_a_named_pass_overrules_its_opposite_in_a_preset():
    history = model_of(HARD_SWISH).optimize(["O1", "decompose_hardswish"])
    assert not history.failures
    assert [node.op for node in history.module.main.nodes] == ["add", "mul", "mul"]


def test_opposites_that_are_both_named_are_reported():
    (failure,) = model_of(HARD_SWISH).optimize("fuse_hardswish,decompose_hardswish").failures
    assert "undo each other" in str(failure)


def test_tool_switches_rewrite_nothing():
    assert not model_of(HARD_SWISH).optimize("disable_validation,mute_warnings").steps


def test_profile_data_records_the_source_ops_of_each_op():
    text = "graph(%x: f32[4]) {\n%a = neg %x\n%b = add %a, %x\n%c = relu %b\nreturn %c\n}"
    tables = dict(model_of(text).optimize("O1,generate_profile_data").module.metadata)
    assert struct.unpack("<8I", tables["ONE_op_table"]) == (2, 0, 1, 0, 1, 2, 1, 2)
    assert tables["ONE_source_table"].startswith(struct.pack("<3I", 3, 0, 2) + b"a\0")


def test_profile_data_from_a_file_is_continued_or_dropped():
    text = "graph(%x: f32[4]) {\n%a = add %x, 0.0\n%b = add %a, %x\n%c = relu %b\nreturn %c\n}"
    first = model_of(text).optimize("remove_unnecessary_add,generate_profile_data").model
    tables = dict(first.optimize("O1,generate_profile_data").module.metadata)
    assert struct.unpack("<5I", tables["ONE_op_table"]) == (1, 0, 2, 1, 2)
    assert tables["ONE_source_table"] == dict(first.module.metadata)["ONE_source_table"]
    assert [name for name, _ in first.optimize("O1").module.metadata] == ["ONE_source_table"]


@pytest.mark.parametrize(("name", "added"), [("a.TFLite", 1), ("a.circle", 0)])
def test_what_a_format_lacks_is_decomposed_in_visible_steps(name, added):
    text = "graph(%x: f32[2,4]) {\n%y = rms_norm %x, [2.0]\nreturn %y\n}"
    history = legalized(model_of(text).optimize("O1"), target_of(Path(name)))
    assert [step.pass_name for step in history.steps] == ["decompose_for_tflite"] * added


def test_a_pipeline_computes_with_the_arithmetic_that_was_asked_for():
    module = model_of("graph(%x: f32[1]) {\nreturn %x\n}").module
    history = prepare(
        Settings(Path(), arithmetic=find_arithmetic("xnnpack")), module=module
    ).history
    assert history.cache.arithmetic.name == "xnnpack"
