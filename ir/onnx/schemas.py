"""Op names, opsets and ONNX's own description of each operator."""

from __future__ import annotations

import functools

from onnx import defs

from onetui.ir.errors import require
from onetui.ir.graph import Node

PREFIX = "onnx."
# A call of a function that the model defines. Its attribute FUNCTION is the body.
CALL_PREFIX = "onnx.function."
FUNCTION = "function"
# How many of a node's last operands are values that its graphs read from around them.
CAPTURES = "captures"
# ONNX Runtime takes these ops in any opset, also before the one that defines them.
_FIRST_DEFINED = {"LayerNormalization": 17, "MeanVarianceNormalization": 9, "ThresholdedRelu": 10}


def op_name(domain: str, op_type: str) -> str:
    return f"{PREFIX}{domain}.{op_type}" if domain else PREFIX + op_type


def domain_and_type(op: str) -> tuple[str, str]:
    domain, _, op_type = op.removeprefix(CALL_PREFIX).removeprefix(PREFIX).rpartition(".")
    return domain, op_type


@functools.cache
def newest_opset(domain: str) -> int:
    known = defs.C.schema_version_map().get(domain)
    return known[1] if known else 1


def opset(node: Node) -> int:
    """A node that was not read from a file belongs to the newest opset."""
    return node.version or newest_opset(domain_and_type(node.op)[0])


@functools.cache
def find_schema(op: str, version: int | None = None) -> defs.OpSchema | None:
    if op.startswith(CALL_PREFIX):
        return None
    domain, op_type = domain_and_type(op)
    version = version or newest_opset(domain)
    if not domain:
        version = max(version, _FIRST_DEFINED.get(op_type, 0))
    try:
        return defs.get_schema(op_type, version, domain)
    except (defs.SchemaError, TypeError):
        return None


def own_inputs(node: Node) -> int:
    """How many operands the node has in ONNX, where captured values are not listed."""
    if CAPTURES not in node.attrs:
        return len(node.inputs)
    captures = node.attrs[CAPTURES]
    fits = isinstance(captures, int) and 0 <= captures <= len(node.inputs)
    require(fits, f"{CAPTURES} must count some of its operands")
    return len(node.inputs) - int(captures)
