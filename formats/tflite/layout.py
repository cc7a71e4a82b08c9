"""Lays a document out as a file: the flatbuffer, the weights that follow it, the archive."""

from __future__ import annotations

from collections.abc import Iterator

from onetui.formats.tflite import archive, codec
from onetui.formats.tflite.schema import Schema, Table

# A flatbuffer ends at 2 GiB. The rest is left for its tables.
INLINE_LIMIT = (2 << 30) - (128 << 20)
_ALIGNMENT = 64
# For each byte field, the fields that locate its data when it is stored after the flatbuffer.
_POINTERS = {
    "data": ("offset", "size"),
    "custom_options": ("large_custom_options_offset", "large_custom_options_size"),
}
_LARGE_OPTIONS = 1 << 20


def chunks(
    schema: Schema, document: Table, packed: bytes | None, outside: bool
) -> Iterator[bytes | memoryview]:
    """Yields the file in chunks. Weights follow the flatbuffer if `outside` or if too large."""
    movable = list(_movable(document))
    size = sum(len(table[field]) for table, field in movable)
    moved = []
    if outside or size > INLINE_LIMIT:
        moved = [(table, _POINTERS[field], table.pop(field)) for table, field in movable]
        # Offsets have a fixed width, so any will do to measure the flatbuffer.
        for table, (offset, length), data in moved:
            table |= {offset: 1, length: len(data)}
        end = len(codec.encode(schema, document))
        for table, (offset, _), data in moved:
            table[offset] = end + -end % _ALIGNMENT
            end = table[offset] + len(data)
    yield (flatbuffer := codec.encode(schema, document, 0 if moved else size))
    end = len(flatbuffer)
    for table, (offset, _), data in moved:
        yield bytes(table[offset] - end)
        yield data
        end = table[offset] + len(data)
    if packed:
        yield archive.placed_at(packed, end)


def _movable(document: Table) -> Iterator[tuple[Table, str]]:
    """Yields the fields that may be stored after the flatbuffer.

    Metadata may not: runtimes look for it only inside the flatbuffer.
    """
    graphs = document["subgraphs"]
    for index in sorted({tensor["buffer"] for graph in graphs for tensor in graph["tensors"]}):
        if document["buffers"][index].get("data"):
            yield document["buffers"][index], "data"
    for operator in (operator for graph in graphs for operator in graph["operators"]):
        if len(operator["custom_options"] or b"") > _LARGE_OPTIONS:
            yield operator, "custom_options"
