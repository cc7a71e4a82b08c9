"""Quantizes the final model of a history: calibrates, applies the user's choices, and measures."""

from __future__ import annotations

import functools
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from onetui.formats import write_module
from onetui.formats.c_array import binary_path
from onetui.ir import DType, Error, Graph, Module
from onetui.ir.lookup import find_value
from onetui.passes.engine.history import RewriteHistory
from onetui.passes.legalizing import legal_module
from onetui.passes.quantize import applying, schemes
from onetui.passes.quantize.assignment import computes_floats, has_attention
from onetui.passes.quantize.calibrating import Calibrator
from onetui.passes.quantize.observing import Samples
from onetui.passes.quantize.plan import Plan, parse_range, tensor_keys
from onetui.passes.quantize.scaling import SMOOTHED
from onetui.passes.quantize.schemes import Scheme, find_scheme
from onetui.passes.targets import target_of
from onetui.passes.targets.target import Target
from onetui.quantize.one_config import read_config
from onetui.quantize.options import BLOCKS, INTERFACE_TYPES, QUANTIZE, QuantizeOptions
from onetui.quantize.plan_file import load_plan, require_matching_shapes
from onetui.quantize.result import Quantized
from onetui.quantize.searching import Search, search

_DTYPES = dict(zip(INTERFACE_TYPES, (DType.F32, DType.I8, DType.U8, DType.I16), strict=True))
_FITTING_PASS = "fit_to_target"
_BLOCK = 32  # int4 weights that share a scale, by default in a transformer


def quantize(
    history: RewriteHistory,
    options: QuantizeOptions,
    suffix: str,
    samples: Samples,
    earlier: Plan | None = None,
) -> Quantized:
    """`suffix` names the format that the result is meant for. `samples` may be empty.

    `earlier` is the plan that the same options gave with other precisions and ranges. Its
    calibration is used again.
    """
    _require_float(history.module)
    saved = load_plan(options.plan, history.loaded) if options.plan else None
    config = read_config(options.config) if options.config else None
    scheme = _scheme(options, saved, config.scheme if config else None)
    input_type = _interface_type(options.input_type, scheme)
    output_type = _interface_type(options.output_type, scheme)
    fallback = find_scheme(options.fallback) if options.fallback else None
    if not samples and (options.goal or (scheme.activations and not saved)):
        what = "a goal" if options.goal else scheme
        raise Error(f"{what} needs calibration data; give --calibrate")
    precisions = config.precisions if config else {}
    precisions |= {name: find_scheme(each) for name, each in options.precisions.items()}

    history = _before_legalizing(history)
    path = Path(f"model{suffix}")
    target = target_of(path, history.context.target)
    calibrator = Calibrator(
        applying.prepared(history, scheme, target, samples.stop), target, samples
    )
    if saved:
        require_matching_shapes(saved, calibrator.history.module.main)
    plan = _plan(
        calibrator,
        options,
        saved or Plan(scheme, _block(options, history)),
        earlier or saved,
        precisions,
    )
    refit = (lambda plan: plan) if options.fast or not samples else calibrator.fitted
    if not saved or (plan.precisions, plan.ranges) != (saved.precisions, saved.ranges):
        plan = refit(plan)
    found: Search | None = None
    if options.goal:
        size_of = functools.partial(_file_size, name=path, target=target)
        found = search(calibrator, plan, options.goal, fallback, size_of, refit)
        plan = found.chosen.plan

    scaled = calibrator.scaled(plan)
    assigned = applying.assignments(scaled, plan, target)
    main = assigned[scaled.module.main.id]
    done = applying.converted(scaled, assigned, samples.stop)
    if len(done.steps) == len(scaled.steps):
        reason = next(iter(main.reasons.values()), "it has no layer with float weights")
        raise Error(f"nothing in this model can be quantized to {scheme}: {reason}")
    done = applying.with_interface(done, main, input_type, output_type, samples.stop)
    result = Quantized(done, len(history.steps), assigned, calibrator, found)
    done.context = replace(done.context, options={**done.context.options, QUANTIZE: result})
    return result


def _before_legalizing(history: RewriteHistory) -> RewriteHistory:
    """An op that became a formula would otherwise be rounded at each step of that formula."""
    names = [rewritten.pass_.name for rewritten in history.rewrites]
    return history.first_steps(names.index(_FITTING_PASS)) if _FITTING_PASS in names else history


def _block(options: QuantizeOptions, history: RewriteHistory) -> int:
    default = _BLOCK if has_attention(history.module.main) else 0
    if options.block not in (None, *BLOCKS):
        raise Error(
            f"a block has one of the sizes {', '.join(map(str, BLOCKS))}, not {options.block}"
        )
    return default if options.block is None else options.block


def _plan(
    calibrator: Calibrator,
    options: QuantizeOptions,
    start: Plan,
    calibrated: Plan | None,
    precisions: Mapping[str, Scheme],
) -> Plan:
    """Returns `start` with calibration results and with the user's choices."""
    if calibrated is None:
        # A misspelt name is reported before the slow work. Smoothing adds tensors of its own.
        ranges = {k: v for k, v in options.ranges.items() if not k.endswith(SMOOTHED)}
        named = {k: v for k, v in precisions.items() if not k.endswith(SMOOTHED)}
        _with_choices(start, calibrator.history.module.main, named, ranges)
        calibrated = calibrator.observed(start, options.fast)
    plan = replace(calibrated, precisions=start.precisions, ranges=start.ranges)
    return _with_choices(plan, calibrator.scaled(plan).module.main, precisions, options.ranges)


def _scheme(options: QuantizeOptions, saved: Plan | None, configured: Scheme | None) -> Scheme:
    scheme = find_scheme(options.scheme) if options.scheme else None
    if saved and scheme not in (None, saved.scheme):
        raise Error(f"the plan is for {saved.scheme}, not for {scheme}")
    return saved.scheme if saved else scheme or configured or schemes.INT8


def _interface_type(name: str, scheme: Scheme) -> DType:
    if name not in _DTYPES:
        raise Error(f"an input or output cannot be {name}; choose from {', '.join(_DTYPES)}")
    dtype = _DTYPES[name]
    if dtype is not DType.F32 and (not scheme.result or scheme.result.bits != dtype.bits):
        raise Error(f"with the scheme {scheme}, inputs and outputs cannot be {name}")
    return dtype


def _require_float(module: Module) -> None:
    results = (value for node in module.nodes() for value in node.outputs)
    if any(value.type.is_quantized for value in results):
        raise Error(
            "this model is quantized already; start from its float form, "
            "or edit a range with the pass set_range"
        )


def _with_choices(
    plan: Plan, graph: Graph, precisions: Mapping[str, Scheme], ranges: Mapping[str, str]
) -> Plan:
    keys = tensor_keys(graph)
    floats = [v for v in graph.values.values() if v.dtype is DType.F32 and not v.constant]
    results = [node.output for node in graph.nodes if computes_floats(node)]
    chosen = {
        keys[find_value(results, name, "float layer").id]: each for name, each in precisions.items()
    }
    bounds = {
        keys[find_value(floats, name, "float tensor").id]: parse_range(text)
        for name, text in ranges.items()
    }
    return replace(plan, precisions={**plan.precisions, **chosen}, ranges={**plan.ranges, **bounds})


def _file_size(module: Module, name: Path, target: Target) -> int:
    with tempfile.TemporaryDirectory(prefix="onetui-") as folder:
        write_module(legal_module(module, target), path := binary_path(folder / name))
        return path.stat().st_size
