// Plans the reduction of one contiguous lane's segments.
#pragma once

#include "cuda/plan_views.cuh"

namespace pgc {

// Tiles of as many rows and segments as shared memory holds, with a bit for each row.
inline void tile_by_offsets(SegmentReduction &job, int size, int64_t wanted_tiles) {
  const int64_t units = job.offsets.n.value + job.offsets.count.value;
  constexpr int MARGINS = 96;  // the bitmap's, two part chunks, and two more segments
  const int most =
      (tuning::FLAT_SHARED_BYTES - SEGMENT_HEADER_BYTES - MARGINS) * 8 / (8 * size + 1);
  job.tile_size = static_cast<int>(
      std::min<int64_t>(round_up(divide_up(units, wanted_tiles), PAGE_ROWS), most));
  job.tiles = divide_up(units, job.tile_size);
  job.items = SEGMENT_HEADER_BYTES + static_cast<int>(round_up(job.tile_size / 8 + 20, 16));
}

// Tiles of whole pages, which leave room to list more segments than the average tile has.
inline void tile_by_heads(SegmentReduction &job, int size, int64_t wanted_tiles) {
  const int64_t rows = job.offsets.n.value;
  const int room = (tuning::FLAT_SHARED_BYTES - SEGMENT_HEADER_BYTES) / size;
  const double density = static_cast<double>(job.offsets.count.value) / static_cast<double>(rows);
  const auto most = static_cast<int64_t>((room - THREADS) / (1 + 1.25 * density));
  job.tile_size = static_cast<int>(
      std::min(round_up(divide_up(rows, wanted_tiles), PAGE_ROWS), most / PAGE_ROWS * PAGE_ROWS));
  job.tiles = divide_up(rows, job.tile_size);
  job.items = SEGMENT_HEADER_BYTES;
  job.listed = room - job.tile_size;
}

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

  SegmentReduction reduction = {};
  reduction.in = in.data;
  reduction.out = out.data;
  reduction.out_stride = job.segments.out_stride;
  reduction.offsets = boundaries.offsets;
  reduction.heads = boundaries.heads;
  reduction.verdict = boundaries.verdict;
  reduction.plan = job.plan;
  reduction.initial = initial;

  const int64_t wanted = int64_t{sequence.multiprocessors()} * tuning::TILES_PER_MULTIPROCESSOR;
  if (boundaries.heads.bits) {
    tile_by_heads(reduction, size, wanted);
  } else {
    tile_by_offsets(reduction, size, wanted);
    reduction.cuts = survey_offsets(sequence, boundaries,
                                    {rows, segments, reduction.tiles, reduction.tile_size, 1});
  }
  const int64_t tiles = reduction.tiles, warps = divide_up(tiles, 32);
  if (tiles > 1) reduction.pieces = sequence.scratch<Pieces<uint64_t>>(tiles);
  sequence.launch(kernels.general.segment_reduce, tiles, tuning::FLAT_SHARED_BYTES, reduction);
  if (tiles == 1) return true;
  reduction.chain = sequence.chain(warps, 1, kernels.accumulator_bytes, 5);
  sequence.launch(kernels.general.join_pieces, divide_up(warps, WARPS), sizeof(unsigned),
                  reduction);
  return true;
}

}  // namespace pgc
