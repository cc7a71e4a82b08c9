from onetui import wording


def test_a_size_just_short_of_the_next_unit_has_no_exponent():
    sizes = [wording.size(count) for count in (999, 1000, 999.7 * 1024)]
    assert sizes == ["999 B", "0.977 KiB", "0.976 MiB"]
