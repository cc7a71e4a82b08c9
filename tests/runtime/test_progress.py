from onetui.runtime.progress import Status, counting, report
from onetui.samples import SAMPLES
from onetui.session.comparer import comparison_of
from onetui.session.loaded import LoadedModel


def test_the_outermost_counts_follow_what_is_being_done():
    with Status("Loading").following() as status:
        report("Comparing")
        seen = [
            str(status)
            for _ in counting("ab", "sample")
            for _ in counting(iter("a"), "op")
            for _ in counting("ab", "part")
        ]
        assert str(status).startswith("Comparing") and not status.counts
    assert seen[::2] == ["Comparing: sample 1 of 2, op 1", "Comparing: sample 2 of 2, op 1"]


def test_a_loop_that_is_left_takes_its_count_away():
    with Status("Searching").following() as status:
        assert any(counting([0, 1, 2], "part"))
        assert not status.counts


def test_a_comparison_of_one_sample_counts_its_ops():
    class Watching:
        def is_set(self):
            seen.append(str(status))

    seen = []
    settings = SAMPLES[0].settings
    loaded = LoadedModel.open(settings.compared_with(str(settings.model)))
    count = len(loaded.module.main.nodes)
    with Status("").following() as status:
        comparison_of(loaded, Watching(), report)
    assert {f"Comparing: op 3 of {count}", f"Comparing: measuring op 3 of {count}"} <= set(seen)
