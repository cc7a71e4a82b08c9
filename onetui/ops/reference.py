"""What the declarations say of each op, for `onetui ops`, the docs and the TUI."""

from __future__ import annotations

from collections.abc import Iterator

from onetui.ir import DType
from onetui.ir.declaration import OneOf, OpDecl
from onetui.ir.text.literals import attribute
from onetui.runtime.binding import binders


def kernel_dtypes(decl: OpDecl) -> list[DType]:
    """Returns the dtypes that the op has a kernel for."""
    return [dtype for dtype in DType if dtype in binders().get(decl.name, {})]


def how_it_runs(decl: OpDecl) -> str:
    dtypes = kernel_dtypes(decl)
    if len(dtypes) == len(DType):
        return "any dtype"
    return " ".join(map(str, dtypes)) or ("as simpler ops" if decl.expand else "does not run")


def operands(decl: OpDecl) -> Iterator[str]:
    for slot in decl.operands:
        name = slot.name + ("?" if slot.optional else "..." if slot.variadic else "")
        yield name if slot.family == "any" else f"{name}: {slot.family.replace('|', ' or ')}"


def attributes(decl: OpDecl) -> Iterator[str]:
    for name, spec in decl.attrs.items():
        if isinstance(spec, type):
            yield f"{name}: {spec.__name__}"
        else:
            yield f"{name}={'|'.join(spec) if isinstance(spec, OneOf) else attribute(spec)}"
