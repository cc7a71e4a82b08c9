"""The ZIP archive of labels and vocabularies that may follow a model."""

from __future__ import annotations

import io
import zipfile


def appended_to(data: memoryview) -> bytes:
    """The archive at the end of a file, as one that stands alone; empty if there is none."""
    if b"PK\x05\x06" not in bytes(data[-(1 << 16) - 22 :]):
        return b""
    try:
        return placed_at(bytes(data), 0)
    except (zipfile.BadZipFile, NotImplementedError, RuntimeError, EOFError):
        return b""  # weights that happen to look like an archive's end


def placed_at(archive: bytes, offset: int) -> bytes:
    """The archive's files packed again for a position in a file: its directory counts from 0."""
    target = io.BytesIO(bytes(offset))
    target.seek(offset)
    with zipfile.ZipFile(io.BytesIO(archive)) as old, zipfile.ZipFile(target, "w") as new:
        for entry in old.infolist():
            new.writestr(entry, old.read(entry))
    return target.getvalue()[offset:]


def files(archive: bytes) -> dict[str, bytes]:
    with zipfile.ZipFile(io.BytesIO(archive)) as packed:
        return {name: packed.read(name) for name in packed.namelist()}
