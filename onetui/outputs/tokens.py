"""A language model's most likely next tokens."""

from __future__ import annotations

import numpy as np

from onetui.formats.text import load_tokenizer, token_text
from onetui.ir import Array, Error
from onetui.outputs.classes import best_first
from onetui.outputs.decoder import Decoder
from onetui.outputs.findings import Finding, Reading, token_number


def read_tokens(decoder: Decoder) -> Reading:
    logits = decoder.find(
        "output", _is_logits, "logits, [batch, positions, vocabulary]"
    ).whole_real()
    logits = decoder.first_sample(logits[:, None] if logits.ndim == 2 else logits, 2)
    count = len(logits)
    position = int(decoder.options.get("position", _last_position(decoder, count)))
    if not -count <= position < count:
        raise Error(f"the logits have {count} positions, so there is no position {position}")
    if count > 1:
        decoder.remarks.append(f"They follow position {position % count} of 0..{count - 1}.")
    row = decoder.checked(logits[position])  # a position in the padding may hold anything
    scores, best = decoder.activated(row, "softmax"), best_first(decoder, row)
    labels = _labels(decoder, best, len(scores))
    return decoder.reading([Finding(i, labels[i], float(scores[i])) for i in best])


def _is_logits(array: Array) -> bool:
    return array.ndim in (2, 3) and array.size > 0 and array.shape[-1] > 1


def _last_position(decoder: Decoder, count: int) -> int:
    """Returns the position of the prompt's last token, which padding may follow."""
    for given in decoder.inputs:
        if given.tokens and given.array.shape[-1] == count:
            return given.tokens - 1
    for given in decoder.inputs:
        is_mask = "mask" in given.value.name.lower() and given.array.ndim == 2
        if is_mask and not given.is_random and given.array.size:
            attended = np.flatnonzero(given.array[0, -count:] > 0)
            if attended.size and given.array.shape[1] >= count:
                return int(attended[-1])
    return count - 1


def _labels(decoder: Decoder, numbers: list[int], vocabulary: int) -> dict[int, str]:
    if decoder.meaning.labels_file:
        name = decoder.labels(vocabulary, {})
        return {number: name(number) for number in numbers}
    missing = "--tokenizer gives their text."
    if decoder.tokenizer:
        try:
            tokenizer = load_tokenizer(decoder.tokenizer)
            return {n: token_text(tokenizer, n) or token_number(n) for n in numbers}
        except Error as error:
            missing = f"Their text is not known: {error}."
    decoder.remarks.append(missing)
    return {number: token_number(number) for number in numbers}
