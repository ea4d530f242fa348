// Plans the scan of one contiguous lane.
#pragma once

#include "cuda/plan_views.cuh"

namespace pgc {

inline bool enqueue_flat_scan(Sequence &sequence, const pgc_job &job, const Kernels &kernels,
                              pgc_carry carry) {
  const pgc_operand &in = job.operand[PGC_IN], &out = job.operand[PGC_OUT];
  const int in_size = pgc_size_of(in.type), out_size = pgc_size_of(job.plan.type);
  const auto kernel = direct_kernels_for(job, kernels).flat_scan;
  const pgc_dim &along = job.along.dim[0];
  const Source initial = source_of(job.operand[PGC_INITIAL], job.plan.start_type);
  if (!kernel || !is_ready(initial) || job.outer.size != 1 || job.inner.size != 1 ||
      job.along.count != 1 || out.type != job.plan.type || along.stride[PGC_IN] != in_size ||
      along.stride[PGC_OUT] != out_size) {
    return false;
  }

  // Sizes count in rounds: one chunk for each thread of a block.
  const int round_size = THREADS * 16 / out_size;
  const int round_bytes = round_size * (in_size == out_size ? out_size : in_size + out_size);
  const int64_t rounds = divide_up(along.size, round_size);
  const int64_t most = ((tuning::FLAT_SHARED_BYTES - FLAT_HEADER_BYTES) / round_bytes - 1) | 1;
  // More tiles than fit the GPU at once are sized to fill the last wave too.
  const int64_t wave = int64_t{sequence.multiprocessors()} * flat_blocks(kernels.accumulator_bytes);
  const int64_t tiles =
      rounds > wave * most ? round_up(divide_up(rounds, most), wave)
                           : int64_t{sequence.multiprocessors()} * tuning::TILES_PER_MULTIPROCESSOR;
  const int64_t chunks =
      std::min(most, (rounds <= tuning::LONE_TILE_CHUNKS ? rounds : divide_up(rounds, tiles)) | 1);

  FlatScan scan = {};
  scan.in = in.data;
  scan.out = out.data;
  scan.size = along.size;
  scan.chunks = static_cast<int>(chunks);
  const int ahead = in_size < out_size ? tuning::PREFETCH_WIDENING_TILES : tuning::PREFETCH_TILES;
  scan.prefetch_tiles = rounds > wave * most ? ahead : 0;
  scan.exclusive = job.exclusive;
  scan.reverse = job.reverse;
  scan.plan = job.plan;
  scan.widening = widening_for(in.type);
  scan.padding = pgc_cast(job.plan.padding, job.plan.type, in.type);
  scan.initial = initial;
  scan.carry = carry;
  const int64_t positions = divide_up(rounds, chunks);
  scan.chain = sequence.chain(positions, 1, kernels.accumulator_bytes, 5);
  sequence.launch(kernel, positions, FLAT_HEADER_BYTES + scan.chunks * round_bytes, scan);
  return true;
}

}  // namespace pgc
