from __future__ import annotations

from typing import Any

import click

from onetui.cli import options
from onetui.cli.output import progress, say_json, value_json
from onetui.formats.diagrams import dot_lines, mermaid_lines
from onetui.ir import Graph, Node
from onetui.ir.text.literals import attribute
from onetui.model import Model
from onetui.runtime.problems import graph_problems
from onetui.session.preparing import prepare
from onetui.settings import Settings

_DIAGRAMS = {"dot": dot_lines, "mermaid": mermaid_lines}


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
@options.as_json
def command(settings: Settings, weights: bool, form: str, as_json: bool) -> None:
    """Print a model's IR. Ops that are invalid or cannot run have a comment."""
    with progress() as update:
        model = Model(prepare(settings, update).result.module)
    if as_json:
        say_json({"graphs": list(map(_graph_json, model.module.graphs.values()))})
    elif form in _DIAGRAMS:
        click.echo("\n".join(_DIAGRAMS[form](model.module)))
    else:
        click.echo(model.text(weights=weights), nl=False)


def _graph_json(graph: Graph) -> dict[str, Any]:
    problems = graph_problems(graph)
    return {
        "id": f"@{graph.id}",
        "name": graph.name,
        "inputs": list(map(str, graph.inputs)),
        "outputs": list(map(str, graph.outputs)),
        "tensors": list(map(value_json, graph.values.values())),
        "nodes": [_node_json(node, problems.get(node)) for node in graph.nodes],
    }


def _node_json(node: Node, problem: str | None) -> dict[str, Any]:
    return {
        "op": node.op,
        "inputs": [value and str(value) for value in node.inputs],
        "outputs": list(map(str, node.outputs)),
        "attributes": {name: _attribute_json(value) for name, value in node.attrs.items()},
        "problem": problem,
    }


def _attribute_json(value: object) -> object:
    if isinstance(value, tuple):
        return list(map(_attribute_json, value))
    return value if isinstance(value, int | float | str) else attribute(value, weights=False)
