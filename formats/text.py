"""Tokenizers, as Hugging Face's `tokenizer.json` files describe them."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from onetui.formats.files import naming_errors, read_text
from onetui.ir import Error

if TYPE_CHECKING:
    from tokenizers import CompiledTokenizer

TOKENIZER_FILE = "tokenizer.json"

_PADDING_TOKENS = ("[PAD]", "<pad>", "<PAD>", "<|pad|>")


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
    with _reporting("this is not a tokenizer"):
        return Tokenizer.from_str(text).compile()


@contextlib.contextmanager
def _reporting(failure: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the library raises nothing more specific
        raise Error(f"{failure}: {error}") from error


def token_ids(tokenizer: CompiledTokenizer, text: str, limit: int | None) -> tuple[list[int], int]:
    """Returns at most `limit` ids, or the tokenizer's own limit, and how many the text has.

    Special tokens such as `[SEP]` stay when a text is truncated.
    """
    from tokenizers import Truncation

    with _reporting("it cannot be tokenized"):
        count = len(tokenizer.encode(text, padding=None, truncation=None))
        if limit is None:
            return tokenizer.encode(text, padding=None).ids, count
        truncation = Truncation(max_length=limit) if count > limit else None
        return tokenizer.encode(text, padding=None, truncation=truncation).ids, count


def padding_id(tokenizer: CompiledTokenizer) -> int:
    ids = map(tokenizer.token_to_id, _PADDING_TOKENS)
    return next((id for id in ids if id is not None), 0)


def token_text(tokenizer: CompiledTokenizer, id: int) -> str | None:
    """Returns a token as it reads within a text, with any space before it. None if unknown."""
    if not 0 <= id < 1 << 32 or tokenizer.id_to_token(id) is None:
        return None
    # A decoder drops the space before the first token, so the token is decoded as the second.
    once, twice = (tokenizer.decode([id] * count, skip_special_tokens=False) for count in (1, 2))
    return twice.removeprefix(once)
