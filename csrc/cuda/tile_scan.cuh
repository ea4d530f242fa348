// The general kernel: scans and reductions of many lanes, of segments, and of recurrences, in any
// layout. Work is split by elements, so its speed depends little on the shape or the segments.
//
// A block takes a tile of rows by columns into shared memory. Each thread scans a run of one column
// as far as its own heads allow, the runs and tiles exchange totals, and each thread finishes the
// rows that were waiting for those. A reduction then picks the last value of each segment.
#pragma once

#include "cuda/tile_run.cuh"
#include "cuda/tile_transfer.cuh"

namespace pgc {

template <class A>
struct Exchange {
  using Acc = typename A::Acc;
  using Link = Segmented<Acc>;
  const TileScan &job;
  const Tile &tile;
  const pygpucoll::SegmentedOp<A> join;

  static __device__ Link identity() { return {A::identity(), false}; }

  // Folds rows `first` to `end` of a column of totals, from left to right.
  __device__ Link fold(int totals, int column, int first, int end) const {
    Link total = identity();
#pragma unroll(A::LIGHT ? 4 : 1)
    for (int i = first; i < end; i++) {
      total = join(total, shared_at<Link>(totals)[i * job.tile_columns + column]);
    }
    return total;
  }

  // Whole warps share out the columns, and leave what comes before each in shared memory.
  __device__ void look_back_by_column() const {
    const int log_width = job.chain.log_width, thread = static_cast<int>(threadIdx.x);
#pragma unroll 1
    for (int first = warp_index() * 32; first >> log_width < tile.columns; first += THREADS) {
      const int mine = (first + thread % 32) >> log_width, column = min(mine, tile.columns - 1);
      const int64_t lane = tile.first_column + column;
      const Link total = fold(job.memory.squads, column, 0, (job.runs + SQUAD - 1) / SQUAD);
      Before<Acc> before = {A::identity(), A::identity()};
      if (job.carry.in) before.group = *carry_of<const Acc>(job.carry.in, lane);
      const bool carries = job.carry.out && tile.position + 1 == job.chain.positions;
      if (job.chained) {
        const LookBack<A> look = {
            job.chain,     join.op, log_width, tile.position, lane * descriptor_words(sizeof(Acc)),
            mine == column};
        before = look.run(total.value, __any_sync(ALL_LANES, total.head), before.group,
                          !job.reduce || tile.segments > 0 || carries);
      }
      if (mine != column || (thread & ((1 << log_width) - 1)) != 0) continue;
      shared_at<Before<Acc>>(job.memory.before)[column] = before;
      if (carries) {
        *carry_of<Acc>(job.carry.out, lane) =
            total.head ? total.value : join.op(before.group, join.op(before.tile, total.value));
      }
    }
  }

  // Gives a run what comes before it since the last head. The whole block calls.
  __device__ Running<A> prefix(bool active, int run, int column, Link mine) const {
    const int squad = run / SQUAD;
    Link in_squad = identity(), in_tile = identity();
    Before<Acc> before = {A::identity(), A::identity()};
    if (active) shared_at<Link>(job.memory.runs)[run * job.tile_columns + column] = mine;
    __syncthreads();
    if (active) {
      in_squad = fold(job.memory.runs, column, squad * SQUAD, run);
      if (run % SQUAD == SQUAD - 1 || run == job.runs - 1) {
        shared_at<Link>(job.memory.squads)[squad * job.tile_columns + column] =
            join(in_squad, mine);
      }
    }
    __syncthreads();
    const bool looks_back = job.chained || job.carry.in || job.carry.out;
    if (looks_back) look_back_by_column();
    if (active && !in_squad.head) in_tile = fold(job.memory.squads, column, 0, squad);
    if (looks_back) {
      __syncthreads();
      if (active && !in_squad.head && !in_tile.head)
        before = shared_at<Before<Acc>>(job.memory.before)[column];
    }
    return {join.op, before.group, before.tile, in_tile.value, in_squad.value};
  }
};

// Writes the result of each segment that ends in the tile. The whole block calls.
template <class A>
__device__ __forceinline__ void store_totals(const TileScan &job, const Tile &tile, const A &op,
                                             const typename A::Raw *items) {
  using Raw = typename A::Raw;
  const int16_t *const starts = segment_starts(job, tile);
  // Without offsets, every segment has n rows. Only the first can have begun before the tile.
  const int64_t n = job.offsets.n.value;
  const int length = static_cast<int>(clamp<int64_t>(n, 0, job.tile_rows));
  const int first_end = static_cast<int>((tile.first_segment + 1) * n - tile.first_row);

  walk(job.out, tile, tile.first_segment, tile.segments, 1, [&](Stretch &stretch) {
    stretch.each<1>([&](char *address, int i) {
      const int end = job.offsets.data ? starts[i + 1] : first_end + i * length;
      const bool empty = end < 1 || end > tile.rows || (job.offsets.data && starts[i] >= end);
      Raw result = from_bits<Raw>(job.plan.empty);
      if (!empty) {
        result = items[(end - 1) * job.tile_columns + stretch.column];
      } else if (job.initial.given) {
        result = op.output(
            op.start(element_as(job.initial, tile.first_segment + i,
                                tile.first_column + stretch.column, job.plan.start_type)));
      }
      if (job.out.plain) {
        store_plain(address, result);
      } else {
        store_converted(job.out, address, result, job.plan.type);
      }
    });
  });
}

template <class A>
__global__ __launch_bounds__(THREADS,
                             TILE_BLOCKS) void tile_scan(const __grid_constant__ TileScan job) {
  using Raw = typename A::Raw;
  if (job.verdict && *job.verdict != PGC_SEGMENTS_GOOD) return;
  const A op(job.plan);
  const Tile tile = locate_tile(job, take_ticket(job.chain, *shared_at<unsigned>(0)));

  Raw *const items = tile_in_shared<Raw>(job.in, tile, job.memory.items);
  Raw *const decays = tile_in_shared<Raw>(job.decay, tile, job.memory.decay);
  const int operands = A::RECURRENT && job.decay_kind == Decay::BY_ELEMENT ? 2 : 1;
#pragma unroll 1
  for (int i = 0; i < operands; i++)
    load_tile(job, i ? job.decay : job.in, tile, i ? decays : items);
  if (!A::RECURRENT) mark_boundaries(job, tile);
  finish_copies();
  __syncthreads();

  // A tile is wider than the block only if its runs are whole.
  const auto [index, column] = job.run_columns.divide(static_cast<int>(threadIdx.x));
  const bool active = index < job.runs && column < tile.columns;
  Run<A> run(job, tile, items, decays, index);
  Segmented<typename A::Acc> mine = {};
#pragma unroll 1
  for (int next = column; active && next < tile.columns; next += THREADS)
    mine = run.scan_closed(next);

  if (!job.runs_are_whole) {
    const Running<A> running = Exchange<A>{job, tile, {op}}.prefix(active, index, column, mine);
    if (active) run.scan_open(running);
  }
  __syncthreads();

  if (!A::RECURRENT && job.reduce) {
    store_totals(job, tile, op, items);
  } else {
    store_tile(job, tile, items);
  }
}

}  // namespace pgc
