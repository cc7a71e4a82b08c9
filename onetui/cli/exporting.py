"""What the commands that write a model print about it."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from onetui.cli.output import say, say_verdict, say_wrapped, verdict_json
from onetui.export.saving import Export
from onetui.passes.engine.history import Step


def checks_json(done: Export) -> list[dict[str, Any]]:
    return [{"check": check.name, **verdict_json(check.verdict)} for check in done.checks]


def say_notices(notices: Iterable[str]) -> None:
    for notice in notices:
        say_wrapped(notice, "note: ", fg="yellow")


def changed_values(broken: Iterable[Step]) -> str:
    return f"{', '.join(dict.fromkeys(step.rule.name for step in broken))} changed values"


def say_export(done: Export, path: Path) -> None:
    width = max(len(check.name) for check in done.checks)
    for check in done.checks:
        say_verdict(f"{check.name:<{width}}  ", check.verdict)
    say_notices(done.notices)
    broken = [step for step, _ in done.broken_steps]
    findings = [changed_values(broken)] if broken else []
    if not done.saved:
        findings.append("nothing was saved (see --force)")
    if findings:
        say("; ".join(findings), fg="red")
    if done.saved:
        say(f"saved {path}")
