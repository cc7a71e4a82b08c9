from __future__ import annotations

from pathlib import Path

import click

from onetui import wording
from onetui.cli import options
from onetui.cli.exporting import say_notices
from onetui.cli.output import progress, say, say_json, verdict_json
from onetui.export.extracting import Extract, extract
from onetui.export.reproducing import NO_DIVERGENCE, reproduce
from onetui.ir import Error
from onetui.ir.lookup import find_value
from onetui.runtime.checking.verdict import Outcome
from onetui.session.loaded import LoadedModel
from onetui.session.preparing import prepare
from onetui.settings import Settings


@click.command("extract")
@options.with_settings(comparing=True)
@click.option(
    "--from",
    "starts",
    multiple=True,
    metavar="TENSOR",
    help="Start at this tensor: a name or an id such as %12.  [default: the inputs]",
)
@click.option(
    "--to",
    "ends",
    multiple=True,
    metavar="TENSOR",
    help="End at this tensor.  [default: the outputs]",
)
@click.option(
    "-o",
    "--output",
    type=options.NEW_FILE,
    required=True,
    help="The file to write. Its suffix selects the format.",
)
@options.force
@options.as_json
def command(
    settings: Settings,
    starts: tuple[str, ...],
    ends: tuple[str, ...],
    output: Path,
    force: bool,
    as_json: bool,
) -> int:
    """Save a part of a model as a new model, with the inputs that reach that part.

    With OTHER or --against, write the smallest part that still shows the first divergence, and
    exit with 1 if there is one.
    """
    if settings.compares == bool(starts or ends):
        raise Error("give either --from and --to, or else a second model or --against")
    if output.resolve() in (path.resolve() for path in (settings.model, settings.other) if path):
        raise Error(f"{output}: the extracted part would replace the model")
    with progress() as update:
        loaded = prepare(settings, update).result
        update("Extracting")
        if settings.compares:
            done = reproduce(loaded, output)
        else:
            done = _between(loaded, starts, ends, output, force)
    if as_json:
        say_json(
            {
                "files": list(map(str, done.files if done else ())),
                "ops": done.ops if done else 0,
                "verdict": done and verdict_json(done.verdict),
                "command": done and done.command_line,
                "notices": done.notices if done else [],
            }
        )
    elif done and not done.files:
        say(f"{done.finding} Nothing was saved (see --force).", fg="red")
    elif done:
        say(f"Wrote {', '.join(map(str, done.files))}: {wording.counted(done.ops, 'op')}.")
        say(f"Verified. {done.verdict.detail}" if settings.compares else done.finding)
        say_notices(done.notices)
        say(f"  {done.command_line}", bold=True)
    else:
        say(NO_DIVERGENCE)
    return int(done is not None and done.verdict.outcome is Outcome.DIFFERENT)


def _between(
    loaded: LoadedModel, starts: tuple[str, ...], ends: tuple[str, ...], path: Path, force: bool
) -> Extract:
    module = loaded.module
    graphs = list(module.main.walk())
    values = [value for graph in graphs for value in graph.values.values() if not value.constant]
    aliases = module.aliases
    first, last = (
        list(dict.fromkeys(find_value(values, key, "computed tensor", aliases) for key in keys))
        for keys in (starts, ends)
    )
    graph = next((g for g in graphs if all(v.id in g.values for v in first + last)), None)
    if graph is None:
        raise Error("these tensors are in different graphs")
    return extract(
        module,
        loaded.traces().of(graph.id),
        first,
        last or graph.outputs,
        path,
        loaded.settings,
        force,
    )
