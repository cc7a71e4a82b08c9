// The process's one pool of threads.
#pragma once
#include <stddef.h>

#define MOST_THREADS 64

// Computes pieces `first` to `end` of one call. `room` is scratch that no other thread is using.
typedef void (*Part)(const void *owner, const void *call, size_t first, size_t end, char *room);

typedef struct {
  Part part;
  const void *owner, *call;
  size_t pieces, room_size;
} Task;

// Computes every piece once, on up to `threads` threads. The caller is one, and brings its own
// room. It works alone while the pool is taken, by another thread or by an outer task.
// Returns how many pieces the others computed.
size_t pool_run(const Task *task, size_t threads, char *room);
