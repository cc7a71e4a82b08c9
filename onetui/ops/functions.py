"""Makes a Python function of an op's declaration."""

from __future__ import annotations

import functools
import inspect
import keyword
from collections.abc import Callable, Iterator, Mapping
from inspect import Parameter
from typing import Any

import numpy as np

from onetui.ir import Builder, DType, Graph, Value, constant
from onetui.ir.declaration import OneOf, OpDecl, core_ops, is_per_axis
from onetui.ir.errors import did_you_mean
from onetui.ir.numbering import provisional
from onetui.model import Model
from onetui.ops import reference
from onetui.ops.graphs import add_node, to_dtype
from onetui.runtime.context import Context
from onetui.runtime.plan import NodeRunner


def function_name(decl: OpDecl) -> str:
    name = decl.name.replace(".", "_").lower()
    return f"{name}_" if keyword.iskeyword(name) else name


def _attribute_type(spec: object) -> str:
    if isinstance(spec, OneOf):
        return f"Literal[{', '.join(map(repr, spec))}]"
    if is_per_axis(spec):
        return "int | Sequence[int]"
    kind = spec if isinstance(spec, type) else type(spec)
    names = {Graph: "Model", DType: "DType | DTypeLike", tuple: "Sequence[Any]"}
    return names.get(kind, kind.__name__)


def _parameters(decl: OpDecl, operand: str) -> Iterator[Parameter]:
    last_required = max(
        (i for i, slot in enumerate(decl.operands) if not slot.optional), default=-1
    )
    for index, slot in enumerate(decl.operands):
        kind = Parameter.VAR_POSITIONAL if slot.variadic else Parameter.POSITIONAL_OR_KEYWORD
        default = None if index > last_required else Parameter.empty
        yield Parameter(
            slot.name,
            kind,
            default=default,
            annotation=f"{operand} | None" if slot.optional else operand,
        )
    for name, spec in decl.attrs.items():
        default = decl.defaults.get(name, Parameter.empty)
        yield Parameter(
            name, Parameter.KEYWORD_ONLY, default=default, annotation=_attribute_type(spec)
        )
    for name, type in {
        "dtype": "DType | DTypeLike",
        "quant": "Quantization",
        "name": "str",
    }.items():
        if name not in decl.attrs:
            yield Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=f"{type} | None")


def signature(decl: OpDecl, operand: str, result: str) -> inspect.Signature:
    returns = f"tuple[{result}, ...]" if decl.several else result
    return inspect.Signature(list(_parameters(decl, operand)), return_annotation=returns)


def documentation(decl: OpDecl) -> str:
    parts = decl.meaning, decl.formula, ", ".join(reference.operands(decl))
    return "\n\n".join(filter(None, parts))


def _attribute(spec: object, given: Any) -> Any:
    if isinstance(given, Model):
        return provisional(given.module.main)
    return to_dtype(given) if spec is DType or isinstance(spec, DType) else given


def _function(decl: OpDecl) -> Callable[..., Any]:
    own = signature(decl, "Value | ArrayLike", "Any")

    def function(*args: Any, **kwargs: Any) -> Any:
        try:
            given = own.bind(*args, **kwargs).arguments
        except TypeError as error:
            unknown = kwargs.keys() - own.parameters.keys()
            hint = did_you_mean(min(unknown), own.parameters) if unknown else ""
            raise TypeError(f"{function_name(decl)}: {error}{hint}") from None
        operands: list[Any] = []
        for slot in decl.operands:
            operands += given.get(slot.name, ()) if slot.variadic else [given.get(slot.name)]
        builds = not operands or any(isinstance(operand, Value) for operand in operands)
        # Arrays become values first, so that bare numbers beside them take their dtype.
        operands = [
            constant(x.copy() if builds else x) if isinstance(x, np.ndarray | np.generic) else x
            for x in operands
        ]
        while operands and operands[-1] is None:
            operands.pop()
        attrs = {k: _attribute(spec, given[k]) for k, spec in decl.attrs.items() if k in given}
        dtype = None if given.get("dtype") is None else to_dtype(given["dtype"])
        builder = Builder()
        builder.results(decl.name, *operands, dtype=dtype, quant=given.get("quant"), **attrs)
        (node,) = builder.nodes
        results: tuple[Any, ...]
        if builds:
            results = add_node(node, given.get("name") or function_name(decl))
        else:
            arrays = NodeRunner(node)([v.array if v else None for v in node.inputs], Context())
            results = tuple(array if array.flags.writeable else array.copy() for array in arrays)
        return results if decl.several else results[0]

    function.__name__ = function.__qualname__ = function_name(decl)
    function.__module__, function.__doc__ = "onetui.ops", documentation(decl)
    vars(function)["__signature__"] = own
    return function


@functools.cache
def op_functions() -> Mapping[str, Callable[..., Any]]:
    return {function_name(decl): _function(decl) for _, decl in sorted(core_ops().items())}
