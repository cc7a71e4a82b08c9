"""What `run` does with chosen tensors: print them, explain them and save them."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from onetui.cli.output import say, say_table, value_json
from onetui.formats.arrays import unique_labels, write_array, write_arrays
from onetui.ir import Array, Error, Graph, Module, Value
from onetui.ir.text import literals
from onetui.runtime.arithmetic.breakdown import format_exactly
from onetui.runtime.run import Run
from onetui.runtime.tracing.trace import ModuleTrace
from onetui.tensors import explaining
from onetui.tensors.element import LayerBreakdown
from onetui.tensors.regions import Tensor
from onetui.tensors.viewpoint import parse_index, parse_region
from onetui.tui.tensors.viewed import computed_values


class Answer(NamedTuple):
    json: dict[str, Any]
    heading: str
    table: list[list[str]]
    closing: str = ""

    def say(self) -> None:
        say(self.heading, bold=True)
        if self.table and len(self.table[0]) > 1:
            say_table(self.table)
        else:
            for (line,) in self.table:
                say(line)
        if self.closing:
            say(self.closing)


def _chosen(module: Module, text: str) -> tuple[Value, str]:
    """Returns the tensor that `text` names, and the index in brackets after the name."""
    values = module.main.values.values()
    name, bracket, rest = text.rpartition("[")
    if bracket and text.endswith("]") and all(value.name != text for value in values):
        return module.find_tensor(name), bracket + rest
    return module.find_tensor(text), ""


def listed(array: Array) -> Any:
    """Converts an array for JSON: a complex number becomes a pair, and bytes become text."""
    if array.dtype.kind == "c":
        return np.stack([array.real, array.imag], -1).tolist()
    if array.dtype.hasobject:
        text = [x.decode(errors="replace") if isinstance(x, bytes) else x for x in array.flat]
        return np.array(text, object).reshape(array.shape).tolist()
    return array.tolist()


def printed(module: Module, run: Run, text: str) -> Answer:
    value, brackets = _chosen(module, text)
    tensor = Tensor(run[f"%{value.id}"], value.type)
    region = parse_region(brackets, tensor.array.shape)
    stored = tensor.stored(region)
    json = value_json(value, value.type.with_shape(stored.shape)) | {"elements": listed(stored)}
    if tensor.quant:
        json["real"] = tensor.real(region).tolist()
    rows = np.atleast_1d(stored.squeeze())
    lines = [[literals.elements(rows[index])] for index in np.ndindex(rows.shape[:-1])]
    heading = f"elements of {value}{brackets}"
    if tensor.quant:
        heading += ", as stored"
    return Answer(json, heading, lines)


def explained(traces: ModuleTrace, text: str) -> Answer:
    value, brackets = _chosen(traces.module, text)
    trace = traces.of(traces.module.main.id)
    element = LayerBreakdown(trace, value).element(parse_index(brackets, trace.tensor(value).shape))
    json = {
        "tensor": str(value),
        "name": value.name,
        "op": element.op,
        "index": element.index,
        "inputs": element.inputs.tolist(),
        "input_zero_point": element.input_zero,
        "weights": (element.weights + element.weight_zero).tolist(),
        "weight_zero_point": element.weight_zero,
        "steps": [{"name": s.name, "working": s.formula, "value": s.value} for s in element.steps],
        "stored": element.stored,
        "agrees": element.agrees,
        "notes": element.notes,
    }
    steps = ([s.name, s.formula, format_exactly(s.value), s.remark] for s in element.steps)
    heading = " ".join((explaining.element_formula(element), *element.notes))
    table = [["step", "calculation", "value", ""], *steps]
    return Answer(json, heading, table, explaining.element_verdict(element))


def save(graph: Graph, run: Run, path: Path, chosen: list[Value]) -> list[str]:
    """Saves tensors and returns their names. By default, `.npy` gets the output and `.npz` all."""
    if path.suffix.lower() != ".npy":
        values = unique_labels(chosen) or computed_values(graph)
        write_arrays(path, ((name, run[f"%{value.id}"]) for name, value in values.items()))
        return list(values)
    if len(some := chosen or graph.outputs) != 1:
        raise Error(f"{path}: an .npy holds one tensor; choose it with --show, or save an .npz")
    write_array(path, some[0].label, run[f"%{some[0].id}"])
    return [some[0].label]
