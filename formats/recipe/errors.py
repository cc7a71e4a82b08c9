"""Mistakes in a recipe that parses, and the lines that they are on."""

from __future__ import annotations

import contextlib
import re
from collections import Counter
from collections.abc import Iterator

from onetui.ir import Error
from onetui.ir.text.literals import printable

_TOKEN = re.compile(
    r"""#.*|"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|(\w++)(?=\s*[:{<])|([{<}>])"""
)


class RecipeError(Error):
    """An error in a recipe. `path` leads to the faulty field, as (name, occurrence) pairs."""

    def __init__(self, reason: str, field: str = "", index: int = 0) -> None:
        super().__init__(printable(reason))
        self.path = [(field, index)] if field else []

    def line_in(self, text: str) -> int:
        """Returns the line of the field or, if it is absent, of the nearest enclosing message."""
        at, matched, depth = 0, 0, 0
        seen: Counter[str] = Counter()
        for token in _TOKEN.finditer(text):
            if token[2]:
                depth += 1 if token[2] in "{<" else -1
                if depth < matched:
                    break
            elif token[1] and depth == matched < len(self.path):
                if (token[1], seen[token[1]]) == self.path[matched]:
                    at, matched, seen = token.start(), matched + 1, Counter()
                else:
                    seen[token[1]] += 1
        return text.count("\n", 0, at) + 1


@contextlib.contextmanager
def inside(field: str, index: int = 0) -> Iterator[None]:
    """Adds a field to the path of any error that is raised inside the block."""
    try:
        yield
    except RecipeError as mistake:
        mistake.path.insert(0, (field, index))
        raise
    except MemoryError as error:
        raise RecipeError("there is not enough memory for this", field, index) from error
    except (Error, ValueError) as error:
        raise RecipeError(str(error), field, index) from error
