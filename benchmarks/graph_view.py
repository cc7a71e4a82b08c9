"""How soon the graph view answers a key, timed from outside, on a pseudo-terminal.

./dev python benchmarks/graph_view.py
"""

from __future__ import annotations

import statistics
import tempfile
from pathlib import Path

from screen import running
from synthetic import residual_chain, with_scopes

KEYS = {"jk": "move", ".,": "rewrite and back"}


def key_times(model: Path) -> list[float]:
    """Returns the median time of each pair of keys, once the passes have run."""
    with running("-m", "onetui", model) as terminal:
        terminal.wait_for(b"input")
        terminal.settle(5)
        terminal.sign = "┏".encode()  # of the cursor's box
        for key in "vjj..":
            terminal.timed(key, 1)
        medians = []
        for keys in KEYS:
            medians.append(statistics.median(terminal.timed(key, 0.2) for key in keys * 8))
        return medians


def main() -> None:
    small, large = residual_chain(30), residual_chain(20000)
    times = []
    with tempfile.TemporaryDirectory() as folder:
        for model in (small, large, with_scopes(large)):
            model.save(path := Path(folder, "model.tflite"))
            times.append(key_times(path))
    print(f"{'':24}{'30 ops, ms':>12}{'20,000 ops':>12}{'ratio':>8}{'folded':>10}{'ratio':>8}")
    for name, few, flat, folded in zip(KEYS.values(), *times, strict=True):
        ratios = f"{flat * 1e3:12.1f}{flat / few:8.1f}{folded * 1e3:10.1f}{folded / few:8.1f}"
        print(f"{name:24}{few * 1e3:12.1f}{ratios}")


if __name__ == "__main__":
    main()
