"""Gathers and scatters. Indices arrive at run time, so each is checked as it is used."""

import math

import numpy as np

from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from onetui.kernels_cy.kernel cimport Call, Kernel

ctypedef fused Summand:
    float
    double
    uint8_t
    uint16_t
    uint32_t
    uint64_t

ctypedef fused Index:
    int32_t
    int64_t


cdef inline bint widen(
    const Index* _type, const char* indices, size_t* positions, size_t count, size_t end
) noexcept nogil:
    """The usual case of `Indexed.locate`, in a loop with no branch."""
    cdef Index index
    cdef size_t i
    cdef bint inside = True
    for i in range(count):
        memcpy(&index, indices + i * sizeof(Index), sizeof(Index))
        positions[i] = <size_t>index
        inside &= <size_t>index < end
    return inside


cdef class Indexed(Kernel):
    """Turns `count` tuples of coordinates into positions among the cells of the axes `dims`."""

    cdef const int64_t* dims
    cdef size_t rank, count, cells, index_size
    cdef bint is_signed

    def __init__(self, dims, count, index_dtype):
        self.dims = <const int64_t*>self.keep(np.array(dims, np.int64))
        self.rank, self.count, self.cells = len(dims), count, math.prod(dims)
        self.index_size, self.is_signed = index_dtype.itemsize, index_dtype.kind == "i"
        self.scratch_size = count * sizeof(size_t)
        self.failure = (
            f"an index is outside an axis of size {dims[0]}" if len(dims) == 1
            else f"an index is outside the shape {list(dims)}"
        )

    cdef inline int64_t index(self, const char* data, size_t i) noexcept nogil:
        cdef int64_t wide
        cdef int32_t word
        cdef int16_t half
        if self.index_size == 8:
            memcpy(&wide, data + 8 * i, 8)
            return wide
        if self.index_size == 4:
            memcpy(&word, data + 4 * i, 4)
            return <int64_t>word if self.is_signed else <int64_t><uint32_t>word
        if self.index_size == 2:
            memcpy(&half, data + 2 * i, 2)
            return <int64_t>half if self.is_signed else <int64_t><uint16_t>half
        return <int64_t><int8_t>data[i] if self.is_signed else <int64_t><uint8_t>data[i]

    cdef bint locate(self, const char* indices, size_t* positions) noexcept nogil:
        cdef size_t i, axis, position
        cdef int64_t index
        if self.rank == 1 and self.is_signed and self.index_size >= 4:
            if self.index_size == 4:
                return widen(<const int32_t*>NULL, indices, positions, self.count, self.cells)
            return widen(<const int64_t*>NULL, indices, positions, self.count, self.cells)
        for i in range(self.count):
            position = 0
            for axis in range(self.rank):
                index = Indexed.index(self, indices, i * self.rank + axis)
                if not 0 <= index < self.dims[axis]:
                    return False
                position = position * self.dims[axis] + index
            positions[i] = position
        return True


cdef inline void pick(
    char* target, const char* source, const size_t* positions, size_t count, size_t size
) noexcept nogil:
    cdef size_t i
    for i in range(count):
        memcpy(target + i * size, source + positions[i] * size, size)


cdef class Gather(Indexed):
    """From [batch, outer, *dims] cells of `size` bytes and [batch, count, len(dims)] indices."""

    cdef size_t batch, outer, size

    def __init__(self, batch, outer, dims, size, count, index_dtype):
        super().__init__(dims, batch * count, index_dtype)
        self.batch, self.outer, self.size = batch, outer, size
        self.sizes = (
            batch * outer * self.cells * size,
            self.count * self.rank * self.index_size,
            batch * outer * count * size,
        )

    cdef int run(self, const Call* call) noexcept nogil:
        cdef size_t* positions = <size_t*>call.scratch
        if not self.locate(call.data[1], positions):
            return 1
        cdef const char* source = call.data[0]
        cdef char* target = call.data[2]
        cdef size_t count, size = self.size
        for _ in range(self.batch):
            count = self.count // self.batch
            for _ in range(self.outer):
                # With a size that the compiler can see, each copy is one instruction.
                if size == 1:
                    pick(target, source, positions, count, 1)
                elif size == 4:
                    pick(target, source, positions, count, 4)
                else:
                    pick(target, source, positions, count, size)
                source += self.cells * size
                target += count * size
            positions += count
        return 0


