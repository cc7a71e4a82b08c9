"""Where a run stops. One syntax serves the TUI, `--break-on` and saved sessions."""

from __future__ import annotations

import contextlib
import fnmatch
import re
import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from onetui import wording
from onetui.ir import Array, Error, Module, Node, Value
from onetui.ir.errors import did_you_mean
from onetui.runtime.tracing.trace import Trace
from onetui.tensors.statistics import as_numbers, summarize

SYNTAX = {
    "nan": "an op that produces a NaN or an infinity",
    "nan-only": "the same, but ignores infinities, which masks use",
    "%12": "the op that computes this tensor",
    "op:conv_2d": "every op of a type",
    "name:block1/*": "ops and results by name, with * and ?",
    "saturated:5%": "more than this share is at the limits of its dtype",
    "outside:-6..6": "a real value lies outside this range",
    "iteration:3": "only in this iteration of a loop",
}

_Filter: TypeAlias = Callable[[Node], bool]
_Test: TypeAlias = Callable[[Trace, Node, Value], str]  # what is wrong with a result, if anything


@dataclass(frozen=True)
class Breakpoint:
    """A condition that stops a run after an op for which all of its terms are true."""

    text: str
    filters: tuple[_Filter, ...] = field(compare=False)
    tests: tuple[_Test, ...] = field(compare=False)
    iterations: tuple[int, ...] = field(compare=False)

    def __str__(self) -> str:
        return self.text

    @staticmethod
    def parse(text: str) -> Breakpoint:
        filters, tests, iterations = list[_Filter](), list[_Test](), list[int]()
        term = text
        try:
            for term in shlex.split(text) or [""]:
                kind, _, argument = term.partition(":")
                if re.fullmatch(r"%\d+", term):
                    filters.append(_computes(int(term[1:])))
                elif term.lower() in ("nan", "nan-only"):
                    tests.append(_not_finite(infinities=term.lower() == "nan"))
                elif kind in _FILTERS and argument:
                    filters.append(_FILTERS[kind](argument))
                elif kind in _TESTS:
                    tests.append(_TESTS[kind](argument))
                elif kind == "iteration" and int(argument) > 0:
                    iterations.append(int(argument) - 1)
                else:
                    raise ValueError(term)
        except ValueError:
            like = [example for example in SYNTAX if example.split(":")[0] == term.split(":")[0]]
            raise Error(f"cannot break on '{term}'; write {', '.join(like or SYNTAX)}") from None
        return Breakpoint(text.strip(), tuple(filters), tuple(tests), tuple(iterations))

    def watches(self, node: Node) -> bool:
        return all(matches(node) for matches in self.filters)

    def marks(self, node: Node) -> bool:
        """Whether it selects this op by id, type or name."""
        return bool(self.filters) and self.watches(node)

    def resolved(self, module: Module) -> Breakpoint:
        """Returns it for use on a model. Where no full name matches, short names are tried.

        Raises if it matches no op, so that a misspelling does not look like a clean run.
        """
        nodes, found = list(module.nodes()), self
        if not any(map(self.watches, nodes)):
            terms = (_with_id(term, module) for term in shlex.split(self.text))
            found = Breakpoint.parse(shlex.join(terms))
        if self.filters and not any(map(found.watches, nodes)):
            known = {f"op:{node.op}" for node in nodes}
            known.update(
                f"name:{module.names.shorten(name)}" for node in nodes for name in _names(node)
            )
            raise Error(f"no op matches {self}{did_you_mean(self.text, known)}")
        if self.iterations and len(module.graphs) == 1:
            raise Error(f"{self} is never true: this model has no loop")
        return found

    def hit(
        self, trace: Trace, node: Node, iteration: int | None
    ) -> tuple[Value | None, str] | None:
        """Returns the result that stops the run and what was found in it, or None."""
        if not self.watches(node) or any(wanted != iteration for wanted in self.iterations):
            return None
        if not self.tests:
            return node.output if node.outputs else None, ""
        for value in node.outputs:
            with contextlib.suppress(Error):  # the op's failure is reported separately
                if all(findings := [test(trace, node, value) for test in self.tests]):
                    return value, "; ".join(findings)
        return None


