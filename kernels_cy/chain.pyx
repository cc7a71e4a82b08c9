"""Makes one kernel of several, with the copies that join them."""

import numpy as np

from libc.string cimport memcpy, memset

from onetui.kernels_cy.kernel cimport Call, Kernel


cdef enum:
    MOST_ARRAYS = 4
    ALIGNMENT = 64

cdef enum Home:
    ARGUMENT, TEMPORARY, CONSTANT

cdef struct Link:
    void* kernel
    size_t count
    Home homes[MOST_ARRAYS]
    size_t places[MOST_ARRAYS]


cdef class Chain(Kernel):
    """Runs steps in order. A step is a kernel followed by its arrays.

    Each is the index of one of the chain's own arrays, the name of a temporary, or a constant.
    """

    cdef Link* links
    cdef size_t count, shared_at

    def __init__(self, *steps):
        cdef Link* link
        cdef size_t index
        self.count = len(steps)
        self.links = <Link*>self.keep(np.zeros(self.count * sizeof(Link), np.uint8))
        sizes, offsets = {}, {}
        for number, (kernel, *arrays) in enumerate(steps):
            if not len(arrays) == len(kernel.sizes) <= MOST_ARRAYS:
                raise ValueError("a step has the wrong number of arrays")
            self.kept.append(kernel)
            self.failure = self.failure or kernel.failure
            link = self.links + <size_t>number
            link.kernel, link.count = <void*><Kernel?>kernel, len(arrays)
            self.scratch_size = max(self.scratch_size, kernel.scratch_size)
            for index in range(link.count):
                array, size = arrays[index], kernel.sizes[index]
                constant = isinstance(array, np.ndarray)
                if size != (array.nbytes if constant else sizes.setdefault(array, size)):
                    raise ValueError("two steps disagree on the size of an array")
                if constant:
                    link.homes[index], link.places[index] = CONSTANT, <size_t>self.keep(array)
                elif isinstance(array, str):
                    if array not in offsets:
                        offsets[array] = self.shared_at
                        self.shared_at += (size // ALIGNMENT + 1) * ALIGNMENT
                    link.homes[index], link.places[index] = TEMPORARY, offsets[array]
                else:
                    link.homes[index], link.places[index] = ARGUMENT, array
        self.scratch_size += self.shared_at
        self.sizes = tuple([sizes[i] for i in range(len(sizes) - len(offsets))])

    cdef int run(self, const Call* call) noexcept nogil:
        cdef char* data[MOST_ARRAYS]
        cdef Call inner = Call(
            &data[0], call.scratch + self.shared_at, call.upcoming, call.upcoming_size
        )
        cdef const Link* link
        cdef size_t step, index
        for step in range(self.count):
            link = self.links + step
            for index in range(link.count):
                if link.homes[index] == ARGUMENT:
                    data[index] = call.data[link.places[index]]
                elif link.homes[index] == TEMPORARY:
                    data[index] = call.scratch + link.places[index]
                else:
                    data[index] = <char*>link.places[index]
            if (<Kernel>link.kernel).run(&inner):
                return 1
        return 0


cdef class Pick(Kernel):
    """Copies the chunks that a table names, in its order. A −1 gives zeros."""

    cdef const ptrdiff_t* table
    cdef size_t count, chunk

    def __init__(self, table, chunks, chunk_size):
        table = np.asarray(table, np.intp)
        if table.size and table.max() >= chunks:
            raise ValueError("a table names a chunk that is not there")
        self.table, self.count = <const ptrdiff_t*>self.keep(table), table.size
        self.chunk = chunk_size
        self.sizes = (chunks * chunk_size, table.size * chunk_size)

    cdef int run(self, const Call* call) noexcept nogil:
        cdef size_t index, chunk = self.chunk
        cdef const char* source = call.data[0]
        cdef char* target = call.data[1]
        for index in range(self.count):
            if self.table[index] < 0:
                memset(target, 0, chunk)
            elif chunk == 4:  # a size that the compiler knows needs no call
                memcpy(target, source + self.table[index] * 4, 4)
            else:
                memcpy(target, source + self.table[index] * chunk, chunk)
            target += chunk
        return 0
