// Moves a tile between an operand of any layout and type, and shared memory, where it is row-major
// with tile_columns elements in a row. The whole block calls these.
#pragma once

#include "cuda/tile.cuh"
#include "cuda/transfer.cuh"

namespace pgc {

// Calls visit(address, row, column) for `rows` rows of a view and every `width`-th column of a
// tile.
template <int UNROLL, class Visit>
__device__ __forceinline__ void walk(const View &view, const Tile &tile, int64_t first_row,
                                     int rows, int width, Visit visit) {
  const int thread = static_cast<int>(threadIdx.x), across = view.across, down = view.down;
  const int fast = view.transposed ? down : across, slow_rank = thread / fast;
  const int fast_rank = thread - slow_rank * fast;
  if (thread >= across * down) return;
  const int64_t step = down * view.rows.fastest.stride, axis_size = view.rows.fastest.size;

#pragma unroll 1
  for (int column = (view.transposed ? slow_rank : fast_rank) * width; column < tile.columns;
       column += across * width) {
    char *const top = view.data + offset_of(view, view.columns, tile.first_column + column);
#pragma unroll 1
    for (int row = view.transposed ? fast_rank : slow_rank; row < rows;) {
      // Addresses advance evenly until the fastest axis starts again.
      char *address = top + offset_of(view, view.rows, first_row + row);
      int stop = rows;
      if (view.rows.slower_count) {
        const int64_t restart = (quotient(first_row + row, axis_size) + 1) * axis_size - first_row;
        stop = static_cast<int>(clamp<int64_t>(restart, 0, rows));
      }
#pragma unroll UNROLL
      for (; row < stop; row += down, address += step) visit(address, row, column);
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

// The block owes a finish_copies() and a barrier before it reads the tile.
template <class Raw>
__device__ __forceinline__ void load_tile(const TileScan &job, const View &view, const Tile &tile,
                                          Raw *items) {
  constexpr int SIZE = sizeof(Raw);
  const int pitch = job.tile_columns;
  if (view.transfer == Transfer::BYTES) {
    const int row_bytes = pitch * SIZE;
    const int64_t ahead = int64_t{job.reverse ? -1 : 1} * job.prefetch_tiles * job.tile_rows;
    load_aligned_alike<THREADS>(reinterpret_cast<char *>(items),
                                view.data + tile.first_row * row_bytes, tile.rows * row_bytes,
                                static_cast<int>(threadIdx.x));
    prefetch_bytes(view.data, job.rows * row_bytes, (tile.first_row + ahead) * row_bytes,
                   tile.rows * row_bytes);
    return;
  }
  const bool vectors = view.transfer == Transfer::VECTORS, plain = view.plain;
  walk<1>(view, tile, tile.first_row, tile.rows, vectors ? 16 / SIZE : 1,
          [&](const char *address, int row, int column) {
            Raw *const item = items + row * pitch + column;
            if (vectors) {
              start_copy<16>(item, address);
            } else if (!plain) {
              *item = from_bits<Raw>(load_as(address, view.type, job.plan.type));
            } else if constexpr (SIZE >= 4) {
              start_copy<SIZE>(item, address);
            } else {
              *item = *reinterpret_cast<const Raw *>(address);
            }
          });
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
  walk<1>(job.out, tile, tile.first_row, tile.rows, vectors ? 16 / SIZE : 1,
          [&](char *address, int row, int column) {
            const Raw *const item = items + row * pitch + column;
            if (vectors) {
              *reinterpret_cast<uint4 *>(address) = *reinterpret_cast<const uint4 *>(item);
            } else {
              store_result(job.out, address, *item, job.plan.type);
            }
          });
}

}  // namespace pgc
