import platform

import pytest

on_x86 = pytest.mark.skipif(
    platform.machine() != "x86_64", reason="LiteRT's rounding here depends on the processor"
)
