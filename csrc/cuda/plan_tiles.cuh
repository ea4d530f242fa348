// Plans the tiled scan.
#pragma once

#include <cstdlib>

#include "cuda/plan_views.cuh"
#include "cuda/tile_shape.cuh"

namespace pgc {

inline bool moves(const pgc_dims &dims, pgc_role role) {
  return std::any_of(dims.dim, dims.dim + dims.count,
                     [&](const pgc_dim &dim) { return dim.stride[role] != 0; });
}

inline Decay decay_kind_of(const pgc_job &job) {
  if (!job.operand[PGC_DECAY].data) return Decay::CONSTANT;
  if (moves(job.along, PGC_DECAY)) return Decay::BY_ELEMENT;
  return moves(job.outer, PGC_DECAY) ? Decay::BY_LANE : Decay::CONSTANT;
}

inline bool moves_in_vectors(const TileScan &job, const View &view) {
  const int size = pgc_size_of(view.type);
  int64_t offsets = static_cast<int64_t>(reinterpret_cast<uintptr_t>(view.data)) |
                    view.rows.fastest.stride | job.columns * size |
                    int64_t{job.tile_columns} * size;
  for (int i = 0; i < view.rows.slower_count; i++) offsets |= view.slower[i].stride;
  return offsets % 16 == 0 && view.columns.slower_count == 0 && view.columns.fastest.stride == size;
}

inline bool is_contiguous(const TileScan &job, const View &view) {
  const int size = pgc_size_of(view.type);
  return job.columns == job.tile_columns &&
         view.rows.slower_count + view.columns.slower_count == 0 &&
         (job.columns == 1 || view.columns.fastest.stride == size) &&
         view.rows.fastest.stride == job.columns * size;
}

// Picks the widest transfer that the operand and the caller allow, and the threads' grid for it.
inline void choose_transfer(const TileScan &job, View &view, bool bytes, bool vectors) {
  int columns = job.tile_columns;
  if (view.plain && bytes && is_contiguous(job, view)) {
    view.transfer = Transfer::BYTES;
  } else if (view.plain && vectors && moves_in_vectors(job, view)) {
    view.transfer = Transfer::VECTORS;
    columns = columns * pgc_size_of(view.type) / 16;
  }
  const int64_t down = std::abs(view.rows.fastest.stride);
  view.transposed = down != 0 && down < std::abs(view.columns.fastest.stride);
  view.across = std::min(columns, view.transposed ? 32 : THREADS);
  view.down = THREADS / view.across;
  view.neighbours = Divisor32::of(view.transposed ? view.down : view.across);
}

inline void describe_operands(TileScan &scan, const pgc_job &job) {
  const pgc_dims segments = segment_dims(job);
  describe(scan.in, job, PGC_IN, job.plan.type, job.along);
  describe(scan.out, job, PGC_OUT, job.plan.type, job.reduce ? segments : job.along);
  // Marks do not number their segments; they serve only where `initial` is the same for all.
  describe(scan.initial, job, PGC_INITIAL, job.plan.start_type,
           scan.marks.data ? pgc_dims{} : segments);
  if (scan.decay_kind == Decay::BY_ELEMENT) {
    describe(scan.decay, job, PGC_DECAY, job.plan.type, job.along);
  } else {
    describe(scan.decay, job, PGC_DECAY, job.plan.type, segments);
    scan.decay_is_raw = scan.decay.plain;
    describe(scan.decay, job, PGC_DECAY, job.plan.start_type, segments);
  }
  scan.by_segment = scan.decay_kind == Decay::BY_LANE || scan.initial.rows.slower_count ||
                    scan.initial.rows.fastest.stride;

  choose_transfer(scan, scan.in, true, true);
  const bool off_grid =
      scan.in.transfer == Transfer::BYTES && reinterpret_cast<uintptr_t>(scan.in.data) % 16;
  choose_transfer(scan, scan.out, !job.reduce, !job.reduce && !off_grid);
  if (scan.decay_kind == Decay::BY_ELEMENT) choose_transfer(scan, scan.decay, true, true);
}

// With few strips a later tile is further down the same one; with many it is further across.
inline void plan_prefetch(TileScan &scan, int64_t positions, int64_t strips) {
  const int tiles = scan.marks.keys ? 0 : tuning::PREFETCH_TILES;
  scan.tiles_ahead = scan.reverse ? -tiles : tiles;
  scan.rows_ahead = static_cast<int>(scan.tiles_ahead / strips * (scan.rows / positions));
  scan.columns_ahead = strips > tiles ? tiles * scan.tile_columns : 0;
}

// True if long lanes lie side by side in the output. Tiles that cross them then write whole
// sectors.
inline bool output_is_transposed(const pgc_job &job) {
  return !job.reduce && job.inner.size == 1 && job.outer.count > 0 &&
         std::abs(job.outer.dim[job.outer.count - 1].stride[PGC_OUT]) <
             std::abs(job.along.dim[0].stride[PGC_OUT]);
}

inline void enqueue_tile_scan(Sequence &sequence, const pgc_job &job, const Boundaries &boundaries,
                              const Kernels &kernels, pgc_carry carry) {
  if (output_is_transposed(job)) {
    pgc_job turned = job;
    std::swap(turned.outer, turned.inner);
    Boundaries once = boundaries;
    once.marks.repeats = once.offsets.repeats = false;
    return enqueue_tile_scan(sequence, turned, once, kernels, carry);
  }

  TileScan scan = {};
  scan.rows = job.outer.size * job.along.size;
  scan.columns = job.inner.size;
  scan.segments = job.outer.size * boundaries.offsets.count.value;

  scan.reduce = job.reduce;
  scan.exclusive = job.exclusive;
  scan.reverse = job.reverse;
  scan.decay_kind = decay_kind_of(job);
  scan.plan = job.plan;
  scan.carry = carry;
  scan.marks = boundaries.marks;
  scan.offsets = boundaries.offsets;
  scan.verdict = boundaries.verdict;
  for (int64_t row = 0; row < 64; row += std::max<int64_t>(job.along.size, 1)) {
    scan.regular_heads |= uint64_t{1} << row;
  }

  scan.segment_weight = segment_weight(scan);
  TileShaper shaper(scan, kernels.accumulator_bytes, sequence.launcher());
  const int shared_bytes = shaper.choose();
  const int64_t positions = shaper.positions();
  const int64_t strips = divide_up(scan.columns, scan.tile_columns);
  plan_prefetch(scan, positions, strips);
  describe_operands(scan, job);
  if (scan.offsets.data) {
    scan.cuts = cut_evenly(sequence, {scan.offsets, scan.rows, scan.segments, positions,
                                      scan.tile_rows, scan.segment_weight});
  }
  if (scan.chained) {
    scan.chain = sequence.chain(positions, scan.columns, kernels.accumulator_bytes,
                                shaper.log_width(), strips);
  }
  scan.chain.positions = static_cast<unsigned>(positions);
  sequence.launch(kernels.general.tile_scan, positions * strips, shared_bytes, scan);
}

}  // namespace pgc
