// What the files that turn a job into launches share.
#pragma once

#include <algorithm>
#include <initializer_list>

#include "cuda/kernels.cuh"
#include "cuda/sequence.cuh"

namespace pgc {

// enqueue.cu
void enqueue(Sequence &sequence, const pgc_job &job, pgc_carry carry, const pgc_check *check);
// The kernels that can read the job's input as it is; null ones if it must be converted.
DirectKernels direct_kernels_for(const pgc_job &job, const Kernels &kernels);
Widening widening_for(pgc_type input);

// views.cu. `type` is what the kernel wants the elements as.
Source source_of(const pgc_operand &operand, pgc_type type);
// Whether kernels can read or write it with no conversion. Only the tiled scan can do otherwise.
inline bool is_ready(const Source &source) { return !source.data || source.plain; }
// The rows are the dimensions of `outer` and then of `rest`; the columns are `inner`.
void describe(View &view, const pgc_job &job, pgc_role role, pgc_type type, const pgc_dims &rest);
// A dimension that counts a lane's segments, or none if there are no segments.
pgc_dims segment_dims(const pgc_job &job);

// These return false, having queued nothing, if the job is not of their kind.
bool enqueue_short_lanes(Sequence &sequence, const pgc_job &job, const Kernels &kernels,
                         pgc_carry carry);
bool enqueue_flat_scan(Sequence &sequence, const pgc_job &job, const Kernels &kernels,
                       pgc_carry carry);
bool enqueue_reduction(Sequence &sequence, const pgc_job &job, const Kernels &kernels,
                       pgc_carry carry);

// A job's segments as the tiled scan reads them.
struct Boundaries {
  Marks marks;
  Offsets offsets;
  const uint64_t *verdict;
};
bool enqueue_segment_reduce(Sequence &sequence, const pgc_job &job, const Boundaries &boundaries,
                            const Kernels &kernels, pgc_carry carry);
void enqueue_tile_scan(Sequence &sequence, const pgc_job &job, const Boundaries &boundaries,
                       const Kernels &kernels, pgc_carry carry);

// segments.cu
Boundaries prepare_segments(Sequence &sequence, const pgc_job &job, const pgc_check *check);
void count_heads(Sequence &sequence, const pgc_segments &segments, int64_t n, uint64_t *count);
const Cut *cut_evenly(Sequence &sequence, Cutting cutting);

}  // namespace pgc
