"""The passes by name, and the presets."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping, Set
from dataclasses import replace
from typing import TypeAlias

from onetui.ir import Error
from onetui.ir.declaration import import_submodules
from onetui.ir.errors import did_you_mean
from onetui.passes.engine.rule import Pass, Phase, Rule
from onetui.passes.plugins import installed_passes
from onetui.passes.presets import LEFT_OUT, OPPOSITES, PRESETS
from onetui.passes.targets.target import Target

Passes: TypeAlias = str | Rule | Pass | Iterable[str | Rule | Pass]

_defined: dict[str, Pass] = {}
_with_argument: dict[str, Callable[[str], Rule]] = {}


def define_pass(
    name: str,
    summary: str,
    *rules: Rule,
    only: str | Set[str] = "",
    phase: Phase = Phase.OPTIMIZE,
    also_in: tuple[Phase, ...] = (),
    only_for: type[Target] | None = None,
) -> None:
    """Defines a pass. A match must contain an op in `only`: a set, or space-separated names."""
    ops = frozenset(only.split()) if isinstance(only, str) else only
    _defined[name] = Pass(name, summary, rules, ops, phase, also_in, only_for)


def define_pass_with_argument(
    name: str, summary: str, rule: Callable[[str], Rule], phase: Phase = Phase.OPTIMIZE
) -> None:
    """Defines a pass that is asked for as `name=argument`."""
    define_pass(name, summary, phase=phase)
    _with_argument[name] = rule


def check_arguments(passes: Iterable[Pass]) -> None:
    for pass_ in passes:
        if pass_ is _defined.get(pass_.name) and pass_.name in _with_argument:
            raise Error(f"{pass_.name} needs an argument. {pass_.summary}")


@functools.cache
def passes() -> Mapping[str, Pass]:
    import_submodules("onetui.passes.rules")
    return _defined


def rules() -> Mapping[str, Rule]:
    """Returns every built-in rule, by name."""
    return {rule.name: rule for pass_ in passes().values() for rule in pass_.rules}


def resolve(wanted: Passes, own: Mapping[str, Pass] | None = None) -> list[Pass]:
    """Turns presets, pass names and rules into a list of distinct passes.

    A string may list several names. `own` are the user's passes, which override built-in ones.
    """
    found: dict[str, Pass] = {}
    named: set[str] = set()
    for item in [wanted] if isinstance(wanted, str | Rule | Pass) else wanted:
        if isinstance(item, Rule):
            found[item.name] = Pass.of(item)
        elif isinstance(item, Pass):
            found[item.name] = item
        else:
            for word in item.replace(",", " ").split():
                named.add(word)
                found |= {name: _named(name, own or {}) for name in PRESETS.get(word, [word])}
    overruled = {OPPOSITES[name] for name in named & OPPOSITES.keys()} - named
    return [pass_ for name, pass_ in found.items() if name not in overruled]


def _named(name: str, own: Mapping[str, Pass]) -> Pass:
    if found := own.get(name) or passes().get(name):
        return found
    stem, _, argument = name.partition("=")
    if argument and stem in _with_argument:
        return replace(passes()[stem], name=name, rules=(_with_argument[stem](argument),))
    if name in LEFT_OUT:
        raise Error(f"ONE's {name} is left out: {LEFT_OUT[name]}")
    others = {p.name: p for p in (*map(Pass.of, rules().values()), *installed_passes())}
    if name not in others:
        hint = did_you_mean(name, [*own, *passes(), *PRESETS, *others])
        raise Error(f"there is no pass {name}{hint}")
    return others[name]
