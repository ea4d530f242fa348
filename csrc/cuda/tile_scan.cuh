// The general kernel: scans and reductions of many lanes, of segments, and of recurrences, in any
// layout. Work is split by elements, so its speed depends little on the shape or the segments.
//
// A block takes a tile of rows by columns into shared memory. Each thread scans a run of one column
// as far as its own heads allow, the runs and tiles exchange totals, and each thread finishes the
// rows that were waiting for those. A reduction then picks the last value of each segment.
#pragma once

#include "cuda/tile_exchange.cuh"
#include "cuda/tile_run.cuh"
#include "cuda/tile_transfer.cuh"
#include "cuda/tile_widening.cuh"

namespace pgc {

// Writes the result of each segment that ends in the tile. The whole block calls.
template <class A>
__device__ __forceinline__ void store_totals(const TileScan &job, const Tile &tile, const A &op,
                                             const typename A::Raw *items) {
  using Raw = typename A::Raw;
  const Starts starts(job, tile);
  // Without offsets, every segment has n rows. Only the first can have begun before the tile.
  const int64_t n = job.offsets.n.value;
  const int length = static_cast<int>(clamp<int64_t>(n, 0, job.tile_rows));
  const int first_end = static_cast<int>((tile.first_segment + 1) * n - tile.first_row);

  const int rows = tile.rows;
  const bool simple = job.out.plain && !job.initial.given;

  walk(job.out, tile, tile.first_segment, tile.segments, tile.columns, 1, [&](Stretch &stretch) {
    const Raw *const above = items + stretch.column - job.tile_columns;
    // The row after the segment's last, or 0 if it is empty.
    const auto end_of = [&](int i) {
      const int end = job.offsets.data ? starts[i + 1] : first_end + i * length;
      return end < 0 || end > rows || (job.offsets.data && starts[i] >= end) ? 0 : end;
    };
    const Raw empty = from_bits<Raw>(job.plan.empty);
    if (simple) {
      return stretch.each<1>([&](char *address, int i) {
        const int end = end_of(i);
        store_plain(address, end ? above[end * job.tile_columns] : empty);
      });
    }
    stretch.each<1>([&](char *address, int i) {
      const int end = end_of(i);
      Raw result = end ? above[end * job.tile_columns] : empty;
      if (!end && job.initial.given) {
        result = op.output(
            op.start(element_as(job.initial, tile.first_segment + i,
                                tile.first_column + stretch.column, job.plan.start_type)));
      }
      store_converted(job.out, address, result, job.plan.type);
    });
  });
}

// A thread reads each lane's decay as it gets there, which is slow where lanes are short.
__device__ __forceinline__ void prefetch_lane_decays(const TileScan &job, const Tile &tile) {
  const View &decay = job.decay;
  const int size = pgc_size_of(decay.type);
  if (job.decay_kind != Decay::BY_LANE || decay.rows.slower_count ||
      decay.rows.fastest.stride != size)
    return;
  prefetch_bytes(decay.data, job.segments * size, job.offsets.n.quotient(tile.first_row) * size,
                 static_cast<int>(job.offsets.n.quotient(tile.rows)) * size);
}

template <class A>
__global__ __launch_bounds__(THREADS, tile_blocks(sizeof(typename A::Acc))) void tile_scan(
    const __grid_constant__ TileScan job) {
  using Raw = typename A::Raw;
  const A op(job.plan);
  if (threadIdx.x < 32) locate_tile(job, tile_header().tile);
  if (!A::RECURRENT) clear_boundaries(job);
  __syncthreads();
  const Tile &tile = tile_header().tile;
  if (tile.refused) return;

  const int operands = A::RECURRENT && job.decay_kind == Decay::BY_ELEMENT ? 2 : 1;
  const bool widened = load_widened<Raw>(job, tile, typename A::Narrower{});
#pragma unroll 1
  for (int i = 0; i < operands && !widened; i++) {
    const View &view = i ? job.decay : job.in;
    load_tile(job, view, tile,
              tile_in_shared<Raw>(view, tile, i ? job.memory.decay : job.memory.items));
  }
  if (A::RECURRENT) prefetch_lane_decays(job, tile);
  if (!A::RECURRENT && job.marks.data) mark_from_marks(job, tile);
  if (!A::RECURRENT && job.offsets.data) load_starts(job, tile);
  finish_copies();
  __syncthreads();
  if (!A::RECURRENT && job.offsets.data) {
    mark_from_starts(job, tile);
    __syncthreads();
  }

  // A tile is wider than the block only if its runs are whole.
  const auto [index, column] = job.run_columns.divide(static_cast<int>(threadIdx.x));
  const bool active = index < job.runs && column < tile.columns;
  Run<A> run(job, tile, index);
  Segmented<typename A::Acc> mine = {};
#pragma unroll 1
  for (int next = column; active && next < tile.columns; next += THREADS)
    mine = run.scan_closed(next);

  if (!job.runs_are_whole) {
    const Running<A> running = Exchange<A>{job, tile, op}.prefix(active, index, column, mine);
    if constexpr (A::RECURRENT) {
      // Working the run out again leaves the exchange enough registers.
      if (active) Run<A>(job, tile, index).scan_open(column, running);
    } else {
      if (active) run.scan_open(column, running);
    }
  }
  __syncthreads();

  const Raw *const items = tile_in_shared<Raw>(job.in, tile, job.memory.items);
  if (!A::RECURRENT && job.reduce) {
    store_totals(job, tile, op, items);
  } else {
    store_tile(job, tile, items);
  }
}

}  // namespace pgc