def _computes(id: int) -> _Filter:
    return lambda node: any(value.id == id for value in node.outputs)


def _of_type(pattern: str) -> _Filter:
    """Matches an op type, ignoring case, with or without its dialect."""
    return lambda node: any(
        fnmatch.fnmatchcase(op.lower(), pattern.lower()) for op in (node.op, node.op.split(".")[-1])
    )


def _names(node: Node) -> Iterator[str]:
    return filter(None, (node.name, *(value.name for value in node.outputs)))


def _named(pattern: str) -> _Filter:
    literal = pattern.replace("[", "[[]")  # names have brackets more often than patterns do
    return lambda node: any(fnmatch.fnmatchcase(name, literal) for name in _names(node))


def _with_id(term: str, module: Module) -> str:
    """Replaces a `name:` term by its tensor's id, if it is the short name of one."""
    kind, _, name = term.partition(":")
    with contextlib.suppress(Error):
        if kind == "name":
            return f"%{module.find_tensor(name).id}"
    return term


def _not_finite(*, infinities: bool) -> _Test:
    kinds = {"NaN": np.isnan, "infinite": np.isinf} if infinities else {"NaN": np.isnan}

    def test(trace: Trace, node: Node, value: Value) -> str:
        def count(of: Value, kind: str) -> int:
            floats = of.dtype.kind in "fc"
            return int(np.count_nonzero(kinds[kind](trace.tensor(of, after=0)))) if floats else 0

        for kind in (kind for kind in kinds if count(value, kind)):
            carriers = [operand for operand in node.operands if count(operand, kind)]
            # It arose earlier if an op, here or in the caller, computed one of these.
            if any(
                v.id in trace.graph.producers or (trace.caller and not v.constant) for v in carriers
            ):
                continue
            source = f"; it comes from {carriers[0]}" if carriers else ""
            return f"{_share(count(value, kind), trace.tensor(value))} {kind}{source}"
        return ""

    return test


def _saturated(argument: str) -> _Test:
    limit = float(argument[:-1]) / 100 if argument.endswith("%") else float(argument)
    if not 0 <= limit < 1:
        raise ValueError(argument)

    def test(trace: Trace, node: Node, value: Value) -> str:
        if not value.type.is_quantized:
            return ""
        array = trace.tensor(value)
        count = summarize(array, value.type, histogram=False).saturated
        share = wording.share(count, array.size)
        return f"{_share(count, array)} saturated ({share})" if count > limit * array.size else ""

    return test


def _outside(argument: str) -> _Test:
    start, end = argument.split("..")
    low, high = float(start or "-inf"), float(end or "inf")
    if not low <= high:
        raise ValueError(argument)

    def test(trace: Trace, node: Node, value: Value) -> str:
        if value.dtype.kind in "OV":
            return ""
        numbers = as_numbers(trace.tensor(value), value.type)
        with np.errstate(over="ignore"):
            beyond = numbers[(numbers < low) | (numbers > high)]
        if not beyond.size:
            return ""
        furthest = wording.format_number(
            float(max(beyond.min(), beyond.max(), key=_beyond(low, high)))
        )
        return f"{_share(beyond.size, numbers)} outside {argument}, as far as {furthest}"

    return test


def _beyond(low: float, high: float) -> Callable[[float], float]:
    return lambda number: low - float(number) if number < low else float(number) - high


def _share(count: int, array: Array) -> str:
    return f"{count:,} of {wording.counted(array.size, 'element')} {'is' if count == 1 else 'are'}"


_FILTERS = {"op": _of_type, "name": _named}
_TESTS = {"saturated": _saturated, "outside": _outside}
