// Plans a segmented scan that skips every element.
#include "pygpucoll/kernels/spread.h"

#include "cuda/plan/planner.h"

namespace pgc {
namespace {

bool is_spread(const pgc_job &job, const Segments &segments, Carry carry) {
  if (!job.plan.masked || mode_of(job) != INCLUSIVE || !segments.offsets.data) return false;
  const pgc_operand &mask = job.operand[PGC_IN + job.plan.inputs - 1];
  const pgc_operand &initial = job.operand[PGC_INITIAL];
  return !mask.on_gpu && mask.data && !*mask.data && initial.on_gpu && initial.data &&
         !pgc_is_accumulator(initial.type) && outputs_of(job) == 1 && !carry.in && !carry.out;
}

// In columns: as many as a vector of the output holds, if both operands' rows divide into such.
int pack_width(const Operand &initial, const Operand &out) {
  if (!out.columns.count || !is_power_of_two(out.size)) return 1;
  const int64_t sizes = out.columns.axis[0].size | initial.columns.axis[0].size;
  int width = std::max(16 / std::max(out.size, initial.size), 1);
  while (width > 1 && (sizes % width != 0 || !out.packs_across(width))) width /= 2;
  return width;
}

}  // namespace

bool enqueue_spread(Sequence &sequence, const pgc_job &job, Segments &segments, Carry carry) {
  if (!is_spread(job, segments, carry)) return false;
  AnyLaunch<Spread> launch;
  Spread &spread = launch.job = {};
  Layout layout(job, launch);
  Operand &initial = layout.initial, &out = layout.out[0];
  layout.place(out, {job.outer, job.along}, {job.inner});
  layout.place(initial, {job.outer, segment_dim(job)}, {job.inner});
  const int width = pack_width(initial, out);
  out.way = DENSE;
  initial.way = width == 1 || initial.packs_across(width) ? DENSE : ELEMENTS;
  layout.write_views(sequence, spread, 1);

  const int64_t rows = job.outer.size * job.along.size;
  spread.segments = job.outer.size * segments.offsets.count.value;
  spread.packs = job.inner.size / width;
  const int64_t strips = divide_up(spread.packs, THREADS);
  const int64_t across = divide_up(spread.packs, strips), units = rows + spread.segments;
  spread.down = static_cast<int>(THREADS / across);
  const int64_t wanted =
      int64_t{sequence.multiprocessors()} * tuning::SPREAD_TILES_PER_MULTIPROCESSOR;
  spread.tile_size = static_cast<int>(std::clamp<int64_t>(
      divide_up(units * strips, wanted), int64_t{4} * spread.down,
      std::min(tuning::SPREAD_PACKS_PER_THREAD * spread.down, tuning::LARGEST_SPREAD_TILE)));
  const int64_t tiles = divide_up(units, spread.tile_size);
  if (tiles * strips > INT32_MAX) return false;
  spread.across = divisor32(across);
  spread.strips = divisor32(strips);
  spread.offsets = segments.offsets;
  spread.cuts =
      cut_offsets(sequence, segments, {rows, spread.segments, tiles, spread.tile_size, 1});
  spread.guard = segments.guard;
  const int shared_bytes = (2 * spread.tile_size + 1) * static_cast<int>(sizeof(uint16_t));
  sequence.launch(layout.key("spread") << width << "," << offset_type(spread.offsets.size),
                  tiles * strips, shared_bytes, &launch);
  return true;
}

}  // namespace pgc
