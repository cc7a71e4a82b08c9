"""Variables and tables. Their contents are in the run's state, under their handles."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from onetui.ir import Array, Node, constant, require
from onetui.ir.builder import expansion
from onetui.runtime.binding import Binding, Function, kernel
from onetui.runtime.binding_support import encoded
from onetui.runtime.context import Context
from onetui.runtime.memory.variables import UNASSIGNED, state_key

# A name has one number for as long as the process lives, so handles are constants to a plan.
_handles: dict[tuple[str, str], int] = {}
_next_handle = itertools.count().__next__


@kernel("var_handle")
def variable_handle(node: Node) -> Binding:
    name = node["container"], node["shared_name"]
    return _handle(node, _handles.setdefault(name, _next_handle()))


@kernel("hashtable")
def table_handle(node: Node) -> Binding:
    return _handle(node, node["table_id"])


def _handle(node: Node, number: int) -> Binding:
    handle = constant(np.full(node.output.dims, number, np.int32))
    return expansion(node, lambda b, node: handle.with_type(node.output.type))


@kernel("assign_variable")
def assign_variable(node: Node) -> Binding:
    def run(context: Context, handle: Array, value: Array) -> list[Array]:
        context.state[state_key(handle)] = value.copy()  # a view would keep its whole run
        return []

    return Function(run, contextual=True)


@kernel("read_variable")
def read_variable(node: Node) -> Binding:
    def run(context: Context, handle: Array) -> Array:
        require((key := state_key(handle)) in context.state, UNASSIGNED)
        value: Array = context.state[key]
        return value

    return Function(run, contextual=True)


def _listed(keys: Array) -> list[Any]:
    return encoded(keys) if keys.dtype.hasobject else keys.reshape(-1).tolist()


@kernel("hashtable_import")
def import_table(node: Node) -> Binding:
    def run(context: Context, handle: Array, keys: Array, values: Array) -> list[Array]:
        if (key := ("table", handle.item())) not in context.state:
            # Backwards, so that the first of equal keys stays.
            pairs = zip(_listed(keys)[::-1], values.flat[::-1].tolist(), strict=True)
            context.state[key] = (keys.dtype, values.dtype), dict(pairs)
        return []

    return Function(run, contextual=True)


@kernel("hashtable_find")
def find_in_table(node: Node) -> Binding:
    def run(context: Context, handle: Array, keys: Array, default: Array) -> Array:
        require((key := ("table", handle.item())) in context.state, "the table was never filled")
        dtypes, table = context.state[key]
        require(dtypes == (keys.dtype, default.dtype), "the table holds other types than these")
        found = [table.get(key, default.flat[0]) for key in _listed(keys)]
        return np.array(found, default.dtype).reshape(keys.shape)

    return Function(run, contextual=True)


@kernel("hashtable_size")
def table_size(node: Node) -> Binding:
    def run(context: Context, handle: Array) -> Array:
        _, table = context.state.get(("table", handle.item()), (None, {}))
        return np.array([len(table)], np.int64)

    return Function(run, contextual=True)
