"""How many threads a kernel may use, and the way to use them."""

cdef extern from "pool.h" nogil:
    ctypedef struct Task:
        Part part
        const void* owner
        const void* call
        size_t pieces, room_size
    size_t pool_run(const Task*, size_t, char*)

cdef extern from * nogil:
    """
    static _Thread_local size_t own_limit, pieces_helped;
    static _Atomic size_t usual_limit = 1;
    """
    size_t own_limit, pieces_helped, usual_limit

cdef enum:
    WORTH_A_THREAD = 80000  # some 20 µs; for less, moving data between cores eats the gain


def set_usual_limit(size_t count):
    """For calls from any thread that has no limit of its own. Returns the one before."""
    global usual_limit
    before, usual_limit = usual_limit, count
    return before


def set_own_limit(size_t count):
    """For calls from this thread; 0 stands for the usual one. Returns the one before."""
    global own_limit
    before, own_limit = own_limit, count
    return before


def helped():
    """How many pieces of this thread's calls the pool has computed so far."""
    return pieces_helped


cdef void split(
    Part part, const void* owner, const void* call, size_t pieces, size_t work,
    char* room, size_t room_size,
) noexcept nogil:
    global pieces_helped
    cdef Task task = Task(part, owner, call, pieces, room_size)
    cdef size_t limit = own_limit if own_limit else usual_limit
    cdef size_t taken = pool_run(&task, min(limit, work // WORTH_A_THREAD), room)
    pieces_helped += taken  # only now: a split within this one adds to it too
