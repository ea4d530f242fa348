// The bounded memory that host arrays pass through on their way to a GPU and back. Each context has
// one stock of slots, made on first use, from which every call borrows its ring.
#ifndef PGC_CUDA_RING_H
#define PGC_CUDA_RING_H

#include "cuda/runtime/visit.h"

// One huge page: large enough to hide the cost of queueing a piece, small enough to start early.
#ifndef PGC_SLOT_BYTES
#define PGC_SLOT_BYTES (2 << 20)
#endif

enum { PGC_RING_SLOTS = 32 };  // the most that one call borrows

typedef struct {
  char *host, *device;  // PGC_SLOT_BYTES each; `host` is pinned
  cudaEvent_t uploaded, computed, downloaded;
} pgc_slot;

typedef struct {
  struct pgc_stock *stock;
  int count;
  uint64_t borrowed;  // a bit for each of the stock's slots
  const pgc_slot *slot[PGC_RING_SLOTS];
  cudaStream_t upload, compute, download;  // shared with the stock's other rings
} pgc_ring;

// Borrows up to `wanted` slots of the current context. Waits while other calls hold them all.
pgc_status pgc_borrow_ring(pgc_context *context, int wanted, const pgc_workers *workers,
                           pgc_ring *ring, pgc_error *error);

// The GPU must have finished with the slots.
void pgc_return_ring(const pgc_ring *ring);

#endif
