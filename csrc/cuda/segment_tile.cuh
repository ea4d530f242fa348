// The job of reducing one contiguous lane's segments, and how a tile of it comes and goes.
#pragma once

#include "cuda/boundaries.cuh"
#include "cuda/look_back.cuh"
#include "cuda/transfer.cuh"

namespace pgc {

// Shared memory holds a header, the bitmap, the rows, and four bytes for each segment.
constexpr int SEGMENT_HEADER_BYTES = 144;

struct SegmentReduction {
  const char *in;
  char *out;
  int64_t out_stride;
  // Tiles lie between `cuts` of the offsets, or else are tile_size rows of the heads.
  Offsets offsets;
  const Cut *cuts;
  HeadIndex heads;
  int tile_size;  // the most rows, and segments if there are cuts, in a tile
  int items;      // where the rows lie in shared memory
  int listed;     // with heads: how many segments there is room for at a time
  int64_t tiles;
  void *pieces;  // a Pieces for each tile; null if there is only one
  const uint64_t *verdict;
  pgc_plan plan;
  Source initial;  // a constant, if it is given
  Chain chain;     // of the second kernel's warps
};

// A tile's rows count from `origin`, the start of a chunk. The first `lead` are an earlier tile's.
template <class A>
struct SegmentTile {
  using Raw = typename A::Raw;
  static constexpr int SIZE = sizeof(Raw), V = 16 / SIZE;
  const SegmentReduction &job;
  const Cut from, to;
  const int thread = static_cast<int>(threadIdx.x);
  const int lead = static_cast<int>(from.row) & (V - 1);
  const int64_t origin = from.row - lead;
  // Unchecked offsets may have put the cuts out of order.
  const int own_rows = static_cast<int>(clamp<int64_t>(to.row - from.row, 0, job.tile_size));
  const int rows = lead + own_rows, chunks = (rows + V - 1) / V;
  const int segments = static_cast<int>(clamp<int64_t>(
      to.segment - from.segment, 0, job.cuts ? job.tile_size + 2 - own_rows : job.tile_size));
  unsigned *const bitmap = reinterpret_cast<unsigned *>(shared_memory() + SEGMENT_HEADER_BYTES);
  Raw *const items = reinterpret_cast<Raw *>(shared_memory() + job.items);
  // The low 32 bits of the row at which each segment ends.
  unsigned *const ends = reinterpret_cast<unsigned *>(items + chunks * V);

  // The whole block calls, and owes a finish_copies() and a barrier.
  __device__ void load() const {
    load_words<THREADS>(reinterpret_cast<char *>(items + lead), job.in + from.row * SIZE,
                        own_rows * SIZE, thread);
    const int spare = thread < lead ? thread : own_rows + thread;
    if (spare < chunks * V) items[spare] = from_bits<Raw>(job.plan.padding);
    if (!job.cuts) return;
    const int size = job.offsets.wide ? 8 : 4;
    const char *const offsets = static_cast<const char *>(job.offsets.data) + from.segment * size;
#pragma unroll 1
    for (int i = thread; i < segments; i += THREADS)
      start_copy<4>(ends + i, offsets + (i + 1) * size);
#pragma unroll 1
    for (int word = thread; word < rows / 32 + 4; word += THREADS) bitmap[word] = 0;
  }

  // The row after a segment's last, or 0 if it is empty.
  __device__ int end_of(int segment) const {
    const unsigned end = ends[segment] - static_cast<unsigned>(origin);
    const unsigned begin = segment ? ends[segment - 1] - static_cast<unsigned>(origin) : lead;
    return begin < end && end <= static_cast<unsigned>(rows) ? static_cast<int>(end) : 0;
  }

  // The whole block calls, and owes a barrier.
  __device__ void mark() const {
#pragma unroll 2
    for (int i = thread; i < segments; i += THREADS) {
      if (const int end = end_of(i)) atomicOr(bitmap + end / 32, 1U << end % 32);
    }
  }

  __device__ void store(int segment, Raw result) const {
    store_plain(job.out + (from.segment + segment) * job.out_stride, result);
  }

  __device__ void store_by_offsets(Raw empty) const {
#pragma unroll 2
    for (int i = thread; i < segments; i += THREADS) {
      const int end = end_of(i);
      store(i, end ? items[end - 1] : empty);
    }
  }

  // Threads list the results of their own rows, so that they are written side by side. `last_rows`
  // has a bit for each row from `row`, and `rank` counts those of earlier threads.
  __device__ void store_by_heads(uint64_t last_rows, int row, int rank) const {
    Raw *const list = items + chunks * V;
#pragma unroll 1
    for (int first = 0; first < segments; first += job.listed) {
      const int count = min(job.listed, segments - first);
      if (first) __syncthreads();
#pragma unroll 1
      for (; last_rows && rank < first + count; last_rows &= last_rows - 1)
        list[rank++ - first] = items[row + lowest_bit(last_rows)];
      __syncthreads();
#pragma unroll 1
      for (int i = thread; i < count; i += THREADS) store(first + i, list[i]);
    }
  }
};

__device__ __forceinline__ Cut cut_at(const SegmentReduction &job, int64_t tile) {
  if (job.cuts) return job.cuts[tile];
  const int64_t row = tile * job.tile_size;
  if (tile == job.tiles) return {job.offsets.n.value, job.offsets.count.value, false};
  const unsigned head = job.heads.bits[row / 32] & 1;
  return {row, clamp<int64_t>(job.heads.ranks[row / PAGE_ROWS] + head, 0, job.offsets.count.value),
          row > 0 && !head};
}

// Only cuts gain from this: finding a later tile's heads costs more than it saves.
__device__ __forceinline__ void prefetch_later_tile(const SegmentReduction &job) {
  const int64_t later = int64_t{blockIdx.x} + tuning::PREFETCH_SEGMENT_TILES;
  if (later >= job.tiles) return;
  const Cut from = job.cuts[later], to = job.cuts[later + 1];
  const auto fetch = [&](const void *data, int64_t count, int64_t first, int64_t end, int size) {
    prefetch_bytes(static_cast<const char *>(data), count * size, first * size,
                   static_cast<int>(clamp<int64_t>(end - first, 0, job.tile_size)) * size);
  };
  fetch(job.in, job.offsets.n.value, from.row, to.row, pgc_size_of(job.plan.type));
  fetch(job.offsets.data, job.offsets.count.value, from.segment, to.segment,
        job.offsets.wide ? 8 : 4);
}

}  // namespace pgc
