"""Explains why protobuf's parser stopped, from the tokens up to that place and the grammar."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.text_format import ParseError

from onetui.ir.errors import LineError, did_you_mean
from onetui.ir.text.literals import printable

_TOKEN = re.compile(r"""#.*|("(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?|[-+.\w]++|\S)""")
_LONGEST = 60  # characters of a token that are shown
_EXPECTED = {
    FieldDescriptor.TYPE_BOOL: "true or false",
    FieldDescriptor.TYPE_BYTES: "a quoted string",
    FieldDescriptor.TYPE_FLOAT: "a number",
    FieldDescriptor.TYPE_INT32: "a 32-bit integer",
    FieldDescriptor.TYPE_INT64: "a 64-bit integer",
    FieldDescriptor.TYPE_UINT32: "an unsigned 32-bit integer",
    FieldDescriptor.TYPE_UINT64: "an unsigned 64-bit integer",
    FieldDescriptor.TYPE_MESSAGE: "fields in { }",
}


class _OpenMessage(NamedTuple):
    descriptor: Any
    fields: list[Any]  # those that it has so far, in order


def explained(error: ParseError, text: str, root: Any) -> LineError:
    """`root` is the descriptor of the message that the text was parsed into."""
    line, column = error.GetLine() or 1, error.GetColumn() or 1
    at = len(text) - len(text.split("\n", line - 1)[-1]) + column - 1
    reason = _reason(root, _tokens(text[:at]), _tokens(text[at:]))
    return LineError(line, printable(reason))


def _tokens(text: str) -> list[str]:
    return [token[:_LONGEST] for token in _TOKEN.findall(text) if token]


def _reason(root: Any, accepted: Sequence[str], rest: Sequence[str]) -> str:
    stack = [_OpenMessage(root, [])]
    previous, in_list = "", False
    for token in accepted:
        message, fields = stack[-1]
        if field := message.fields_by_name.get(token):
            if not field.is_repeated and field in fields:
                return f"{message.name} has {token} twice"
            fields.append(field)
        elif token in ("{", "<"):
            stack.append(_OpenMessage(fields[-1].message_type, []))
        elif token in ("}", ">"):
            stack.pop()
        if token in ("[", "]", "{", "<"):
            in_list = (previous, token) == (":", "[")
        previous = token
    message, fields = stack[-1]
    is_value = previous == ":" or (in_list and previous in ("[", ","))
    if len(rest) <= 1 and (len(stack) > 1 or not rest):
        return "the file ends too soon" + (f", inside {message.name}" if len(stack) > 1 else "")
    if fields and is_value:
        return _wrong_value(fields[-1], rest[0])
    if fields and previous == fields[-1].name:
        mark = "{" if fields[-1].message_type else ":"
        return f"expected '{mark}' after {previous}"
    if rest[0].isidentifier() and rest[0] not in message.fields_by_name:
        hint = did_you_mean(rest[0], message.fields_by_name)
        return f"{message.name} has no field {rest[0]}{hint}"
    return f"unexpected '{rest[0]}'"


def _wrong_value(field: Any, found: str) -> str:
    if enum := field.enum_type:
        hint = did_you_mean(found, enum.values_by_name)
        return f"{enum.containing_type.name} has no value {found}{hint}"
    return f"{field.name} takes {_EXPECTED[field.type]}, not {found}"
