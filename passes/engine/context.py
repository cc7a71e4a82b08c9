"""What a rule may read besides the graph."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from onetui.passes.targets.target import Target
from onetui.runtime.arithmetic import REFERENCE, Arithmetic


@dataclass(frozen=True)
class PassContext:
    arithmetic: Arithmetic = REFERENCE  # for folding constants, and for verdicts
    target: Target | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    # By value id, the smallest and the largest real value that calibration has seen.
    calibration: Mapping[int, tuple[float, float]] = field(default_factory=dict)


DEFAULT_CONTEXT = PassContext()
