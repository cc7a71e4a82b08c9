"""A TFLite model as an array in C or C++ source, for firmware that has no file system."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from onetui.formats import tflite
from onetui.formats.files import Chunks, Notify
from onetui.ir import Module

_HEADERS = (".h", ".hpp")
SUFFIXES = (".cc", ".cpp", ".c", *_HEADERS)
_ALIGNMENT = 16  # bytes; the weights in a flatbuffer are aligned relative to its start
_BYTES_PER_LINE = 12


class MicroSetup(NamedTuple):
    """What firmware must give TFLite Micro to run a model."""

    resolver_methods: Sequence[str]  # such as "AddConv2D"
    arena_bytes: int


def is_c_array(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def binary_path(path: Path) -> Path:
    """Returns the name of the file that a C array stands for. Other names stay as they are."""
    return path.with_suffix(".tflite") if is_c_array(path) else path


def read(path: Path) -> Module:
    from onetui.formats.c_array_parsing import model_bytes  # most starts do not need it

    return tflite.decode(model_bytes(path))


def encode(
    module: Module,
    path: Path,
    notify: Notify,
    setup_of: Callable[[Module], MicroSetup] | None = None,
) -> Chunks:
    """`setup_of` gets the model as the array stores it, since the arena depends on that."""
    data = b"".join(tflite.encode(module, binary_path(path), notify))
    setup = setup_of(tflite.decode(data)) if setup_of else None
    if setup:
        notify(f"TFLite Micro needs an arena of {setup.arena_bytes:,} bytes for it")
    prefix = "_".join(["g", *re.findall(r"[A-Za-z0-9]+", path.stem)])
    suffix = path.suffix.lower()
    if suffix in _HEADERS:
        lines = _header(prefix, data, setup)
    else:
        lines = _source(prefix, data, setup, "" if suffix == ".c" else "extern ")
    return (f"{line}\n".encode() for line in lines)


def _header(prefix: str, data: bytes, setup: MicroSetup | None) -> Iterator[str]:
    guard = f"{prefix.upper()}_MODEL_DATA_H"
    yield "// A TFLite model, written by onetui. Include it in one source file."
    yield from (f"#ifndef {guard}", f"#define {guard}", "")
    if setup:
        yield from (*_sizes(prefix, setup), "")
        yield from ("#ifdef __cplusplus", *_resolver(prefix, setup), "#endif", "")
    yield from _array(prefix, data, "static ")
    yield from ("", f"#endif  // {guard}")


def _source(prefix: str, data: bytes, setup: MicroSetup | None, linkage: str) -> Iterator[str]:
    """Other files cannot use a source file's constants and templates, so they are comments."""
    usage = [
        f"extern const unsigned char {prefix}_model_data[];",
        f"extern const unsigned int {prefix}_model_data_size;",
    ]
    if setup:
        usage += ["", *_sizes(prefix, setup), "", *_resolver(prefix, setup)]
    yield "/* A TFLite model, written by onetui. Copy these lines to the C++ file that runs it."
    yield from ("", *usage, "*/", "")
    yield from _array(prefix, data, linkage)


def _sizes(prefix: str, setup: MicroSetup) -> list[str]:
    return [
        "// The arena is for TFLite Micro's portable kernels, with 64-bit pointers. A 32-bit board",
        "// needs less, and optimized kernels such as CMSIS-NN may add scratch buffers.",
        f"enum {{ {prefix}_arena_size = {setup.arena_bytes} }};",
        f"enum {{ {prefix}_op_count = {len(setup.resolver_methods)} }};",
    ]


def _resolver(prefix: str, setup: MicroSetup) -> list[str]:
    return [
        f"// Takes a tflite::MicroMutableOpResolver<{prefix}_op_count>. Returns true on success.",
        "template <typename Resolver>",
        f"bool {prefix}_add_ops(Resolver& resolver) {{",
        *(f"  if (resolver.{name}() != 0) return false;" for name in setup.resolver_methods),
        "  return true;",
        "}",
    ]


def _array(prefix: str, data: bytes, linkage: str) -> Iterator[str]:
    yield from ("#ifndef __cplusplus", "#include <stdalign.h>", "#endif", "")
    yield f"{linkage}const unsigned int {prefix}_model_data_size = {len(data)};"
    yield f"alignas({_ALIGNMENT}) {linkage}const unsigned char {prefix}_model_data[] = {{"
    for start in range(0, len(data), _BYTES_PER_LINE):
        digits = data[start : start + _BYTES_PER_LINE].hex(" ")
        yield f"  0x{digits.replace(' ', ', 0x')},"
    yield "};"
