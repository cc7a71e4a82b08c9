"""Variables and tables that last from one run to the next. Ops reach them through handles."""

from __future__ import annotations

from onetui.ir.declaration import always, as_declared, like, op
from onetui.ir.dtypes import DType
from onetui.ir.errors import require
from onetui.ir.graph import Node
from onetui.ir.types import Shape


@op(
    "var_handle",
    "",
    "Names a variable. Handles with the same names mean the same variable, in any graph.",
    "y = &variables[container, shared_name]",
    attrs={"container": "", "shared_name": ""},
    result=always(DType.RESOURCE),
    pure=False,
)
@op(
    "hashtable",
    "",
    "Names a table of keys and values.",
    "y = &tables[table_id]",
    attrs={"table_id": 0, "key_dtype": DType.I64, "value_dtype": DType.STRING},
    result=always(DType.RESOURCE),
    pure=False,
)
def handle(node: Node) -> Shape:
    # Converters declare a handle as a scalar or as a vector of one.
    return (1,) if node.outputs and node.output.type.shape else ()


@op(
    "read_variable",
    "variable:resource",
    "What was last assigned to a variable.",
    "y = *variable",
    result=as_declared,
    pure=False,
)
def read_variable(node: Node) -> Shape | None:
    return node.output.type.shape or None  # a scalar's shape also stands for an unknown one


@op(
    "assign_variable",
    "variable:resource value",
    "Stores a tensor in a variable.",
    "*variable = value",
    result=lambda node: [],
    pure=False,
    several=True,
)
def assign_variable(node: Node) -> list[Shape]:
    return []


@op(
    "hashtable_import",
    "table:resource keys:integral|string values",
    "Fills a table, unless it has been filled before.",
    "table[keys[i]] = values[i]",
    result=lambda node: [],
    pure=False,
    several=True,
)
def hashtable_import(node: Node) -> list[Shape]:
    require(node.input(1).dims == node.input(2).dims, "each key needs one value")
    return []


@op(
    "hashtable_find",
    "table:resource keys:integral|string default",
    "Looks keys up in a table.",
    "y[i] = table[keys[i]] if it is there, else default",
    result=like(2),
    pure=False,
)
def hashtable_find(node: Node) -> Shape:
    require(node.input(2).type.size > 0, "the default is empty")
    return node.input(1).dims


@op(
    "hashtable_size",
    "table:resource",
    "The number of keys in a table.",
    "y = [len(table)]",
    result=always(DType.I64),
    pure=False,
)
def hashtable_size(node: Node) -> Shape:
    return (1,)
