// The small kernels that read flags or keys once, into a HeadIndex, and that list its heads.
#pragma once

#include "cuda/boundaries.cuh"
#include "cuda/look_back.cuh"

namespace pgc {

using Add = Algebra<PGC_ALGEBRA_add_u64>;

// A lane has 16 bits of a page. A warp indexes a quire: as many pages as a word holds counts.
constexpr int QUIRE_PAGES = 4, QUIRE_ROWS = QUIRE_PAGES * PAGE_ROWS;

struct HeadIndexing {
  Marks marks;
  int64_t quires;
  uint16_t *bits;
  uint64_t *counts;  // 16 bits for each page
};

static __global__ void index_marks(const __grid_constant__ HeadIndexing job) {
  const Marks &marks = job.marks;
  const int lane = static_cast<int>(threadIdx.x % 32);
  const int64_t quire = int64_t{blockIdx.x} * WARPS + warp_index();
  if (quire >= job.quires) return;
  const int64_t first = quire * QUIRE_ROWS + 16 * lane;
  uint64_t counts = 0;
  const auto store = [&](int page, unsigned heads) {
    job.bits[(first + page * PAGE_ROWS) / 16] = static_cast<uint16_t>(heads);
    counts |= static_cast<uint64_t>(__popc(heads)) << 16 * page;
  };
  if (marks.vector_size == 1 && quire > 0 && (quire + 1) * QUIRE_ROWS <= marks.n) {
    Chunk flags[QUIRE_PAGES];
#pragma unroll
    for (int page = 0; page < QUIRE_PAGES; page++)
      flags[page] = *reinterpret_cast<const Chunk *>(marks.data + first + page * PAGE_ROWS);
#pragma unroll
    for (int page = 0; page < QUIRE_PAGES; page++) store(page, heads_of_flags(flags[page]));
  } else {
#pragma unroll 1
    for (int page = 0; page < QUIRE_PAGES; page++) {
      const int64_t row = first + page * PAGE_ROWS, left = marks.n - row;
      const unsigned heads = left > 0 ? heads_from(marks, row) & (row ? ~0U : ~1U) : 0;
      store(page, left >= 0 && left < 16 ? heads | 1U << left : heads);
    }
  }
  counts = pygpucoll::warp_reduce(counts, Add(pgc_plan{}));
  if (lane == 0) job.counts[quire] = counts;
}

struct HeadListing {
  HeadIndex heads;
  int64_t pages;
  void *offsets;  // count + 1 of them, int64 if `wide`, else int32
  bool wide;
  int64_t count;
};

// A warp lists a page.
static __global__ void list_heads(const __grid_constant__ HeadListing job) {
  const int64_t page = int64_t{blockIdx.x} * WARPS + warp_index();
  if (page >= job.pages) return;
  const auto store = [&](int64_t segment, int64_t row) {
    if (job.wide) {
      static_cast<int64_t *>(job.offsets)[segment] = row;
    } else {
      static_cast<int32_t *>(job.offsets)[segment] = static_cast<int32_t>(row);
    }
  };
  const int64_t row = page * PAGE_ROWS + 16 * (threadIdx.x % 32);
  unsigned heads = job.heads.bits[row / 32] >> row % 32 & 0xffff;
  int64_t segment =
      job.heads.ranks[page] + 1 +
      pygpucoll::warp_exclusive_scan(__popc(heads), 0, [](int a, int b) { return a + b; });
  if (row == 0) store(0, 0);
  for (; heads && segment <= job.count; heads &= heads - 1)
    store(segment++, row + lowest_bit(heads));
}

}  // namespace pgc
