"""Each op is declared once. The builder, verifier, printer and op reference follow from that."""

from __future__ import annotations

import functools
import importlib
import pkgutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any, TypeAlias, TypeGuard, TypeVar

import numpy as np

from onetui.ir.dtypes import FAMILIES, DType
from onetui.ir.traits import NO_TRAITS, Traits
from onetui.ir.types import Shape, TensorType

if TYPE_CHECKING:
    from onetui.ir.builder import Builder
    from onetui.ir.graph import Graph, Node, Value

# The dtype and quantization of each result; shapes in it are ignored. It must work without shapes.
ElementRule: TypeAlias = "Callable[[Node], TensorType | Sequence[TensorType]]"
# The result's shape, or a list for several results. It sees static operand shapes only.
ShapeRule: TypeAlias = "Callable[[Node], Shape | list[Shape | None] | list[Shape] | None]"
# Builds simpler ops that compute the same results.
Expansion: TypeAlias = "Callable[[Builder, Node], Value | Sequence[Value]]"


@dataclass(frozen=True)
class Operand:
    name: str
    family: str  # keys of FAMILIES, joined by "|"
    optional: bool
    variadic: bool

    @staticmethod
    def parse(text: str) -> Operand:
        """Reads `name`, `name:family`, `name?:family` (optional) or `name*:family` (any number)."""
        name, _, family = text.partition(":")
        return Operand(name.rstrip("?*"), family or "any", "?" in name, "*" in name)

    @functools.cached_property
    def dtypes(self) -> frozenset[DType]:
        return frozenset().union(*(FAMILIES[name] for name in self.family.split("|")))


class OneOf(tuple[str, ...]):
    """An attribute that is one of some words. The first is its default."""

    def __new__(cls, *words: str) -> OneOf:
        return super().__new__(cls, words)


def is_per_axis(spec: object) -> TypeGuard[tuple[int, ...]]:
    """Whether a declared attribute has a number for each of a fixed count of axes."""
    return type(spec) is tuple and bool(spec)


@dataclass(frozen=True, eq=False)
class OpDecl:
    name: str
    operands: tuple[Operand, ...]
    # Each attribute's default, a OneOf, or a type for one that must be given.
    attrs: Mapping[str, Any]
    meaning: str
    formula: str = ""
    # Core ops have these two rules; ONNX ops have `infer_values` instead.
    elements: ElementRule | None = None
    shapes: ShapeRule | None = None
    expand: Expansion | None = None
    pure: bool = True  # False: it keeps state or is random, so it is never folded or dropped
    several: bool = False  # True: callers get its results as a tuple, however many there are
    # In place of the rules above: the results with their types, and their data where it is known.
    infer_values: Callable[[Node], Sequence[Value]] | None = None
    traits: Traits = NO_TRAITS

    @functools.cached_property
    def defaults(self) -> Mapping[str, Any]:
        return {
            name: spec[0] if isinstance(spec, OneOf) else spec
            for name, spec in self.attrs.items()
            if not isinstance(spec, type)
        }

    def operand_at(self, index: int) -> Operand | None:
        if index < len(self.operands):
            return self.operands[index]
        return self.operands[-1] if self.operands and self.operands[-1].variadic else None

    def per_axis(self, attrs: Mapping[str, Any]) -> dict[str, Any]:
        """Repeats a single number for each axis of an attribute: `stride=2` is `stride=(2, 2)`."""
        repeated = dict(attrs)
        for name, given in attrs.items():
            if is_per_axis(default := self.attrs.get(name)) and isinstance(given, Integral):
                repeated[name] = (int(given),) * len(default)
        return repeated

    def without_defaults(self, attrs: Mapping[str, Any]) -> dict[str, Any]:
        defaults = self.defaults
        return {
            name: given
            for name, given in attrs.items()
            if name not in defaults or isinstance(given, np.ndarray) or given != defaults[name]
        }

    def can_expand(self, node: Node) -> bool:
        return self.expand is not None

    # ONNX's declarations infer types by lowering a node. They override these to share that work.

    def size_operands(self, node: Node) -> Sequence[int]:
        """Returns the positions of operands whose values make its expansion much shorter."""
        return ()

    def known_expansion(self, node: Node) -> tuple[Node, Graph] | None:
        """Returns the expansion that inference made for an equal node, if that is still cached.

        The node comes back with the operands that this expansion reads.
        """
        return None

    def known_results(self, node: Node) -> Sequence[Value] | None:
        """Returns its results if inference has found each to be an operand or a new constant."""
        return None

    def certainly_computes(self, node: Node) -> bool:
        """Whether inference has found that its first result takes an op to compute."""
        return False


