"""TFLite Micro's signal ops that turn one frame into features. Integers wrap as they do there."""

from __future__ import annotations

import functools
import math

import numpy as np

from onetui.ir import Array, DType, Node, require
from onetui.ir.ops.signal import option
from onetui.runtime.binding import Binding, Function, kernel
from onetui.runtime.binding_support.integer_fft import IntegerFft
from onetui.runtime.context import Context

_LARGEST_I16 = 2**15 - 1
_LARGEST_U32 = 2**32 - 1
_FFT_DTYPES = (DType.F32, DType.I16, DType.I32)


def _bits(node: Node, name: str) -> int:
    return option(node, name, 0, 31)


def _bit_lengths(numbers: Array) -> Array:
    return np.asarray(np.frexp(numbers)[1], np.int64)


@kernel("custom.SignalWindow", on=[DType.I16])
def window(node: Node) -> Binding:
    shift = _bits(node, "shift")

    def run(frames: Array, weights: Array) -> Array:
        products = frames.astype(np.int32) * weights >> shift
        return np.asarray(products.clip(*DType.I16.limits), np.int16)

    return Function(run)


@kernel("custom.SignalFftAutoScale", on=[DType.I16])
def fft_auto_scale(node: Node) -> Binding:
    def run(frame: Array) -> list[Array]:
        peak = _peak(frame)
        bits = 15 - peak.bit_length() if peak > 0 else 0
        return [frame << np.int16(bits), np.array(bits, np.int32)]

    return Function(run)


def _peak(frame: Array) -> int:
    """Returns the largest magnitude, as found in 16 bits: there −32768 negates to itself."""
    peak = 0
    for sample in frame.tolist():
        if sample > peak:
            peak = sample
        elif -sample > peak:
            peak = -sample if -sample <= _LARGEST_I16 else sample
    return peak


@kernel("custom.SignalRfft", on=_FFT_DTYPES)
def rfft(node: Node) -> Binding:
    input, length = node.input(0), option(node, "fft_length")
    if input.dtype is DType.F32:
        return Function(lambda x: np.fft.rfft(x, length).astype(np.complex64, "C").view(np.float32))
    fft = IntegerFft(length, input.dtype)
    padding = [(0, 0)] * (input.rank - 1) + [(0, length - input.dims[-1])]
    return Function(lambda frames: fft.forward(np.pad(frames, padding)))


@kernel("custom.SignalIrfft", on=_FFT_DTYPES)
def irfft(node: Node) -> Binding:
    dtype, length = node.input(0).dtype, option(node, "fft_length")
    if dtype is DType.F32:
        return Function(lambda x: np.fft.irfft(np.ascontiguousarray(x).view(np.complex64), length))
    return Function(IntegerFft(length, dtype).inverse)


@kernel("custom.SignalEnergy", on=[DType.I16])
def energy(node: Node) -> Binding:
    start, end = option(node, "start_index"), option(node, "end_index")

    def run(parts: Array) -> Array:
        energies = np.zeros(node.output.dims, np.uint32)
        squares = parts[2 * start : 2 * end].astype(np.int64) ** 2
        energies[start:end] = squares.reshape(-1, 2).sum(1)
        return energies

    return Function(run)


@kernel("custom.SignalFilterBank", on=[DType.U32])
def filter_bank(node: Node) -> Binding:
    input, *tables = node.operands
    count = node.output.dims[0] + 1
    weights, unweights = (table.array.astype(np.int64) for table in tables[:2])
    first_bins, first_weights, widths = (table.array[:count].astype(int) for table in tables[2:])
    widths = np.maximum(widths, 0)
    for firsts, size in ((first_bins, input.dims[0]), (first_weights, len(weights))):
        inside = (firsts >= 0) & (firsts + widths <= size)
        require(inside[widths > 0].all(), "a band reaches outside the spectrum or the weights")
    bands = [
        (slice(bin, bin + width), np.stack([weights[at : at + width], unweights[at : at + width]]))
        for bin, at, width in zip(first_bins, first_weights, widths, strict=True)
    ]

    def run(energies: Array, *_: Array) -> Array:
        falling, rising = np.array([sides @ energies[bins] for bins, sides in bands]).T
        return np.asarray(rising[:-1] + falling[1:]).astype(np.uint64)

    return Function(run)


