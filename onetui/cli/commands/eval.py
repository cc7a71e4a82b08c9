from __future__ import annotations

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from onetui.cli import options
from onetui.cli.output import progress, say, say_json, say_table
from onetui.evaluate.evaluation import Evaluation, ModelScores, evaluate_loaded
from onetui.formats.datasets import DataSet
from onetui.ir import Error
from onetui.session.loaded import LoadedModel
from onetui.session.preparing import prepare
from onetui.session.session import Session
from onetui.settings import Settings
from onetui.wording import counted

_LISTED_SAMPLES = 10


@click.command("eval")
@options.with_settings()
@click.argument("others", metavar="[OTHER]...", type=options.FILE, nargs=-1)
@click.option(
    "--truth",
    type=options.FILE,
    help="A .csv or .tsv with the columns file and label. A label is a class's number or name.",
)
@click.option("--all", "lists_all", is_flag=True, help="List every sample that changed.")
@click.option(
    "--open",
    "opens",
    is_flag=True,
    help="Compare the first two models in the TUI, on the samples that changed.",
)
@options.theme_option
@options.as_json
def command(
    settings: Settings,
    others: tuple[Path, ...],
    truth: Path | None,
    lists_all: bool,
    opens: bool,
    theme: str,
    as_json: bool,
) -> None:
    """Run models over a data set, and report their accuracy and their agreement with the first.

    Labels come from --truth, or from the folders' names if --input holds a folder for each class.
    """
    if opens and not (others and sys.stdin.isatty() and sys.stdout.isatty()):
        raise Error("--open needs a second model and a terminal")
    with progress("Loading") as update:
        models = [prepare(settings, update).result]
        plain = replace(settings, passes=(), plugins=(), branches=(), step=None)
        models += [
            LoadedModel.open(replace(plain, model=path).falling_back_on(settings))
            for path in others
        ]
        found = evaluate_loaded(models, truth, update)
    if as_json:
        say_json({"samples": len(found.samples), "models": list(map(_scores_json, found.models))})
    else:
        _say_scores(found)
        for scores in found.models[1:]:
            _say_changed(scores, None if lists_all else _LISTED_SAMPLES, opens)
    if opens and (changed := found.models[1].changed):
        from onetui.tui.app import OneTui

        data = DataSet(
            (), settings.data.pixels, tuple(found.samples[each.number] for each in changed)
        )
        OneTui(Session(LoadedModel.open(replace(plain, data=data, other=others[0]))), theme).run()


def _say_scores(found: Evaluation) -> None:
    columns = {
        "model": [scores.name for scores in found.models],
        "top-1": ["" if s.top1 is None else f"{s.top1:.1%}" for s in found.models],
        "top-5": ["" if s.top5 is None else f"{s.top5:.1%}" for s in found.models],
        "agreement": [s.quality.agreement_text if s.quality else "" for s in found.models],
        "SQNR": [s.quality.sqnr_text if s.quality else "" for s in found.models],
    }
    shown = [(heading, *cells) for heading, cells in columns.items() if any(cells)]
    say_table(list(zip(*shown, strict=True)), right=range(1, len(shown)))
    samples, preprocessing = counted(len(found.samples), "sample"), found.models[0].preprocessing
    if all(scores.preprocessing == preprocessing for scores in found.models):
        say(f"{samples}, {preprocessing}" if preprocessing else samples)
    else:
        say(samples)
        for scores in found.models:
            say(f"{scores.name}: {scores.preprocessing}", dim=True)
    if len(shown) == 1 and len(found.models) == 1:
        say("give --truth or a second model to get scores", fg="yellow")


def _say_changed(scores: ModelScores, limit: int | None, opens: bool) -> None:
    if not scores.quality:
        say(f"the outputs of {scores.name} do not correspond to the first model's", fg="yellow")
    if not scores.changed:
        return
    say()
    say(f"{scores.name} decides otherwise on {counted(len(scores.changed), 'sample')}:", bold=True)
    for sample in scores.changed[:limit]:
        change = f"  {sample.before} → {sample.after}" if sample.before and sample.after else ""
        say(f"  {sample.name}{change}{f'  (true: {sample.truth})' if sample.truth else ''}")
    hints = ["--all lists them all"] if limit and len(scores.changed) > limit else []
    if not opens:
        hints.append("--open shows them in the TUI")
    if hints:
        say(f"  {'; '.join(hints)}", dim=True)


def _scores_json(scores: ModelScores) -> dict[str, Any]:
    return {
        "name": scores.name,
        "top1": scores.top1,
        "top5": scores.top5,
        "agreement": scores.agreement,
        "sqnr_db": scores.sqnr_db,
        "changed": [sample._asdict() for sample in scores.changed],
    }
