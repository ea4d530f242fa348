// Moves a tile between an operand of any layout and type, and shared memory, where it is row-major
// with tile_columns elements in a row. The whole block calls these.
#pragma once

#include "cuda/tile.cuh"
#include "cuda/transfer.cuh"

namespace pgc {

// Part of one column of a tile, over which addresses advance evenly.
struct Stretch {
  char *address;
  int64_t step;
  int row, down, stop, column;

  template <int UNROLL, class Visit>
  __device__ void each(Visit visit) {
#pragma unroll UNROLL
    for (; row < stop; row += down, address += step) visit(address, row);
  }
};

// Shares out `rows` rows of a view, in every `width`-th column of a tile. visit(stretch) must call
// its each().
template <class Visit>
__device__ __forceinline__ void walk(const View &view, const Tile &tile, int64_t first_row,
                                     int rows, int width, Visit visit) {
  const int thread = static_cast<int>(threadIdx.x), across = view.across, down = view.down;
  const auto [slow_rank, fast_rank] = view.neighbours.divide(thread);
  if (thread >= across * down) return;
  const int64_t first_column = tile.first_column;
  const int columns = tile.columns;
  Stretch stretch = {nullptr, down * view.rows.fastest.stride, 0, down, rows, 0};
#pragma unroll 1
  for (stretch.column = (view.transposed ? slow_rank : fast_rank) * width; stretch.column < columns;
       stretch.column += across * width) {
    char *const top = view.data + offset_of(view, view.columns, first_column + stretch.column);
#pragma unroll 1
    for (stretch.row = view.transposed ? fast_rank : slow_rank; stretch.row < rows;) {
      stretch.address = top + offset_of(view, view.rows, first_row + stretch.row);
      if (view.rows.slower_count) {
        const int64_t left =
            view.rows.period.value - view.rows.period.divide(first_row + stretch.row).remainder;
        stretch.stop = static_cast<int>(clamp<int64_t>(stretch.row + left, 0, rows));
      }
      visit(stretch);
    }
  }
}

// A contiguous tile lies on the same 16-byte grid in shared memory as in the operand.
template <class Raw>
__device__ __forceinline__ Raw *tile_in_shared(const View &view, const Tile &tile, int offset) {
  const auto first =
      reinterpret_cast<uintptr_t>(view.data) + tile.first_row * view.rows.fastest.stride;
  return shared_at<Raw>(view.transfer == Transfer::BYTES ? offset + first % 16 : offset);
}

// Prefetches a later tile, if that has contiguous rows that are evenly spaced.
__device__ __forceinline__ void prefetch_strip(const TileScan &job, const View &view,
                                               const Tile &tile) {
  const int64_t row = tile.first_row + job.rows_ahead,
                column = tile.first_column + job.columns_ahead;
  const int size = pgc_size_of(view.type), rows = tile.rows, bytes = tile.columns * size;
  if (view.rows.slower_count || view.columns.slower_count || view.columns.fastest.stride != size ||
      row < 0 || row + rows > job.rows || column + tile.columns > job.columns) {
    return;
  }
#pragma unroll 1
  for (int i = static_cast<int>(threadIdx.x); i < rows; i += THREADS) {
    const char *const first = view.data + (row + i) * view.rows.fastest.stride + column * size;
#pragma unroll 1
    for (int at = 0; at < bytes; at += 128) prefetch(first + at);
  }
}

// The block owes a finish_copies() and a barrier before it reads the tile.
template <class Raw>
__device__ __forceinline__ void load_tile(const TileScan &job, const View &view, const Tile &tile,
                                          Raw *items) {
  constexpr int SIZE = sizeof(Raw);
  const int pitch = job.tile_columns;
  if (view.transfer == Transfer::BYTES) {
    const int row_bytes = pitch * SIZE;

    load_aligned_alike<THREADS>(reinterpret_cast<char *>(items),
                                view.data + tile.first_row * row_bytes, tile.rows * row_bytes,
                                static_cast<int>(threadIdx.x));
    prefetch_bytes(view.data, job.rows * row_bytes, (tile.first_row + job.rows_ahead) * row_bytes,
                   tile.rows * row_bytes);
    return;
  }
  const bool vectors = view.transfer == Transfer::VECTORS;
  walk(view, tile, tile.first_row, tile.rows, vectors ? 16 / SIZE : 1, [&](Stretch &stretch) {
    Raw *const top = items + stretch.column;
    if (vectors) {
      stretch.each<1>(
          [&](const char *address, int row) { start_copy<16>(top + row * pitch, address); });
    } else if (view.plain) {
      stretch.each<SIZE == 4 ? 4 : 1>([&](const char *address, int row) {
        if constexpr (SIZE >= 4) {
          start_copy<SIZE>(top + row * pitch, address);
        } else {
          top[row * pitch] = *reinterpret_cast<const Raw *>(address);
        }
      });
    } else {
      stretch.each<1>([&](const char *address, int row) {
        top[row * pitch] = from_bits<Raw>(load_as(address, view.type, job.plan.type));
      });
    }
  });
  prefetch_strip(job, view, tile);
}

// The block owes a barrier between writing the tile and this.
template <class Raw>
__device__ __forceinline__ void store_tile(const TileScan &job, const Tile &tile,
                                           const Raw *items) {
  constexpr int SIZE = sizeof(Raw);
  const int pitch = job.tile_columns;
  if (job.out.transfer == Transfer::BYTES) {
    store_bytes<THREADS>(job.out.data + tile.first_row * pitch * SIZE,
                         reinterpret_cast<const char *>(items), tile.rows * pitch * SIZE,
                         static_cast<int>(threadIdx.x));
    return;
  }
  const bool vectors = job.out.transfer == Transfer::VECTORS;
  walk(job.out, tile, tile.first_row, tile.rows, vectors ? 16 / SIZE : 1, [&](Stretch &stretch) {
    const Raw *const top = items + stretch.column;
    if (vectors) {
      stretch.each<1>([&](char *address, int row) {
        *reinterpret_cast<uint4 *>(address) = *reinterpret_cast<const uint4 *>(top + row * pitch);
      });
    } else if (job.out.plain) {
      stretch.each<SIZE == 4 ? 4 : 1>(
          [&](char *address, int row) { store_plain(address, top[row * pitch]); });
    } else {
      stretch.each<1>([&](char *address, int row) {
        store_converted(job.out, address, top[row * pitch], job.plan.type);
      });
    }
  });
}

}  // namespace pgc
