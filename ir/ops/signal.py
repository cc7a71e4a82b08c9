"""TFLite Micro's signal ops, which turn audio into features in integer arithmetic."""

from __future__ import annotations

from onetui.ir.custom_options import flex_options
from onetui.ir.declaration import always, op
from onetui.ir.dtypes import DType
from onetui.ir.errors import require
from onetui.ir.graph import Node, Value
from onetui.ir.types import Shape, TensorType

_OPTIONS = {"options": b""}
_LONGEST = 1 << 24  # of a frame or a delay, in samples
_GAIN_TABLE_SIZE = 125


def option(node: Node, name: str, low: int = 0, high: int = _LONGEST) -> int:
    """Returns a required integer option."""
    value = flex_options(node).get(name)
    require(value is not None, f"the option {name} is missing")
    fits = isinstance(value, int) and low <= value <= high
    require(fits, f"the option {name} must be a whole number from {low} to {high}")
    return int(value or 0)


def _require_dtypes(node: Node, *dtypes: DType) -> None:
    for value, dtype in zip(node.operands, dtypes, strict=True):
        require(value.dtype is dtype, f"{value} must be {dtype}, not {value.dtype}")


def _split_last(value: Value) -> tuple[tuple[int, ...], int]:
    require(value.rank > 0, f"{value} must have at least 1 dimension")
    return value.dims[:-1], value.dims[-1]


def _length(value: Value) -> int:
    require(value.rank == 1, f"{value} must be a vector, not {value.type}")
    return value.dims[0]


def _with_flag(node: Node) -> list[TensorType]:
    return [node.input(0).type, TensorType(DType.BOOL, None)]


