"""Finds the arithmetic under which onetui gives the numbers of a dump or of a runtime."""

from __future__ import annotations

import threading
from dataclasses import replace

import numpy as np

from onetui.compare.execution import Execution
from onetui.compare.result import Comparison, Pair
from onetui.ir import Array, Error
from onetui.runtime.arithmetic import ARITHMETICS, Arithmetic
from onetui.runtime.checking.judging import check
from onetui.runtime.checking.tolerance import Tolerance
from onetui.runtime.checking.verdict import Reason, Verdict
from onetui.runtime.tracing.cache import TensorCache
from onetui.runtime.tracing.trace import Trace


def with_explaining_arithmetic(found: Comparison, stop: threading.Event | None) -> Comparison:
    """Tries the other arithmetics on a quantized model whose recorded tensors differ."""
    a = found.a
    is_quantized = any(value.type.is_quantized for value in a.computed)
    if not (found.b.recorded and is_quantized and len(found.inputs) == 1) or _agrees(a, found):
        return found
    others = [each for each in ARITHMETICS.values() if each is not a.arithmetic]
    names = tuple(each.name for each in others if _agrees(_run_with(each, a, stop), found))
    if not names:
        return replace(found, arithmetics_ruled_out=tuple(each.name for each in others))
    verdict = Verdict(Reason.ACCUMULATED, f"the arithmetic {' or '.join(names)} explains it")
    pairs = tuple(replace(pair, verdict=verdict) if pair.is_fault else pair for pair in found.pairs)
    return replace(found, pairs=pairs, amplification=None, explained_by=names)


def _run_with(arithmetic: Arithmetic, a: Execution, stop: threading.Event | None) -> Execution:
    trace = Trace(a.graph, list(map(a.tensor, a.graph.inputs)), TensorCache(None, arithmetic))
    trace.stop = stop
    return Execution.of(a.name, trace)


def _agrees(a: Execution, found: Comparison) -> bool:
    try:
        return all(_is_same(a.real(p.a), found.other_tensor(p), p, a) for p in found.pairs)
    except Error:
        return False


def _is_same(ours: Array, theirs: Array, pair: Pair, a: Execution) -> bool:
    """Quantized values must be equal, also when they are given as real numbers."""
    node = a.graph.producers.get(pair.a.id)
    source = node.input(0) if node and node.op == "dequantize" else pair.a
    if source.type.quant and source.type.is_quantized:
        return bool((np.abs(ours - theirs) <= source.type.quant.scales.max() / 2).all())
    return not check(ours, theirs.astype(ours.dtype), Tolerance.of(pair.a.type)).differs
