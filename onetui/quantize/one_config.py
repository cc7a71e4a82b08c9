"""Reads the quantization config JSON of ONE's `one-quantize --quant_config`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, NamedTuple

from onetui.formats.files import naming_errors, read_text
from onetui.ir import Error
from onetui.passes.quantize import schemes
from onetui.passes.quantize.schemes import Scheme

_SCHEMES = {
    ("uint8", "channel"): schemes.UINT8,
    ("uint8", "layer"): schemes.UINT8_PER_TENSOR,
    ("int16", "channel"): schemes.INT16_WEIGHTS,
    ("float32", "channel"): schemes.FLOAT,
    ("float32", "layer"): schemes.FLOAT,
}


class Config(NamedTuple):
    scheme: Scheme
    precisions: dict[str, Scheme]  # by the name of a layer's result


def read_config(path: Path) -> Config:
    with naming_errors(path):
        try:
            document = json.loads(read_text(path))
        except json.JSONDecodeError as error:
            raise Error(f"line {error.lineno}: {error.msg}") from error
        except RecursionError as error:
            raise Error("it is nested too deeply") from error
        layers = document.get("layers", []) if isinstance(document, dict) else None
        if not isinstance(layers, list) or not all(isinstance(each, dict) for each in layers):
            raise Error('this is not a quantization config, whose "layers" is a list of objects')
        dtype = document.get("default_quantization_dtype", "uint8")
        granularity = document.get("default_granularity", "channel")
        precisions = {
            name: _scheme(layer.get("dtype", dtype), layer.get("granularity", granularity))
            for layer in layers
            for name in _names(layer)
        }
        return Config(_scheme(dtype, granularity), precisions)


def _names(layer: dict[str, Any]) -> list[str]:
    names = [layer["name"]] if "name" in layer else layer.get("names")
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise Error('each layer needs a "name", or a list of "names"')
    return names


def _scheme(dtype: object, granularity: object) -> Scheme:
    key = str(dtype).lower(), str(granularity).lower()
    if key not in _SCHEMES:
        raise Error(
            f"there is no {dtype} quantization by {granularity}; "
            "choose uint8 by channel or layer, int16 by channel, or float32"
        )
    return _SCHEMES[key]
