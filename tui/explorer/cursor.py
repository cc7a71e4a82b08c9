"""Where the user is in a listing."""

from __future__ import annotations

from onetui.ir import Value
from onetui.passes.engine.working import Key, WorkingGraph
from onetui.tui.explorer.rows import Listing, Row


class Cursor:
    """It rests on a tensor, and stays with that tensor when the listing changes."""

    def __init__(self, listing: Listing) -> None:
        self.listing = listing
        self.index = 0
        self.column = 0  # among the row's values

    @property
    def row(self) -> Row:
        return self.listing[self.index] if len(self.listing) else Row("fold", ())

    @property
    def value(self) -> Value | None:
        values = self.row.values
        return values[self.column] if self.column < len(values) else None

    def move(self, index: int, column: int = 0) -> None:
        self.index = max(0, min(index, len(self.listing) - 1))
        self.column = max(0, min(column, len(self.row.values) - 1))

    def key_in(self, graph: WorkingGraph) -> Key:
        """Returns the key of the op that now computes this row's result, or else the old key."""
        node = self.row.node
        producer = graph.producer(node.output) if node and node.outputs else None
        return graph.key_of[producer] if producer else self.row.key

    def go_to(self, key: Key, value: Value | None = None) -> None:
        """Goes to the row at a key, and prefers the current op there to a removed one."""
        index = self.listing.index(key)
        if index + 1 < len(self.listing) and self.listing[index + 1].key == key:
            index += 1
        self.move(index)
        ids = [other.id for other in self.row.values]
        self.column = ids.index(value.id) if value and value.id in ids else 0
