"""The graph under construction, and the names of its values."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from onetui import ir
from onetui.ir import Builder, DType, Dynamic, Error, Module, Quantization, TensorType, Value
from onetui.ir.numbering import renumbered
from onetui.ir.text.literals import DTYPES
from onetui.model import Model


def to_dtype(dtype: DType | DTypeLike) -> DType:
    """Converts a DType, its name (`"f32"`, `"i8"`) or a NumPy dtype to a DType."""
    if isinstance(dtype, DType):
        return dtype
    if isinstance(dtype, str) and dtype in DTYPES:
        return DTYPES[dtype]
    try:
        return DType.of(np.empty(0, dtype))
    except TypeError as error:
        raise Error(f"there is no dtype {dtype}") from error


class GraphBuilder:
    """The graph under construction, as returned by `with ops.graph()`."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._builder = Builder()
        self._scopes: list[str] = []
        self._taken: dict[str, int] = {}
        self._own: set[int] = set()

    def input(
        self,
        name: str,
        dtype: DType | DTypeLike,
        shape: Sequence[int | str | None],
        quant: Quantization | None = None,
    ) -> Value:
        """Adds an input. A dimension that is None or a name is dynamic."""
        dims = tuple(Dynamic(d or "") if isinstance(d, str | None) else int(d) for d in shape)
        value = self._builder.input(TensorType(to_dtype(dtype), dims, quant), self._unique(name))
        self._own.add(value.id)
        return value

    def model(self, *outputs: Value) -> Model:
        self._check(outputs)
        return Model(renumbered(Module((self._builder.graph(outputs, self._name),))))

    def _unique(self, name: str) -> str:
        unique = full = "/".join([*self._scopes[-1:], name])
        while unique in self._taken:
            self._taken[full] += 1
            unique = f"{full}_{self._taken[full]}"
        self._taken[unique] = 0
        return unique

    def _check(self, values: Sequence[Value]) -> None:
        for value in values:
            if value.id not in self._own and not value.constant:
                raise Error(f"{value.label} belongs to another graph")

    def _add(self, node: ir.Node, name: str) -> tuple[Value, ...]:
        self._check(node.operands)
        name = self._unique(name)
        suffixes = (f":{index}" if index else "" for index in range(len(node.outputs)))
        outputs = tuple(
            replace(value, name=name + suffix)
            for value, suffix in zip(node.outputs, suffixes, strict=True)
        )
        self._builder.nodes.append(node.with_values(node.inputs, outputs))
        self._own.update(value.id for value in outputs)
        return outputs


_current: ContextVar[GraphBuilder] = ContextVar("graph")


def _builder() -> GraphBuilder:
    try:
        return _current.get()
    except LookupError:
        raise Error("this needs a graph: use it inside `with ops.graph() as g`") from None


@contextlib.contextmanager
def graph(name: str = "") -> Iterator[GraphBuilder]:
    """Collects the nodes made inside it. Graphs may nest, to make a loop's body or a branch."""
    token = _current.set(builder := GraphBuilder(name))
    try:
        yield builder
    finally:
        _current.reset(token)


@contextlib.contextmanager
def name_scope(name: str) -> Iterator[None]:
    """Puts `name/` before the names made inside it. A name that is taken gets a number."""
    builder = _builder()
    builder._scopes.append(builder._unique(name))
    try:
        yield
    finally:
        builder._scopes.pop()


def constant(data: ArrayLike, quant: Quantization | None = None, name: str = "const") -> Value:
    """Makes a named or quantized constant. For any other constant, a plain array is enough."""
    copied = data.copy() if isinstance(data, np.ndarray) else data
    return ir.constant(copied, quant, _builder()._unique(name))


def add_node(node: ir.Node, name: str) -> tuple[Value, ...]:
    return _builder()._add(node, name)
