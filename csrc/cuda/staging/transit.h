// The three legs of one piece's trip: into a slot, through the GPU, and out to the host array.
#ifndef PGC_CUDA_TRANSIT_H
#define PGC_CUDA_TRANSIT_H

#include "cuda/staging/pieces.h"
#include "cuda/staging/ring.h"

// What the pieces of one job share. It is not changed while they travel.
typedef struct {
  pgc_job job;  // the caller's, with evenly spaced positions
  pgc_cutting cutting;
  pgc_job lanes;                  // the job with one row for each outer index
  pgc_bits single[PGC_OPERANDS];  // the value of an operand that has just one
  bool pinned_in, pinned_out;
  pgc_ring ring;
  pgc_launcher launcher;
  char *carries;  // on the GPU, if the pieces are chained: two sets, used in turn
} pgc_route;

typedef struct {
  int64_t index;
  pgc_piece piece;
  const pgc_slot *slot;
  char *direct_in, *direct_out;  // in the caller's pinned arrays; NULL to go by the slot
} pgc_trip;

// Sets everything but `ring`, `launcher` and `carries`.
void pgc_plan_route(const pgc_job *job, pgc_route *route);

size_t pgc_carry_set_bytes(const pgc_route *route);

// Packs a piece into its slot, which the trip before it must have left.
void pgc_load(const pgc_route *route, int64_t index, pgc_trip *trip);

// Queues the upload, the kernels and the download. Trips must be sent one at a time, in order.
cudaError_t pgc_send(const pgc_route *route, pgc_trip *trip);

// Waits for a trip that was sent, and writes its results to the outputs.
cudaError_t pgc_unload(const pgc_route *route, const pgc_trip *trip);

#endif
