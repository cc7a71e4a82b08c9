from __future__ import annotations

import click

from onetui.cli import options
from onetui.cli.output import say, say_json, say_table
from onetui.ir import Error
from onetui.ir.declaration import OpDecl, core_ops
from onetui.ir.errors import did_you_mean
from onetui.ops import reference


@click.command("ops")
@click.argument("names", nargs=-1)
@options.as_json
def command(names: tuple[str, ...], as_json: bool) -> None:
    """List the core ops and the dtypes that they run on, or describe the named ops."""
    known = core_ops()
    if unknown := set(names) - known.keys():
        name = min(unknown)
        raise Error(f"there is no core op {name}{did_you_mean(name, known)}")
    chosen = [known[name] for name in names or sorted(known)]
    if as_json:
        say_json(list(map(_op_json, chosen)))
    elif not names:
        say_table([("op", "runs on"), *((d.name, reference.how_it_runs(d)) for d in chosen)])
    else:
        for decl in chosen:
            _describe(decl)


def _describe(decl: OpDecl) -> None:
    say(f"{decl.name}({', '.join(reference.operands(decl))})", bold=True)
    for line in (decl.meaning, decl.formula, *reference.attributes(decl)):
        say(f"  {line}")
    say(f"  runs on: {reference.how_it_runs(decl)}")


def _op_json(decl: OpDecl) -> dict[str, object]:
    dtypes = reference.kernel_dtypes(decl)
    return {
        "name": decl.name,
        "meaning": decl.meaning,
        "formula": decl.formula,
        "operands": [slot.name for slot in decl.operands],
        "attributes": list(decl.attrs),
        "dtypes": list(map(str, dtypes)),
        "runs": bool(dtypes or decl.expand),
    }
