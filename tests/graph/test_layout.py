import itertools
from collections import defaultdict
from random import Random

import pytest

from onetui.graph.layers import Link
from onetui.graph.layout import lay_out
from onetui.graph.routing import Wire, assign_tracks


def cells(frame):
    return set(
        itertools.product(
            range(frame.x, frame.x + frame.width), range(frame.y, frame.y + frame.height)
        )
    )


def line_cells(route):
    """Yields each cell of a route, with whether the line is vertical there."""
    for path in route.paths:
        for start, end in itertools.pairwise(path):
            (x, y), (to_x, to_y) = sorted((start, end))
            assert x == to_x or y == to_y
            for cell in itertools.product(range(x, to_x + 1), range(y, to_y + 1)):
                yield cell, x == to_x


def assert_readable(layout, links):
    """Nothing overlaps, and each link is one tree from its source to its targets."""
    boxes = list(map(cells, layout.frames))
    taken = set().union(*boxes)
    assert len(taken) == sum(map(len, boxes))
    owners, labels = defaultdict(set), []
    for link, route in zip(links, layout.routes, strict=True):
        own = set()
        for cell, is_vertical in line_cells(route):
            owners[cell, is_vertical].add(id(route))
            own.add(cell)
        touched = [index for cell in own for index, box in enumerate(boxes) if cell in box]
        assert sorted(touched) == [link.source, *link.targets]
        reached = [min(own & boxes[link.source])]
        for x, y in reached:
            near = own & {(x, y + 1), (x - 1, y), (x + 1, y)}
            reached += near - set(reached)
        assert set(reached) == own
        if route.label:
            labels += ((route.label[0] + x, route.label[1]) for x in range(link.label_width))
    assert all(len(routes) == 1 for routes in owners.values())
    taken |= {cell for cell, _ in owners}
    assert len(taken | set(labels)) == len(taken) + len(labels)
    assert all(0 <= x < layout.width and 0 <= y < layout.height for x, y in (*taken, *labels))


@pytest.mark.parametrize("seed", range(4))
def test_random_graphs_are_readable(seed):
    rng = Random(seed)
    for _ in range(10):
        count = rng.randint(2, 18)
        sizes = tuple((rng.randint(5, 14), rng.randint(3, 5)) for _ in range(count))
        links = tuple(
            Link(source, tuple(sorted(set(rng.choices(range(source + 1, count), k=k)))), 9)
            for source in range(count - 1)
            for k in rng.choices((1, 1, 2, 3), k=rng.choice((0, 1, 1, 2, 3)))
        )
        assert_readable(lay_out(sizes, links), links)


def test_a_residual_chain_is_straight_and_its_edges_have_labels():
    links = (Link(0, (1, 3), 12), Link(1, (2,), 12), Link(2, (3,), 12), Link(3, (4,), 12))
    layout = lay_out(((9, 3), (21, 3), (12, 4), (9, 3), (9, 3)), links)
    assert len({frame.centre for frame in layout.frames}) == 1
    assert all(route.label for route in layout.routes)


def test_branches_are_ordered_so_that_they_do_not_cross():
    links = (Link(0, (5,)), Link(1, (4,)), Link(2, (3,)))
    assert all(len(route.paths[0]) == 2 for route in lay_out(((9, 3),) * 6, links).routes)


def test_a_late_input_stands_just_above_its_consumer():
    frames = lay_out(((9, 3),) * 4, (Link(0, (3,)), Link(1, (2,)), Link(2, (3,)))).frames
    assert frames[0].y == frames[2].y


def test_wires_that_swap_columns_get_past_each_other():
    first, second = wires = Wire(0, [4]), Wire(4, [0])
    assert assign_tracks(wires) == 3
    assert bool(first.corners) != bool(second.corners)
