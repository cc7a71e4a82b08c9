"""Describes the op that Arm's Vela compiler makes for an Ethos-U NPU."""

from __future__ import annotations

import struct
from typing import NamedTuple

from onetui.ir.graph import Node
from onetui.ir.module import Module

ETHOS_U_OP = "custom.ethos-u"
# A command stream starts with a tag, the driver's action "configure", and the configuration.
_HEADER = struct.Struct("<4sB3xI")
_TAG, _CONFIGURE = b"COP1", 1
_PRODUCTS = {0: "u55", 1: "u65", 2: "u85"}


class NpuProgram(NamedTuple):
    configuration: str | None  # such as ethos-u55-128; None if the commands do not say
    command_bytes: int
    weight_bytes: int
    scratch_bytes: int
    fast_scratch_bytes: int  # 0 if the NPU has no memory of its own

    @property
    def npu(self) -> str:
        return self.configuration or "an Ethos-U"

    @property
    def sizes(self) -> str:
        fast = f" + {self.fast_scratch_bytes:,} B fast" if self.fast_scratch_bytes else ""
        return (
            f"{self.scratch_bytes:,} B scratch{fast}, {self.weight_bytes:,} B weights, "
            f"{self.command_bytes:,} B commands"
        )


def npu_program(node: Node) -> NpuProgram | None:
    """Returns what a compiled op holds, or None for any other op."""
    parts = node.operands[:4]
    if node.op != ETHOS_U_OP or len(parts) < 4 or not all(v.type.is_static for v in parts):
        return None
    commands, weights, scratch, fast_scratch = parts
    start = commands.array.reshape(-1)[: _HEADER.size].tobytes() if commands.constant else b""
    return NpuProgram(
        configuration=_configuration(start),
        command_bytes=commands.type.size,
        weight_bytes=weights.type.size,
        scratch_bytes=scratch.type.size,
        fast_scratch_bytes=0 if fast_scratch.id == scratch.id else fast_scratch.type.size,
    )


def whole_program(module: Module) -> NpuProgram | None:
    """Returns the sum of a module's compiled ops, which share their weights and their scratch."""
    programs = [program for node in module.nodes() if (program := npu_program(node))]
    if not programs:
        return None
    return programs[0]._replace(command_bytes=sum(each.command_bytes for each in programs))


def _configuration(start: bytes) -> str | None:
    if len(start) < _HEADER.size:
        return None
    tag, action, word = _HEADER.unpack_from(start)
    product, macs_per_cycle = _PRODUCTS.get(word >> 28), 1 << (word & 15)
    if (tag, action) != (_TAG, _CONFIGURE) or product is None:
        return None
    return f"ethos-{product}-{macs_per_cycle}"
