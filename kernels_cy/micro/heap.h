// Takes the best few of many without sorting the rest. Of equal keys, the lower index is better.
#pragma once
#include "isa.h"

typedef struct {
  int64_t key, index;
} Ranked;

static inline int outranks(Ranked a, Ranked b) {
  return (a.key > b.key) | ((a.key == b.key) & (a.index < b.index));
}

// Puts `item` at `at`, or as far below as it belongs.
static inline void sink(Ranked *heap, size_t count, size_t at, Ranked item) {
  for (size_t child; (child = 2 * at + 1) < count; at = child) {
    child += child + 1 < count && outranks(heap[child + 1], heap[child]);
    if (!outranks(heap[child], item)) break;
    heap[at] = heap[child];
  }
  heap[at] = item;
}

static inline void make_heap(Ranked *heap, size_t count) {
  for (size_t at = count / 2; at--;) sink(heap, count, at, heap[at]);
}

static inline Ranked pop_best(Ranked *heap, size_t *count) {
  Ranked best = heap[0];
  --*count;
  sink(heap, *count, 0, heap[*count]);
  return best;
}
