"""Tokenizers, as Hugging Face's `tokenizer.json` files describe them."""

from __future__ import annotations

import contextlib
import functools
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from onetui.formats.files import naming_errors, read_text
from onetui.ir import Error

TOKENIZER_FILE = "tokenizer.json"

_PADDING_TOKENS = ("[PAD]", "<pad>", "<PAD>", "<|pad|>")
_MOST_TOKENS = 1 << 24


@dataclass(frozen=True)
class Tokenizer:
    codec: Any  # of the package tokenizers; it neither pads nor truncates
    max_length: int | None
    padding_id: int


def load_tokenizer(path: Path) -> Tokenizer:
    with naming_errors(path):
        return _loaded(path.absolute(), path.stat().st_mtime_ns)


@functools.lru_cache(maxsize=2)
def _loaded(path: Path, modified: int) -> Tokenizer:
    try:
        import tokenizers
    except ImportError:
        raise Error("reading it needs the extra text: pip install 'onetui[text]'") from None
    text = read_text(path)
    with _reporting("this is not a tokenizer.json"):
        stored = json.loads(text)
        _require_small_ids(stored)
        plain = json.dumps(stored | {"padding": None, "truncation": None})
        codec: Any = tokenizers.Tokenizer.from_str(plain)
        # Version 1 must be compiled. transformers still requires version 0.
        codec = codec.compile() if hasattr(codec, "compile") else codec
        stated = (stored.get("padding") or {}).get("pad_id")
        ids = (stated, *map(codec.token_to_id, _PADDING_TOKENS))
        limit = int((stored.get("truncation") or {}).get("max_length", 0))
        padding = next((int(id) for id in ids if id is not None), 0)
        return Tokenizer(codec, limit if limit > 0 else None, padding)


def _require_small_ids(stored: Any) -> None:
    """The library makes a table as long as the largest id, and aborts if memory runs out."""
    vocabulary = stored["model"].get("vocab")
    ids = [token["id"] for token in stored.get("added_tokens") or ()]
    ids += vocabulary.values() if isinstance(vocabulary, dict) else ()
    if max(ids, default=0) >= _MOST_TOKENS:
        raise ValueError(f"it has a token with the id {max(ids)}")


@contextlib.contextmanager
def _reporting(failure: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the library raises nothing more specific
        raise Error(f"{failure}: {error}") from error


def token_ids(tokenizer: Tokenizer, text: str, limit: int | None) -> tuple[list[int], int]:
    """Returns at most `limit` ids, or the tokenizer's own limit, and how many the text has.

    Special tokens at the end, such as `[SEP]`, stay when a text is truncated.
    """
    with _reporting("it cannot be tokenized"):
        ids, special = (list(tokenizer.codec.encode(each).ids) for each in (text, ""))
    limit = limit or tokenizer.max_length or len(ids)
    if len(ids) <= limit:
        return ids, len(ids)
    kept = max(
        (n for n in range(1, min(len(special) + 1, limit)) if ids[-n:] == special[-n:]), default=0
    )
    return ids[: limit - kept] + ids[len(ids) - kept :], len(ids)


def token_text(tokenizer: Tokenizer, id: int) -> str | None:
    """Returns a token as it reads within a text, with any space before it. None if unknown."""
    if not 0 <= id < 1 << 32 or tokenizer.codec.id_to_token(id) is None:
        return None
    # A decoder drops the space before the first token, so the token is decoded as the second.
    once, twice = (
        tokenizer.codec.decode([id] * count, skip_special_tokens=False) for count in (1, 2)
    )
    return str(twice.removeprefix(once))
