// How the runs of a tile learn what comes before them: from the runs of their band, from the bands
// of their tile, and from earlier tiles. Every level is folded from left to right.
#pragma once

#include "pygpucoll/kernels/tile/geometry.cuh"

namespace pgc {

using pygpucoll::Segmented;

template <class Op, class Options>
struct Exchange {
  using Acc = typename Op::Acc;
  static constexpr bool SERIAL = Op::has(PGC_SERIAL) && !Options::REDUCES;

  const TileJob &job;
  const Tile &tile;
  const int columns = Options::ONE_COLUMN ? 1 : job.tile_columns;
  const int runs = Options::ONE_COLUMN ? THREADS : job.runs;

  // Shared memory has a row of totals for each run and for each band. Heads are alike in all
  // columns, so each row has one byte for them.
  struct Level {
    Acc *totals;
    Pack<uint8_t, BAND> *heads;
  };

  __device__ Level of_runs() const {
    return {shared_at<Acc>(job.memory.runs), tile_header().run_heads};
  }
  __device__ Level of_bands() const {
    return {shared_at<Acc>(job.memory.bands), &tile_header().band_heads};
  }
  __device__ Before<Acc> &before(int column) const {
    return shared_at<Before<Acc>>(job.memory.columns)[column];
  }

  __device__ void post(Level level, int row, int column, Segmented<Acc> total) const {
    level.totals[row * columns + column] = total.value;
    if (column == 0) reinterpret_cast<uint8_t *>(level.heads)[row] = total.head;
  }

  // The total since the last head of the first `count` rows of a band.
  __device__ Segmented<Acc> fold(Level level, int band, int count, int column) const {
    const unsigned heads =
        bits_of_flags(Pack<uint8_t, BAND>(level.heads[band])) & ((1U << count) - 1);
    const int skipped = 31 - __clz(static_cast<int>(heads | 1));
    const Acc *next = level.totals + (band * BAND + skipped) * columns + column;
    Acc total = Op::identity();
#pragma unroll(Op::IS_BULKY ? 1 : 4)
    for (int i = skipped; i < count; i++, next += columns) total = Op::combine(total, *next);
    return {total, heads != 0};
  }

  // Leaves the totals of the bands. Returns the total before a run within its band, since the last
  // head. The whole block calls.
  __device__ Segmented<Acc> join_runs(bool active, int run, int column, Segmented<Acc> mine) const {
    const int place = run & (BAND - 1), band = run / BAND;
    Segmented<Acc> in_band = {Op::identity(), true};
    if (active) post(of_runs(), run, column, mine);
    __syncthreads();
    if (active) {
      in_band = fold(of_runs(), band, place, column);
      if (place == BAND - 1 || run == runs - 1)
        post(of_bands(), band, column, pygpucoll::SegmentedOp<Op>{}(in_band, mine));
    }
    __syncthreads();
    return in_band;
  }

  // Likewise for the run's band within the tile.
  __device__ Segmented<Acc> before_band(bool in_band_has_head, int run, int column) const {
    if (in_band_has_head) return {Op::identity(), true};
    return fold(of_bands(), 0, run / BAND, column);
  }

  // Whole warps share out the columns. For each, one thread calls found(column, what came before,
  // total_of(column)). The whole block calls.
  template <class TotalOf, class Found>
  __device__ __forceinline__ void look_back(bool wanted, TotalOf total_of, Found found) const {
    const int log_width = Options::ONE_COLUMN ? 5 : job.chain.log_width;
    const int thread = static_cast<int>(threadIdx.x);
    if (warp_index() * 32 >> log_width >= tile.columns) return;
    const int mine = thread >> log_width, column = min(mine, tile.columns - 1);
    const Segmented<Acc> total = total_of(column);

    // A reduction takes its carries as it writes its results.
    Before<Acc> before = {Op::identity(), Op::identity()};
    if (!Options::REDUCES && job.carry.in)
      before.group = static_cast<const Acc *>(job.carry.in)[tile.first_column + column];
    if (job.chained) {
      const int64_t slot = int64_t{tile.strip} * descriptor_columns(columns) + column;
      constexpr int GROUPS = Options::ONE_COLUMN ? 1 : groups_per_lane(sizeof(Acc));
      const bool has_head = __any_sync(ALL_LANES, total.head);
      const LookBack<Op, SERIAL, GROUPS> look_back = {
          job.chain, log_width, tile.position, slot, mine == column, total.value, has_head};
      before = look_back.run(before.group, __any_sync(ALL_LANES, wanted));
    }
    if (mine == column && (thread & ((1 << log_width) - 1)) == 0) found(column, before, total);
  }

  // Leaves what comes before each column of a scan's tile in shared memory.
  __device__ __forceinline__ void join_tiles() const {
    look_back(
        true, [&](int column) { return fold(of_bands(), 0, (runs + BAND - 1) / BAND, column); },
        [&](int column, Before<Acc> found, Segmented<Acc> total) {
          before(column) = found;
          if (!job.carry.out || tile.position + 1 != job.chain.positions) return;
          static_cast<Acc *>(job.carry.out)[tile.first_column + column] =
              total.head ? total.value
                         : Op::combine(found.group, Op::combine(found.tile, total.value));
        });
  }

  // Gives a run of a scan all that comes before it since the last head. The whole block calls.
  __device__ __forceinline__ Running<Op> prefix(bool active, int run, int column,
                                                Segmented<Acc> mine) const {
    const Segmented<Acc> in_band = join_runs(active, run, column, mine);
    // The look-back needs every register, so this waits in the run's own place.
    Acc &parked = of_runs().totals[threadIdx.x];
    if (active) parked = in_band.value;
    const bool looks_back = job.chained || job.carry.in || job.carry.out;
    if (looks_back) join_tiles();
    const Segmented<Acc> in_tile = before_band(in_band.head, run, column);
    Before<Acc> found = {Op::identity(), Op::identity()};
    if (looks_back) {
      __syncthreads();
      if (!in_tile.head) found = before(column);
    }
    return {found.group, found.tile, in_tile.value, active ? parked : Op::identity()};
  }
};

}  // namespace pgc
