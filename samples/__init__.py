"""The models that come with onetui."""

from __future__ import annotations

from dataclasses import dataclass
from importlib import resources
from pathlib import Path

from onetui.settings import Settings


def sample_file(name: str) -> Path:
    return Path(str(resources.files(__name__) / name))


@dataclass(frozen=True)
class Sample:
    model: str
    about: str
    input: str = ""
    plugin: str = ""

    @property
    def settings(self) -> Settings:
        inputs = (str(sample_file(self.input)),) if self.input else ()
        plugins = (sample_file(self.plugin),) if self.plugin else ()
        return Settings(sample_file(self.model), inputs, plugins=plugins)


SAMPLES = (
    Sample(
        "shapes.tflite",
        "Start here: a shape classifier as a naive converter leaves it.",
        "triangle.png",
    ),
    Sample(
        "shapes.tflite",
        "The same with wrong_rule.py plugged in. Press ! to catch the rule.",
        "triangle.png",
        "wrong_rule.py",
    ),
    Sample("residual_block.recipe", "A model written by hand, as a recipe."),
)
