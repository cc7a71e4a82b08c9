"""What is true of an op whatever its operands are. Code that handles ops asks these traits."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from onetui.ir.geometry import Window
    from onetui.ir.graph import Node

UNBOUNDED = -math.inf, math.inf


@dataclass(frozen=True)
class Weights:
    """The operand positions of an op that computes `weights · input + bias`."""

    input: int = 0
    weights: int = 1
    bias: int | None = 2
    # The weights' axis of output channels; None if there is just one weight for each channel.
    channel_axis: int | None = 0


@dataclass(frozen=True)
class Traits:
    # Each element of the result depends only on the same position in the broadcast operands.
    elementwise: bool = False
    commutative: bool = False
    # The result has exactly the elements of the first operand, in another shape or order.
    only_moves: bool = False
    # Its results are random, so no two runtimes give the same.
    random: bool = False
    # Converters keep it as an op of its own; they never fuse it into the op before it.
    layer: bool = False
    weights: Weights | None = None
    # Every runtime applies its `act` attribute. Some ops have one that LiteRT ignores.
    fuses_activation: bool = False
    # The multiply-accumulates of a node whose shapes are static.
    macs: Callable[[Node], int] | None = None
    # The windows that it slides over the spatial axes of a channels-last tensor.
    windows: Callable[[Node], Sequence[Window]] | None = None
    # When quantized, the result has the scale and zero point of the data that the op reads.
    shares_scale: bool = False
    # When quantized, the result always covers this real range; calibration does not choose it.
    fixed_range: tuple[float, float] | None = None
    # Beyond these bounds of its input, the result no longer changes by an 8-bit LSB.
    saturation: tuple[float, float] = UNBOUNDED
    # Each element of the result comes from adding up many elements of the first operand.
    sums: bool = False


NO_TRAITS = Traits()
ELEMENTWISE = Traits(elementwise=True)
MOVES_DATA = Traits(only_moves=True, shares_scale=True)
SELECTS_DATA = Traits(shares_scale=True)
