"""Reductions along the middle axis of a tensor seen as [outer, length, inner]."""

import numpy as np

from onetui.kernels_cy.fixed_point import split

from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy

from onetui.kernels_cy.kernel cimport Call, Kernel
from onetui.kernels_cy.number cimport (
    FOLD_MAX, FOLD_MIN, FOLD_PRODUCT, FOLD_SUM, NUMBER_TYPE, Fold, Number, NumberType, exceeds,
    folded, is_real, number_at, number_type, put_number, sort_key,
)
from onetui.kernels_cy.reducer cimport LARGEST, TOTAL, Reducer, configure, reduce_kernels


cdef extern from "heap.h" nogil:
    ctypedef struct Ranked:
        int64_t key, index
    void make_heap(Ranked*, size_t)
    Ranked pop_best(Ranked*, size_t*)

_FOLDS = {
    "sum": FOLD_SUM, "mean": FOLD_SUM, "product": FOLD_PRODUCT, "max": FOLD_MAX, "min": FOLD_MIN,
}


cdef class AlongAxis(Kernel):
    cdef ptrdiff_t outer, length, inner
    cdef NumberType type

    cdef place(self, shape, dtype, steps):
        """For one operand, and a result that has `steps` elements along the axis."""
        self.outer, self.length, self.inner = shape
        self.type = number_type(dtype)
        across = self.outer * self.inner * dtype.itemsize
        self.sizes = (across * self.length, across * steps)


cdef class Reduce(AlongAxis):
    """The fast sum, mean, max or min of at least one float32, byte or int16.

    A sum or mean of integers is multiplied by `scale`, between the two zero points.
    """

    cdef Reducer reducer

    def __init__(self, shape, dtype, fold, scale=1.0, zero_points=(0, 0)):
        self.place(shape, dtype, 1)
        cdef Reducer* r = &self.reducer
        configure(r, TOTAL if fold in ("sum", "mean") else LARGEST, dtype, fold == "min")
        r.channels, r.width, r.taps, r.steps = self.inner, self.length, self.length, 1
        count = self.length if fold == "mean" else 1
        r.divisor = count
        if r.size == 4 or r.statistic == LARGEST:
            return
        multiplier, exponent = map(int, split(scale))
        if exponent > 30:
            raise ValueError("the result's scale is too small for the input's")
        shift = min(int(count).bit_length() - 1, 32, 31 + exponent)
        r.multiplier = (multiplier << shift) // count
        r.left_shift, r.right_shift = max(exponent - shift, 0), max(shift - exponent, 0)
        r.bias = <int32_t>(-(<int64_t>zero_points[0] + (r.flip & 0xff)) * self.length)
        r.zero_point = zero_points[1]

    cdef int run(self, const Call* call) noexcept nogil:
        cdef const Reducer* r = &self.reducer
        cdef const char* source = call.data[0]
        cdef char* target = call.data[1]
        cdef ptrdiff_t i, row = self.inner * r.size
        if self.inner == 1:
            reduce_kernels(self.isa).runs(r, source, self.outer, self.length, self.length, target)
            return 0
        for i in range(self.outer):
            reduce_kernels(self.isa).windows(
                r, source + i * self.length * row, 1, source + self.outer * self.length * row,
                target + i * row, target + self.outer * row,
            )
        return 0


