// What enqueue.cu and segments.cu ask of each other.
#pragma once

#include "cuda/boundaries.cuh"
#include "cuda/sequence.cuh"

namespace pgc {

void enqueue(Sequence &sequence, const pgc_job &job, pgc_carry carry, const pgc_check *check);

// A job's segments as the kernels read them: as marks, heads or offsets. The offsets' sizes are
// always set.
struct Boundaries {
  Marks marks;
  HeadIndex heads;
  Offsets offsets;
  const pgc_check *check;  // that the offsets are due, if any
  bool from_lengths;
  uint64_t *verdict;
};
Boundaries prepare_segments(Sequence &sequence, const pgc_job &job, const pgc_check *check);

// Turns heads into offsets.
void list_offsets(Sequence &sequence, Boundaries &boundaries);

// Makes the check that is due, and cuts the offsets unless there are to be no parts. A job calls it
// once, even if it has nothing to write, before any kernel that reads the verdict.
const Cut *survey_offsets(Sequence &sequence, const Boundaries &boundaries, Cutting cutting = {});

// Reports the number of segments, and returns memory for their `heads` that outlives the sequence.
void *count_heads(Sequence &sequence, const pgc_segments &segments, int64_t n, uint64_t *count);

}  // namespace pgc