@kernel("custom.SignalFilterBankSquareRoot", on=[DType.U64])
def square_root(node: Node) -> Binding:
    def run(energies: Array, bits: Array) -> Array:
        require(0 <= bits.item() < 32, f"a root cannot be shifted by {bits.item()} bits")
        return np.array([_rounded_root(e) >> bits.item() for e in energies.tolist()], np.uint32)

    return Function(run)


def _rounded_root(number: int) -> int:
    """The root of a 32-bit number stays within 16 bits, and that of any other within 32."""
    root = math.isqrt(number)
    rounds_up = number - root * root > root and root not in (2**16 - 1, _LARGEST_U32)
    return root + rounds_up


@kernel("custom.SignalFilterBankSpectralSubtraction", on=[DType.U32])
def spectral_subtraction(node: Node) -> Binding:
    channels, key = node.output.dims[0], ("signal", node.outputs[0].id)
    extra_bits = _bits(node, "smoothing_bits")
    fraction_bits = _bits(node, "spectral_subtraction_bits")
    least_share = option(node, "min_signal_remaining", 0, _LARGEST_U32)
    clamps = option(node, "clamping", 0, 1)

    def by_channel(name: str) -> Array:
        even, odd = (option(node, each, 0, _LARGEST_U32) for each in (name, f"alternate_{name}"))
        return np.resize(np.array([even, odd], np.uint64), channels)

    new_share, old_share = by_channel("smoothing"), by_channel("one_minus_smoothing")

    def run(context: Context, amplitudes: Array) -> list[Array]:
        fine = amplitudes << extra_bits
        before = context.state.get(key, np.zeros(channels, np.uint32))
        noise = ((fine * new_share + before * old_share) >> fraction_bits).astype(np.uint32)
        removed = np.minimum(noise, fine)
        context.state[key] = noise = removed if clamps else noise
        floor = (amplitudes.astype(np.uint64) * least_share >> fraction_bits).astype(np.uint32)
        return [np.maximum((fine - removed) >> extra_bits, floor), noise.copy()]

    return Function(run, contextual=True)


@kernel("custom.SignalPCAN", on=[DType.U32])
def pcan(node: Node) -> Binding:
    shift = _bits(node, "snr_shift")

    def run(amplitudes: Array, noise: Array, table: Array) -> Array:
        gains = _gains(noise.astype(np.int64), table.astype(np.int64)).astype(np.uint32)
        snr = (amplitudes.astype(np.uint64) * gains >> shift).astype(np.uint32)
        # The ratio has 12 fraction bits, and the result has 6.
        return np.where(snr < 2 << 12, snr * snr >> 20, (snr >> 6) - (1 << 6))

    return Function(run)


def _gains(noise: Array, table: Array) -> Array:
    """The table lists the gains for 0, 1 and 2, and then a parabola for each octave."""
    octave = np.maximum(_bit_lengths(noise), 2)
    constant, linear, quadratic = (table[4 * octave - 6 + power] for power in range(3))
    position = (noise << 11 >> octave) & 0x3FF
    slope = (quadratic * position >> 5) + (linear << 5)
    rise = (slope * position + (1 << 14)).astype(np.int32) >> 15
    return np.where(noise <= 2, table[np.minimum(noise, 2)], constant + rise).astype(np.int16)


@kernel("custom.SignalFilterBankLog", on=[DType.U32])
def filter_bank_log(node: Node) -> Binding:
    shift, scale = _bits(node, "input_correction_bits"), option(node, "output_scale")

    def run(amplitudes: Array) -> Array:
        numbers = np.maximum(amplitudes << shift, 1).astype(np.int64)
        natural = (_log2(numbers) * round(math.log(2) * 2**16) + 2**15) >> 16
        scaled = (natural * scale + 2**15).astype(np.uint32) >> 16
        return np.asarray(np.minimum(scaled, _LARGEST_I16), np.int16)

    return Function(run)


def _log2(numbers: Array) -> Array:
    """Returns the logarithm with 16 fraction bits: the mantissa, plus a correction from a table."""
    whole = _bit_lengths(numbers) - 1
    mantissa = (numbers << 16 >> whole) & 0xFFFF
    segment, offset = np.divmod(mantissa, 512)
    table = _log2_corrections()
    # A true interpolation would shift by 9 bits; TFLite Micro shifts by 16.
    correction = table[segment] + (np.diff(table)[segment] * offset >> 16)
    return np.asarray((whole << 16) + mantissa + correction)


@functools.cache
def _log2_corrections() -> Array:
    mantissas = np.linspace(0, 1, 129)
    return np.asarray(np.rint((np.log2(1 + mantissas) - mantissas) * 2**16), np.int64)
