"""Converts between a tensor's quantization table and a Quantization."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from onetui.formats.tflite.schema import Schema, Table
from onetui.ir import Array, DType, Error, Quantization, Value

_MX_TYPES = (DType.MXFP4, DType.MXINT8)
_MX_BLOCK = 32  # fixed by the microscaling formats, whose scales lie among the elements


def to_quantization(
    tensor: Table, array_of: Callable[[int], Array], lost: set[str]
) -> Quantization | None:
    """Returns a tensor's quantization, and adds any unsupported part to `lost`.

    `array_of` reads another tensor of the subgraph.
    """
    table = tensor["quantization"]
    if table is None:
        return None
    scales, zeros, low, high = (table[name] or () for name in ("scale", "zero_point", "min", "max"))
    union: tuple[str, Table] = table["details"] or ("", {})
    kind, details = union
    if kind == "MXQuantization":
        return Quantization(axis=details["axis"], block=_MX_BLOCK, minimum=low, maximum=high)
    if kind == "BlockwiseQuantization" and (found := _blocks(details, tensor["shape"] or ())):
        axis, block, count = found
        scales = array_of(details["scales"])
        zeros = array_of(details["zero_points"]) if details["zero_points"] >= 0 else None
        if scales.size != count or (zeros is not None and zeros.size not in (1, count)):
            raise ValueError(f"{tensor['name']} has {scales.size} scales for {count} blocks")
        return Quantization(scales, zeros, axis, block, low, high)
    if kind or table["details_type"]:
        # The details override the scales, so using those would give wrong numbers.
        lost.add(f"{kind or 'the quantization'} of {tensor['name']}")
        return None
    if not (scales or zeros or low or high):
        return None
    return Quantization(scales, zeros, table["quantized_dimension"], minimum=low, maximum=high)


def _blocks(details: Table, shape: tuple[int, ...]) -> tuple[int, int, int] | None:
    """Returns the axis, block size and number of blocks, or None if blocks span several axes."""
    block = details.get("block_shape") or (*[1] * (len(shape) - 1), details["block_size"])
    if len(block) != len(shape) or min(block) < 1:
        raise ValueError(f"blocks of {list(block)} do not fit the shape {list(shape)}")
    *others, axis = [axis for axis, size in enumerate(block) if size > 1] or [len(shape) - 1]
    count = math.prod(-(-size // length) for size, length in zip(shape, block, strict=True))
    return None if others else (axis, block[axis], count)


def to_table(schema: Schema, value: Value, add_tensor: Callable[[Array, str], int]) -> Table | None:
    """`add_tensor` puts a named constant into the subgraph and returns its index."""
    quant = value.type.quant
    if quant is None:
        return None
    vectors = {"min": quant.minimum, "max": quant.maximum}
    table: Table = {}
    if not quant.block:
        vectors |= {"scale": quant.scales, "zero_point": quant.zero_points}
        table["quantized_dimension"] = quant.axis
    elif value.dtype in _MX_TYPES:
        table["details"] = "MXQuantization", {"axis": quant.axis}
    else:
        table["details"] = "BlockwiseQuantization", _blockwise(schema, value, quant, add_tensor)
    return table | {name: vector for name, vector in vectors.items() if vector.size}


def _blockwise(
    schema: Schema, value: Value, quant: Quantization, add_tensor: Callable[[Array, str], int]
) -> Table:
    dims = value.type.default_dims
    block = [1] * len(dims)
    if dims and -len(dims) <= quant.axis < len(dims):
        block[quant.axis] = quant.block
    shape = [-(-size // length) for size, length in zip(dims, block, strict=True)]
    if quant.block not in block or math.prod(shape) != quant.scales.size:
        raise Error(f"the {quant.scales.size} scales of {value} do not fit its blocks")
    if quant.zero_points.size not in (0, 1, quant.scales.size):
        raise Error(f"the {quant.zero_points.size} zero points of {value} do not fit its blocks")
    if block[-1] == quant.block:
        table: Table = {"block_size": quant.block}
    elif "block_shape" in schema.defaults("BlockwiseQuantization"):
        table = {"block_shape": block}
    else:
        raise Error(f"{value}: .{schema.name} holds quantization blocks only along the last axis")
    # Runtimes expect float16 scales, but a scale is never rounded for them.
    with np.errstate(over="ignore"):
        halves = quant.scales.astype(np.float16)
    scales = halves if np.array_equal(halves, quant.scales) else quant.scales
    table |= {"scales": add_tensor(scales.reshape(shape), "scales"), "zero_points": -1}
    if quant.zero_points.any():
        zeros = np.broadcast_to(quant.zero_points, scales.shape).astype(np.int32)
        table["zero_points"] = add_tensor(zeros.reshape(shape), "zero_points")
    return table
