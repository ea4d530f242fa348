// Plans the reduction of one contiguous lane's segments.
#pragma once

#include "cuda/plan_views.cuh"

namespace pgc {

inline bool enqueue_segment_reduce(Sequence &sequence, const pgc_job &job,
                                   const Boundaries &boundaries, const Kernels &kernels,
                                   pgc_carry carry) {
  const int size = pgc_size_of(job.plan.type);
  const int64_t rows = job.along.size, segments = boundaries.offsets.count.value;
  const Source in = source_of(job.operand[PGC_IN], job.plan.type),
               out = source_of(job.operand[PGC_OUT], job.plan.type);
  const Source initial = source_of(job.operand[PGC_INITIAL], job.plan.start_type);
  if (!kernels.general.segment_reduce || !job.reduce || rows == 0 || job.outer.size != 1 ||
      job.inner.size != 1 || job.along.dim[0].stride[PGC_IN] != size || !in.plain || !out.plain ||
      job.segments.out_stride % size != 0 || initial.data || carry.in || carry.out) {
    return false;
  }

  const bool staged = rows / segments < tuning::SHORTEST_STREAMED_SEGMENT;
  const int slab_bytes = staged ? (tuning::FLAT_SHARED_BYTES - 16) / WARPS / 16 * 16 : 0;
  const int weight = staged ? 1 : tuning::STREAMED_SEGMENT_WEIGHT;
  const int64_t units = rows + segments * weight;
  const int64_t warps = int64_t{sequence.multiprocessors()} * 4 * WARPS;
  const int most = staged ? (slab_bytes - SLAB_MARGIN) / size : tuning::STREAMED_RANGE;
  const auto range = static_cast<int>(std::min<int64_t>(round_up(units / warps + 1, 512), most));
  const int64_t positions = divide_up(units, range);
  const SegmentReduction reduction = {
      in.data,
      out.data,
      job.segments.out_stride,
      boundaries.offsets,
      cut_evenly(sequence, {boundaries.offsets, rows, segments, positions, range, weight}),
      range,
      slab_bytes,
      boundaries.verdict,
      job.plan,
      initial,
      sequence.chain(positions, 1, kernels.accumulator_bytes, 5)};
  sequence.launch(kernels.general.segment_reduce, divide_up(positions, WARPS),
                  16 + WARPS * slab_bytes, reduction);
  return true;
}

}  // namespace pgc
