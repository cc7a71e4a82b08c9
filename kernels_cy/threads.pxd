# Computes pieces `first` to `end` of a call, with `room` as its private scratch. A method
# `(self, const Call* call, size_t first, size_t end, char* room)` may be cast to one.
ctypedef void (*Part)(const void*, const void*, size_t, size_t, char*) noexcept nogil

# Computes every piece, on as many threads as are allowed and as `work` is worth. `work` is about
# the number of vector multiply-adds that take as long. `room` has `room_size` bytes; other threads
# bring their own. How the pieces are grouped must not change a bit of the result.
cdef void split(
    Part part, const void* owner, const void* call, size_t pieces, size_t work,
    char* room, size_t room_size,
) noexcept nogil
