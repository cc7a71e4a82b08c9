"""Fits a layer's quantized weights and bias to the float layer's results.

The layers before it are already quantized, so its inputs are off. Ridge regression first finds
float weights that undo what they can of that error. Those are then rounded one input at a time.
Each rounding error is spread over the weights that are still free, as the inputs' covariance says
(the GPTQ method).
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

import numpy as np

from onetui.ir import Array
from onetui.passes.quantize.grids import Grid, covering_grid
from onetui.passes.quantize.plan import LayerFit, Range
from onetui.passes.quantize.schemes import Scheme
from onetui.runtime.parallel import in_parallel, over_samples

# Shares of the mean variance that are added to the covariance's diagonal.
_DAMPINGS = (1e-3, 3e-2, 1.0)
# The shares of the weights' range that a search tries. Very small ones help when the largest
# weights meet inputs that never change, as batch norm leaves them behind dead channels.
_SHARES = (1, 0.95, 0.9, 0.85, 0.8, 0.7, 0.6, 0.5, 0.35, 0.2, 0.1, 0.04, 0.01)
_BATCH = 64  # inputs whose errors reach the others in one matrix product
_PART, _LEAST_ROWS = 1 << 17, 512  # the elements and rows that a thread takes at a time

T = TypeVar("T")


class Rows(NamedTuple):
    """What a layer's filters meet, as [groups, rows, inputs], in both models."""

    exact: Array
    quantized: Array


@dataclass(frozen=True)
class Problem:
    weights: Array  # [channels, inputs]
    bias: Array
    clamp: Range  # of the fused activation
    scheme: Scheme
    block: int

    def results(self, weights: Array, rows: Array) -> Array:
        """Returns [rows, channels], without the bias."""
        filters = weights.reshape(len(rows), -1, rows.shape[2])
        return np.asarray(
            np.matmul(rows, filters.transpose(0, 2, 1))
            .transpose(1, 0, 2)
            .reshape(rows.shape[1], -1)
        )


