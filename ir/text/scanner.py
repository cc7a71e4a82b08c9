"""Splits IR text into tokens and reads the literals among them."""

from __future__ import annotations

import base64
import math
import re
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from onetui.ir import limits
from onetui.ir.dims import Dim, Dynamic
from onetui.ir.dtypes import Array, DType
from onetui.ir.errors import Error, did_you_mean
from onetui.ir.text.literals import DTYPES, ELIDED, KEYWORDS, WORD, printable
from onetui.ir.types import Quantization, TensorType

T = TypeVar("T")

_STRING = r'"(?:[^"\\\n]++|\\.)*+"'
_TOKEN = re.compile(
    rf"""[ \t\r]*+(?:\#[^\n]*+)?+(?:
        (?P<header>onetui-ir)
      | (?P<base64>base64"[^"\n]*+")
      | (?P<bytes>b{_STRING})
      | (?P<string>{_STRING})
      | (?P<number>-inf|-?\d+\.?\d*(?:[eE][-+]?\d+)?)
      | (?P<word>{WORD})
      | (?P<value>[%$][\w.]+)
      | (?P<graph>@\w+)
      | (?P<newline>\n)
      | (?P<mark>\.\.\.|.)
      | (?P<end>\Z))""",
    re.VERBOSE | re.ASCII,
)
_QUANTIZATION_FIELDS = {
    "scale": "scales",
    "zero": "zero_points",
    "axis": "axis",
    "block": "block",
    "min": "minimum",
    "max": "maximum",
}


class Token(NamedTuple):
    kind: str
    text: str
    line: int


class Scanner:
    def __init__(self, text: str) -> None:
        self.tokens: list[Token] = []
        self.position = 0
        line, depth = 1, 0
        for match in _TOKEN.finditer(text):
            kind = match.lastgroup or ""
            token = Token(kind, match[kind], line)
            if kind == "newline":
                line += 1
            if kind == "mark":
                if token.text in "([":
                    depth += 1
                elif token.text in ")]":
                    depth -= 1
                limits.check_nesting(depth - 2, f"line {line}: brackets")  # two go round a tensor
            if kind != "newline" or depth <= 0:  # brackets continue a line
                self.tokens.append(token)

    def peek(self, ahead: int = 0) -> Token:
        return self.tokens[min(self.position + ahead, len(self.tokens) - 1)]

    def accept(self, text: str) -> bool:
        found = self.peek().text == text
        if found:
            self.position += 1
        return found

    def expect(self, text: str) -> None:
        if not self.accept(text):
            raise self.expected(f"'{text}'")

    def take(self, kind: str, what: str = "") -> str:
        token = self.peek()
        if token.kind != kind:
            raise self.expected(what or f"a {kind}")
        self.position += 1
        return token.text

    def expected(self, what: str) -> Error:
        token = self.peek()
        ends = {"newline": "the end of the line", "end": "the end of the file"}
        found = ends.get(token.kind) or f"'{printable(token.text[:30])}'"
        return Error(f"expected {what}, found {found}")

    def skip_blank_lines(self) -> None:
        while self.accept("\n"):
            pass

    def end_line(self) -> None:
        if self.peek().kind != "end" and self.peek().text != "}":
            self.take("newline", "the end of the line")
        self.skip_blank_lines()

    def separated(self, item: Callable[[], T]) -> list[T]:
        items = [item()]
        while self.accept(","):
            items.append(item())
        return items

    def bracketed(self, item: Callable[[], T], brackets: str = "[]") -> list[T]:
        self.expect(brackets[0])
        items = [] if self.peek().text == brackets[1] else self.separated(item)
        self.expect(brackets[1])
        return items

    def string(self) -> str:
        return _unquoted(self.take("string", "a quoted name"))

    def optional_string(self) -> str:
        return self.string() if self.peek().kind == "string" else ""

    def name(self) -> str:
        return self.string() if self.peek().kind == "string" else self.take("word", "a name")

    def integer(self) -> int:
        return int(self.take("number", "an integer"))

    def plain(self) -> Any:
        """Reads a number, a string, bytes, or nested lists of them."""
        kind, text, _ = self.peek()
        if text == "[":
            return self.bracketed(self.plain)
        if text in KEYWORDS:
            return KEYWORDS[self.take("word")]
        if kind == "number":
            return (int if text.lstrip("-").isdigit() else float)(self.take(kind))
        if kind == "base64":
            return base64.b64decode(self.take(kind)[7:-1], validate=True)
        if kind == "bytes":
            return _unquoted(self.take(kind)[1:]).encode(errors="surrogateescape")
        if kind == "string":
            return self.string()
        raise self.expected("a number, a string or a list")

    def array(self, type: TensorType) -> Array:
        """Reads an array: bytes, nested or flat lists, or one number for every element."""
        dtype, raw = type.dtype.numpy, self.peek().kind == "base64"
        content = self.plain()
        if raw and not dtype.hasobject:
            array = np.frombuffer(content, dtype)
        else:
            array = np.array(content, dtype)
            if type.dtype.kind in "iub" and array.tolist() != content:
                raise Error(f"{type.dtype} cannot hold every one of these numbers")
            if dtype.hasobject and not all(map(_is_quoted, array.flat)):
                raise Error("a string tensor's elements must be quoted")
            if array.ndim == 0:
                return np.broadcast_to(array, type.dims)
        if type.dtype.kind == "V":
            return array
        if array.size != math.prod(type.dims):
            raise Error(f"{type} needs {type.size} elements, not {array.size}")
        return array.reshape(type.dims)

    def type(self, elided: Callable[[], Quantization | None] | None = None) -> TensorType:
        name = self.take("word", "a type such as f32[1,4]")
        if name not in DTYPES:
            raise Error(f"there is no dtype {name}{did_you_mean(name, DTYPES)}")
        dtype: DType = DTYPES[name]
        shape = None
        if self.peek(1).text == "*":
            self.bracketed(lambda: self.expect("*"))
        else:
            shape = tuple(self.bracketed(self._dim))
        limits.check_type(TensorType(dtype, shape))
        return TensorType(dtype, shape, self._quantization(elided) if self.accept("{") else None)

    def _dim(self) -> Dim:
        if self.peek().kind == "number":
            if (size := self.integer()) < 0:
                raise Error(f"a dimension cannot be {size}; an unknown one is ?")
            return size
        name = "" if self.peek().text == "?" else self.name()
        sized = self.accept("?") and self.peek().kind == "number"
        return Dynamic(name, self.integer() if sized else 1)

    def _quantization(
        self, elided: Callable[[], Quantization | None] | None
    ) -> Quantization | None:
        if elided and self.accept(ELIDED):
            self.expect("}")
            return elided()
        fields = {}
        while not self.accept("}"):
            name = self.take("word", "a quantization field")
            if name not in _QUANTIZATION_FIELDS:
                hint = did_you_mean(name, _QUANTIZATION_FIELDS)
                raise Error(f"a quantization has no field {name}{hint}")
            self.expect("=")
            whole = name in ("axis", "block")
            fields[_QUANTIZATION_FIELDS[name]] = self.integer() if whole else self.plain()
        return Quantization(**fields)


def _unquoted(text: str) -> str:
    return re.sub(
        r"\\(?:x\w\w|u\w{4}|U\w{8}|.)",
        lambda escape: escape[0].encode().decode("unicode_escape"),
        text[1:-1],
    )


def _is_quoted(item: object) -> bool:
    return isinstance(item, str | bytes) and not isinstance(item, DType)
