"""The targets with an Arm Ethos-U NPU. TFLite Micro runs the ops that Vela leaves on the CPU."""

from __future__ import annotations

from onetui.ir import Node
from onetui.ir.ethos_u import ETHOS_U_OP, npu_program
from onetui.passes.targets.micro import TfliteMicro

_MACS_PER_CYCLE = {"u55": (32, 64, 128, 256), "u65": (256, 512), "u85": (128, 256, 512, 1024, 2048)}


class EthosU(TfliteMicro):
    """Its refusals are those of the CPU, since only Vela knows what the NPU takes."""

    def __init__(self, configuration: str) -> None:
        self.name = configuration

    def runtime_refusal(self, node: Node) -> str | None:
        if node.op != ETHOS_U_OP:
            return super().runtime_refusal(node)
        program = npu_program(node)
        if program is None or program.configuration is None:
            return "it does not hold an Ethos-U's command stream"
        if program.configuration != self.name:
            return f"it was compiled for {program.configuration}"
        return None


_NAMES = [f"ethos-{product}-{macs}" for product, sizes in _MACS_PER_CYCLE.items() for macs in sizes]
ETHOS_U = {name: EthosU(name) for name in _NAMES}
