"""Gives damaged files to onetui's readers, and exercises whatever they accept.

    ./dev python scripts/fuzz --minutes 10 [FOLDER ...]

See "Fuzzing" in docs/architecture.md. Exits with 1 if there is a finding.
"""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CHECKED = ROOT / "build" / "checked"
# Checks written out inline would take many minutes to compile into the unrolled kernels.
_C_ARGS = "-g1 --param=asan-instrumentation-with-call-threshold=0"
_SANITIZER = (
    "detect_leaks=0:allocator_may_return_null=1:quarantine_size_mb=16:malloc_context_size=0"
)


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="fuzz", description=__doc__.splitlines()[0])
    parser.add_argument("paths", nargs="*", type=Path, help="more seeds: files, or folders of them")
    parser.add_argument("--seed", type=int, default=0, help="the same seed gives the same cases")
    parser.add_argument("--cases", type=int, default=sys.maxsize)
    parser.add_argument("--minutes", type=float, default=1)
    parser.add_argument("--only", nargs="+", metavar="SUFFIX", help="such as .ir .onnx")
    parser.add_argument("--out", type=Path, default=ROOT / "build" / "fuzz")
    parser.add_argument("--replay", action="store_true", help="try the paths as they are")
    parser.add_argument("--plain", action="store_true", help="without AddressSanitizer")
    return parser.parse_args()


def _checked_environment() -> dict[str, str]:
    """Builds and installs a copy of onetui under AddressSanitizer, and points Python at it."""
    site = CHECKED / "site"
    if not (CHECKED / "build.ninja").exists():
        options = ["b_sanitize=address", "b_lundef=false", "optimization=1", f"c_args={_C_ARGS}"]
        options += [f"prefix={site}", "python.platlibdir=.", "python.purelibdir=."]
        subprocess.run(["meson", "setup", CHECKED, ROOT, *(f"-D{o}" for o in options)], check=True)
    subprocess.run(["ninja", "--quiet", "-C", CHECKED], check=True)
    shutil.rmtree(site, ignore_errors=True)
    subprocess.run(["meson", "install", "--quiet", "--no-rebuild", "-C", CHECKED], check=True)
    # The sanitizer must find the C++ library at once, for the exceptions that onnx throws.
    libraries = (
        subprocess.check_output(["gcc", f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so")
    )
    return os.environ | {
        "LD_PRELOAD": " ".join(libraries),
        "ASAN_OPTIONS": _SANITIZER,
        "PYTHONPATH": str(site),
        "MESONPY_EDITABLE_SKIP": os.pathsep.join(map(str, (ROOT / "build").glob("cp*"))),
    }


def main() -> int:
    arguments = _arguments()
    if not arguments.plain:
        os.execve(sys.executable, [sys.executable, *sys.argv, "--plain"], _checked_environment())
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # threads do not survive a fork
    from campaign import Campaign  # only now is it known which onetui to import

    return Campaign(arguments).run()


if __name__ == "__main__":
    sys.exit(main())
