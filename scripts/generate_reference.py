"""Writes what follows from the declarations: the op API's stub and three pages of the docs.

./dev python scripts/generate_reference.py     (a test fails while they are out of date)
"""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

from onetui.ir.declaration import OpDecl, core_ops
from onetui.ops import functions, reference
from onetui.passes.catalogue import passes, rules
from onetui.passes.examples import example_diff
from onetui.passes.presets import LEFT_OUT, PRESETS
from onetui.tui.compare.page import COMPARE_KEYS
from onetui.tui.graph.page import GRAPH_KEYS
from onetui.tui.keys import main_keys
from onetui.tui.outputs.page import OUTPUTS_KEYS
from onetui.tui.profile.page import PROFILE_KEYS
from onetui.tui.quantize.page import LAYER_KEYS
from onetui.tui.tensors.keys import VIEWER_KEYS

ROOT = Path(__file__).resolve().parent.parent
NOTICE = "Written by scripts/generate_reference.py; do not edit."

_STUB_HEAD = f"""# {NOTICE}
# ruff: noqa
# fmt: off
# A Value is never an ArrayLike, though a subclass could be.
# mypy: disable-error-code="overload-overlap"
from collections.abc import Sequence
from typing import Any, Literal, overload

from numpy.typing import ArrayLike, DTypeLike

from onetui.ir import Array, DType, Quantization, Value
from onetui.model import Model
from onetui.ops.graphs import GraphBuilder as GraphBuilder, constant as constant, graph as graph, name_scope as name_scope
"""  # noqa: E501


class _Source(str):
    __repr__ = str.__str__


def _definition(decl: OpDecl, operand: str, result: str) -> str:
    signature = functions.signature(decl, operand, result)
    parameters = [
        p.replace(
            annotation=_Source(p.annotation),
            default=p.empty if p.default is p.empty else _Source("..."),
        )
        for p in signature.parameters.values()
    ]
    annotated = inspect.Signature(
        parameters, return_annotation=_Source(signature.return_annotation)
    )
    return f"def {functions.function_name(decl)}{annotated}:"


def stub() -> Iterator[str]:
    yield _STUB_HEAD
    for _, decl in sorted(core_ops().items()):
        forms = [("Value | ArrayLike", "Value")]
        if decl.operands:
            forms.insert(0, ("ArrayLike", "Array"))
        text = functions.documentation(decl).replace("\n\n", "\\n\\n")
        for operand, result in forms:
            if len(forms) > 1:
                yield "@overload"
            yield _definition(decl, operand, result)
            yield f'    """{text} """' if text.endswith('"') else f'    """{text}"""'


def _table(heading: str, rows: Iterable[Iterable[str]]) -> Iterator[str]:
    yield f"\n| {heading} |"
    yield "|" + "---|" * (heading.count("|") + 1)
    for row in rows:
        yield "| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |"


def _code(words: Iterable[str]) -> str:
    return ", ".join(f"`{word}`" for word in words)


def ops_page() -> Iterator[str]:
    yield f"# Ops\n\n<!-- {NOTICE} -->\n"
    yield "The core ops. `onetui ops NAME` prints one, and `onetui.ops` has a function for each."
    yield "`?` marks an optional operand. An attribute shows its default, then other choices."
    rows = (
        (
            f"`{name}`",
            f"{d.meaning} {_code(filter(None, [d.formula]))}",
            _code(reference.operands(d)),
            _code(reference.attributes(d)),
            reference.how_it_runs(d),
        )
        for name, d in sorted(core_ops().items())
    )
    yield from _table("Op | Meaning | Operands | Attributes | Runs on", rows)


def passes_page() -> Iterator[str]:
    yield f"# Passes and rules by name\n\n<!-- {NOTICE} -->\n"
    yield "The names that `--passes` takes, and the rules behind them. See [passes](passes.md)."
    rows = (
        (
            f"`{name}`",
            p.summary,
            " ".join(k for k, v in PRESETS.items() if name in v),
            f"lossy: {p.guarantee}" if p.is_lossy else p.guarantee,
            ", ".join(f"[{rule}](#{rule})" for rule in p.rules),
        )
        for name, p in sorted(passes().items())
    )
    yield from _table("Pass | What it does | Presets | Values | Rules", rows)
    yield f"\nOf ONE's names, onetui leaves out {_code(LEFT_OUT)}.\n\n## Rules"
    for name, rule in sorted(rules().items()):
        yield f"\n### {name}\n\n{rule.explanation}\n\n```diff\n{example_diff(rule)}\n```"


def keys_page() -> Iterator[str]:
    yield f"# Keys\n\n<!-- {NOTICE} -->\n"
    yield "`?` shows these in the TUI. Ctrl+P finds any action by name, those without a key too."
    listed = (
        *main_keys(),
        *VIEWER_KEYS,
        *OUTPUTS_KEYS,
        *COMPARE_KEYS,
        *PROFILE_KEYS,
        *GRAPH_KEYS,
        *LAYER_KEYS,
    )
    for group, members in itertools.groupby(listed, lambda action: action.group):
        yield f"\n## {group}"
        yield from _table("Keys | Action", ((_code(a.key_names.split()), a.title) for a in members))


def generated() -> dict[Path, str]:
    pages = {
        "onetui/ops/__init__.pyi": stub,
        "docs/ops.md": ops_page,
        "docs/rules.md": passes_page,
        "docs/keys.md": keys_page,
    }
    return {ROOT / name: "\n".join(lines()) + "\n" for name, lines in pages.items()}


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, encoding="utf-8")
