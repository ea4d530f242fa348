// What is kept between calls. Streams, events and most memory end with their CUDA context, so all
// of it is kept for each context, and found by the context's id, which a reset changes.
#ifndef PGC_CUDA_CONTEXT_H
#define PGC_CUDA_CONTEXT_H

#include "cuda/runtime/descriptors.h"
#include "cuda/runtime/mailbox.h"
#include "cuda/runtime/runtime.h"

typedef struct pgc_context {
  // These never change.
  unsigned long long id;
  CUcontext handle;
  pgc_witness witness;
  int device, multiprocessors, shared_bytes, most_shared_bytes;
  bool starts_early;
  cudaMemPool_t pool;

  pgc_descriptors descriptors;
  pgc_mailboxes mailboxes;
  // Staging's, under its lock. Once the context has gone, `forget_stock` frees what outlived it.
  struct pgc_stock *stock;
  void (*forget_stock)(struct pgc_stock *stock);

  struct pgc_context *next;
} pgc_context;

// For a queue in the current context, `handle`, which is set up on first use.
pgc_status pgc_make_launcher(CUcontext handle, pgc_queue queue, pgc_launcher *launcher,
                             pgc_error *error);

#endif
