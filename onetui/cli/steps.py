"""What the commands that run passes print about each step."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from onetui.cli.output import say, say_diff, say_verdict, verdict_json
from onetui.passes.engine.history import Step
from onetui.runtime.checking.verdict import Verdict


def say_step(number: int, step: Step, verdict: Verdict) -> None:
    lossy = " (lossy)" if step.rule.is_lossy else ""
    say(f"{number}. {step.pass_name} › {step.rule}{lossy}", bold=True)
    say(f"  {step.rule.explanation}", dim=True)
    say_diff(step.diff, "  ")
    say_verdict("  ", verdict)
    say()


def steps_json(checked: Iterable[tuple[Step, Verdict]]) -> list[dict[str, Any]]:
    return [
        {
            "pass": step.pass_name,
            "rule": step.rule.name,
            "numerics": step.rule.guarantee,
            "diff": step.diff.splitlines(),
            "verdict": verdict_json(verdict),
        }
        for step, verdict in checked
    ]
