// Chooses the kernel for a job. Each enqueue_ function that returns a bool gives false, having
// queued nothing, if the job is not of its kind. They are in headers because nvcc is slow to start
// a file.
#include "cuda/plan_flat.cuh"
#include "cuda/plan_reduce.cuh"
#include "cuda/plan_segment_reduce.cuh"
#include "cuda/plan_short.cuh"
#include "cuda/plan_tiles.cuh"

namespace pgc {
namespace {

const Kernels &kernels_for(pgc_algebra algebra) {
#define PGC_LIST_KERNELS(M, E) kernels_##M##_##E(),
  static const Kernels table[] = {PGC_ALGEBRAS(PGC_LIST_KERNELS)};
  return table[algebra];
}

}  // namespace

void enqueue(Sequence &sequence, const pgc_job &job, pgc_carry carry, const pgc_check *check) {
  Boundaries boundaries = prepare_segments(sequence, job, check);
  if (boundaries.offsets.count.value == 0 || job.outer.size == 0 || job.inner.size == 0 ||
      (job.along.size == 0 && !job.reduce)) {
    survey_offsets(sequence, boundaries);
    return;
  }

  const Kernels &kernels = kernels_for(job.plan.algebra);
  if (job.segments.form == PGC_UNSEGMENTED) {
    const auto special = job.reduce ? enqueue_reduction : enqueue_flat_scan;
    if (enqueue_short_lanes(sequence, job, kernels, carry) ||
        special(sequence, job, kernels, carry))
      return;
  } else if (enqueue_segment_reduce(sequence, job, boundaries, kernels, carry)) {
    return;
  }
  if (boundaries.heads.bits) list_offsets(sequence, boundaries);
  enqueue_tile_scan(sequence, job, boundaries, kernels, carry);
}

}  // namespace pgc

cudaError_t pgc_enqueue(const pgc_job *job, const pgc_launcher *launcher, pgc_carry carry,
                        const pgc_check *check) {
  pgc::Sequence sequence(*launcher);
  pgc::enqueue(sequence, *job, carry, check);
  return sequence.finish();
}

cudaError_t pgc_enqueue_count(pgc_segments *segments, int64_t n, const pgc_launcher *launcher,
                              uint64_t *count) {
  pgc::Sequence sequence(*launcher);
  segments->heads = pgc::count_heads(sequence, *segments, n, count);
  return sequence.finish();
}

cudaError_t pgc_probe_kernels(void) {
  cudaFuncAttributes attributes;
  const auto kernel = pgc::kernels_for(PGC_ALGEBRA_fadd_f32).same_type.flat_scan;
  return cudaFuncGetAttributes(&attributes, reinterpret_cast<const void *>(kernel));
}
