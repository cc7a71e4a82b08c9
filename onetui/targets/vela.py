"""Compiles a model with Arm's Vela, and reads from the result where each op runs."""

from __future__ import annotations

import re
import tempfile
import threading
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from onetui.formats import read_module
from onetui.ir import Error, Module, Node
from onetui.ir.ethos_u import ETHOS_U_OP
from onetui.runtime import oracles
from onetui.runtime.child_process import Finished, run_python
from onetui.targets.cutting import cut, tensor_name, with_ids, write_graphs
from onetui.targets.fit import ON_NPU, Place, Placement

# Vela names an op by its first result, with a suffix if it has split the op.
_REASON = re.compile(
    r"^Warning \([^)]*\) operator: *(\w+), ofm: *'([^']*)'\nReason: *(.+(?:\n(?!Warning).+)*)", re.M
)
_SETUP = re.compile(r"^(?:System configuration|Memory mode) +(\S+)$", re.M)


class VelaFailed(Error):
    """Vela was started, but did not compile the model."""


class Compiled(NamedTuple):
    module: Module
    places: Mapping[Node, Place]  # of the ops of the original that Vela was given
    setup: str  # the system configuration and the memory mode


def compile_for_npu(
    module: Module, configuration: str, left_out: Collection[Node], stop: threading.Event | None
) -> Compiled | None:
    """Compiles all ops but those `left_out`. Returns None if no op remains."""
    if not oracles.is_installed("ethosu"):
        raise Error(f"{configuration} needs Vela; to get it, run: pip install ethos-u-vela")
    roots = [graph for root in module.roots if (graph := cut(root, left_out)).nodes]
    if not roots:
        return None
    with tempfile.TemporaryDirectory(prefix="onetui-") as folder:
        write_graphs(roots, model := Path(folder, "model.tflite"))
        flags = ("--accelerator-config", configuration, "--output-dir", folder)
        child = run_python("-m", "ethosu.vela", model, *flags, stop=stop)
        if not (result := Path(folder, "model_vela.tflite")).exists():
            raise VelaFailed(f"Vela cannot compile the model: {_failure(child)}")
        compiled = read_module(result)
    places = _places(Module(tuple(roots)), compiled, child.output)
    return Compiled(compiled, places, ", ".join(_SETUP.findall(child.output)))


def _failure(child: Finished) -> str:
    if child.crash:
        return f"it crashed ({child.crash})"
    cause = f"{child.output}\n{child.errors}".rpartition("Error: ")
    return with_ids(cause[2] if cause[1] else child.last_error)[:400] or "it gives no reason"


def _places(given: Module, compiled: Module, log: str) -> dict[Node, Place]:
    """An op is on the CPU if the compiled file still has it. The log only gives the reasons."""
    on_cpu = [node for node in compiled.nodes() if node.op != ETHOS_U_OP]
    kept = {(node.op, node.output.name if node.outputs else None) for node in on_cpu}
    by_result, by_op = {}, {}
    for op, result, text in _REASON.findall(log):
        cause = with_ids(". ".join(text.splitlines()))
        by_result[result.partition("_")[0]] = by_op[op.lower()] = cause

    def place(node: Node) -> Place:
        name = tensor_name(node.output) if node.outputs else None
        if (node.op, name) not in kept:
            return ON_NPU
        reason = by_result.get(name) if name else by_op.get(node.op)
        return Place(Placement.CPU, f"Vela: {reason}" if reason else "Vela gives no reason")

    return {node: place(node) for node in given.nodes()}
