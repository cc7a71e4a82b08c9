"""The net effect of some steps on one graph. No text is compared."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from onetui.ir import Node
from onetui.ir.text import brief
from onetui.passes.engine.working import Interface, Key, Patch


class Line(NamedTuple):
    key: Key
    mark: Literal["-", "+", "~"]
    node: Node
    was: Node | None = None  # for "~": the same op with other operands or types


@dataclass(frozen=True)
class Diff:
    lines: tuple[Line, ...] = ()  # in running order, the removed before the added
    before: Interface | None = None  # where the inputs or outputs changed

    @staticmethod
    def of(patches: Iterable[Patch], graph: int) -> Diff:
        removed: dict[Node, Key] = {}
        added: dict[Node, Key] = {}
        own = [patch for patch in patches if patch.graph == graph]
        for patch in own:
            for key, node in patch.removed:
                if added.pop(node, None) is None:
                    removed[node] = key
            added.update((node, key) for key, node in patch.added)
        at_key = {key: node for node, key in removed.items()}
        lines = []
        for node, key in added.items():
            was = at_key.get(key)
            if was and was.op == node.op and was.attrs is node.attrs:
                del removed[was]
                lines.append(Line(key, "~", node, was))
            else:
                lines.append(Line(key, "+", node))
        lines += (Line(key, "-", node) for node, key in removed.items())
        lines.sort(key=lambda line: (line.key, line.mark != "-"))
        changed = own and own[0].before != own[-1].after
        return Diff(tuple(lines), own[0].before if changed else None)

    def text(self) -> str:
        return "\n".join(
            f"{line.mark} {brief.line(line.node)} : {brief.result_types(line.node)}"
            for line in self.lines
        )
