"""Copies strided views of arrays into others: every op that only rearranges elements."""

import numpy as np

from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer

from onetui.kernels_cy.kernel cimport Call, Kernel


cdef extern from "copy.h" nogil:
    ctypedef struct Plane:
        ptrdiff_t rows, columns, unit, target_row, target_column, source_row, source_column
    ctypedef void (*CopyPlane)(const Plane*, char*, const char*) noexcept nogil
    ctypedef struct CopyKernels:
        CopyPlane (*choose)(const Plane*)
    const CopyKernels* copy_kernels(int isa)


cdef struct Axis:
    ptrdiff_t size, target, source  # the last two are strides


cdef struct Move:
    ptrdiff_t target, target_offset
    ptrdiff_t source, source_offset  # for a scalar: −1 and its address
    ptrdiff_t outer_count
    const Axis* outer
    Plane plane
    CopyPlane copy


cdef ptrdiff_t start_of(array) except? -1:
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_STRIDES)
    cdef ptrdiff_t start = <ptrdiff_t>view.buf
    PyBuffer_Release(&view)
    return start


cdef located(view, dict owners):
    """Which array a view is of, and where in it the view starts."""
    index, owner = owners[id(view if view.base is None else view.base)]
    return index, start_of(view) - start_of(owner)


cdef tuple loops(target, source):
    """The bytes that are contiguous on both sides, and the fewest axes that cover the rest."""
    axes = []
    for size, to, away in zip(target.shape, target.strides, source.strides):
        if size == 1:
            continue
        if axes and axes[-1][1:] == (to * size, away * size):
            size *= axes.pop()[0]
        axes.append((size, to, away))
    unit = target.itemsize
    if axes and axes[-1][1:] == (unit, unit):
        unit *= axes.pop()[0]
    # A transpose reads along another axis than it writes along: make those two the plane.
    for axis in axes[:-1]:
        if axis[2] == unit:
            axes.remove(axis)
            axes.insert(-1, axis)
    return unit, [(1, 0, 0)] * (2 - len(axes)) + axes


cdef void run_move(const Move* move, ptrdiff_t depth, char* to, const char* away) noexcept nogil:
    if depth == move.outer_count:
        move.copy(&move.plane, to, away)
        return
    cdef Axis axis = move.outer[depth]
    cdef ptrdiff_t i
    for i in range(axis.size):
        run_move(move, depth + 1, to + i * axis.target, away + i * axis.source)


cdef class StridedCopy(Kernel):
    """Does `target[...] = source` for each pair of `moves`, in order.

    It is configured by example: `arrays` own their memory, which is never touched, and have the
    shapes of those in a call. Each target is a NumPy view of one, so it lies inside it. So is each
    source, unless it is a scalar. A source and its target must not share an element.
    """

    cdef Move* moves
    cdef size_t count

    def __init__(self, arrays, moves):
        self.sizes = tuple([array.nbytes for array in arrays])
        owners = {id(array): (index, array) for index, array in enumerate(arrays)}
        moves = [pair for pair in moves if pair[0].size]
        self.moves = <Move*>self.keep(np.zeros(len(moves) * sizeof(Move), np.uint8))
        for target, source in moves:
            self.prepare(&self.moves[self.count], target, source, owners)
            self.count += 1

    cdef prepare(self, Move* move, target, source, dict owners):
        if source.dtype != target.dtype or target.dtype.hasobject:
            raise ValueError(f"cannot copy {source.dtype} to {target.dtype}")
        move.target, move.target_offset = located(target, owners)
        if isinstance(source, np.generic):
            move.source, move.source_offset = -1, <ptrdiff_t>self.keep(source)
        else:
            move.source, move.source_offset = located(source, owners)
        cdef Plane* plane = &move.plane
        if source.shape != target.shape:
            source = np.broadcast_to(source, target.shape)
        plane.unit, axes = loops(target, source)
        plane.columns, plane.target_column, plane.source_column = axes.pop()
        plane.rows, plane.target_row, plane.source_row = axes.pop()
        move.outer_count = len(axes)
        move.outer = <const Axis*>self.keep(np.array(axes, np.intp))
        move.copy = copy_kernels(self.isa).choose(plane)

    cdef int run(self, const Call* call) noexcept nogil:
        cdef const Move* move
        cdef const char* source
        cdef size_t i
        for i in range(self.count):
            move = &self.moves[i]
            if move.source < 0:
                source = <const char*>move.source_offset
            else:
                source = call.data[move.source] + move.source_offset
            run_move(move, 0, call.data[move.target] + move.target_offset, source)
        return 0
