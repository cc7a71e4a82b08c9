"""Numbers and arrays that lie on the edges of what code expects."""

from __future__ import annotations

from random import Random
from typing import Any

import numpy as np

from onetui.ir import Array

_SMALL = (-2, -1, 0, 0, 1, 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 33, 63, 65, 127, 128, 255, 256)
_LARGE = (-129, 32767, 65536, 2**30, 2**31 - 1, -(2**31), 2**32, 2**40, 2**63 - 1, -(2**63))
_REALS = (0.0, -0.0, -1.0, 0.5, 2.0, 1e-45, 1e-20, 1e-6, 1e9, 3e38, -3e38, np.inf, -np.inf, np.nan)
WORDS = (
    "",
    "x",
    "same",
    "VALID",
    "SAME_LOWER",
    "linear",
    "reflect",
    "[/a]",
    "\x1b[2J",
    "é\n",
    "%1",
)


def integer(old: int, rng: Random) -> int:
    near = (old + 1, old - 1, old * 2, old // 2, -old)
    return rng.choice(rng.choice([near, near, _SMALL, _SMALL, _LARGE]))


def scalar(old: Any, rng: Random) -> Any:
    match old:
        case bool():
            return not old
        case int():
            return integer(old, rng)
        case float():
            return rng.choice(_REALS)
        case str():
            return rng.choice(WORDS)
    return damaged_bytes(bytes(old), rng)


def sequence(old: Any, rng: Random) -> list[Any]:
    """Returns a copy with an item changed, dropped, repeated or moved."""
    items = list(old) or [1]
    at = rng.randrange(len(items))
    match rng.randrange(9):
        case 0:
            del items[at]
        case 1:
            items[at:at] = [items[at]] * rng.choice([1, 1, 1, 4, 28, 70])
        case 2:
            rng.shuffle(items)
        case 3 if rng.random() < 0.5:
            items = []
        case _ if isinstance(items[at], int | float | str | bytes):
            items[at] = scalar(items[at], rng)
    return items


def elements(old: Array, rng: Random) -> Array:
    """Returns a copy with one element changed, or all of them."""
    if not old.size:
        return old
    flat = old.reshape(-1).copy()
    at = rng.randrange(flat.size)
    (item,) = flat[at : at + 1].tolist()
    new = scalar(item.real if isinstance(item, complex) else item, rng)
    if isinstance(new, int):
        new = max(min(new, 2**63 - 1), -(2**63))
    with np.errstate(all="ignore"):
        new = new if flat.dtype.hasobject else np.array(new).astype(flat.dtype)
    flat[at if rng.random() < 0.8 else slice(None)] = new
    return flat.reshape(old.shape)


def damaged_bytes(old: bytes, rng: Random) -> bytes:
    data = bytearray(old or b"\0")
    for _ in range(rng.choice([1, 1, 2, 4])):
        at = rng.randrange(len(data))
        match rng.randrange(8):
            case 0:
                del data[at + 1 :]
            case 1:
                source = rng.randrange(len(data))
                data[at:at] = data[source : source + rng.choice([1, 4, 32])]
            case 2 | 3 | 4:
                at -= at % 4
                word = integer(int.from_bytes(data[at : at + 4], "little"), rng)
                data[at : at + 4] = (word % 2**32).to_bytes(4, "little")
            case _:
                data[at] ^= 1 << rng.randrange(8)
    return bytes(data)
