"""Translates Cython modules to C, for the build: translate_cython.py FOLDER MODULE.pyx ...

Meson would start Cython once for each module, and starting takes longer than translating.
"""

from __future__ import annotations

import gc
import sys
from pathlib import Path

from Cython.Compiler.Main import compile

ROOT = Path(__file__).resolve().parents[1]
DIRECTIVES = {
    "language_level": 3,
    "cdivision": True,
    "auto_pickle": False,
    "binding": False,
    "optimize.unpack_method_calls": False,  # much C for little gain
}


def is_current(target: Path, source: Path) -> bool:
    inputs = [source, *source.parent.glob("*.pxd"), Path(__file__)]
    if source.parent.name != "kernels_cy":
        inputs += ROOT.glob("ir/*.pxd")
    return target.exists() and all(i.stat().st_mtime < target.stat().st_mtime for i in inputs)


def main() -> None:
    gc.set_threshold(2_000_000)  # collections would take a third of the time
    folder, *sources = (Path(argument).resolve() for argument in sys.argv[1:])
    for source in sources:
        if is_current(target := folder / f"{source.stem}.c", source):
            continue
        result = compile(
            str(source),
            full_module_name=".".join(["onetui", *source.relative_to(ROOT).with_suffix("").parts]),
            output_file=str(target),
            include_path=[str(ROOT)],
            compiler_directives=DIRECTIVES,
        )
        if result.num_errors:
            target.unlink(missing_ok=True)
            sys.exit(1)


if __name__ == "__main__":
    main()
