from __future__ import annotations

from pathlib import Path

import click

from onetui.cli import options
from onetui.cli.output import progress, say, say_json
from onetui.cli.report import page
from onetui.cli.report.comparison import comparison_data
from onetui.cli.report.timeline import timeline
from onetui.formats.files import write_text
from onetui.session.comparer import comparison_of
from onetui.session.preparing import prepare
from onetui.settings import Settings


@click.command("report")
@options.with_settings("O1", comparing=True)
@click.option(
    "-o",
    "--output",
    type=options.NEW_FILE,
    help="The file to write.  [default: MODEL's name, .html]",
)
@options.as_json
def command(settings: Settings, output: Path | None, as_json: bool) -> None:
    """Write an offline HTML report that steps through the passes.

    With OTHER or --against, the report also includes the comparison.
    """
    output = output or Path(f"{settings.model.stem}.html")
    if output.suffix.lower() not in (".html", ".htm"):
        raise click.BadParameter("its name must end in .html", param_hint="--output")
    with progress() as update:
        prepared = prepare(settings, update)
        loaded, history = prepared.loaded, prepared.history
        comparison = comparison_of(loaded, None, update) if settings.compares else None
        update("Checking rewrites and drawing tensors")
        data = timeline(loaded, history, comparison)
        if comparison:
            data["comparison"] = comparison_data(comparison)
    write_text(output, page(data))
    if as_json:
        say_json({"saved": str(output), "rewrites": len(history.steps)})
    else:
        say(f"saved {output}")
