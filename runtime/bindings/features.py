"""Skip-grams and locality-sensitive hashes."""

from __future__ import annotations

import re
import struct

import numpy as np

from onetui.ir import Array, DType, Node
from onetui.ir.limits import require_memory
from onetui.runtime.binding import Binding, Function, kernel
from onetui.runtime.binding_support import encoded
from onetui.runtime.binding_support.fingerprint import fingerprint
from onetui.runtime.context import Context


def _words(sentence: bytes) -> list[bytes]:
    """LiteRT never splits at the first byte, and so loses the word after a leading space."""
    *parts, last = re.split(rb"(?s)(?<=.)\s", sentence)
    return [word for word in (*(p for p in parts if not p[:1].isspace()), last) if word]


@kernel("skip_gram")
def skip_gram(node: Node) -> Binding:
    longest, reach = node["ngram_size"], node["max_skip_size"] + 1

    def grams(context: Context, words: list[bytes]) -> list[bytes]:
        """Each gram comes after those that extend it, as LiteRT lists them."""
        pending = [[start] for start in range(len(words))] if longest > 0 else []
        found: list[bytes] = []
        while pending:
            context.check_stop()
            require_memory(128 * len(found), "its result")  # skips make them grow exponentially
            gram = pending.pop()
            if len(gram) == longest or node["include_all_ngrams"]:
                found.append(b" ".join(words[index] for index in gram))
            if len(gram) < longest:
                following = range(gram[-1] + 1, len(words))[: max(reach, 0)]
                pending += ([*gram, index] for index in following)
        return found[::-1]

    def run(context: Context, sentence: Array) -> Array:
        return np.array(grams(context, _words(encoded(sentence)[0])), object)

    return Function(run, contextual=True)


def _stored_rows(input: Array) -> list[bytes]:
    """Splits the tensor's bytes into equal rows. A string tensor's bytes begin with its offsets."""
    data = input.tobytes()
    if input.dtype.kind == "O":
        texts = encoded(input)
        offsets = np.cumsum([4 * (len(texts) + 2), *map(len, texts)])
        data = np.array([len(texts), *offsets], "<i4").tobytes() + b"".join(texts)
    size = len(data) // len(input)
    return [data[row * size : (row + 1) * size] for row in range(len(input))]


@kernel("lsh_projection", on=[d for d in DType if d.kind != "V" and d.bits >= 8], by=1)
def lsh_projection(node: Node) -> Binding:
    def run(context: Context, seeds: Array, input: Array, weights: Array | None = None) -> Array:
        rows = _stored_rows(input)
        factors = [1.0] * len(rows) if weights is None else weights.tolist()

        def bit(seed: float) -> int:
            context.check_stop()
            prefix, score = struct.pack("<f", seed), 0.0
            for row, factor in zip(rows, factors, strict=True):
                score += factor * fingerprint(prefix + row)
            return int(score > 0)

        bits = [[bit(seed) for seed in function] for function in seeds.tolist()]
        if node["type"] == "dense":
            return np.array(bits, np.int32).reshape(-1)
        # Each function's number goes above its bits, so that no two share a bucket.
        buckets = [
            i << len(row) | int("".join(map(str, [0, *row])), 2) for i, row in enumerate(bits)
        ]
        return np.array(buckets, np.int64).astype(np.int32)

    return Function(run, contextual=True)
