from libc.stdint cimport int32_t, int64_t


cdef extern from "reduce.h" nogil:
    ctypedef enum Statistic:
        LARGEST, TOTAL, AVERAGE, ROOT_MEAN_SQUARE
    ctypedef struct Reducer:
        Statistic statistic
        size_t size
        int32_t flip
        float low, high, divisor
        int32_t bias, multiplier, left_shift, right_shift, zero_point
        ptrdiff_t channels, width, taps, stride, before, steps
    ctypedef struct ReduceKernels:
        void (*windows)(
            const Reducer*, const char*, size_t, const char*, char*, const char*
        ) noexcept nogil
        void (*runs)(const Reducer*, const char*, size_t, size_t, size_t, char*) noexcept nogil
        void (*positions)(const Reducer*, const char*, size_t, size_t, int64_t*) noexcept nogil
    const ReduceKernels* reduce_kernels(int isa)


cdef inline int configure(Reducer* r, Statistic statistic, dtype, bint smallest) except -1:
    """Sets what the dtype decides. With `smallest`, LARGEST finds the minimum."""
    if dtype.char not in "fhbB?":
        raise ValueError(f"there is no kernel for {dtype}")
    r.statistic, r.size, r.divisor = statistic, dtype.itemsize, 1
    r.flip = <int32_t>0x80808080 if dtype.char == "b" else 0
    if smallest:
        r.flip = <int32_t>0x80000000 if r.size == 4 else ~r.flip
    if r.size == 4:
        r.low, r.high = float("-inf"), float("inf")
    else:
        r.low = -(1 << (8 * r.size - 1)) if dtype.kind == "i" else 0
        r.high = r.low + (1 << (8 * r.size)) - 1
    return 0
