"""Pooling over channels-last images."""

from libc.string cimport memset

from onetui.kernels_cy.kernel cimport Call, Kernel
from onetui.kernels_cy.number cimport (
    FOLD_MAX, FOLD_MIN, Number, NumberType, exceeds, folded, is_real, number_at, number_type,
    put_number, put_real, real_at,
)
from onetui.kernels_cy.reducer cimport (
    AVERAGE, LARGEST, ROOT_MEAN_SQUARE, Reducer, configure, reduce_kernels,
)

_STATISTICS = {"max": LARGEST, "mean": AVERAGE, "l2": ROOT_MEAN_SQUARE}


cdef struct Axis:
    ptrdiff_t size, taps, stride, before, steps


cdef Axis to_axis(window):
    return Axis(window.size, window.taps, window.stride, window.before, window.steps)


cdef inline ptrdiff_t origin(const Axis* axis, ptrdiff_t step) noexcept nogil:
    return step * axis.stride - axis.before


cdef inline ptrdiff_t first(const Axis* axis, ptrdiff_t step) noexcept nogil:
    return max(origin(axis, step), 0)


cdef inline ptrdiff_t end(const Axis* axis, ptrdiff_t step) noexcept nogil:
    return min(origin(axis, step) + axis.taps, axis.size)


cdef class Windows(Kernel):
    """The geometry that every pooling shares."""

    cdef ptrdiff_t batch, channels, image, pooled  # the last two count one image's elements
    cdef Axis rows, columns

    cdef place(self, batch, rows, columns, channels):
        self.batch, self.channels = batch, channels
        self.rows, self.columns = to_axis(rows), to_axis(columns)
        self.image = rows.size * columns.size * channels
        self.pooled = rows.steps * columns.steps * channels


cdef class Pool(Windows):
    """In float32, bytes or int16. Integers are pooled as they are stored."""

    cdef Reducer reducer

    def __init__(self, batch, rows, columns, channels, dtype, statistic, low, high):
        self.place(batch, rows, columns, channels)
        cdef Reducer* r = &self.reducer
        configure(r, _STATISTICS[statistic], dtype, False)
        if r.statistic == ROOT_MEAN_SQUARE and r.size != 4:
            raise ValueError(f"there is no kernel for {dtype}")
        r.low, r.high, r.channels, r.width = low, high, channels, columns.size
        r.taps, r.stride = columns.taps, columns.stride
        r.before, r.steps = columns.before, columns.steps
        self.sizes = (batch * self.image * r.size, batch * self.pooled * r.size)

    cdef int run(self, const Call* call) noexcept nogil:
        cdef const Reducer* r = &self.reducer
        cdef const char* source_end = call.data[0] + self.batch * self.image * r.size
        cdef const char* target_end = call.data[1] + self.batch * self.pooled * r.size
        cdef char* target = call.data[1]
        cdef ptrdiff_t n, y, top, pixel = r.channels * r.size
        for n in range(self.batch):
            for y in range(self.rows.steps):
                top = first(&self.rows, y)
                reduce_kernels(self.isa).windows(
                    r, call.data[0] + (n * self.rows.size + top) * r.width * pixel,
                    end(&self.rows, y) - top, source_end, target, target_end,
                )
                target += r.steps * pixel
        return 0


cdef class ArgMaxPool(Windows):
    """Gives each window's maximum and its place: in the "window", the "image" or the "batch"."""

    cdef NumberType type, index_type
    cdef bint in_window, in_batch
    cdef const char* bounds

    def __init__(self, batch, rows, columns, channels, index_dtype, within, bounds):
        self.place(batch, rows, columns, channels)
        self.type, self.index_type = number_type(bounds.dtype), number_type(index_dtype)
        self.in_window, self.in_batch = within == "window", within == "batch"
        self.bounds = self.keep(bounds.reshape(2))
        size, count = bounds.itemsize, batch * self.pooled
        self.sizes = (batch * self.image * size, count * size, count * index_dtype.itemsize)

    cdef int run(self, const Call* call) noexcept nogil:
        cdef ptrdiff_t n, y, x, c, at = 0
        for n in range(self.batch):
            for y in range(self.rows.steps):
                for x in range(self.columns.steps):
                    for c in range(self.channels):
                        self.search(call, n, y, x, c, at)
                        at += 1
        return 0

    cdef inline void search(
        self, const Call* call, ptrdiff_t n, ptrdiff_t y, ptrdiff_t x, ptrdiff_t c, ptrdiff_t at
    ) noexcept nogil:
        cdef ptrdiff_t i, j, offset, found = -1, row = 0, column = 0
        cdef Number value, best
        best.integer = 0
        for i in range(first(&self.rows, y), end(&self.rows, y)):
            for j in range(first(&self.columns, x), end(&self.columns, x)):
                offset = (i * self.columns.size + j) * self.channels + c
                value = number_at(self.type, call.data[0], n * self.image + offset)
                if found < 0 or exceeds(self.type, value, best):
                    best, found, row, column = value, offset, i, j
        best = folded(self.type, FOLD_MAX, best, number_at(self.type, self.bounds, 0))
        best = folded(self.type, FOLD_MIN, best, number_at(self.type, self.bounds, 1))
        put_number(self.type, call.data[1], at, best)
        if self.in_window:
            found = (row - origin(&self.rows, y)) * self.columns.taps
            found += column - origin(&self.columns, x)
        elif self.in_batch:
            found += n * self.image
        # MediaPipe adds a tenth to an index that it keeps as a float, so that truncation is safe.
        put_real(self.index_type, call.data[2], at, found + 0.1 * is_real(self.index_type))


cdef class MaxUnpool(Windows):
    """The windows are those that pooled the result. What lands in their padding is dropped."""

    cdef NumberType type, index_type
    cdef size_t target_size

    def __init__(self, batch, rows, columns, channels, height, width, dtype, index_dtype):
        self.place(batch, rows, columns, channels)
        self.rows.steps, self.columns.steps = height, width
        self.type, self.index_type = number_type(dtype), number_type(index_dtype)
        self.target_size = batch * self.image * dtype.itemsize
        count = batch * height * width * channels
        self.sizes = (count * dtype.itemsize, count * index_dtype.itemsize, self.target_size)
        self.failure = "an index points outside its window"

    cdef int run(self, const Call* call) noexcept nogil:
        cdef ptrdiff_t n, y, x, c, row, column, pixel, at = 0
        cdef double index
        memset(call.data[2], 0, self.target_size)
        for n in range(self.batch):
            for y in range(self.rows.steps):
                for x in range(self.columns.steps):
                    for c in range(self.channels):
                        index = real_at(self.index_type, call.data[1], at)
                        if not 0 <= index < self.rows.taps * self.columns.taps:
                            return 1
                        row = origin(&self.rows, y) + <ptrdiff_t>index // self.columns.taps
                        column = origin(&self.columns, x) + <ptrdiff_t>index % self.columns.taps
                        pixel = row * self.columns.size + column
                        if 0 <= row < self.rows.size and 0 <= column < self.columns.size:
                            put_number(
                                self.type, call.data[2], n * self.image + pixel * self.channels + c,
                                number_at(self.type, call.data[0], at),
                            )
                        at += 1
        return 0
