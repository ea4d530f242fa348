// What the planner's files ask of each other. Each enqueue_ function that returns a bool gives
// false, having queued nothing, if the job is not of its kind.
#pragma once

#include "cuda/plan/operands.h"

namespace pgc {

// A job's segments as the kernels read them: as heads, as offsets, or if there are none as neither.
// The offsets' sizes are always set.
struct Segments {
  HeadIndex heads;
  Offsets offsets;
  uint64_t *first_bad_on_host;  // if the offsets are due a check
  bool from_lengths;
  Guard guard;
};

inline const char *offset_type(int size) { return size == 4 ? "int32_t" : "int64_t"; }

// For that many blocks, which run `wave` at a time. A short job would only lose the time.
inline Stagger stagger_for(int64_t blocks, int64_t wave, int cycles) {
  return {blocks >= 2 * wave ? static_cast<unsigned>(wave) : 0, static_cast<unsigned>(cycles)};
}

// enqueue.cpp
void enqueue(Sequence &sequence, const pgc_job &job, Carry carry, uint64_t *verdict);

// segments.cpp
Segments prepare_segments(Sequence &sequence, const pgc_job &job, uint64_t *verdict);

// Makes the check that is due, and cuts the offsets unless there are to be no tiles. A job calls it
// once, even if it has nothing to write, before any kernel that reads their guard.
const Cut *cut_offsets(Sequence &sequence, Segments &segments, Cutting cutting = {});

// Reports the number of segments, and returns memory for their `heads` that outlives the sequence.
void *count_heads(Sequence &sequence, const pgc_segments &segments, int64_t n, uint64_t *count);

// flat_scan.cpp
bool enqueue_flat_scan(Sequence &sequence, const pgc_job &job, Carry carry);

// transpose.cpp
bool enqueue_transposed_scan(Sequence &sequence, const pgc_job &job, Carry carry);

// reduce.cpp. `of_parts` says that the input is the few accumulators that an earlier launch left.
bool enqueue_reduce(Sequence &sequence, const pgc_job &job, Carry carry, bool of_parts = false);

// axis_by_axis.cpp
bool enqueue_axis_by_axis(Sequence &sequence, const pgc_job &job);

// short_lanes.cpp. Any job without segments can be walked, and so can segments that are all empty.
bool suits_short_lanes(const pgc_job &job, int multiprocessors);
void enqueue_short_lanes(Sequence &sequence, const pgc_job &job, Carry carry, Guard guard = {});

// spread.cpp
bool enqueue_spread(Sequence &sequence, const pgc_job &job, Segments &segments, Carry carry);

// tiles.cpp
void enqueue_tiles(Sequence &sequence, const pgc_job &job, Segments segments, Carry carry);

}  // namespace pgc