cdef void add_row(Summand* target, const char* source, size_t count) noexcept nogil:
    cdef Summand value
    cdef size_t i
    for i in range(count):
        memcpy(&value, source + i * sizeof(Summand), sizeof(Summand))
        target[i] += value


cdef class ScatterAdd(Indexed):
    """Adds [count, width] updates at [count, len(dims)] indices into [*dims, width] zeros."""

    cdef size_t width, element_size
    cdef char kind

    def __init__(self, dims, width, dtype, count, index_dtype):
        super().__init__(dims, count, index_dtype)
        parts = 2 if dtype.kind == "c" else 1
        self.width, self.element_size = width * parts, dtype.itemsize // parts
        self.kind = ord("f" if dtype.kind == "c" else dtype.kind)
        if self.kind not in b"fiub" or (self.kind == b"f" and self.element_size not in (4, 8)):
            raise ValueError(f"there is no kernel for {dtype}")
        row = width * dtype.itemsize
        self.sizes = count * self.rank * self.index_size, count * row, self.cells * row

    cdef int run(self, const Call* call) noexcept nogil:
        cdef size_t* positions = <size_t*>call.scratch
        if not self.locate(call.data[0], positions):
            return 1
        cdef size_t i, j, size = self.element_size, row = self.width * size
        cdef char* target
        cdef const char* source
        memset(call.data[2], 0, self.cells * row)
        for i in range(self.count):
            target, source = call.data[2] + positions[i] * row, call.data[1] + i * row
            if self.kind == b"b":
                for j in range(row):
                    target[j] |= source[j]
            elif self.kind == b"f" and size == 4:
                add_row(<float*>target, source, self.width)
            elif self.kind == b"f":
                add_row(<double*>target, source, self.width)
            elif size == 1:
                add_row(<uint8_t*>target, source, self.width)
            elif size == 2:
                add_row(<uint16_t*>target, source, self.width)
            elif size == 4:
                add_row(<uint32_t*>target, source, self.width)
            else:
                add_row(<uint64_t*>target, source, self.width)
        return 0


cdef class Overwrite(Indexed):
    """From an array, an update and its corner, which is moved until the update fits."""

    cdef const int64_t* part
    cdef size_t size, whole_bytes, part_bytes

    def __init__(self, dims, part, dtype, index_dtype):
        if len(dims) != len(part) or any([size > room for size, room in zip(part, dims)]):
            raise ValueError("the update does not fit")
        super().__init__(dims, 1, index_dtype)
        self.part, self.size = <const int64_t*>self.keep(np.array(part, np.int64)), dtype.itemsize
        self.whole_bytes, self.part_bytes = self.cells * self.size, math.prod(part) * self.size
        self.sizes = (
            self.whole_bytes, self.part_bytes, self.rank * self.index_size, self.whole_bytes
        )

    cdef void paste(
        self, size_t axis, const char* corner, char* target, size_t room, const char* source,
        size_t size,
    ) noexcept nogil:
        """`room` and `size` are the bytes of the array and of the update from this axis on."""
        if room == size:
            memcpy(target, source, size)
            return
        cdef int64_t i, count = self.part[axis], first = Indexed.index(self, corner, axis)
        room, size = room // self.dims[axis], size // count
        target += min(max(first, 0), self.dims[axis] - count) * room
        if room == size:
            memcpy(target, source, count * size)
            return
        for i in range(count):
            self.paste(axis + 1, corner, target + i * room, room, source + i * size, size)

    cdef int run(self, const Call* call) noexcept nogil:
        cdef char* target = call.data[3]
        memcpy(target, call.data[0], self.whole_bytes)
        if self.part_bytes:
            self.paste(0, call.data[2], target, self.whole_bytes, call.data[1], self.part_bytes)
        return 0
