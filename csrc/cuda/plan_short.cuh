// Plans the walk of short lanes.
#pragma once

#include "cuda/plan_views.cuh"

namespace pgc {

inline bool has_plain_elements(const pgc_job &job, pgc_role role) {
  const auto offsets = reinterpret_cast<intptr_t>(job.operand[role].data) |
                       job.outer.dim[0].stride[role] | job.along.dim[0].stride[role] |
                       job.inner.dim[0].stride[role];
  return job.operand[role].type == job.plan.type && offsets % pgc_size_of(job.plan.type) == 0;
}

inline ShortLanes::Operand operand_of(const pgc_job &job, pgc_role role) {
  const int64_t stride = job.along.dim[0].stride[role];
  const int64_t outer = job.outer.dim[0].stride[role];
  const int64_t lane = job.inner.size == 1 ? outer : job.inner.dim[0].stride[role];
  return {job.operand[role].data + (job.reverse ? (job.along.size - 1) * stride : 0),
          job.reverse ? -stride : stride, lane,
          job.outer.size == 1 ? 0 : outer - job.inner.size * lane};
}

// Whether a warp's accesses are close enough together.
inline bool suits(const pgc_job &job) {
  const int64_t n = job.along.size, columns = job.inner.size;
  if (n > (job.reduce ? tuning::SHORT_REDUCE_ROWS : tuning::SHORT_SCAN_ROWS)) return false;
  if (job.reduce) return columns >= 32 || n * columns <= tuning::SHORT_REDUCE_SPAN;
  const int size = pgc_size_of(job.plan.type);
  return columns >= tuning::SHORT_SCAN_COLUMNS && job.inner.dim[0].stride[PGC_IN] == size &&
         job.inner.dim[0].stride[PGC_OUT] == size;
}

inline bool enqueue_short_lanes(Sequence &sequence, const pgc_job &job, const Kernels &kernels,
                                pgc_carry carry) {
  const Source initial = source_of(job.operand[PGC_INITIAL], job.plan.start_type);
  if (!kernels.general.short_lanes || carry.in || carry.out || initial.data ||
      job.along.size == 0 || std::max({job.outer.count, job.along.count, job.inner.count}) > 1 ||
      !suits(job) || !has_plain_elements(job, PGC_IN) || !has_plain_elements(job, PGC_OUT)) {
    return false;
  }
  const ShortLanes lanes = {operand_of(job, PGC_IN),
                            operand_of(job, PGC_OUT),
                            job.outer.size * job.inner.size,
                            Divisor64::of(job.inner.size),
                            static_cast<int>(job.along.size),
                            job.reduce,
                            job.exclusive,
                            job.plan,
                            initial};
  const int per_thread = is_tiny(lanes.n, pgc_size_of(job.plan.type)) ? TINY_LANES : USUAL_LANES;
  sequence.launch(kernels.general.short_lanes,
                  divide_up(lanes.lanes, int64_t{THREADS} * per_thread), 0, lanes);
  return true;
}

}  // namespace pgc
