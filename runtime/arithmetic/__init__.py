"""The arithmetics: each one is a runtime's way of rounding in quantized kernels.

To add one, add a file here and list it in ARITHMETICS.
"""

from __future__ import annotations

from onetui.ir import Error
from onetui.runtime.arithmetic.micro import MicroArithmetic
from onetui.runtime.arithmetic.reference import Arithmetic
from onetui.runtime.arithmetic.xnnpack import Xnnpack

__all__ = ["ARITHMETICS", "MICRO_ARITHMETIC", "REFERENCE", "Arithmetic", "find_arithmetic"]

REFERENCE = Arithmetic()
MICRO_ARITHMETIC = MicroArithmetic()
ARITHMETICS = {
    arithmetic.name: arithmetic for arithmetic in (REFERENCE, Xnnpack(), MICRO_ARITHMETIC)
}


def find_arithmetic(name: str) -> Arithmetic:
    if name not in ARITHMETICS:
        raise Error(f"there is no arithmetic {name}; choose from {', '.join(ARITHMETICS)}")
    return ARITHMETICS[name]
