"""Reading and writing bytes safely."""

from __future__ import annotations

import atexit
import contextlib
import functools
import mmap
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, TypeAlias

from onetui.ir import Error
from onetui.ir.errors import FileError
from onetui.ir.limits import require_memory

Chunks: TypeAlias = Iterable[bytes | bytearray | memoryview]
Notify: TypeAlias = Callable[[str], None]  # tells the user something about a file being written

# This process crashes if another one rewrites a mapped file, so only very large files are mapped.
_MAP_FROM = 256 << 20
_LFS_POINTER = b"version https://git-lfs."
_LFS_POINTER_LIMIT = 1024  # bytes


def typed_path(text: str) -> Path:
    """Returns the path with `~` expanded as a shell would, unless there is no such user."""
    with contextlib.suppress(RuntimeError):
        return Path(text).expanduser()
    return Path(text)


def beside_model(folder: Path | None, name: str) -> Path | None:
    """Finds a file in a model's folder, or above it if that is a repository's `onnx` folder."""
    if folder is None:
        return None
    folders = (folder, folder.parent) if folder.name == "onnx" else (folder,)
    return next(filter(Path.is_file, (each / name for each in folders)), None)


def reject_lfs_pointer(path: Path) -> None:
    """Raises for the stub that a clone without Git LFS has in place of a large file."""
    if (
        path.is_file()
        and path.stat().st_size < _LFS_POINTER_LIMIT
        and path.read_bytes().startswith(_LFS_POINTER)
    ):
        raise Error("this is a Git LFS pointer, not the file itself; run git lfs pull")


def read_bytes(path: Path) -> memoryview:
    if path.stat().st_size < _MAP_FROM:
        return memoryview(path.read_bytes())
    with path.open("rb") as file:
        return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def read_text(path: Path) -> str:
    require_memory(4 * path.stat().st_size, "reading it")
    reject_lfs_pointer(path)
    return path.read_text(encoding="utf-8-sig")


def write_text(path: Path, text: str) -> None:
    with naming_errors(path):
        write_atomically(path, [text.encode()])


def write_atomically(path: Path, chunks: Chunks) -> None:
    with replacing(path) as file:
        file.writelines(chunks)


def copy_atomically(source: Path, path: Path) -> None:
    with source.open("rb") as original, replacing(path) as file:
        shutil.copyfileobj(original, file)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Writes a temporary file and renames it, so a failure leaves the old file intact."""
    if path.exists() and not path.is_file():  # renaming would replace a device or a pipe
        with path.open("wb") as file:
            yield file
        return
    path = path.resolve()
    temporary = path.with_name(f".{path.name}.{os.getpid()}.part")
    # A worker thread that is still running at exit never reaches `finally`.
    atexit.register(discard := functools.partial(temporary.unlink, missing_ok=True))
    try:
        with temporary.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())  # some file systems report a full disk only now
        if path.exists():
            temporary.chmod(path.stat().st_mode)
        temporary.replace(path)
    finally:
        atexit.unregister(discard)
        discard()


@contextlib.contextmanager
def naming_errors(path: Path | str) -> Iterator[None]:
    """Turns any file error into a one-line error that starts with the file's name."""
    try:
        yield
    except OSError as error:
        raise FileError(path, error.strerror or error) from error
    except UnicodeDecodeError as error:
        raise FileError(path, "this is not UTF-8 text") from error
    except Error as error:
        raise FileError(path, error) from error
