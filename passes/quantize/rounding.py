"""Fits a layer's quantized weights and bias to the float layer's results.

The layers before it are already quantized, so its inputs are off. Ridge regression first finds
float weights that undo what they can of that error. Those are then rounded one input at a time.
Each rounding error is spread over the weights that are still free, as the inputs' covariance says
(the GPTQ method).
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from onetui.ir import Array
from onetui.passes.quantize.grids import Grid, covering_grid, searched_grid
from onetui.passes.quantize.plan import LayerFit, Range
from onetui.passes.quantize.schemes import Scheme

# Shares of the mean variance that are added to the covariance's diagonal.
_DAMPINGS = (1e-3, 3e-2, 1.0)
_BATCH = 64  # inputs whose errors reach the others in one matrix product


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


def fitted_layer(problem: Problem, fit: Rows, held_out: Rows) -> LayerFit:
    """Each method loses on some layer, so the held-out rows choose between them."""
    wanted = problem.results(problem.weights, fit.exact) + problem.bias
    held_wanted = np.clip(
        problem.results(problem.weights, held_out.exact) + problem.bias, *problem.clamp
    )

    def error(weights: Array, bias: Array) -> float:
        found = np.clip(problem.results(weights, held_out.quantized) + bias, *problem.clamp)
        return float(np.square(found - held_wanted).sum(dtype=np.float64))

    def corrected_bias(weights: Array) -> Array:
        """An error where the activation clamps both results does not count."""
        mean = fit.quantized.mean(1, keepdims=True)
        bias = wanted.mean(0) - problem.results(weights, mean)[0]
        found = problem.results(weights, fit.quantized) + bias
        difference = np.clip(wanted, *problem.clamp) - np.clip(found, *problem.clamp)
        is_active = ((found > problem.clamp[0]) & (found < problem.clamp[1])) | (difference != 0)
        return np.asarray(bias + difference.sum(0) / (is_active.sum(0) + 8), np.float32)

    def layer_fit(grid: Grid, stored: Array) -> LayerFit:
        weights = grid.real(stored)
        shift = problem.results(problem.weights - weights, fit.quantized.mean(1, keepdims=True))[0]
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
    statistics = _Statistics(problem, fit)
    refits = [(statistics.refit(damping), damping) for damping in statistics.dampings()]
    weights, damping = min(refits, key=lambda refit: error(refit[0], corrected_bias(refit[0])))
    candidates = [plain, corrected, layer_fit(*statistics.rounded(weights, damping))]
    return min(candidates, key=lambda each: error(each.grid.real(each.stored), each.corrected_bias))


class _Statistics:
    def __init__(self, problem: Problem, rows: Rows) -> None:
        self._problem, self._count = problem, rows.exact.shape[1]
        centred = rows.quantized - rows.quantized.mean(1, keepdims=True)
        transposed = centred.transpose(0, 2, 1)
        self._covariance = np.matmul(transposed, centred).astype(np.float64) / self._count
        self._variances = np.einsum("gii->gi", self._covariance)
        groups, _, inputs = centred.shape
        self._filters = problem.weights.reshape(groups, -1, inputs)
        # How each input goes with the error that the layers before leave in each result.
        errors = np.matmul(rows.exact - rows.quantized, self._filters.transpose(0, 2, 1))
        self._drift = np.matmul(transposed, errors).astype(np.float64) / self._count

    def dampings(self) -> Iterator[float]:
        """With fewer rows than inputs, a small damping only fits noise."""
        is_scarce = self._count < 4 * self._filters.shape[2]
        yield from _DAMPINGS[1:] if is_scarce else _DAMPINGS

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
        grid = searched_grid(
            weights,
            problem.scheme,
            problem.block,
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
