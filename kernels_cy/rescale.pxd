from libc.stdint cimport int32_t, int64_t


cdef inline int64_t shifted_down(int64_t x, int shift) noexcept nogil:
    """x / 2^shift, ties away from zero."""
    return (x + (<int64_t>1 << shift - 1) - (x < 0)) >> shift if shift > 0 else x


cdef inline int32_t rescaled(int32_t x, int32_t multiplier, int exponent) noexcept nogil:
    """x · multiplier · 2^(exponent − 31), rounded twice as in LiteRT's reference kernels."""
    if exponent > 0:
        x = <int32_t>(<int64_t>x << exponent)
    return <int32_t>shifted_down((<int64_t>x * multiplier + (1 << 30)) >> 31, -exponent)
