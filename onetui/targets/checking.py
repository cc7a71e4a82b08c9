"""Finds out how a model fits a target, from our own table or from the target's own tools."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace

from onetui.ir import Module, Node
from onetui.ir.ethos_u import ETHOS_U_OP, whole_program
from onetui.passes.arena import arena
from onetui.passes.targets import LITERT
from onetui.passes.targets.ethos_u import EthosU
from onetui.passes.targets.target import Target
from onetui.runtime.progress import counting
from onetui.targets.fit import ON_CPU, ON_NPU, Fit, Place, Placement, placed_ops, unsupported
from onetui.targets.vela import VelaFailed, compile_for_npu
from onetui.targets.xnnpack import fit_litert

_ABOUT_ARENA = (
    "These sizes are for TFLite Micro's portable kernels and 64-bit pointers. A 32-bit board needs "
    "less beside the head, and CMSIS-NN adds scratch."
)
_LEFT_ON_CPU = Place(Placement.CPU, "Vela left it on the CPU when it compiled this file")


def check(module: Module, target: Target, stop: threading.Event | None = None) -> Fit:
    """Checks the module as it is. Raises Error if the target needs a tool that is missing."""
    if target is LITERT:
        return fit_litert(module, stop)
    if not isinstance(target, EthosU):
        return _fit_micro(module, target, {}, module)
    if any(node.op == ETHOS_U_OP for node in module.nodes()):
        return _fit_compiled(module, target)
    unwritable = {node for node in module.nodes() if target.format_refusal(node)}
    try:
        compiled = compile_for_npu(module, target.name, unwritable, stop)
    except VelaFailed as failure:
        return Fit(target.name, _fit_micro(module, target, {}, module).ops, str(failure))
    if compiled is None:
        return _fit_micro(module, target, {}, module)
    notes = [f"Vela assumed its default system: {compiled.setup}.", *_npu_notes(compiled.module)]
    return _fit_micro(module, target, compiled.places, compiled.module, notes)


def _fit_compiled(module: Module, target: Target) -> Fit:
    def place(node: Node) -> Place:
        if node.op != ETHOS_U_OP:
            return _LEFT_ON_CPU
        return unsupported(why) if (why := target.refusal(node)) else ON_NPU

    places = {node: place(node) for node in module.nodes()}
    return _fit_micro(module, target, places, module, _npu_notes(module))


def _fit_micro(
    module: Module,
    target: Target,
    proposed: Mapping[Node, Place],
    deployed: Module,
    notes: Sequence[str] = (),
) -> Fit:
    """TFLite Micro must run every op that no NPU takes. `deployed` is the model that it loads."""

    def place(node: Node) -> Place:
        found = proposed.get(node, ON_CPU)
        if found.placement is Placement.CPU and (why := target.refusal(node)):
            return unsupported(f"{why}; {found.reason}" if found.reason else why)
        return found

    ops = placed_ops(
        module, {node: place(node) for node in counting(module.nodes(), "op", module.op_count)}
    )
    fit = Fit(target.name, ops, target.module_refusal(deployed) or "", notes=notes)
    if not fit.runs:
        return fit
    sizes = arena(deployed)
    return replace(
        fit,
        head_bytes=sizes.head_bytes,
        arena_bytes=sizes.total_bytes,
        notes=[_ABOUT_ARENA, *notes],
    )


def _npu_notes(compiled: Module) -> list[str]:
    program = whole_program(compiled)
    return [f"Compiled for {program.npu}, it has {program.sizes}."] if program else []
