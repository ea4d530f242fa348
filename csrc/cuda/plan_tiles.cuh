// Plans the tiled scan.
#pragma once

#include <cstdlib>

#include "cuda/plan_transfers.cuh"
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

inline bool widens(const pgc_job &job, const Kernels &kernels) {
  const pgc_type type = job.operand[PGC_IN].type;
  if (pgc_size_of(type) >= pgc_size_of(job.plan.type) || !direct_kernels_for(job, kernels).reduce)
    return false;
  View as_stored = {};
  describe(as_stored, job, PGC_IN, type, job.along);
  return as_stored.plain;
}

inline void describe_operands(TileScan &scan, const pgc_job &job) {
  const pgc_dims segments = segment_dims(job);
  describe(scan.in, job, PGC_IN, job.plan.type, job.along);
  describe(scan.out, job, PGC_OUT, job.plan.type, job.reduce ? segments : job.along);
  // Marks do not number their segments; they serve only where `initial` is the same for all.
  describe(scan.initial, job, PGC_INITIAL, job.plan.start_type,
           scan.marks.data ? pgc_dims{} : segments);
  const bool by_element = scan.decay_kind == Decay::BY_ELEMENT;
  describe(scan.decay, job, PGC_DECAY, job.plan.type, by_element ? job.along : segments);
  scan.decay_is_raw = !by_element && scan.decay.plain;
  // Otherwise a decay that is constant along its lane keeps the accumulator's precision.
  if (!by_element)
    scan.decay.constant = source_of(job.operand[PGC_DECAY], job.plan.start_type).constant;
  scan.by_segment = scan.decay_kind == Decay::BY_LANE || scan.initial.rows.slower_count ||
                    scan.initial.rows.fastest.stride;
}

inline int prefetch_distance(const TileScan &scan) {
  if (scan.marks.keys) return tuning::PREFETCH_KEYED_TILES;
  const bool columns = scan.columns > 1 && scan.decay_kind != Decay::BY_ELEMENT;
  return columns ? tuning::PREFETCH_COLUMN_TILES : tuning::PREFETCH_TILES;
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
  scan.widens = widens(job, kernels);
  scan.widening = widening_for(job.operand[PGC_IN].type);
  scan.carry = carry;
  scan.marks = boundaries.marks;
  scan.offsets = boundaries.offsets;
  if (job.along.size == 0) scan.offsets.data = nullptr;  // every segment is empty
  scan.verdict = boundaries.verdict;
  for (int64_t row = 0; row < 64; row += std::max<int64_t>(job.along.size, 1)) {
    scan.regular_heads |= uint64_t{1} << row;
  }

  scan.segment_weight = segment_weight(scan);
  describe_operands(scan, job);
  TileShaper shaper(scan, kernels.accumulator_bytes, sequence.launcher());
  const int shared_bytes = shaper.choose();
  const int64_t positions = shaper.positions();
  scan.overlap = overlap_helps(scan) ? shaper.possible_overlap() : 0;
  const int64_t strips = divide_up(scan.columns - scan.overlap, scan.tile_columns - scan.overlap);
  const int64_t panels = scan.chained ? divide_up(strips, tuning::PANEL_STRIPS) : 1;
  const int64_t panel_strips = divide_up(strips, panels);
  scan.panel_strips = Divisor32::of(panel_strips);
  scan.positions = Divisor32::of(positions);

  scan.tickets_ahead = prefetch_distance(scan);
  choose_transfers(scan);
  scan.cuts = survey_offsets(sequence, boundaries,
                             {scan.rows, scan.segments, scan.offsets.data ? positions : 0,
                              scan.tile_rows, scan.segment_weight});
  if (scan.chained) {
    scan.chain = sequence.chain(positions, strips * descriptor_columns(scan.tile_columns),
                                kernels.accumulator_bytes, shaper.log_width(),
                                divide_up(tuning::TILE_DESCRIPTORS_AHEAD, panel_strips));
    scan.chain.watched = shaper.watched_groups();
  }
  scan.chain.positions = static_cast<unsigned>(positions);
  sequence.launch(kernels.general.tile_scan, panels * panel_strips * positions, shared_bytes, scan);
}

}  // namespace pgc
