"""The traits of ONNX's ops. What concerns operand positions is known only of their lowerings."""

from __future__ import annotations

import re

from onetui.ir.saturation import SATURATION
from onetui.ir.traits import UNBOUNDED, Traits

_MOVES = {"Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Dropout"}
_SELECTS = {"MaxPool", "Pad", "Slice", "Split", "Gather", "Resize", "Cast"}
# ONNX and its contrib domains have many variants of each layer, such as QLinearConv and FusedGemm.
_LAYERS = re.compile("Conv|MatMul|Gemm|Pool|Softmax|LSTM|GRU|RNN")
_RANDOM = re.compile("Random.*|Bernoulli|Multinomial")
_FIXED_RANGES = {"Softmax": (0.0, 1.0), "Sigmoid": (0.0, 1.0), "Tanh": (-1.0, 1.0)}
_SATURATING = {"HardSwish": "hard_swish", "Sigmoid": "logistic", "Tanh": "tanh", "Relu": "relu"}


def traits_of(op: str) -> Traits:
    name = op.rpartition(".")[2]
    return Traits(
        only_moves=name in _MOVES,
        random=bool(_RANDOM.fullmatch(name)),
        layer=bool(_LAYERS.search(name)),
        shares_scale=name in _MOVES | _SELECTS,
        fixed_range=_FIXED_RANGES.get(name.removeprefix("QLinear")),
        saturation=SATURATION[_SATURATING[name]] if name in _SATURATING else UNBOUNDED,
    )
