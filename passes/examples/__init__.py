"""A small model for each rule that the rule fires on: `<rule name>.ir` in this folder."""

from __future__ import annotations

from pathlib import Path

from onetui.ir import Module
from onetui.ir.text import parse
from onetui.passes.engine.history import RewriteHistory
from onetui.passes.engine.rule import Pass, Rule


def example_text(rule: Rule) -> str | None:
    path = Path(__file__).with_name(f"{rule.name}.ir")
    return path.read_text(encoding="utf-8") if path.exists() else None


def example(rule: Rule) -> Module | None:
    """Returns a built-in rule's example model, before the rule is applied."""
    text = example_text(rule)
    return parse(text) if text else None


def example_diff(rule: Rule) -> str:
    """Returns the diff that the rule makes on its example, or "" if it has no example."""
    module = example(rule)
    steps = RewriteHistory(module, [Pass.of(rule)]).steps if module else []
    return next((step.diff for step in steps if step.rule is rule), "")