def _by_parts(work: Callable[[slice], T], rows: Array) -> Iterator[T]:
    """Gives each thread some of the rows. The cuts depend on the sizes alone, so sums do too."""
    groups, count, inputs = rows.shape
    step = max(_PART // (groups * inputs), _LEAST_ROWS)
    return in_parallel(work, [slice(start, start + step) for start in range(0, count, step)])


def fitted_layer(problem: Problem, fit: Rows, held_out: Rows) -> LayerFit:
    """Each method loses on some layer, so the held-out rows choose between them."""

    def clamped(weights: Array, bias: Array, rows: Array) -> Array:
        return np.asarray(np.clip(problem.results(weights, rows) + bias, *problem.clamp))

    def float_results(rows: Array) -> Array:
        parts = _by_parts(lambda part: clamped(problem.weights, problem.bias, rows[:, part]), rows)
        return np.concatenate(list(parts))

    wanted, held_wanted = float_results(fit.exact), float_results(held_out.exact)
    exact_mean, mean = _mean_row(fit.exact), _mean_row(fit.quantized)
    wanted_mean = problem.results(problem.weights, exact_mean)[0] + problem.bias

    def error(weights: Array, bias: Array) -> float:
        def squares(part: slice) -> float:
            found = clamped(weights, bias, held_out.quantized[:, part])
            return float(np.square(found - held_wanted[part]).sum(dtype=np.float64))

        return sum(_by_parts(squares, held_out.quantized))

    def corrected_bias(weights: Array) -> Array:
        """An error where the activation clamps both results does not count."""
        bias = wanted_mean - problem.results(weights, mean)[0]

        def sums(part: slice) -> tuple[Array, Array]:
            found = clamped(weights, bias, fit.quantized[:, part])
            difference = wanted[part] - found
            is_inside = (found > problem.clamp[0]) & (found < problem.clamp[1])
            return difference.sum(0), (is_inside | (difference != 0)).sum(0)

        difference, active = np.sum(list(_by_parts(sums, fit.quantized)), 0)
        return np.asarray(bias + difference / (active + 8), np.float32)

    def layer_fit(grid: Grid, stored: Array) -> LayerFit:
        weights = grid.real(stored)
        shift = problem.results(problem.weights - weights, mean)[0]
        return LayerFit(
            problem.scheme,
            grid,
            stored.astype(np.int16),
            problem.bias + shift,
            corrected_bias(weights),
        )

    grid = covering_grid(problem.weights, problem.scheme, problem.block)
    stored = grid.rounded(problem.weights)
    plain = LayerFit(problem.scheme, grid, stored.astype(np.int16), problem.bias, problem.bias)
    corrected = replace(layer_fit(grid, stored), bias=problem.bias)
    statistics = _Statistics(problem, fit, mean)
    dampings = statistics.dampings()
    refits = list(zip(in_parallel(statistics.refit, dampings), dampings, strict=True))
    weights, damping = min(refits, key=lambda refit: error(refit[0], corrected_bias(refit[0])))
    candidates = [plain, corrected, layer_fit(*statistics.rounded(weights, damping))]
    return min(candidates, key=lambda each: error(each.grid.real(each.stored), each.corrected_bias))


def _mean_row(rows: Array) -> Array:
    sums = _by_parts(lambda part: rows[:, part].sum(1, keepdims=True), rows)
    return np.asarray(np.sum(list(sums), 0) / rows.shape[1])


def _searched_grid(problem: Problem, weights: Array, importance: Array) -> Grid:
    """Clips each row or block as far as lowers its squared error, weighted by `importance`."""
    scheme = problem.scheme

    def with_errors(share: float) -> tuple[Grid, Array]:
        grid = covering_grid(weights, scheme, problem.block, share)
        squares = np.square(grid.real(grid.rounded(weights)) - weights) * importance
        errors = squares.reshape(*grid.scales.shape, -1).sum(2)
        return grid, errors if scheme.per_channel else np.full_like(errors, errors.sum())

    candidates = over_samples(with_errors, _SHARES)  # it spares a small layer the threads
    best, least = next(candidates)
    for grid, errors in candidates:
        better = errors < least
        scales = np.where(better, grid.scales, best.scales)
        best = Grid(best.dtype, scales, np.where(better, grid.zero_points, best.zero_points))
        least = np.minimum(errors, least)
    return best


class _Statistics:
    def __init__(self, problem: Problem, rows: Rows, mean: Array) -> None:
        self._problem, self._count = problem, rows.exact.shape[1]
        groups, _, inputs = rows.quantized.shape
        self._filters = problem.weights.reshape(groups, -1, inputs)

        def products(part: slice) -> tuple[Array, Array]:
            exact, quantized = rows.exact[:, part], rows.quantized[:, part]
            centred = quantized - mean
            transposed = centred.transpose(0, 2, 1)
            errors = np.matmul(exact - quantized, self._filters.transpose(0, 2, 1))
            return np.matmul(transposed, centred), np.matmul(transposed, errors)

        self._covariance = np.zeros((groups, inputs, inputs))
        # How each input goes with the error that the layers before leave in each result.
        self._drift = np.zeros((groups, inputs, self._filters.shape[1]))
        for covariance, drift in _by_parts(products, rows.quantized):
            self._covariance += covariance
            self._drift += drift
        self._covariance /= self._count
        self._drift /= self._count
        self._variances = np.einsum("gii->gi", self._covariance)

    def dampings(self) -> tuple[float, ...]:
        """With fewer rows than inputs, a small damping only fits noise."""
        is_scarce = self._count < 4 * self._filters.shape[2]
        return _DAMPINGS[1:] if is_scarce else _DAMPINGS

    def _damped(self, damping: float) -> Array:
        ridge = damping * self._variances.mean(1) + 1e-12 * self._variances.max() + 1e-30
        return np.asarray(self._covariance + ridge[:, None, None] * np.eye(self._filters.shape[2]))

    def refit(self, damping: float) -> Array:
        change = np.linalg.solve(self._damped(damping), self._drift).transpose(0, 2, 1)
        return np.asarray((self._filters + change).reshape(self._problem.weights.shape), np.float32)

    def rounded(self, weights: Array, damping: float) -> tuple[Grid, Array]:
        problem, (groups, filters, inputs) = self._problem, self._filters.shape
        # An input that hardly varied here may do so on other samples, so it keeps some weight.
        importance = self._variances + self._variances.mean(1, keepdims=True) / self._count
        grid = _searched_grid(
            problem,
            weights,
            np.repeat(importance, filters, 0).astype(np.float32),
        )
        order = np.argsort(-self._variances.sum(0), kind="stable")  # the largest inputs go first
        covariance = self._damped(min(damping, 0.3))[:, order][:, :, order]
        # The upper Cholesky factor of the inverse tells how each error is best spread.
        reversed_factor = np.linalg.cholesky(covariance[:, ::-1, ::-1])[:, ::-1, ::-1]
        spread = np.linalg.inv(reversed_factor)
        spread = (spread / np.einsum("gii->gi", spread)[:, :, None]).astype(np.float32)
        blocks = order // (inputs // grid.scales.shape[1])
        scales, zeros = (a.reshape(groups, filters, -1) for a in (grid.scales, grid.zero_points))
        left = np.ascontiguousarray(
            weights.reshape(groups, filters, inputs)[:, :, order].transpose(0, 2, 1)
        )
        stored, errors = np.empty_like(left), np.empty_like(left)
        for start in range(0, inputs, _BATCH):
            end = min(start + _BATCH, inputs)
            for i in range(start, end):
                scale, zero = scales[:, :, blocks[i]], zeros[:, :, blocks[i]]
                stored[:, i] = np.clip(np.rint(left[:, i] / scale) + zero, *grid.limits)
                errors[:, i] = left[:, i] - (stored[:, i] - zero) * scale
                left[:, i + 1 : end] -= spread[:, i, i + 1 : end, None] * errors[:, i, None]
            left[:, end:] -= np.matmul(
                spread[:, start:end, end:].transpose(0, 2, 1), errors[:, start:end]
            )
        return grid, stored[:, np.argsort(order)].transpose(0, 2, 1).reshape(weights.shape)
