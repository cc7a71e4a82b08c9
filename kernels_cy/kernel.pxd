cdef struct Call:
    char** data  # the operands that the kernel reads at run time, then its results
    char* scratch
    const char* upcoming  # memory that the next kernels will write: only a hint for prefetching
    size_t upcoming_size


cdef class Kernel:
    cdef readonly tuple sizes
    cdef readonly size_t scratch_size
    cdef readonly str failure
    cdef int isa
    cdef list kept

    cdef const char* keep(self, array) except NULL
    cdef kept_space(self, shape, dtype, size_t size, const char** data)
    cdef int run(self, const Call* call) noexcept nogil


cdef char* address(array, size_t size) except NULL
