"""One self-contained HTML page. The data is JSON inside it; the script sets only text from it."""

from __future__ import annotations

import base64
import hashlib
import json
from importlib import resources
from string import Template
from typing import Any


def page(data: dict[str, Any]) -> str:
    def read(*names: str) -> str:
        return "".join((resources.files(__name__) / name).read_text("utf-8") for name in names)

    script = read("graph.js", "page.js")
    return Template(read("page.html")).substitute(
        style=read("page.css", "graph.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        # With no "<" in it, a name cannot end its element.
        data=json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", r"\u003c"),
    )
