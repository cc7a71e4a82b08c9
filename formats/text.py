"""Tokenizers, as Hugging Face's `tokenizer.json` files describe them."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import TYPE_CHECKING

from onetui.formats.files import naming_errors, read_text
from onetui.ir import Error

if TYPE_CHECKING:
    from tokenizers import CompiledTokenizer

TOKENIZER_FILE = "tokenizer.json"


def tokenizer_beside(model: Path) -> Path | None:
    """Looks in the model's folder, and above it if that is the `onnx` folder of a repository."""
    folder = model.absolute().parent
    folders = (folder, folder.parent) if folder.name == "onnx" else (folder,)
    return next(filter(Path.is_file, (each / TOKENIZER_FILE for each in folders)), None)


def load_tokenizer(path: Path) -> CompiledTokenizer:
    with naming_errors(path):
        return _loaded(path, path.stat().st_mtime_ns)


@functools.lru_cache(maxsize=2)
def _loaded(path: Path, modified: int) -> CompiledTokenizer:
    try:
        from tokenizers import Tokenizer
    except ImportError:
        raise Error("reading it needs the extra text: pip install 'onetui[text]'") from None
    text = read_text(path)
    try:
        return Tokenizer.from_str(text).compile()
    except Exception as error:  # the library raises nothing more specific
        raise Error(f"this is not a tokenizer: {error}") from error


def token_text(tokenizer: CompiledTokenizer, id: int) -> str | None:
    """Returns a token as it reads within a text, with any space before it. None if unknown."""
    if not 0 <= id < 1 << 32 or tokenizer.id_to_token(id) is None:
        return None
    # A decoder drops the space before the first token, so the token is decoded as the second.
    once, twice = (tokenizer.decode([id] * count, skip_special_tokens=False) for count in (1, 2))
    return twice.removeprefix(once)
