// An inclusive scan that skips every element, and so gives each row what its segment starts from.
// That is the gradient of a segment's sum. It reads no input, and no block waits for another.
#pragma once

#include "pygpucoll/device/operands.cuh"
#include "pygpucoll/kernels/cut_offsets.cuh"
#include "pygpucoll/kernels/spread.h"

namespace pgc {

template <class Op, class Load, class Store, int WIDTH, class Offset>
struct spread {
  using Parameters = ParametersOf<Spread, Load, Store>;
  using Initial = typename Load::Initial;
  using Out = typename Store::template Out<0>;
  static constexpr int BLOCKS = WIDTH > 4 ? 4 : 6, BATCH = 4;

  // The last of `count` segments that starts at or before a row. The first always does.
  static __device__ __forceinline__ int segment_of(const uint16_t *starts, int count, int row) {
    int found = 0;
#pragma unroll 1
    for (int step = 1 << (31 - __clz(count)); step > 0; step /= 2) {
      if (found + step < count && starts[found + step] <= row) found += step;
    }
    return found;
  }

  // Leaves each row's segment in shared memory. Both count from the tile's first.
  static __device__ __forceinline__ void number_rows(const Spread &job, const Cut &from, int rows,
                                                     int count) {
    uint16_t *const segments = shared_at<uint16_t>(0), *const starts = segments + job.tile_size;
    const int thread = static_cast<int>(threadIdx.x);
    in_batches<BATCH>(
        thread, count, THREADS,
        [&](int i) { return first_row_of<Offset>(job.offsets, from.segment + i); },
        [&](int i, int64_t row, bool exists) {
          if (exists) starts[i] = static_cast<uint16_t>(clamp<int64_t>(row - from.row, 0, rows));
        });
    __syncthreads();
    const int run = (rows + THREADS - 1) / THREADS | 1;  // odd, which spreads runs over the banks
    const int first = thread * run, end = min(first + run, rows);
    int segment = first < end ? segment_of(starts, count, first) : 0;
#pragma unroll 1
    for (int row = first; row < end; row++) {
      while (segment + 1 < count && starts[segment + 1] <= row) segment++;
      segments[row] = static_cast<uint16_t>(segment);
    }
    __syncthreads();
  }

  static __device__ __forceinline__ auto results_of(Pack<Stored<Initial::TYPE>, WIDTH> starts) {
    Pack<typename Out::Item, WIDTH> results = {};
#pragma unroll
    for (int i = 0; i < WIDTH; i++) {
      const auto start = Load::template start_from<Op>(starts[i]);
      results.set(i, Out::template item_of<0, Op>(Op::combine(start, Op::if_empty())));
    }
    return results;
  }

  static __device__ __forceinline__ void run(const Spread &job) {
    if (refuses(job.guard)) return;
    const auto [tile, strip] = divide(static_cast<int>(blockIdx.x), job.strips);
    // Unchecked offsets may have put the cuts out of order.
    Cut from = job.cuts[tile];
    const Cut to = job.cuts[tile + 1];
    from.segment = clamp<int64_t>(from.segment, 0, job.segments - 1);
    const int rows = static_cast<int>(clamp<int64_t>(to.row - from.row, 0, job.tile_size));
    const int64_t last = clamp<int64_t>(to.segment, from.segment, job.segments - 1);
    if (rows == 0) return;
    number_rows(job, from, rows,
                static_cast<int>(clamp<int64_t>(last - from.segment, 0, job.tile_size)) + 1);

    const auto [first, place] = divide(static_cast<int>(threadIdx.x), job.across);
    const int64_t pack = int64_t{strip} * job.across.value + place;
    if (first >= job.down || pack >= job.packs) return;
    const View &initial = job.initial, &out = job.out(0);
    const char *const source = initial.data + Initial::column_offset(initial, pack * WIDTH);
    char *const target = out.data + Out::column_offset(out, pack * WIDTH);
    in_batches<BATCH>(
        first, rows, job.down,
        [&](int row) {
          const int64_t segment = from.segment + shared_at<uint16_t>(0)[row];
          return Initial::template read<WIDTH>(source + Initial::row_offset(initial, segment),
                                               initial.columns.step[0]);
        },
        [&](int row, auto starts, bool exists) {
          if (exists)
            Out::write(target + Out::row_offset(out, from.row + row), 0, results_of(starts));
        });
  }
};

}  // namespace pgc
