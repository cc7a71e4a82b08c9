"""The table of a comparison's pairs, fitted to a width, for the TUI and the command."""

from __future__ import annotations

from onetui import wording
from onetui.compare import phrases
from onetui.compare.result import Comparison, Pair
from onetui.ir.text.literals import printable

GAP = "  "
_LEAST_NAME, _LEAST_OP, _MOST_OP = 22, 10, 26
_SPARE = ("cosine", "LSB", "inherited")  # the columns that give way, in this order


class PairTable:
    """Its columns are the tensor, its op, and as many statistics as leave room for those two."""

    def __init__(self, found: Comparison, width: int) -> None:
        self._found = found
        statistics = [phrases.statistics(pair) for pair in found.pairs]
        self._widths = {
            heading: max(len(heading), *(len(row[heading]) for row in statistics))
            for heading in (statistics[0] if statistics else ())
            if any(row[heading] for row in statistics)
        }
        name = max(
            [len("tensor"), *(len(f"{pair.a} {self._name(pair)}".rstrip()) for pair in found.pairs)]
        )
        op = min(max([len("op"), *(len(_ops(pair)) for pair in found.pairs)]), _MOST_OP)

        def room() -> int:
            return width - len(GAP) - sum(each + len(GAP) for each in self._widths.values())

        least_name, least_op = min(name, _LEAST_NAME), min(op, _LEAST_OP)
        for heading in _SPARE:
            needed = name + op if heading == "cosine" else least_name + least_op
            if room() < min(needed, 2 * _MOST_OP):
                self._widths.pop(heading, None)
        self._op_width = min(op, max(least_op, room() - name, room() // 3))
        self._name_width = min(name, max(least_name, room() - self._op_width))

    @property
    def heading(self) -> str:
        return GAP.join(self._padded("tensor", "op", {name: name for name in self._widths}))

    def cells(self, pair: Pair) -> tuple[str, str, str]:
        """Returns the tensor, its op and its statistics, each padded to its column."""
        id = f"{pair.a} "
        name = id + wording.cut_name(self._name(pair), self._name_width - len(id))
        return self._padded(name, _op_text(pair, self._op_width), phrases.statistics(pair))

    def _name(self, pair: Pair) -> str:
        """A dumped tensor keeps its name from the dump, by which the user knows it."""
        if self._found.b.recorded and pair.paired_by == "values":
            return pair.b.name
        return self._found.a.names.of(pair.a)

    def _padded(self, name: str, op: str, statistics: dict[str, str]) -> tuple[str, str, str]:
        numbers = (statistics[heading].rjust(width) for heading, width in self._widths.items())
        return name.ljust(self._name_width), op.ljust(self._op_width), GAP.join(numbers)


def _ops(pair: Pair) -> str:
    return printable(pair.ops).replace("onnx.", "")


def _op_text(pair: Pair, width: int) -> str:
    """If the ops do not all fit, the layer among them stands for the rest, as in `conv_2d +2`."""
    if len(ops := _ops(pair)) <= width:
        return ops
    nodes = pair.nodes
    main = next((node for node in nodes if node.traits.weights), nodes[-1])
    more = f" +{len(nodes) - 1}" if len(nodes) > 1 else ""
    op, room = printable(main.op).removeprefix("onnx."), width - len(more)
    return (op if len(op) <= room else f"{op[: room - 1]}…") + more
