"""What a model from ONNX gains as a TFLite or Circle file: a signature, and default sizes."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import replace

from onetui.ir import Dynamic, Module, Signature, Value
from onetui.ir.dims import Dim
from onetui.ir.working_sizes import with_working_sizes

_SIGNATURE_KEY = "serving_default"


def completed(module: Module) -> Module:
    """Returns any module that did not come from ONNX as it is."""
    if not any(name.startswith("onnx.") for name in module.properties):
        return module
    if not module.signatures:
        main = module.main
        inputs, outputs = _named(main.inputs, "input"), _named(main.outputs, "output")
        module = replace(module, signatures=(Signature(_SIGNATURE_KEY, main.id, inputs, outputs),))
    return _with_default_sizes(module)


def _named(values: Sequence[Value], role: str) -> tuple[tuple[str, int], ...]:
    positions = {value.name or f"{role}_{index}": index for index, value in enumerate(values)}
    return tuple(positions.items())


def _with_default_sizes(module: Module) -> Module:
    """Stores the sizes of one possible run, since LiteRT allocates a file before any resize."""
    fixed = with_working_sizes(module)
    if fixed is None:
        return module
    shapes = {id: v.type.shape for graph in fixed.graphs.values() for id, v in graph.values.items()}

    @functools.cache
    def sized(value: Value) -> Value:
        own, found = value.type.shape, shapes[value.id]
        if own is None or found is None or value.type.is_static or len(own) != len(found):
            return value
        return value.with_type(value.type.with_shape(map(_with_default, own, found)))

    return module.with_graphs({id: graph.mapped(sized) for id, graph in module.graphs.items()})


def _with_default(dim: Dim, size: Dim) -> Dim:
    return replace(dim, default=size) if isinstance(dim, Dynamic) and isinstance(size, int) else dim
