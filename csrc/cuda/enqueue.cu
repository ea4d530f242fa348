// Chooses the kernel for a job.
#include "cuda/planning.cuh"

namespace pgc {
namespace {

const Kernels &kernels_for(pgc_algebra algebra) {
#define PGC_LIST_KERNELS(M, E) kernels_##M##_##E(),
  static const Kernels table[] = {PGC_ALGEBRAS(PGC_LIST_KERNELS)};
  return table[algebra];
}

}  // namespace

DirectKernels direct_kernels_for(const pgc_job &job, const Kernels &kernels) {
  const pgc_type from = job.operand[PGC_IN].type, to = job.plan.type;
  const bool integers = pgc_kind_of(from) < PGC_REAL && pgc_kind_of(to) < PGC_REAL;
  const bool reals = pgc_kind_of(from) == PGC_REAL && pgc_kind_of(to) == PGC_REAL;
  const bool wraps =
      integers && from != PGC_BOOL && to != PGC_BOOL && pgc_size_of(from) == pgc_size_of(to);
  if (from == to || wraps) return kernels.same_type;
  if ((integers && pgc_size_of(from) < 8) || (reals && 2 * pgc_size_of(from) == pgc_size_of(to))) {
    return kernels.widening[pgc_size_of(from) / 2];
  }
  return {};
}

Widening widening_for(pgc_type input) {
  const bool extends = pgc_kind_of(input) == PGC_SIGNED && pgc_size_of(input) < 8;
  return {extends ? 1U << (8 * pgc_size_of(input) - 1) : 0, input == PGC_BOOL ? 1 : UINT32_MAX,
          input == PGC_BF16};
}

void enqueue(Sequence &sequence, const pgc_job &job, pgc_carry carry, const pgc_check *check) {
  const Boundaries boundaries = prepare_segments(sequence, job, check);
  if (boundaries.offsets.count.value == 0 || job.outer.size == 0 || job.inner.size == 0) return;
  if (job.along.size == 0 && !job.reduce) return;

  const Kernels &kernels = kernels_for(job.plan.algebra);
  if (job.segments.form == PGC_UNSEGMENTED) {
    const auto special = job.reduce ? enqueue_reduction : enqueue_flat_scan;
    if (enqueue_short_lanes(sequence, job, kernels, carry) ||
        special(sequence, job, kernels, carry))
      return;
  } else if (enqueue_segment_reduce(sequence, job, boundaries, kernels, carry)) {
    return;
  }
  enqueue_tile_scan(sequence, job, boundaries, kernels, carry);
}

}  // namespace pgc

cudaError_t pgc_enqueue(const pgc_job *job, const pgc_launcher *launcher, pgc_carry carry,
                        const pgc_check *check) {
  pgc::Sequence sequence(*launcher);
  pgc::enqueue(sequence, *job, carry, check);
  return sequence.finish();
}

cudaError_t pgc_enqueue_count(const pgc_segments *segments, int64_t n, const pgc_launcher *launcher,
                              uint64_t *count) {
  pgc::Sequence sequence(*launcher);
  pgc::count_heads(sequence, *segments, n, count);
  return sequence.finish();
}

cudaError_t pgc_probe_kernels(void) {
  cudaFuncAttributes attributes;
  const auto kernel = pgc::kernels_for(PGC_ALGEBRA_fadd_f32).same_type.flat_scan;
  return cudaFuncGetAttributes(&attributes, reinterpret_cast<const void *>(kernel));
}
