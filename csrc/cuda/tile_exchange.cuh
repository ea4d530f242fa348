// How the runs of a tile learn what comes before them: from the runs of their squad, from the
// squads of their tile, and from earlier tiles. Every level is folded from left to right.
#pragma once

#include "cuda/tile.cuh"

namespace pgc {

using pygpucoll::Segmented;

template <class A>
struct Exchange {
  using Acc = typename A::Acc;
  const TileScan &job;
  const Tile &tile;
  const A &op;

  // Shared memory has a row of totals for each run and for each squad. Heads are alike in all
  // columns, so each row has one byte for them.
  struct Level {
    Acc *totals;
    char *heads;
  };
  __device__ Level runs() const {
    return {shared_at<Acc>(job.memory.runs), tile_header().run_heads};
  }
  __device__ Level squads() const {
    return {shared_at<Acc>(job.memory.squads), tile_header().squad_heads};
  }

  __device__ void post(Level level, int row, int column, Segmented<Acc> total) const {
    level.totals[row * job.tile_columns + column] = total.value;
    if (column == 0) level.heads[row] = total.head;
  }

  // The total since the last head of `count` rows from `first`, a multiple of SQUAD.
  __device__ Segmented<Acc> fold(Level level, int first, int count, int column) const {
    const unsigned heads =
        heads_of_flags(*reinterpret_cast<const Chunk *>(level.heads + first)) & ((1U << count) - 1);
    const int skipped = 31 - __clz(static_cast<int>(heads | 1));
    const Acc *next = level.totals + (first + skipped) * job.tile_columns + column;
    Acc total = op.identity();
#pragma unroll(A::LIGHT ? 4 : 1)
    for (int i = skipped; i < count; i++, next += job.tile_columns) total = op(total, *next);
    return {total, heads != 0};
  }

  // Whole warps share out the columns, and leave what comes before each in shared memory.
  __device__ void look_back_by_column() const {
    const int log_width = job.chain.log_width, thread = static_cast<int>(threadIdx.x);
    if (warp_index() * 32 >> log_width >= tile.columns) return;
    const int mine = thread >> log_width, column = min(mine, tile.columns - 1);
    const int64_t lane = tile.first_column + column;
    const Segmented<Acc> total = fold(squads(), 0, (job.runs + SQUAD - 1) / SQUAD, column);
    Before<Acc> before = {op.identity(), op.identity()};
    if (job.carry.in) before.group = *carry_of<const Acc>(job.carry.in, lane);
    const bool carries = job.carry.out && tile.position + 1 == job.chain.positions;
    if (job.chained) {
      const bool wanted = !job.reduce || tile.segments > 0 || carries;
      const int64_t slot = int64_t{tile.strip} * descriptor_columns(job.tile_columns) + column;
      const LookBack<A, groups_per_lane(sizeof(Acc))> look_back = {
          job.chain, op, log_width, tile.position, slot, mine == column};
      before = look_back.run(total.value, __any_sync(ALL_LANES, total.head), before.group,
                             __any_sync(ALL_LANES, wanted));
    }
    if (mine != column || (thread & ((1 << log_width) - 1)) != 0) return;
    shared_at<Before<Acc>>(job.memory.before)[column] = before;
    if (carries) {
      *carry_of<Acc>(job.carry.out, lane) =
          total.head ? total.value : op(before.group, op(before.tile, total.value));
    }
  }

  // Gives a run what comes before it since the last head. The whole block calls.
  __device__ Running<A> prefix(bool active, int run, int column, Segmented<Acc> mine) const {
    const int place = run & (SQUAD - 1), squad = (run - place) / SQUAD;
    Segmented<Acc> in_squad = {op.identity(), true}, in_tile = in_squad;
    if (active) post(runs(), run, column, mine);
    __syncthreads();
    if (active) {
      in_squad = fold(runs(), run - place, place, column);
      if (place == SQUAD - 1 || run == job.runs - 1) {
        post(squads(), squad, column, pygpucoll::SegmentedOp<A>{op}(in_squad, mine));
      }
    }
    __syncthreads();

    // The look-back needs every register, so this waits in the run's own place.
    Acc &parked = runs().totals[threadIdx.x];
    if (active) parked = in_squad.value;
    const bool looks_back = job.chained || job.carry.in || job.carry.out;
    if (looks_back) look_back_by_column();
    if (!in_squad.head) in_tile = fold(squads(), 0, squad, column);
    Before<Acc> before = {op.identity(), op.identity()};
    if (looks_back) {
      __syncthreads();
      if (!in_tile.head) before = shared_at<Before<Acc>>(job.memory.before)[column];
    }
    return {op, before.group, before.tile, in_tile.value, active ? parked : op.identity()};
  }
};

}  // namespace pgc
