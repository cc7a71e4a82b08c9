"""Comparing and profiling from Python, and what a bug in onetui looks like."""

import pytest

import onetui
from onetui.samples import sample_file
from onetui.tui.keys import Keys
from support.commanding import SHAPES, TRIANGLE
from support.commanding import onetui as command

INT8 = sample_file("shapes_int8.tflite")


def test_compare_gives_what_the_command_gives():
    found = onetui.compare(onetui.load(SHAPES), INT8, TRIANGLE)
    printed = command("compare", SHAPES, INT8, "-i", TRIANGLE, "--json").json
    assert found.first_value.name == printed["first_divergence"]["name"] == "shrink/relu"
    assert found.verdict.reason == printed["verdict"]["reason"] == "clipped"
    assert [p.total.sqnr for p in found.faults] == [
        pair["error"]["snr_db"]
        for pair in printed["pairs"]
        if pair["verdict"]["outcome"] == "different"
    ]


def test_the_package_does_not_hide_the_function():
    from onetui.compare import pairing

    assert pairing.pair and onetui.compare(SHAPES, SHAPES).verdict.outcome == "identical"


def test_a_profile_is_what_the_command_gives():
    found = onetui.load(SHAPES).profile(seconds=0)
    printed = command("profile", SHAPES, "--seconds", 0, "--json").json
    assert [op.cost.macs for op in found.ops] == [op["macs"] for op in printed["ops"]]
    assert found.total.macs > 0 and found.activations.peak == printed["activations"]["peak_bytes"]


@pytest.mark.parametrize("bug", [KeyError, TypeError])
def test_a_bug_is_not_blamed_on_the_user(monkeypatch, bug):
    def broken(*arguments):
        raise bug("oops")

    monkeypatch.setattr("onetui.runtime.bindings.layers.filters_of", broken)
    status, _, err = command("run", SHAPES)
    assert (status, err.count("\n")) == (70, 1)
    assert "bug in onetui" in err and "ONETUI_TRACEBACK=1" in err
    monkeypatch.setenv("ONETUI_TRACEBACK", "1")
    with pytest.raises(bug):
        command("run", SHAPES)


def test_two_actions_cannot_share_a_key():
    keys = Keys()
    keys("View", "a b", "First")(print)
    with pytest.raises(ValueError, match="the key b is both"):
        keys("View", "b", "Second")(print)


def test_arguments_of_the_wrong_kind_are_errors():
    model = onetui.load(SHAPES)
    with pytest.raises(onetui.Error, match="a dict from the inputs' names"):
        model.optimize("O1", model.run()["image"])
    with pytest.raises(onetui.Error, match="a list of one or more models"):
        onetui.evaluate(model, TRIANGLE)
