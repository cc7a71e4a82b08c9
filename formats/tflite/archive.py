"""The ZIP archive of labels and vocabularies that may follow a model."""

from __future__ import annotations

import io
import os
import zipfile
import zlib
from pathlib import Path
from typing import BinaryIO

from onetui.ir import Error, Module
from onetui.ir.limits import require_memory

DAMAGE = (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, ValueError, OSError)


def appended_to(file: Path | BinaryIO) -> bytes | None:
    """Returns the archive at the end of a file: empty if there is none, None if it is damaged."""
    try:
        packed = zipfile.ZipFile(file)
    except DAMAGE:
        return b""
    try:
        with packed:
            return _repacked(packed, 0)
    except DAMAGE:
        return None


def placed_at(archive: bytes, offset: int) -> bytes:
    """Repacks the archive for an offset in a file, as ZIP offsets count from the file's start."""
    try:
        with zipfile.ZipFile(io.BytesIO(archive)) as packed:
            return _repacked(packed, offset)
    except DAMAGE as error:
        raise Error(f"the appended archive is damaged ({error})") from error


def packed_files(module: Module) -> dict[str, bytes]:
    """Returns nothing if there is no archive, or if an edit of the IR has damaged it."""
    try:
        with zipfile.ZipFile(io.BytesIO(module.properties.get("archive", b""))) as packed:
            return {name: packed.read(name) for name in packed.namelist()}
    except (*DAMAGE, TypeError):
        return {}


def _repacked(old: zipfile.ZipFile, offset: int) -> bytes:
    target = _FileTail(offset)
    require_memory(3 * sum(entry.file_size for entry in old.infolist()), "the appended archive")
    with zipfile.ZipFile(target, "w") as new:
        new.comment = old.comment
        for entry in old.infolist():
            new.writestr(entry, old.read(entry))
    return target.getvalue()


class _FileTail(io.BytesIO):
    """A file of which only the part from `start` on exists."""

    def __init__(self, start: int) -> None:
        super().__init__()
        self._start = start

    def tell(self) -> int:
        return self._start + super().tell()

    def seek(self, position: int, whence: int = os.SEEK_SET, /) -> int:
        super().seek(position - self._start if whence == os.SEEK_SET else position, whence)
        return self.tell()
