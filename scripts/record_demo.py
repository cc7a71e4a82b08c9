"""Records the README's animation by driving the TUI. Needs rsvg-convert and DejaVu Sans Mono.

./dev python scripts/record_demo.py
"""

from __future__ import annotations

import asyncio
import io
import subprocess
import sys
from pathlib import Path

from PIL import Image

from onetui.samples import SAMPLES

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tests"))

SIZE, PIXELS, SECONDS = (116, 27), 1000, 3
QUANTIZE = [*"}Q", "enter", *str(ROOT / "samples/drawings"), "enter", "enter"]
# For each sample, its frames: the keys that lead to each, and its caption.
SCENES = {
    "shapes.tflite": [
        ([], "onetui shapes.tflite --input triangle.png"),
        (["/", *"edges/relu", "enter", "]"], "Each pass is a diff, checked by running it"),
        ([*"]]]"], "Each pass is a diff, checked by running it"),
        (["t", "3"], "Every tensor can be opened"),
        (["escape", *QUANTIZE, "Q"], "Quantize, and see what each layer costs"),
    ],
    "shapes_int8.tflite": [([], "Compare two models, and find the layer that broke")],
    "transformer.onnx": [
        (["J", "enter", "J"], "A PyTorch export folds into its modules"),
        ([*"/view_1", "enter", "v"], "The same ops as a graph"),
    ],
}


def rendered(svg: str) -> Image.Image:
    svg = svg.replace("Fira Code", "DejaVu Sans Mono")
    svg = svg.replace("<svg ", '<svg xml:space="preserve" ', 1)
    command = ["rsvg-convert", "--width", str(PIXELS)]
    png = subprocess.run(command, input=svg.encode(), capture_output=True, check=True).stdout
    return Image.open(io.BytesIO(png)).convert("RGB")


async def record() -> list[Image.Image]:
    from support.driving import driving

    frames = []
    for model, shots in SCENES.items():
        sample = next(sample for sample in SAMPLES if sample.model == model)
        async with driving(sample.settings, SIZE) as screen:
            for keys, caption in shots:
                for key in keys:
                    await screen.press(key)
                await screen.pilot.pause(1)  # for work that starts when the TUI is idle
                await screen.press()
                frames.append(rendered(screen.app.export_screenshot(title=caption)))
    return frames


if __name__ == "__main__":
    first, *rest = (
        frame.quantize(96, Image.Quantize.FASTOCTREE) for frame in asyncio.run(record())
    )
    first.save(
        ROOT / "docs/demo.gif", save_all=True, append_images=rest, duration=SECONDS * 1000, loop=0
    )
