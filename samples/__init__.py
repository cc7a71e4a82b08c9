"""The models that come with onetui."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from onetui.formats.datasets import DataSet
from onetui.settings import Settings


def sample_file(name: str) -> Path:
    return Path(__file__).parent / name


@dataclass(frozen=True)
class SampleModel:
    model: str
    about: str
    input: str = ""
    plugin: str = ""
    other: str = ""  # a model to compare it with

    @property
    def settings(self) -> Settings:
        data = DataSet.of(sample_file(self.input) if self.input else None)
        plugins = (sample_file(self.plugin),) if self.plugin else ()
        other = sample_file(self.other) if self.other else None
        return Settings(sample_file(self.model), data, plugins=plugins, other=other)


SAMPLES = (
    SampleModel(
        "shapes.tflite",
        "Start here: a shape classifier as a naive converter leaves it.",
        "triangle.png",
    ),
    SampleModel(
        "shapes.tflite",
        "The same with wrong_rule.py plugged in. Press ! to catch the rule.",
        "triangle.png",
        "wrong_rule.py",
    ),
    SampleModel(
        "shapes_int8.tflite",
        "In int8 with one bad scale, compared with the float model.",
        "triangle.png",
        other="shapes.tflite",
    ),
    SampleModel(
        "shapes_uneven.tflite",
        "A form of it that min/max quantization ruins. Press Q to quantize.",
        "drawings",
    ),
    SampleModel("nan.tflite", "The classifier with a division that makes a NaN.", "triangle.png"),
    SampleModel("residual_block.recipe", "A model written by hand, as a recipe."),
    SampleModel(
        "shapes.onnx",
        "The classifier as an ONNX export: watch each op turn into device ops.",
        "triangle.png",
    ),
    SampleModel(
        "transformer.onnx",
        "A three-layer transformer from PyTorch that sorts eight digits.",
        "digits.npy",
    ),
)
