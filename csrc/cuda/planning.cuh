// What enqueue.cu and segments.cu ask of each other.
#pragma once

#include "cuda/boundaries.cuh"
#include "cuda/sequence.cuh"

namespace pgc {

void enqueue(Sequence &sequence, const pgc_job &job, pgc_carry carry, const pgc_check *check);

// A job's segments as the kernels read them.
struct Boundaries {
  Marks marks;
  Offsets offsets;
  const uint64_t *verdict;
};
Boundaries prepare_segments(Sequence &sequence, const pgc_job &job, const pgc_check *check);
void count_heads(Sequence &sequence, const pgc_segments &segments, int64_t n, uint64_t *count);
const Cut *cut_evenly(Sequence &sequence, Cutting cutting);

}  // namespace pgc
