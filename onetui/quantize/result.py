"""A quantized model with what is known about it: its plan, its quality, and each layer's facts."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from onetui.ir import Value
from onetui.passes.engine.history import RewriteHistory
from onetui.passes.left_in_float import FloatOp
from onetui.passes.quantize.assignment import Assignment, computes_floats
from onetui.passes.quantize.calibrating import Calibrator
from onetui.passes.quantize.plan import Plan
from onetui.quantize.plan_file import save_plan
from onetui.quantize.searching import Search
from onetui.runtime.checking.quality import Quality


@dataclass(frozen=True)
class Quantized:
    history: RewriteHistory
    start: int  # the number of steps before the quantizer's first
    assignments: Mapping[int, Assignment]  # by graph id
    calibrator: Calibrator
    search: Search | None

    def is_part_of(self, history: RewriteHistory) -> bool:
        own, others = self.history.rewrites, history.rewrites
        return len(others) >= len(own) and others[len(own) - 1] is own[-1]

    def measured(self) -> Quantized:
        """Measures the passes now, so that reading `qualities` takes no time later."""
        _ = self.qualities
        return self

    @property
    def assignment(self) -> Assignment:
        """That of the main graph."""
        return self.assignments[self.history.module.main.id]

    @property
    def plan(self) -> Plan:
        return self.assignment.plan

    @functools.cached_property
    def qualities(self) -> Mapping[int, Quality]:
        """The outputs' quality on the held-out samples, by the step at which each pass ends."""
        if not self.calibrator.samples:
            return {}
        found = {}
        for stage in self.history.stages:
            if stage.end > self.start:
                graph = self.history.module_at(stage.end).main
                found[stage.end] = self.calibrator.quality_of(
                    graph, f"Measuring {stage.pass_.name}"
                )
        return found

    @property
    def quality(self) -> Quality | None:
        return self.qualities.get(len(self.history.steps))

    @property
    def left_in_float(self) -> list[FloatOp]:
        """The ops that compute in float although the scheme asks for more."""
        found = []
        for graph in self.history.module.graphs.values():
            if assignment := self.assignments.get(graph.id):
                keyed = ((node, assignment.key_of(node)) for node in assignment.graph.nodes)
                found += [
                    FloatOp(n, assignment.reasons[key])
                    for n, key in keyed
                    if key in assignment.reasons
                ]
            else:
                reason = "only the main graph is calibrated"
                found += [FloatOp(node, reason) for node in graph.nodes if computes_floats(node)]
        return found

    def save_plan(self, path: Path) -> None:
        save_plan(self.plan, self.history.loaded, path)

    def float_tensor(self, value: Value) -> Value | None:
        """Returns the tensor of the float graph that a tensor of any of the steps stands for."""
        return self._float_tensors.get(value.id)

    @functools.cached_property
    def _float_tensors(self) -> Mapping[int, Value]:
        found = {
            id: value for id, value in self.assignment.graph.values.items() if not value.constant
        }
        for rewritten in self.history.rewrites[self.start :]:
            root = rewritten.change.root
            for node in rewritten.change.built:
                is_conversion = node.op in ("quantize", "dequantize")
                for old, new in zip(
                    node.operands if is_conversion else root.outputs, node.outputs, strict=False
                ):
                    if old.id in found:
                        found.setdefault(new.id, found[old.id])
        return found
