"""One kernel for every op that makes each element from the matching elements of its operands."""

import math

import numpy as np

from onetui.kernels_cy.broadcast import Axis, merged_axes, repeats
from onetui.kernels_cy.kernel import instruction_sets

from libc.stdint cimport int32_t
from libc.string cimport memcpy

from onetui.kernels_cy.kernel cimport Call, Kernel


cdef extern from "elementwise_scalar.h" nogil:
    enum:
        MAX_OPERANDS, MAX_AXES
    ctypedef struct Row:
        size_t count
        size_t moves[3]
    ctypedef int (*RowLoop)(const Row*, const void*) noexcept nogil
    ctypedef struct Walk:
        Row row
        size_t row_bytes, rank
        size_t sizes[64]
        ptrdiff_t strides[64][3]
    int walk_rows(const Walk*, const char**, char*, RowLoop, const void*)

    ctypedef struct Rescale:
        int32_t multiplier, exponent
    ctypedef struct Shortcut:
        int32_t weights[2]
        int32_t bias, shift, certain
    ctypedef struct Parameters:
        double low, high, alpha
        int32_t zero_points[3]
        Rescale rescales[3]
        int32_t headroom
        Shortcut shortcut
        const void* table
        size_t table_size
    ctypedef struct NamedLoop:
        const char* name
        RowLoop loop
    ctypedef struct LoopList:
        const NamedLoop* loops
    const LoopList* float_loops(int isa)
    const LoopList* byte_loops(int isa)
    const LoopList* common_loops(int isa)
    const NamedLoop* scalar_loops


cdef dict by_name(const NamedLoop* entry):
    found = {}
    while entry.name:
        found[entry.name.decode()] = <size_t>entry.loop
        entry += 1
    return found


_SCALAR = by_name(scalar_loops)
_VECTOR = [
    by_name(float_loops(isa).loops) | by_name(byte_loops(isa).loops)
    | by_name(common_loops(isa).loops)
    for isa in range(len(instruction_sets()))
]


def has_loop(name):
    """Whether the current instruction set has this loop."""
    return name in _SCALAR or name in _VECTOR[Kernel().isa]


cdef class Elementwise(Kernel):
    """Runs a named row loop of micro/elementwise.h over operands that broadcast to the result.

    `operands` and `result` are (shape, bytes an element), which must be the loop's. `constants`
    are further operands that the kernel keeps. `scalar` declines the vector loop of that name.
    The other arguments are the loop's Parameters.
    """

    cdef Walk walk
    cdef RowLoop loop
    cdef Parameters parameters
    cdef const char* operands[3]
    cdef int given
    cdef size_t repeats
    cdef size_t repeated_bytes[3]  # of each operand that is first repeated in scratch
    cdef bint empty

    def __init__(
        self, name, operands, result, *, constants=(), scalar=False, failure=None,
        bounds=(-math.inf, math.inf), alpha=0.0, zero_points=(0, 0, 0), rescales=((0, 0),) * 3,
        headroom=0, shortcut=(0, 0, 0, 0, 0), table=None,
    ):
        found = (None if scalar else _VECTOR[self.isa].get(name)) or _SCALAR[name]
        self.loop = <RowLoop><size_t>found
        self.failure = failure
        self.sizes = tuple([math.prod(shape) * size for shape, size in (*operands, result)])
        self.given = len(operands)
        self.lay_out([*operands, *[(array.shape, array.itemsize) for array in constants]], result)
        cdef int k
        for k in range(MAX_OPERANDS):
            self.operands[k] = ""
        for k in range(len(constants)):
            self.operands[self.given + k] = self.keep(constants[k])

        cdef Parameters* p = &self.parameters
        p.low, p.high = bounds
        p.alpha, p.headroom = alpha, headroom
        for k in range(3):
            p.zero_points[k] = zero_points[k]
            p.rescales[k].multiplier, p.rescales[k].exponent = rescales[k]
        p.shortcut.weights[0], p.shortcut.weights[1] = shortcut[:2]
        p.shortcut.bias, p.shortcut.shift, p.shortcut.certain = shortcut[2:]
        if table is not None:
            p.table, p.table_size = self.keep(table), np.size(table)

    cdef lay_out(self, operands, result):
        shape, size = result
        row, *outer = merged_axes([operand[0] for operand in operands], shape)
        if len(operands) > <int>MAX_OPERANDS or len(outer) > <int>MAX_AXES:
            raise ValueError("there are too many operands or axes")
        self.empty = 0 in shape
        cdef int axis, k
        self.repeats = repeats([row, *outer])
        if self.repeats > 1:
            for k in range(len(operands)):
                if row.strides[k] and not outer[0].strides[k]:
                    self.repeated_bytes[k] = row.size * operands[k][1]
                    self.scratch_size += self.repeats * self.repeated_bytes[k]
            strides = tuple([stride * self.repeats for stride in outer[0].strides])
            row = Axis(row.size * self.repeats, row.strides)
            outer = [Axis(outer[0].size // self.repeats, strides)]
        self.walk.row.count, self.walk.row_bytes = row.size, row.size * size
        self.walk.rank = len(outer)
        for k in range(len(operands)):
            self.walk.row.moves[k] = row.strides[k]
            for axis in range(len(outer)):
                self.walk.sizes[axis] = outer[axis].size
                self.walk.strides[axis][k] = outer[axis].strides[k] * operands[k][1]

    cdef int run(self, const Call* call) noexcept nogil:
        if self.empty:
            return 0
        cdef const char* operands[3]
        cdef char* scratch = call.scratch
        cdef size_t copy, size
        cdef int k
        for k in range(MAX_OPERANDS):
            operands[k] = <const char*>call.data[k] if k < self.given else self.operands[k]
            size = self.repeated_bytes[k]
            if size:
                for copy in range(self.repeats):
                    memcpy(scratch + copy * size, operands[k], size)
                operands[k] = scratch
                scratch += self.repeats * size
        return walk_rows(&self.walk, operands, call.data[self.given], self.loop, &self.parameters)
