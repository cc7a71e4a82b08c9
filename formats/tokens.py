"""A language model's inputs: token ids, and the masks, positions and caches that go with them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from onetui.formats.preprocessing import Filled, Preprocessing, broadcast, is_named
from onetui.formats.text import TOKENIZER_FILE, load_tokenizer, token_ids
from onetui.ir import Array, DType, Dynamic, Error, Module, Value
from onetui.ir.limits import require_memory

_IDS = "ids?|tokens?|idx|text"
_MASK = "masks?"
_TYPES = "types?|segments?"
_POSITIONS = "pos|positions?"
_CACHE = r"past|cache|kv|(k|v|keys?|values?)_\d+"


def holds_ids(module: Module, input: Value) -> bool:
    """Whether the input's type suits token ids, and its name does not say it is something else."""
    return (
        input.dtype in (DType.I32, DType.I64, DType.U32, DType.U64)
        and not input.type.is_quantized
        and len(input.type.shape or ()) in (1, 2)
        and not is_named(module, input, f"{_MASK}|{_TYPES}|{_POSITIONS}")
    )


def is_named_for_ids(module: Module, input: Value) -> bool:
    return holds_ids(module, input) and is_named(module, input, _IDS)


def takes_text(module: Module, input: Value) -> bool:
    return input.dtype is DType.STRING or holds_ids(module, input)


def read_text_input(
    text: str, module: Module, input: Value, preprocessing: Preprocessing
) -> list[Filled]:
    """Returns the array for the input, and then those that follow from it for other inputs."""
    if input.dtype is DType.STRING:
        data = text.encode(errors="surrogateescape")
        return [Filled(input, np.full(input.type.default_dims, data, object))]
    if not holds_ids(module, input):
        raise Error(f"the input {input.label} is {input.type}, which holds no token ids")
    if preprocessing.tokenizer is None:
        raise Error(
            f"text needs a tokenizer: put {TOKENIZER_FILE} beside the model, give --tokenizer FILE,"
            " or type ids such as -i 101,2023,102"
        )
    ids, count = token_ids(load_tokenizer(preprocessing.tokenizer), text, _length(input))
    return read_ids(ids, module, input, preprocessing, count)


def read_ids(
    ids: Sequence[int],
    module: Module,
    input: Value,
    preprocessing: Preprocessing,
    count: int | None = None,
) -> list[Filled]:
    """`count` is how many tokens there were, if the tokenizer has already cut them short."""
    count, length = count or len(ids), _length(input) or len(ids)
    if not (ids := ids[:length]):
        raise Error("it has no tokens")
    if not input.dtype.limits[0] <= min(ids) <= max(ids) <= min(input.dtype.limits[1], 2**63 - 1):
        raise Error(f"the input {input.label} is {input.dtype}, which cannot hold these ids")
    how, padding = f"{count:,} token{'' if count == 1 else 's'}", 0
    if count > len(ids):
        how += f", truncated to {len(ids):,}"
    elif count < length:
        if preprocessing.tokenizer:
            padding = load_tokenizer(preprocessing.tokenizer).padding_id
        how += f", padded to {length:,}"
    filled = broadcast(input, padding, (*input.type.default_dims[:-1], length), how)
    filled.array[..., : len(ids)] = ids
    return [filled._replace(tokens=len(ids)), *_implied(module, input, len(ids), length)]


def _length(input: Value) -> int | None:
    """Returns the size of the last axis, if that is fixed."""
    size = (input.type.shape or (1,))[-1]
    return size if isinstance(size, int) else None


def _implied(module: Module, ids: Value, count: int, length: int) -> Iterator[Filled]:
    """The first `count` of `length` positions hold tokens."""
    others = [v for v in module.main.inputs if v.id != ids.id and v.dtype.kind in "fiub"]
    others = [v for v in others if v.type.shape is not None]
    caches = {v.id: _empty_dims(v) for v in others if v.rank > 2 and is_named(module, v, _CACHE)}
    cached = {size for dims in caches.values() for size in dims[1:-1]}
    for value in others:
        width = _length(value) or length
        dims = (*value.type.default_dims[:-1], width) if value.rank else ()
        # A cache of a fixed size that is joined with the new tokens lies before them in the mask.
        start = width - length if width - length in cached and width not in cached else 0
        if value.id in caches:
            yield broadcast(value, 0, caches[value.id], "an empty cache")
        elif is_named(module, value, "use_cache_branch"):
            yield broadcast(value, 0, value.type.default_dims, "false, as the cache is empty")
        elif is_named(module, value, _MASK) and not is_named(module, value, "pad|padding|decoder"):
            if value.rank in (1, 2):
                mask = _between(start, start + count, width)
                yield broadcast(value, mask, dims, "1 for each token")
            elif value.rank == 4 and caches and value.dtype is DType.F32:
                yield _causal_mask(value, start, (*dims[:2], length, width))
        elif value.rank <= 2 and is_named(module, value, _TYPES):
            yield broadcast(value, 0, dims, "zeros, for one segment")
        elif value.rank <= 2 and is_named(module, value, _POSITIONS):
            positions = _steps(width) if dims else 0
            yield broadcast(value, positions, dims, "the tokens' positions, from 0")


def _empty_dims(cache: Value) -> tuple[int, ...]:
    """The last dynamic axis is that of the tokens, unless it is the first axis: the batch."""
    shape, dims = cache.type.shape or (), list(cache.type.default_dims)
    dynamic = [axis for axis, size in enumerate(shape) if axis and isinstance(size, Dynamic)]
    if dynamic:
        dims[dynamic[-1]] = 0
    return tuple(dims)


def _steps(count: int) -> Array:
    require_memory(16 * count, "the positions")
    return np.arange(count)


def _between(start: int, stop: int, width: int) -> Array:
    steps = _steps(width)
    return (steps >= start) & (steps < stop)


def _causal_mask(value: Value, start: int, dims: tuple[int, ...]) -> Filled:
    """This kind of mask is added to the attention scores."""
    filled = broadcast(value, float(np.finfo(np.float32).min), dims, "a causal mask")
    for row in range(dims[2]):
        filled.array[..., row, start : start + row + 1] = 0
    return filled