def like(index: int) -> ElementRule:
    """The result has the dtype and quantization of an operand."""
    return lambda node: node.input(index).type


def always(dtype: DType) -> ElementRule:
    return lambda node: TensorType(dtype, None)


def named_by(attribute: str) -> ElementRule:
    return lambda node: TensorType(node[attribute], None)


def as_declared(node: Node) -> TensorType:
    """The operands do not decide the result's dtype: the file or the builder's `dtype=` does."""
    return node.output.type


LIKE_FIRST = like(0)

_declared: dict[str, OpDecl] = {}
# The core ops, and those of dialects that have been asked for. Nodes look here first.
known_ops: dict[str, OpDecl] = {}
_Rule = TypeVar("_Rule", bound=Callable[..., Any])


def op(
    name: str,
    operands: str,
    meaning: str,
    formula: str = "",
    *,
    attrs: Mapping[str, Any] | None = None,
    result: ElementRule = LIKE_FIRST,
    expand: Expansion | None = None,
    pure: bool = True,
    several: bool = False,
    traits: Traits = NO_TRAITS,
) -> Callable[[_Rule], _Rule]:
    """Declares a core op, with the decorated function as its shape rule.

    An op that has an `expand` and no kernel runs as its expansion.
    """

    def register(shapes: _Rule) -> _Rule:
        slots = tuple(map(Operand.parse, operands.split()))
        known_ops[name] = _declared[name] = OpDecl(
            name=name,
            operands=slots,
            attrs=attrs or {},
            meaning=meaning,
            formula=formula,
            elements=result,
            shapes=shapes,
            expand=expand,
            pure=pure,
            several=several,
            traits=traits,
        )
        return shapes

    return register


def import_submodules(package: str) -> None:
    """Imports every file of a package, so that adding a family is adding a file."""
    for module in pkgutil.iter_modules(importlib.import_module(package).__path__):
        importlib.import_module(f"{package}.{module.name}")


@functools.cache
def core_ops() -> Mapping[str, OpDecl]:
    import_submodules("onetui.ir.ops")
    return _declared


# By the prefix of its ops' names, the module that declares a dialect's ops on demand.
_DIALECTS = {"onnx.": "onetui.ir.onnx.dialect"}


def find_op(name: str) -> OpDecl | None:
    """Returns an op's declaration. An op without one prints and saves, but cannot run."""
    return known_ops.get(name) or _find_on_demand(name)


@functools.cache
def _find_on_demand(name: str) -> OpDecl | None:
    for prefix, module in _DIALECTS.items():
        if name.startswith(prefix):
            found: OpDecl | None = importlib.import_module(module).declare(name)
            return found and known_ops.setdefault(name, found)
    return core_ops().get(name)


class OpsWith(Set[str]):
    """The names of the core ops whose traits pass a test, including ops that are declared later."""

    def __init__(self, test: Callable[[Traits], object], also: Set[str] = frozenset()) -> None:
        self._test = test
        self._also = also
        self._passed: dict[str, None] = {}
        self._tested = -1  # how many ops were declared when `_passed` was found

    def _names(self) -> Mapping[str, None]:
        if len(_declared) != self._tested:
            ops = core_ops()
            passed = (n for n, decl in ops.items() if n in self._also or self._test(decl.traits))
            self._passed, self._tested = dict.fromkeys(passed), len(ops)
        return self._passed

    def __contains__(self, name: object) -> bool:
        return name in (self._passed if len(_declared) == self._tested else self._names())

    def __iter__(self) -> Iterator[str]:
        return iter(self._names())

    @classmethod
    def _from_iterable(cls, names: Iterable[Any]) -> frozenset[Any]:
        """Makes the set operators return a frozenset."""
        return frozenset(names)

    def __len__(self) -> int:
        return len(self._names())

    def __bool__(self) -> bool:
        return True
