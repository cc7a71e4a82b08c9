"""An op's line as styled text, shortened so that what changed stays in view."""

from __future__ import annotations

import functools
from typing import NamedTuple

from rich.style import Style
from rich.text import Text

from onetui.ir import Node, Value
from onetui.ir.text import brief
from onetui.tui.style import Styles

_SELECTED = Style(underline=True, bold=True)
_GAP = "…"


class _Piece(NamedTuple):
    text: str
    role: brief.Role
    value: Value | None
    column: int | None  # among the values that the cursor can rest on


@functools.lru_cache(512)
def op_text(
    node: Node,
    other: Node | None,
    marks_operands: bool,
    column: int | None,
    width: int | None,
    styles: Styles,
) -> Text:
    """Returns an op's text, with the value at `column` underlined.

    `other` is the op that it is compared with. To fit `width`, pieces that both have go first.
    """
    roles = {"value": styles.value, "op": styles.title, "attribute": styles.attribute}
    roles |= {"constant": styles.constant, "literal": styles.constant, "punctuation": styles.dim}
    old: tuple[Value, ...] = (*other.outputs, *other.operands) if other and marks_operands else ()
    pieces = _pieces(node)
    text = Text()
    for piece in pieces if width is None else _fitted(pieces, other, column, width):
        style = roles[piece.role]
        if piece.value:
            style += Style(meta={"column": piece.column})
            if piece.column == column:
                style += _SELECTED
            if old and piece.value not in old:
                style += styles.added + Style(bold=True, italic=True)
        text.append(piece.text, style)
    return text


def _pieces(node: Node) -> list[_Piece]:
    pieces, count = [], 0
    for text, role, value in brief.pieces(node):
        pieces.append(_Piece(text, role, value, count if value else None))
        count += value is not None
    return pieces


def _fitted(
    pieces: list[_Piece], other: Node | None, column: int | None, width: int
) -> list[_Piece]:
    """Leaves out attributes, the longest first, then operands from the right, then the start."""
    start = 1 + next(index for index, piece in enumerate(pieces) if piece.role == "op")
    common = {piece.text for piece in (_pieces(other) if other else pieces)}
    spare = [index for index in range(start, len(pieces)) if pieces[index].text in common]
    attributes = [index for index in spare if pieces[index].role == "attribute"]
    attributes.sort(key=lambda index: -len(pieces[index].text))
    operands = [
        i for i in reversed(spare) if other and pieces[i].value and pieces[i].column != column
    ]
    length, dropped = sum(len(piece.text) for piece in pieces), set[int]()
    for index in (*attributes, *operands):
        if length <= width:
            break
        # An operand goes with the comma before it. Neighbours that go share one gap.
        run = range(index - (pieces[index].role != "attribute"), index + 1)
        gaps = 1 - (run.start - 1 in dropped) - (run.stop in dropped)
        length += gaps * (len(_GAP) + 1) - sum(len(pieces[at].text) for at in run)
        dropped.update(run)
    first = 0
    for end in (start - 1, start):  # the result, and then the op's name
        head = pieces[first:end]
        if length > width and other and column != 0 and all(p.text in common for p in head):
            length, first = length - sum(len(piece.text) for piece in head), end
    gap = _Piece(f" {_GAP}", "punctuation", None, None)
    return [
        gap if index in dropped else piece
        for index, piece in enumerate(pieces)
        if index >= first and (index not in dropped or index - 1 not in dropped)
    ]
