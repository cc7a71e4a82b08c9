"""Takes the README's screenshot of the TUI. Needs rsvg-convert and DejaVu Sans Mono.

./dev python scripts/screenshot.py
"""

from __future__ import annotations

import asyncio
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tests"))


async def drawing() -> str:
    from support.driving import driving

    async with driving(size=(150, 34)) as screen:
        await screen.press("/", *"edges/relu", "enter", *"]]]]", ">", ">", ">", ">", ">")
        await screen.pilot.pause(0.3)
        return str(screen.app.export_screenshot())


if __name__ == "__main__":
    svg = asyncio.run(drawing()).replace("Fira Code", "DejaVu Sans Mono")
    svg = svg.replace("<svg ", '<svg xml:space="preserve" ', 1)
    command = ["rsvg-convert", "-o", str(ROOT / "docs/screenshot.png")]
    subprocess.run(command, input=svg.encode(), check=True)
