// Which rows of a tile start a lane or a segment, in the direction of the scan.
//
// Segments are marked in a bitmap in shared memory: a bit for the boundary before each row, and one
// after the last. It starts at a multiple of 16 rows, with a margin of 64 bits on either side.
#pragma once

#include "cuda/tile.cuh"

namespace pgc {

__host__ __device__ constexpr int boundary_words(int tile_rows) {
  return (tile_rows + 16) / 32 + 6;
}

__device__ __forceinline__ int first_boundary_bit(const Tile &tile) {
  return 64 + static_cast<int>(tile.first_row & 15);
}

// The whole block calls, and owes a barrier before heads_of_run().
__device__ __forceinline__ void mark_boundaries(const TileScan &job, const Tile &tile) {
  const int thread = static_cast<int>(threadIdx.x), origin = first_boundary_bit(tile);
  const int words = boundary_words(job.tile_rows);
  if (job.marks.data) {
    auto *const halves = shared_at<uint16_t>(job.memory.boundaries);
#pragma unroll 1
    for (int half = thread; half < 2 * words; half += THREADS) {
      const int row = 16 * half - origin;
      halves[half] =
          row > -16 && row <= tile.rows ? heads_from(job.marks, tile.first_row + row) : 0;
    }
  } else if (job.offsets.data) {
    auto *const bitmap = shared_at<unsigned>(job.memory.boundaries);
#pragma unroll 1
    for (int word = thread; word < words; word += THREADS) bitmap[word] = 0;
    __syncthreads();
#pragma unroll 2
    for (int first = 0; first <= tile.segments; first += THREADS) {
      const int64_t row =
          job.offsets[tile.first_segment + min(first + thread, tile.segments)] - tile.first_row;
      const int bit = row >= 0 && row <= tile.rows ? origin + static_cast<int>(row) : 0;
      // One lane speaks for a run of empty segments.
      const bool repeated = __shfl_up_sync(ALL_LANES, bit, 1) == bit && thread % 32 != 0;
      if (bit && !repeated) atomicOr(bitmap + bit / 32, 1U << bit % 32);
    }
  }
}

__device__ __forceinline__ uint64_t bits_from(const unsigned *bitmap, int bit) {
  const unsigned *const word = bitmap + bit / 32;
  return uint64_t{__funnelshift_r(word[1], word[2], bit)} << 32 |
         __funnelshift_r(word[0], word[1], bit);
}

// A bit for each of `count` rows that come after `skipped` others of the tile, in scan order.
__device__ __forceinline__ uint64_t heads_of_run(const TileScan &job, const Tile &tile, int skipped,
                                                 int count) {
  if (count == 0) return 0;
  const int64_t rows_before =
      skipped + (job.reverse ? job.rows - tile.first_row - tile.rows : tile.first_row);
  uint64_t heads = 0;
  if (job.marks.data || job.offsets.data) {
    const auto *const bitmap = shared_at<unsigned>(job.memory.boundaries);
    const int origin = first_boundary_bit(tile);
    heads = job.reverse ? __brevll(bits_from(bitmap, origin + tile.rows - skipped - 63))
                        : bits_from(bitmap, origin + skipped);
  } else {
    const int64_t n = job.offsets.n, wait = quotient(rows_before + n - 1, n) * n - rows_before;
    heads = wait < 64 ? job.regular_heads << wait : 0;
  }
  if (rows_before == 0) heads = job.carry.in ? heads & ~uint64_t{1} : heads | 1;
  return heads & ((uint64_t{1} << count) - 1);
}

// The segment that holds a row. With marks only the lane is known, and counts as one segment.
static __device__ __noinline__ int64_t segment_of(const TileScan &job, int64_t row, int64_t first,
                                                  int count) {
  if (!job.offsets.data) return quotient(row, job.offsets.n);
  int64_t last = clamp<int64_t>(first + count, 0, job.segments - 1);
  while (first < last) {
    const int64_t middle = last - (last - first) / 2;
    if (job.offsets[middle] <= row) {
      first = middle;
    } else {
      last = middle - 1;
    }
  }
  return last;
}

}  // namespace pgc
