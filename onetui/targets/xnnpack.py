"""Asks LiteRT which ops it runs, and which of them it delegates to XNNPACK."""

from __future__ import annotations

import itertools
import json
import re
import tempfile
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from onetui.compare.runtimes import missing
from onetui.ir import Error, Graph, Module, Node
from onetui.passes.targets import LITERT
from onetui.runtime.child_process import run_python
from onetui.targets.cutting import cut, partition, with_ids, write_graphs
from onetui.targets.fit import Fit, Place, Placement, placed_ops, unsupported

_NOT_DELEGATED = Place(Placement.CPU, "XNNPACK does not take it; LiteRT gives no reason")
# LiteRT names only the first op that it refuses. The last number is that in the outermost graph.
_REFUSED_OP = re.compile(r"(.*?)Node number (\d+) \([^)]*\) failed to prepare")
_MOST_ATTEMPTS = 32


def fit_litert(module: Module, stop: threading.Event | None) -> Fit:
    if advice := missing(LITERT.name):
        raise Error(advice)
    refused = {node: why for node in module.nodes() if (why := LITERT.refusal(node))}
    roots = {root.id for root in module.roots}
    for _ in range(_MOST_ATTEMPTS):
        # LiteRT only tells about a file's first graph, so each graph gets a file of its own.
        graphs = [cut(graph, refused) for graph in module.graphs.values()]
        graphs = [graph for graph in graphs if graph.nodes]
        answers = dict(zip(graphs, _ask(graphs, stop), strict=True))
        errors = {
            graph: with_ids(answer["error"])
            for graph, answer in answers.items()
            if "error" in answer and graph.id in roots
        }
        if not (found := _refused_ops(errors)):
            break
        refused |= found
    places = dict.fromkeys(module.nodes(), _NOT_DELEGATED) | _delegated(answers)
    places |= {node: unsupported(why) for node, why in refused.items()}
    problem = f"LiteRT refuses the model: {min(errors.values())}" if errors and not found else ""
    notes = ["LiteRT may refuse more ops than these."] if found else []
    return Fit(LITERT.name, placed_ops(module, places), problem, notes=notes)


def _ask(graphs: Sequence[Graph], stop: threading.Event | None) -> list[dict[str, Any]]:
    if not graphs:
        return []
    with tempfile.TemporaryDirectory(prefix="onetui-") as folder:
        models = [Path(folder, f"{number}.tflite") for number in range(len(graphs))]
        for graph, model in zip(graphs, models, strict=True):
            write_graphs([graph], model)
        child = run_python(Path(__file__).with_name("xnnpack_process.py"), *models, stop=stop)
        if child.status > 0:
            raise Error(f"LiteRT cannot be started: {child.last_error}")
        crashed = {"error": f"it crashed ({child.crash})"}
        files = (Path(f"{model}.json") for model in models)
        return [json.loads(file.read_bytes()) if file.exists() else crashed for file in files]


def _refused_ops(errors: Mapping[Graph, str]) -> dict[Node, str]:
    """Returns the ops that LiteRT's errors name. A missing custom op is missing everywhere."""
    refused: dict[Node, str] = {}
    for graph, error in errors.items():
        named = _REFUSED_OP.findall(error)
        if not named or (position := int(named[-1][1])) >= len(graph.nodes):
            continue
        node, cause = graph.nodes[position], named[0][0].strip()
        if "unresolved custom op" in cause and node.op.startswith("custom."):
            same = (other for other in graph.nodes if other.op == node.op)
            refused |= dict.fromkeys(same, "LiteRT lacks this custom op; the app must register it")
        else:
            refused[node] = f"LiteRT cannot prepare it: {cause or 'it gives no reason'}"
    return refused


def _delegated(answers: Mapping[Graph, Mapping[str, Any]]) -> dict[Node, Place]:
    places: dict[Node, Place] = {}
    numbers = itertools.count(1)
    for graph, answer in answers.items():
        for inputs, outputs in answer.get("partitions", ()):
            place = Place(Placement.DELEGATE, partition=next(numbers))
            places |= dict.fromkeys(partition(graph, set(inputs), set(outputs)), place)
    return places
