from __future__ import annotations

from pathlib import Path

import click

from onetui.cli import options
from onetui.cli.output import say, say_diff, say_json, say_table
from onetui.passes.engine.rule import Pass
from onetui.passes.examples import example_diff
from onetui.passes.presets import PRESETS
from onetui.session.pipeline import Pipeline


@click.command("passes")
@click.argument("names", nargs=-1)
@options.plugins
@options.as_json
def command(names: tuple[str, ...], plugins: tuple[Path, ...], as_json: bool) -> None:
    """List the passes, or show the rules of the named passes, each with an example diff."""
    pipeline = Pipeline(plugins)
    chosen = pipeline.resolve(names) if names else [p for _, p in sorted(pipeline.known.items())]
    if as_json:
        say_json(list(map(_pass_json, chosen)))
    elif names:
        for pass_ in chosen:
            _describe(pass_)
    else:
        rows = ((p.name, " ".join(_presets(p)), _guarantee(p), p.summary) for p in chosen)
        say_table([("pass", "presets", "values", ""), *rows])


def _presets(pass_: Pass) -> list[str]:
    return [preset for preset, names in PRESETS.items() if pass_.name in names]


def _guarantee(pass_: Pass) -> str:
    return "lossy" if pass_.is_lossy else pass_.guarantee


def _describe(pass_: Pass) -> None:
    say(f"{pass_.name}: {pass_.summary}", bold=True)
    for rule in pass_.rules:
        lossy = "lossy: " if rule.is_lossy else ""
        say(f"  {rule} ({lossy}{rule.guarantee})")
        say(f"    {rule.explanation}", dim=True)
        say_diff(example_diff(rule), "    ")
    say()


def _pass_json(pass_: Pass) -> dict[str, object]:
    return {
        "name": pass_.name,
        "summary": pass_.summary,
        "presets": _presets(pass_),
        "numerics": pass_.guarantee,
        "rules": [
            {"name": r.name, "explanation": r.explanation, "example": example_diff(r).splitlines()}
            for r in pass_.rules
        ],
    }
