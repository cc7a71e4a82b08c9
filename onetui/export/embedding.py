"""Writes a legal module for its target. A C array also says how to set TFLite Micro up."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from onetui.formats import write_module
from onetui.formats.c_array import MicroSetup, is_c_array
from onetui.ir import Module
from onetui.ir.ethos_u import ETHOS_U_OP
from onetui.passes.targets.ethos_u import EthosU
from onetui.passes.targets.micro import TfliteMicro
from onetui.passes.targets.micro_kernels import resolver_method
from onetui.passes.targets.target import Target


def write_for(target: Target, module: Module, path: Path, *, weights: bool = True) -> list[str]:
    """Returns notices about the file."""
    if not isinstance(target, TfliteMicro):
        return write_module(module, path, weights=weights)
    # TFLite Micro looks for weights only inside the flatbuffer.
    properties = {key: fact for key, fact in module.properties.items() if key != "weights_outside"}
    module = replace(module, properties=properties)
    refusal = next(filter(None, map(target.refusal, module.nodes())), None)
    notices = write_module(module, path, weights=weights, setup_of=None if refusal else _setup)
    if refusal and is_c_array(path):
        notices.append(f"{path.name} has no resolver calls and no arena size: {refusal}")
    is_compiled = any(node.op == ETHOS_U_OP for node in module.nodes())
    if isinstance(target, EthosU) and is_c_array(path) and not is_compiled:
        notices.append(
            "every op will run on the CPU; compile a .tflite with Vela, and convert that"
        )
    return notices


def _setup(module: Module) -> MicroSetup:
    from onetui.passes.arena import arena  # only a C array needs it

    methods = sorted(set(map(resolver_method, module.nodes())))
    return MicroSetup(methods, arena(module).total_bytes)
