from __future__ import annotations

from typing import Any

import click

from onetui.cli import options
from onetui.cli.output import progress, say_json, value_json
from onetui.formats.diagrams import dot_lines, mermaid_lines
from onetui.hierarchy.listing import outline_lines
from onetui.hierarchy.outline import Block, outline
from onetui.hierarchy.totals import RunningTotals
from onetui.ir import Error, Graph, Node, custom_options
from onetui.ir.scopes import Scope, scope_name, scopes_of, source_of
from onetui.ir.text.literals import attribute, printable
from onetui.model import Model
from onetui.profile.timing import profile
from onetui.runtime.problems import graph_problems
from onetui.session.preparing import Prepared, prepare
from onetui.settings import Settings

_DIAGRAMS = {"dot": dot_lines, "mermaid": mermaid_lines}
_TIMING = 0.1  # seconds


@click.command("dump")
@options.with_settings()
@click.option("--weights", is_flag=True, help="Include the weights, as a saved .ir file does.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["ir", *_DIAGRAMS]),
    default="ir",
    help="The IR, or a diagram for Graphviz or Mermaid.",
)
@click.option(
    "--depth",
    type=click.IntRange(min=1),
    metavar="N",
    help="Fold the ops by scope, to this many levels, with each block's totals.",
)
@options.as_json
def command(settings: Settings, weights: bool, form: str, depth: int | None, as_json: bool) -> None:
    """Print a model's IR. Ops that are invalid or cannot run have a comment."""
    if depth and (weights or form != "ir"):
        raise click.UsageError("--depth cannot be combined with --weights or a diagram")
    with progress() as update:
        prepared = prepare(settings, update)
        model = Model(prepared.result.module)
    graphs = model.module.graphs.values()
    if as_json:
        say_json({"graphs": [_graph_json(graph, depth) for graph in graphs]})
    elif depth:
        for graph in sorted(graphs, key=lambda graph: graph is not model.module.main):
            click.echo(printable(f"graph @{graph.id} {graph.name}".rstrip()))
            click.echo("\n".join(outline_lines(outline(graph), _totals(graph, prepared), depth)))
    elif form in _DIAGRAMS:
        click.echo("\n".join(_DIAGRAMS[form](model.module)))
    else:
        click.echo(model.text(weights=weights), nl=False)


def _totals(graph: Graph, prepared: Prepared) -> RunningTotals:
    """Times the main graph, if it runs."""
    totals, result = RunningTotals.of(graph), prepared.result
    if graph is not result.module.main:
        return totals
    try:
        arithmetic = result.settings.arithmetic
        return totals.timed(profile(graph, result.arrays, _TIMING, arithmetic=arithmetic))
    except Error:
        return totals


def _graph_json(graph: Graph, depth: int | None) -> dict[str, Any]:
    problems = graph_problems(graph)
    scopes = scopes_of(graph.nodes)
    found = {
        "id": f"@{graph.id}",
        "name": graph.name,
        "inputs": list(map(str, graph.inputs)),
        "outputs": list(map(str, graph.outputs)),
        "tensors": list(map(value_json, graph.values.values())),
        "nodes": [
            _node_json(node, scope, problems.get(node))
            for node, scope in zip(graph.nodes, scopes, strict=True)
        ],
    }
    if depth:
        return found | {"blocks": _blocks_json(outline(graph), RunningTotals.of(graph), depth)}
    return found


def _blocks_json(parent: Block, totals: RunningTotals, levels: int) -> list[dict[str, Any]]:
    return [
        {
            "scope": block.name,
            "first_node": block.ops.start,
            "ops": len(block.ops),
            "parameters": totals.parameters_in(block.ops),
            "same_as": block.copies[0].name if block.copies else None,
            "blocks": _blocks_json(block, totals, levels - 1) if levels > 1 else [],
        }
        for block in parent.children
    ]


def _node_json(node: Node, scope: Scope, problem: str | None) -> dict[str, Any]:
    return {
        "op": node.op,
        "inputs": [value and str(value) for value in node.inputs],
        "outputs": list(map(str, node.outputs)),
        "attributes": {name: _attribute_json(value) for name, value in node.attrs.items()},
        "options": _options_json(node),
        "problem": problem,
        "scope": scope_name(scope),
        "source": source_of(node) or None,
    }


def _options_json(node: Node) -> object:
    data = next((node.attrs[key] for key in custom_options.ATTRIBUTES if key in node.attrs), None)
    values = custom_options.option_values(node.op, data) if isinstance(data, bytes) else None
    return _attribute_json(values)


def _attribute_json(value: object) -> object:
    if value is None:
        return None
    if isinstance(value, dict):
        return {key: _attribute_json(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return list(map(_attribute_json, value))
    return value if isinstance(value, int | float | str) else attribute(value, weights=False)
