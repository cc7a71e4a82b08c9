"""What the user asks of the quantizer."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from onetui.formats.datasets import DataSet
from onetui.ir import Error

BLOCKS = (0, 32, 64, 128, 256)  # sizes that every runtime takes; 0 is a whole channel
QUANTIZE = "quantize"  # the name that stands for the whole phase in --passes and --branch
INTERFACE_TYPES = ("float32", "int8", "uint8", "int16")
_SIZE_UNITS = {"K": 2**10, "M": 2**20, "G": 2**30}


@dataclass(frozen=True)
class Goal:
    """What mixed precision must reach: one of a least SQNR, a least agreement, a largest size."""

    text: str
    sqnr_db: float = -math.inf
    agreement: float = 0
    size: float = math.inf  # of the file, in bytes

    def __str__(self) -> str:
        return self.text

    @staticmethod
    def parse(text: str) -> Goal:
        upper = text.strip().upper()
        with contextlib.suppress(ValueError, KeyError):
            if upper.endswith("DB") and math.isfinite(sqnr := float(upper[:-2])):
                return Goal(text, sqnr_db=sqnr)
            if upper.endswith("%") and 0 < (percent := float(upper[:-1])) <= 100:
                return Goal(text, agreement=percent / 100)
            size = upper.removesuffix("B").removesuffix("I")
            if 0 < (count := float(size[:-1]) * _SIZE_UNITS[size[-1:]]) < math.inf:
                return Goal(text, size=count)
        raise Error(f"a goal is an SQNR (30dB), an agreement (99%) or a size (600K); not {text}")


@dataclass(frozen=True)
class QuantizeOptions:
    scheme: str | None = None  # by default that of the plan or the config, or else int8
    calibration: DataSet = field(default_factory=DataSet)
    fast: bool = False
    block: int | None = None
    input_type: str = "float32"
    output_type: str = "float32"
    plan: Path | None = None  # a saved one to repeat
    config: Path | None = None  # ONE's
    goal: Goal | None = None
    fallback: str | None = None  # the scheme of the layers that a search promotes
    precisions: Mapping[str, str] = field(default_factory=dict)  # a scheme by an op's result
    ranges: Mapping[str, str] = field(default_factory=dict)  # LOW..HIGH by tensor

    def flags(self) -> dict[str, list[object]]:
        """Returns the values of each flag that gives these options; None stands for no flag."""
        return {
            "--scheme": [self.scheme],
            "--calibrate": list(self.calibration.specs),
            "--fast": [self.fast or None],
            "--block": [self.block],
            "--input-type": [None if self.input_type == "float32" else self.input_type],
            "--output-type": [None if self.output_type == "float32" else self.output_type],
            "--plan": [self.plan],
            "--config": [self.config],
            "--goal": [self.goal],
            "--fallback": [self.fallback],
            "--precision": [f"{name}={scheme}" for name, scheme in self.precisions.items()],
            "--tensor-range": [f"{name}={bounds}" for name, bounds in self.ranges.items()],
        }