@op(
    "custom.SignalFramer",
    "input:integral",
    "Cuts a stream into overlapping frames. A flag says whether enough samples have arrived.",
    "frames[i] = stream[i·frame_step : i·frame_step + frame_size]",
    attrs=_OPTIONS,
    result=_with_flag,
    pure=False,
    several=True,
)
def framer(node: Node) -> list[Shape]:
    _require_dtypes(node, DType.I16)
    outer, length = _split_last(node.input(0))
    size = option(node, "frame_size", 1)
    step = option(node, "frame_step", 1, size)
    require(length % step == 0, f"{length} samples do not divide into steps of {step}")
    return [(*outer, length // step, size), ()]


@op(
    "custom.SignalOverlapAdd",
    "frames:number",
    "Joins overlapping frames into a stream, by adding them where they overlap.",
    "stream[i·frame_step + j] += frames[i, j]",
    attrs=_OPTIONS,
    pure=False,
)
def overlap_add(node: Node) -> Shape:
    require(node.input(0).rank >= 2, "the input must have at least 2 dimensions")
    *outer, count, size = node.input(0).dims
    return (*outer, count * option(node, "frame_step", 1, size))


@op(
    "custom.SignalDelay",
    "input:integral",
    "Delays a stream, which starts with zeros.",
    "y[t] = x[t − delay_length]",
    attrs=_OPTIONS,
    pure=False,
)
def delay(node: Node) -> Shape:
    _require_dtypes(node, DType.I16)
    outer, length = _split_last(node.input(0))
    option(node, "delay_length")
    return (*outer, length)


@op(
    "custom.SignalStacker",
    "input:integral",
    "Joins a frame to those before and after it. A flag says whether they have all arrived.",
    "y = [xₜ₋ₗ, …, xₜ₊ᵣ] for l = stacker_left_context and r = stacker_right_context",
    attrs=_OPTIONS,
    result=_with_flag,
    pure=False,
    several=True,
)
def stacker(node: Node) -> list[Shape]:
    _require_dtypes(node, DType.I16)
    channels = option(node, "num_channels", 1, _length(node.input(0)))
    frames = option(node, "stacker_left_context") + 1 + option(node, "stacker_right_context")
    option(node, "stacker_step", 1, frames)
    return [(frames * channels,), ()]


@op(
    "custom.SignalWindow",
    "input:integral weights:integral",
    "Multiplies each frame by a window.",
    "y = saturate(x·weights >> shift)",
    attrs=_OPTIONS,
)
def window(node: Node) -> Shape:
    _require_dtypes(node, DType.I16, DType.I16)
    outer, length = _split_last(node.input(0))
    require(_length(node.input(1)) == length, f"the window must have {length} weights")
    return (*outer, length)


@op(
    "custom.SignalFftAutoScale",
    "input:integral",
    "Shifts a frame left as far as it fits in 16 bits, so that its FFT loses less to rounding.",
    "y, bits = x << bits, 15 − bit_length(max |x|)",
    attrs=_OPTIONS,
    result=lambda node: [node.input(0).type, TensorType(DType.I32, None)],
    several=True,
)
def fft_auto_scale(node: Node) -> list[Shape]:
    _require_dtypes(node, DType.I16)
    return [(_length(node.input(0)),), ()]


def _fft_length(node: Node) -> int:
    length = option(node, "fft_length", 2)
    require(length % 2 == 0, f"fft_length must be even, not {length}")
    return length


@op(
    "custom.SignalRfft",
    "input:number",
    "The Fourier transform of each frame, padded with zeros, as pairs of real and imaginary parts.",
    "y[k] = Σ x[t]·exp(−2πi·k·t / fft_length); integers are divided by fft_length",
    attrs=_OPTIONS,
)
def rfft(node: Node) -> Shape:
    outer, samples = _split_last(node.input(0))
    length = _fft_length(node)
    require(samples <= length, f"{samples} samples do not fit an fft_length of {length}")
    return (*outer, length + 2)


@op(
    "custom.SignalIrfft",
    "input:number",
    "The inverse Fourier transform of pairs of real and imaginary parts.",
    "y[t] = Σ x[k]·exp(2πi·k·t / fft_length) / fft_length",
    attrs=_OPTIONS,
)
def irfft(node: Node) -> Shape:
    outer, parts = _split_last(node.input(0))
    length = _fft_length(node)
    require(parts == length + 2, f"an fft_length of {length} needs {length + 2} numbers")
    return (*outer, length)


@op(
    "custom.SignalEnergy",
    "input:integral",
    "The energy of each frequency from start_index up to end_index. The others are 0.",
    "y[k] = x[2k]² + x[2k + 1]²",
    attrs=_OPTIONS,
    result=always(DType.U32),
)
def energy(node: Node) -> Shape:
    _require_dtypes(node, DType.I16)
    bins = _length(node.input(0)) // 2
    option(node, "start_index", 0, option(node, "end_index", 0, bins))
    return (bins,)


@op(
    "custom.SignalFilterBank",
    "input:integral weights:integral unweights:integral frequency_starts:integral "
    "weight_starts:integral widths:integral",
    "Sums energies through overlapping triangular filters, such as those of the mel scale.",
    "y[c] = Σ unweights·x over band c + Σ weights·x over band c + 1",
    attrs=_OPTIONS,
    result=always(DType.U64),
)
def filter_bank(node: Node) -> Shape:
    _require_dtypes(node, DType.U32, *[DType.I16] * 5)
    _, weights, unweights, *bands = map(_length, node.operands)
    channels = option(node, "num_channels", 1)
    require(weights == unweights, "the weights and unweights differ in length")
    require(min(bands) > channels, f"{channels} channels need {channels + 1} bands")
    return (channels,)


@op(
    "custom.SignalFilterBankSquareRoot",
    "input:integral bits:integral",
    "Turns energies into amplitudes, and undoes the shift that came before the FFT.",
    "y = round(√x) >> bits",
    attrs=_OPTIONS,
    result=always(DType.U32),
)
def square_root(node: Node) -> Shape:
    _require_dtypes(node, DType.U64, DType.I32)
    require(node.input(1).type.size == 1, f"{node.input(1)} must be one number")
    return (_length(node.input(0)),)


@op(
    "custom.SignalFilterBankSpectralSubtraction",
    "input:integral",
    "Subtracts a running estimate of each channel's noise, and returns that estimate too.",
    "noise ← smoothing·x + (1 − smoothing)·noise; y = max(x − noise, min_signal_remaining·x)",
    attrs=_OPTIONS,
    result=lambda node: [TensorType(DType.U32, None)] * 2,
    pure=False,
    several=True,
)
def spectral_subtraction(node: Node) -> list[Shape]:
    _require_dtypes(node, DType.U32)
    channels = option(node, "num_channels", 1)
    require(_length(node.input(0)) == channels, f"the input must have {channels} channels")
    return [(channels,), (channels,)]


@op(
    "custom.SignalPCAN",
    "input:integral noise:integral gains:integral",
    "Per-channel amplitude normalization: each channel's gain follows from its noise.",
    "s = x·gain(noise) >> snr_shift; y = s²/4 below 2, and s − 1 from there",
    attrs=_OPTIONS,
)
def pcan(node: Node) -> Shape:
    _require_dtypes(node, DType.U32, DType.U32, DType.I16)
    channels, estimates, gains = map(_length, node.operands)
    require(estimates == channels, f"{channels} channels need as many noise estimates")
    require(gains >= _GAIN_TABLE_SIZE, f"the table of gains needs {_GAIN_TABLE_SIZE} entries")
    return (channels,)


@op(
    "custom.SignalFilterBankLog",
    "input:integral",
    "The natural logarithm of each channel, in fixed point.",
    "y = output_scale·ln(x << input_correction_bits), or 0 where x is 0",
    attrs=_OPTIONS,
    result=always(DType.I16),
)
def filter_bank_log(node: Node) -> Shape:
    _require_dtypes(node, DType.U32)
    return (_length(node.input(0)),)
