"""FarmHash's Fingerprint64, which lsh_projection is defined by."""

from __future__ import annotations

_MASK = 2**64 - 1
_K0, _K1, _K2 = 0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F


def _rotated(word: int, bits: int) -> int:
    word &= _MASK
    return (word >> bits | word << 64 - bits) & _MASK


def _mixed(word: int) -> int:
    word &= _MASK
    return word ^ word >> 47


def _joined(first: int, second: int, factor: int) -> int:
    mixed = _mixed((first ^ second) * factor)
    return _mixed((second ^ mixed) * factor) * factor & _MASK


def _word(data: bytes, start: int, size: int = 8) -> int:
    return int.from_bytes(data[start:][:size], "little")


def _hash_short(data: bytes) -> int:
    """Hashes up to 16 bytes."""
    size, factor = len(data), _K2 + 2 * len(data)
    if size >= 8:
        a, b = _word(data, 0) + _K2, _word(data, -8)
        return _joined(_rotated(b, 37) * factor + a, (_rotated(a, 25) + b) * factor, factor)
    if size >= 4:
        return _joined(size + (_word(data, 0, 4) << 3), _word(data, -4, 4), factor)
    if size:
        y, z = data[0] + (data[size // 2] << 8), size + (data[-1] << 2)
        return _mixed(y * _K2 ^ z * _K0) * _K2 & _MASK
    return _K2


def _hash_medium(data: bytes) -> int:
    """Hashes 17 to 64 bytes."""
    factor = _K2 + 2 * len(data)
    a, b = _word(data, 0) * (_K1 if len(data) <= 32 else _K2), _word(data, 8)
    c, d = _word(data, -8) * factor, _word(data, -16) * _K2
    y = _rotated(a + b, 43) + _rotated(c, 30) + d
    z = _joined(y, a + _rotated(b + _K2, 18) + c, factor)
    if len(data) <= 32:
        return z
    e, f = _word(data, 16) * factor, _word(data, 24)
    g, h = (y + _word(data, -32)) * factor, (z + _word(data, -24)) * factor
    return _joined(_rotated(e + f, 43) + _rotated(g, 30) + h, e + _rotated(f + a, 18) + g, factor)


def _absorbed(data: bytes, a: int, b: int) -> tuple[int, int]:
    w, x, y, z = (_word(data, start) for start in range(0, 32, 8))
    a += w
    return (a + x + y + z) & _MASK, (_rotated(b + a + z, 21) + _rotated(a + x + y, 44) + a) & _MASK


def _hash_long(data: bytes) -> int:
    x, y = 81 * _K2 + _word(data, 0), 81 * _K1 + 113
    z = _mixed(y * _K2 + 113) * _K2
    v = w = (0, 0)
    whole = range(0, len(data) - 64, 64)
    factor, weight = _K1, 1
    for index, start in enumerate((*whole, len(data) - 64)):
        block = data[start : start + 64]
        if index == len(whole):  # the last block overlaps the one before, and mixes differently
            factor, weight = _K1 + ((z & 0xFF) << 1), 9
            spare = w[0] + (len(data) - 1) % 64
            v, w = (v[0] + spare, v[1]), (v[0] + 2 * spare, w[1])
        x = _rotated(x + y + v[0] + _word(block, 8), 37) * factor ^ w[1] * weight
        y = _rotated(y + v[1] + _word(block, 48), 42) * factor + v[0] * weight + _word(block, 40)
        z = _rotated(z + w[0], 33) * factor
        v = _absorbed(block, v[1] * factor, x + w[0])
        w = _absorbed(block[32:], z + w[1], y + _word(block, 16))
        x, z = z, x
    first = _joined(v[0], w[0], factor) + _mixed(y) * _K0 + z
    return _joined(first, _joined(v[1], w[1], factor) + x, factor)


def fingerprint(data: bytes) -> int:
    """Returns the hash as a signed 64-bit integer."""
    hashed = _hash_short if len(data) <= 16 else _hash_medium if len(data) <= 64 else _hash_long
    word = hashed(data)
    return word - (word >> 63 << 64)
