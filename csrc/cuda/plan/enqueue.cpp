// Chooses the kernels for a job.
#include "cuda/groups/groups.h"
#include "cuda/plan/planner.h"
#include "cuda/plan/walk.h"

namespace pgc {
namespace {

bool enqueue_unsegmented(Sequence &sequence, const pgc_job &job, Carry carry) {
  if (suits_short_lanes(job, sequence.multiprocessors())) {
    enqueue_short_lanes(sequence, job, carry);
    return true;
  }
  if (!job.reduce)
    return enqueue_flat_scan(sequence, job, carry) || enqueue_transposed_scan(sequence, job, carry);
  return enqueue_reduce(sequence, job, carry) || enqueue_axis_by_axis(sequence, job);
}

}  // namespace

void enqueue(Sequence &sequence, const pgc_job &job, Carry carry, uint64_t *verdict) {
  if (!job.writes_first && enqueue_walk(sequence, job, carry, verdict)) return;
  const bool has_lanes = job.outer.size > 0 && job.inner.size > 0, has_rows = job.along.size > 0;
  const bool is_segmented = job.segments.form != PGC_UNSEGMENTED;
  if (!is_segmented && !job.writes_first && has_lanes && has_rows &&
      enqueue_unsegmented(sequence, job, carry))
    return;

  Segments segments = prepare_segments(sequence, job, verdict);
  const bool has_results = has_lanes && segments.offsets.count.value > 0;
  if (has_results && has_rows) {
    if (!enqueue_spread(sequence, job, segments, carry))
      enqueue_tiles(sequence, job, segments, carry);
    return;
  }
  cut_offsets(sequence, segments);
  if (has_results && job.reduce) enqueue_short_lanes(sequence, job, carry, segments.guard);
}

}  // namespace pgc

cudaError_t pgc_enqueue(const pgc_job *job, const pgc_launcher *launcher, pgc_carry carry,
                        uint64_t *verdict) {
  pgc::Sequence sequence(*launcher);
  pgc::enqueue(sequence, *job, {carry.in, carry.out}, verdict);
  return sequence.finish();
}

cudaError_t pgc_enqueue_count(pgc_segments *segments, int64_t n, const pgc_launcher *launcher,
                              uint64_t *count) {
  pgc::Sequence sequence(*launcher);
  segments->heads = pgc::count_heads(sequence, *segments, n, count);
  return sequence.finish();
}

void pgc_list_kernels(const pgc_job *job, pgc_key_found *found, void *context) {
  pgc_launcher h100 = {};
  h100.multiprocessors = 132;
  h100.shared_bytes = pgc::tuning::SHARED_BYTES;
  pgc::Sequence sequence(h100, found, context);
  uint64_t verdict;
  if (job->segments.form == PGC_GROUPS) return pgc::enqueue_groups(sequence, *job, &verdict);
  const bool is_listed = job->segments.form == PGC_OFFSETS || job->segments.form == PGC_LENGTHS;
  pgc::enqueue(sequence, *job, {}, is_listed ? &verdict : nullptr);
}
