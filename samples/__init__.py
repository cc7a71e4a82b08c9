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

    @property
    def settings(self) -> Settings:
        inputs = (str(sample_file(self.input)),) if self.input else ()
        return Settings(sample_file(self.model), inputs)


SAMPLES = (
    Sample(
        "shapes.tflite",
        "Start here: a shape classifier as a naive converter leaves it.",
        "triangle.png",
    ),
)
