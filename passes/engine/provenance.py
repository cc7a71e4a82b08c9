"""Where a node came from."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from onetui.ir import Node
from onetui.passes.engine.driver import Rewritten
from onetui.passes.engine.working import Key


class Origin(NamedTuple):
    steps: list[int]  # indices of the rewrites that shaped it, in order
    sources: list[Node]  # the loaded model's ops that it stands for, in running order


def origin(node: Node, rewrites: Sequence[Rewritten]) -> Origin:
    """Returns the origin of a node that is in the model after these rewrites."""
    ancestors: dict[Node, Key] = {node: ()}
    steps = []
    for index in reversed(range(len(rewrites))):
        change = rewrites[index].change
        made = [added for _, added in change.patch.added if added in ancestors]
        if made:
            steps.append(index)
        keys = {removed: key for key, removed in change.patch.removed}
        earlier = {new: old for old, new in change.rewired}
        for added in made:
            del ancestors[added]
            parents = [earlier[added]] if added in earlier else change.matched
            ancestors |= {parent: keys[parent] for parent in parents if parent in keys}
    return Origin(steps[::-1], sorted(ancestors, key=ancestors.__getitem__))
