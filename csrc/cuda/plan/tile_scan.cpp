// Plans the tiled scan.
#include "cuda/plan/planner.h"
#include "cuda/plan/tile_shape.h"

namespace pgc {
namespace {

// True if long lanes lie side by side in the output. Tiles that cross them then write whole
// sectors.
bool output_is_transposed(const pgc_job &job) {
  return !job.reduce && job.inner.size == 1 && job.outer.count > 0 &&
         std::abs(job.outer.dim[job.outer.count - 1].stride[PGC_OUT]) <
             std::abs(job.along.dim[0].stride[PGC_OUT]);
}

void place_operands(Layout &layout, const pgc_dims &outer, const pgc_dims &inner, bool by_offsets) {
  const pgc_job &job = layout.job;
  const pgc_dim segments = segment_dim(job);
  Operand &initial = layout.initial;
  if (initial.way != CONSTANT && (job.reduce || (by_offsets && segments.stride[PGC_INITIAL] != 0)))
    initial.way = BY_SEGMENT;
  const auto place = [&](Operand &operand, bool by_segment) {
    if (operand.way == BY_LANE) return layout.place(operand, {outer}, {inner});
    layout.place(operand, {outer, by_segment ? Dims(segments) : Dims(job.along)}, {inner});
  };
  for (Operand &input : layout.inputs()) place(input, false);
  for (Operand &output : layout.outputs()) place(output, job.reduce);
  place(initial, true);
  place(layout.position, false);
}

int prefetch_distance(const TileScan &scan, const Layout &layout) {
  if (layout.job.reduce) return tuning::PREFETCH_REDUCTION_TILES;
  if (layout.input_bytes() < layout.largest_output()) return tuning::PREFETCH_WIDENING_TILES;
  const bool is_zipped = layout.input_bytes() > layout.in[0].size;
  return scan.columns > 1 && !is_zipped ? tuning::PREFETCH_COLUMN_TILES : tuning::PREFETCH_TILES;
}

}  // namespace

void enqueue_tile_scan(Sequence &sequence, const pgc_job &job, Segments segments, Carry carry) {
  const bool turns = output_is_transposed(job);
  const pgc_dims &outer = turns ? job.inner : job.outer, &inner = turns ? job.outer : job.inner;
  segments.offsets.repeats = outer.size > 1;
  const Heads heads = segments.offsets.data ? OFFSETS : segments.heads.bits ? BITS : REGULAR;
  if (sequence.failed()) return;

  WithAxes<TileScan> scan;
  static_cast<TileScan &>(scan) = {};
  const int64_t n = job.along.size;
  scan.rows = outer.size * n;
  scan.columns = inner.size;
  scan.segments = outer.size * segments.offsets.count.value;
  scan.lane_rows = divisor32(std::min(n, int64_t{1} << 30));
  scan.carry = carry;
  for (int64_t row = 0; row < 32; row += n) scan.regular_heads |= 1U << row;
  scan.heads = segments.heads;
  scan.offsets = segments.offsets;
  scan.first_bad = segments.first_bad;

  Layout layout(job, scan.axes);
  place_operands(layout, outer, inner, heads == OFFSETS);
  TileShaper shaper(scan, layout, sequence);
  const int shared_bytes = shaper.choose();
  layout.write_views(sequence, scan, 1);

  const int64_t positions = shaper.positions();
  const int64_t strips = divide_up(scan.columns - scan.overlap, scan.tile_columns - scan.overlap);
  const int64_t batches = scan.chained ? divide_up(strips, tuning::BATCH_STRIPS) : 1;
  const int64_t batch_strips = divide_up(strips, batches);
  scan.batch_strips = divisor32(std::min<int64_t>(batch_strips, INT32_MAX));
  scan.positions = divisor32(std::min<int64_t>(positions, INT32_MAX));
  scan.tickets_ahead = prefetch_distance(scan, layout);
  scan.cuts = cut_offsets(sequence, segments,
                          {scan.rows, scan.segments, heads == OFFSETS ? positions : 0,
                           scan.tile_rows, scan.segment_weight});
  if (scan.chained) {
    scan.chain = sequence.chain(positions, strips * descriptor_columns(scan.tile_columns),
                                layout.accumulator_bytes, shaper.log_width(),
                                divide_up(tuning::TILE_DESCRIPTORS_AHEAD, batch_strips));
    scan.chain.watched = shaper.watched_groups();
  }
  scan.chain.positions = static_cast<unsigned>(positions);
  sequence.launch(
      layout.key("tile_scan")
          .add("TileOptions", mode_of(job), job.reverse, heads, shaper.width, shaper.blocks),
      batches * batch_strips * positions, shared_bytes, &scan);
}

}  // namespace pgc
