// Which rows of a tile start a lane or a segment, in the direction of the scan.
//
// Segments are marked in a bitmap in shared memory: a bit for the boundary before each row, and one
// after the last. It starts at a multiple of 16 rows, with a margin of 64 bits on either side.
#pragma once

#include "cuda/tile.cuh"
#include "cuda/transfer.cuh"

namespace pgc {

__host__ __device__ constexpr int boundary_words(int tile_rows) {
  return (tile_rows + 16) / 32 + 6;
}

__device__ __forceinline__ int first_boundary_bit(const Tile &tile) {
  return 64 + static_cast<int>(tile.first_row & 15);
}

// With offsets, where each of the tile's segments starts, and one more. They follow the tile's
// rows, with which they share room, and keep the low 32 bits of the row.
struct Starts {
  unsigned *const low;
  const unsigned origin;
  const bool continues;

  __device__ Starts(const TileScan &job, const Tile &tile)
      : low(shared_at<unsigned>(job.memory.items + 16) +
            (tile.rows * job.tile_columns * pgc_size_of(job.plan.type) + 3) / 4),
        origin(static_cast<unsigned>(tile.first_row)),
        continues(tile.continues) {}

  // As a row of the tile; -1 if it is before the tile. Unchecked offsets may give anything.
  __device__ int operator[](int i) const {
    return i == 0 && continues ? -1 : static_cast<int>(low[i] - origin);
  }
};

__device__ __forceinline__ void set_bits(unsigned *bitmap, unsigned first, unsigned bits) {
  atomicOr(bitmap + first / 32, bits << first % 32);
}

// Sets a bit from shared byte `bitmap` on for each head in `bytes` of marks that have a
// vector_size, and eight bytes before them. The whole block calls.
static __device__ __noinline__ void mark_from_vectors(int bitmap, const char *marks, int bytes,
                                                      int size) {
  constexpr int BATCH = 5, SPAN = BATCH * 16 * 32;
  const int lane = static_cast<int>(threadIdx.x % 32), log_size = 31 - __clz(size);
#pragma unroll 1
  for (int first = warp_index() * SPAN; first < bytes; first += WARPS * SPAN) {
    Chunk chunks[BATCH] = {};
    uint2 last = reinterpret_cast<const uint2 *>(marks + first)[-1];
#pragma unroll
    for (int k = 0, at = first + 16 * lane; k < BATCH; k++, at += 16 * 32) {
      if (at < bytes) chunks[k] = *reinterpret_cast<const Chunk *>(marks + at);
    }
#pragma unroll
    for (int k = 0, at = first + 16 * lane; k < BATCH; k++, at += 16 * 32) {
      // The first lane goes on from the last lane's previous vector.
      const uint2 end = {chunks[k].item[2], chunks[k].item[3]};
      const uint2 before =
          size == 1 ? end : pygpucoll::shuffle(lane == 31 ? last : end, lane + 31, ALL_LANES);
      const unsigned heads = at < bytes ? heads_of_vector(chunks[k], before, size) : 0;
      if (heads) set_bits(shared_at<unsigned>(bitmap), at >> log_size, heads);
      last = end;
    }
  }
}

__device__ __forceinline__ void mark_from_marks(const TileScan &job, const Tile &tile) {
  const Marks &marks = job.marks;
  const int bitmap = job.memory.boundaries + 64 / 8;
  const int size = marks.vector_size, thread = static_cast<int>(threadIdx.x);
  const int64_t first = tile.first_row & ~int64_t{15};
  const int rows = (first_boundary_bit(tile) - 64 + tile.rows + 16) & ~15;
  if (!size || first == 0 || first + rows > marks.n) {
#pragma unroll 1
    for (int row = 16 * thread; row < rows; row += 16 * THREADS)
      set_bits(shared_at<unsigned>(bitmap), row, heads_one_by_one(marks, first + row));
    return;
  }
  if (!marks.keys)
    prefetch_bytes(marks.data, marks.n * size, tile.later.first_row * size, tile.later.rows * size);
  mark_from_vectors(bitmap, marks.data + first * size, rows * size, size);
}

// The block owes a finish_copies() and a barrier before it reads them.
__device__ __forceinline__ void load_starts(const TileScan &job, const Tile &tile) {
  unsigned *const low = Starts(job, tile).low;
  const int size = job.offsets.wide ? 8 : 4, count = tile.segments;
  const auto *const data = static_cast<const char *>(job.offsets.data);
  const int64_t first = tile.first_segment;
#pragma unroll 1
  for (int i = static_cast<int>(threadIdx.x); i <= count; i += THREADS) {
    if (job.offsets.repeats) {
      low[i] = static_cast<unsigned>(job.offsets[first + i]);
    } else {
      start_copy<4>(low + i, data + (first + i) * size);
    }
  }
  prefetch_bytes(data, job.offsets.count.value * size, tile.later.first_segment * size,
                 tile.later.segments * size);
}

__device__ __forceinline__ void mark_from_starts(const TileScan &job, const Tile &tile) {
  const Starts starts(job, tile);
  const unsigned origin = first_boundary_bit(tile), rows = tile.rows;
  const int count = tile.segments;
#pragma unroll 2
  for (int i = static_cast<int>(threadIdx.x); i <= count; i += THREADS) {
    // The last of a run of empty segments speaks for all.
    const unsigned row = starts[i];
    if (row <= rows && (i == count || starts.low[i + 1] - starts.origin != row))
      set_bits(shared_at<unsigned>(job.memory.boundaries), origin + row, 1);
  }
}

// The whole block calls, and owes a barrier before the bitmap is marked.
__device__ __forceinline__ void clear_boundaries(const TileScan &job) {
  if (!job.offsets.data && !job.marks.data) return;
#pragma unroll 1
  for (int word = static_cast<int>(threadIdx.x); word < boundary_words(job.tile_rows);
       word += THREADS) {
    shared_at<unsigned>(job.memory.boundaries)[word] = 0;
  }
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
    const int64_t phase = job.offsets.n.divide(rows_before).remainder;
    const int64_t wait = phase ? job.offsets.n.value - phase : 0;
    heads = wait < 64 ? job.regular_heads << wait : 0;
  }
  if (rows_before == 0) heads = job.carry.in ? heads & ~uint64_t{1} : heads | 1;
  return heads & ((uint64_t{1} << count) - 1);
}

// The segment that holds a row of the tile. With marks only the lane is known, and counts as one.
__device__ __forceinline__ int64_t segment_of(const TileScan &job, const Tile &tile, int row) {
  if (!job.offsets.data) return job.offsets.n.quotient(tile.first_row + row);
  const Starts starts(job, tile);
  int first = 0;
#pragma unroll 1
  for (int last = tile.segments; first < last;) {
    const int middle = (first + last + 1) / 2;
    if (starts[middle] <= row) {
      first = middle;
    } else {
      last = middle - 1;
    }
  }
  return clamp<int64_t>(tile.first_segment + first, 0, job.segments - 1);
}

}  // namespace pgc