cdef class SlidingFold(AlongAxis):
    """Folds each window along the axis into an initial value, in any dtype.

    Called with the input, the initial value and the result. Padding is passed over.
    """

    cdef ptrdiff_t taps, stride, dilation, before, steps
    cdef Fold fold
    cdef bint mean

    def __init__(self, outer, window, inner, dtype, fold):
        self.place((outer, window.size, inner), dtype, window.steps)
        self.sizes = (self.sizes[0], dtype.itemsize, self.sizes[1])
        self.taps, self.stride, self.dilation = window.taps, window.stride, window.dilation
        self.before, self.steps = window.before, window.steps
        self.fold, self.mean = _FOLDS[fold], fold == "mean"

    cdef int run(self, const Call* call) noexcept nogil:
        cdef ptrdiff_t o, step, i, at = 0
        cdef Number initial = number_at(self.type, call.data[1], 0)
        for o in range(self.outer):
            for step in range(self.steps):
                for i in range(self.inner):
                    put_number(
                        self.type, call.data[2], at, self.window(call.data[0], o, step, i, initial)
                    )
                    at += 1
        return 0

    cdef inline Number window(
        self, const char* source, ptrdiff_t o, ptrdiff_t step, ptrdiff_t i, Number so_far
    ) noexcept nogil:
        cdef ptrdiff_t tap, place, count = 0
        cdef ptrdiff_t origin = step * self.stride - self.before
        for tap in range((max(-origin, 0) + self.dilation - 1) // self.dilation, self.taps):
            place = origin + tap * self.dilation
            if place >= self.length:
                break
            place = (o * self.length + place) * self.inner + i
            so_far = folded(self.type, self.fold, so_far, number_at(self.type, source, place))
            count += 1
        if not self.mean:
            return so_far
        if is_real(self.type):
            so_far.real /= count
        elif self.type == NUMBER_TYPE(c"u", 8):
            so_far.integer = <uint64_t>so_far.integer // <uint64_t>max(count, 1)
        else:
            so_far.integer //= max(count, 1)  # towards zero
        return so_far


cdef class QuantizedProduct(AlongAxis):
    """Rescales after every factor, by a 16-bit multiplier, so that nothing overflows."""

    cdef int64_t multiplier, shift, input_zero, zero, low, high

    def __init__(self, shape, dtype, scales, zero_points):
        self.place(shape, dtype, 1)
        multiplier, exponent = map(int, split(scales[0] / scales[1] ** (1 / shape[1])))
        if exponent > 14:
            raise ValueError("the result's scale is too small for the input's")
        self.multiplier, self.shift = min((multiplier + 0x8000) >> 16, 0x7fff), 15 - exponent
        self.input_zero, self.zero = zero_points
        self.low, self.high = np.iinfo(dtype).min, np.iinfo(dtype).max

    cdef inline int32_t rescaled(self, int64_t x) noexcept nogil:
        return <int32_t>((x * self.multiplier + (<int64_t>1 << (self.shift - 1))) >> self.shift)

    cdef int run(self, const Call* call) noexcept nogil:
        cdef ptrdiff_t o, j, i, place
        cdef int64_t factor, product = 0
        cdef Number result
        for o in range(self.outer):
            for i in range(self.inner):
                for j in range(self.length):
                    place = (o * self.length + j) * self.inner + i
                    factor = number_at(self.type, call.data[0], place).integer - self.input_zero
                    product = self.rescaled(product * factor) if j else factor
                result.integer = min(max(self.rescaled(product) + self.zero, self.low), self.high)
                put_number(self.type, call.data[1], o * self.inner + i, result)
        return 0


cdef class Position(AlongAxis):
    """Where the first largest or smallest element is."""

    cdef Reducer reducer
    cdef NumberType index_type
    cdef bint smallest, fast

    def __init__(self, shape, dtype, index_dtype, smallest):
        self.place(shape, dtype, 1)
        count = self.outer * self.inner
        self.sizes = (self.sizes[0], count * index_dtype.itemsize)
        self.index_type, self.smallest = number_type(index_dtype), smallest
        self.fast = self.inner == 1 and dtype.char in "fbB?"
        if self.fast:
            configure(&self.reducer, LARGEST, dtype, smallest)
            self.scratch_size = 8 * count

    cdef int run(self, const Call* call) noexcept nogil:
        cdef ptrdiff_t at
        cdef Number found
        cdef int64_t* places = <int64_t*>call.scratch
        if self.fast:
            reduce_kernels(self.isa).positions(
                &self.reducer, call.data[0], self.outer, self.length, places
            )
        for at in range(self.outer * self.inner):
            found.integer = places[at] if self.fast else self.search(call.data[0], at)
            put_number(self.index_type, call.data[1], at, found)
        return 0

    cdef ptrdiff_t search(self, const char* source, ptrdiff_t at) noexcept nogil:
        cdef ptrdiff_t j, found = 0
        cdef ptrdiff_t start = at // self.inner * self.length * self.inner + at % self.inner
        cdef Number x, best = number_at(self.type, source, start)
        for j in range(1, self.length):
            x = number_at(self.type, source, start + j * self.inner)
            if exceeds(self.type, best, x) if self.smallest else exceeds(self.type, x, best):
                best, found = x, j
        return found


cdef class RunningTotal(AlongAxis):
    cdef bint exclusive, reverse

    def __init__(self, shape, dtype, exclusive, reverse):
        self.place(shape, dtype, shape[1])
        self.exclusive, self.reverse = exclusive, reverse

    cdef int run(self, const Call* call) noexcept nogil:
        cdef ptrdiff_t o, j, i, place
        cdef Number before, after
        for o in range(self.outer):
            for i in range(self.inner):
                before.integer = 0
                for j in range(self.length):
                    place = self.length - 1 - j if self.reverse else j
                    place = (o * self.length + place) * self.inner + i
                    after = number_at(self.type, call.data[0], place)
                    after = folded(self.type, FOLD_SUM, before, after)
                    put_number(self.type, call.data[1], place, before if self.exclusive else after)
                    before = after
        return 0


cdef class SegmentFold(AlongAxis):
    """Folds each row into the row of the result that its segment number names."""

    cdef NumberType index_type
    cdef ptrdiff_t segments
    cdef Fold fold
    cdef Number initial

    def __init__(self, rows, inner, segments, index_dtype, fold, initial):
        self.place((1, rows, inner), initial.dtype, segments)
        self.sizes = (self.sizes[0], rows * index_dtype.itemsize, self.sizes[1])
        self.index_type, self.segments, self.fold = number_type(index_dtype), segments, _FOLDS[fold]
        self.initial = number_at(self.type, self.keep(initial), 0)
        self.failure = f"a segment number is not below {segments}"

    cdef int run(self, const Call* call) noexcept nogil:
        cdef ptrdiff_t row, i, place
        cdef int64_t segment
        cdef Number x
        for i in range(self.segments * self.inner):
            put_number(self.type, call.data[2], i, self.initial)
        for row in range(self.length):
            segment = number_at(self.index_type, call.data[1], row).integer
            if segment >= self.segments:
                return 1
            for i in range(self.inner if segment >= 0 else 0):
                place = segment * self.inner + i
                x = number_at(self.type, call.data[0], row * self.inner + i)
                x = folded(self.type, self.fold, number_at(self.type, call.data[2], place), x)
                put_number(self.type, call.data[2], place, x)
        return 0


cdef class TopK(AlongAxis):
    cdef NumberType index_type
    cdef ptrdiff_t k, size

    def __init__(self, rows, length, k, dtype, index_dtype):
        self.place((rows, length, 1), dtype, k)
        self.sizes += (rows * k * index_dtype.itemsize,)
        self.index_type, self.k, self.size = number_type(index_dtype), k, dtype.itemsize
        self.scratch_size = length * sizeof(Ranked)

    cdef int run(self, const Call* call) noexcept nogil:
        cdef Ranked* heap = <Ranked*>call.scratch
        cdef const char* source
        cdef ptrdiff_t row, j, at
        cdef size_t left
        cdef Number index
        for row in range(self.outer):
            source = call.data[0] + row * self.length * self.size
            for j in range(self.length):
                heap[j] = Ranked(sort_key(self.type, number_at(self.type, source, j)), j)
            left = self.length
            make_heap(heap, left)
            for at in range(row * self.k, (row + 1) * self.k):
                index.integer = pop_best(heap, &left).index
                memcpy(call.data[1] + at * self.size, source + index.integer * self.size, self.size)
                put_number(self.index_type, call.data[2], at, index)
        return 0
