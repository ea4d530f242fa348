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

// Shares out `rows` rows of a view, in every `width`-th of `columns` columns from the tile's first.
// visit(stretch) must call its each().
template <class Visit>
__device__ __forceinline__ void walk(const View &view, const Tile &tile, int64_t first_row,
                                     int rows, int columns, int width, Visit visit) {
  const int thread = static_cast<int>(threadIdx.x), across = view.across, down = view.down;
  const auto [slow_rank, fast_rank] = view.neighbours.divide(thread);
  if (thread >= across * down) return;
  const int64_t first_column = tile.first_column;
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

// Unless it moves by elements, a tile lies on the same 16-byte grid in shared memory as in the
// operand.
template <class Raw>
__device__ __forceinline__ Raw *tile_in_shared(const View &view, const Tile &tile, int offset) {
  const auto first = reinterpret_cast<uintptr_t>(view.data) +
                     tile.first_row * view.rows.fastest.stride + tile.first_column * sizeof(Raw);
  return shared_at<Raw>(view.transfer == Transfer::ELEMENTS ? offset : offset + first % 16);
}

// A thread's share of the rows of a stretch, which all start at the same place in a 32-byte sector:
// one of a row's aligned vectors, and one of the elements that those leave at either end.
template <class Raw>
struct RowShare {
  static constexpr int SIZE = sizeof(Raw), V = 16 / SIZE;
  const int column;
  const unsigned row;             // the low bits of its address
  int vector = -1, element = -1;  // their columns

  __device__ explicit RowShare(const Stretch &stretch)
      : column(stretch.column),
        row(static_cast<unsigned>(reinterpret_cast<uintptr_t>(stretch.address)) - column * SIZE) {}

  // The first column from there on whose address is a multiple of `bytes`.
  __device__ int aligned(int from, unsigned bytes) const {
    return from + static_cast<int>(-(row + from * SIZE) % bytes / SIZE);
  }

  __device__ void share_out(int begin, int end) {
    const int first = min(aligned(begin, 16), end), last = end - (end - first) % V;
    const int rank = column / V, edge = rank < V ? begin + rank : last + rank - V;
    if (first + column < last) vector = first + column;
    if (SIZE >= 4 && edge < (rank < V ? first : end)) element = edge;
  }

  // Calls visit(vector's address, element's address, row's first index in shared memory). A row's
  // ends go right after its vectors, with which they share sectors.
  template <class Visit>
  __device__ void each_row(Stretch &stretch, int pitch, Visit visit) const {
    char *to_vector = stretch.address + (vector - column) * SIZE;
    char *to_element = stretch.address + (element - column) * SIZE;
    const int step = stretch.down * pitch;
#pragma unroll 1
    for (int at = stretch.row * pitch; stretch.row < stretch.stop; stretch.row += stretch.down) {
      visit(to_vector, to_element, at);
      at += step;
      to_vector += stretch.step;
      to_element += stretch.step;
    }
  }
};

// Prefetches the lines that start in a later tile's rows, if those are contiguous and evenly
// spaced. Where strips overlap, each line is left to one of them.
__device__ __forceinline__ void prefetch_strip(const TileScan &job, const View &view,
                                               const Patch &later) {
  const int size = pgc_size_of(view.type), rows = later.rows;
  if (view.rows.slower_count || view.columns.slower_count || view.columns.fastest.stride != size)
    return;
  const bool last = later.first_column + later.columns == job.columns;
  const int bytes = (last ? later.columns : later.columns - job.overlap) * size;
  const char *const corner = view.data + later.first_column * size;
#pragma unroll 1
  for (int i = static_cast<int>(threadIdx.x); i < rows; i += THREADS) {
    const char *const row = corner + (later.first_row + i) * view.rows.fastest.stride;
#pragma unroll 1
    for (int at = static_cast<int>(-reinterpret_cast<uintptr_t>(row) % 128); at < bytes; at += 128)
      prefetch(row + at);
  }
}

template <class Raw>
__device__ __forceinline__ void load_vectors(const TileScan &job, const Tile &tile, Raw *items,
                                             Stretch &stretch) {
  RowShare<Raw> share(stretch);
  share.share_out(0, tile.columns);
  Raw *const vector = items + share.vector, *const element = items + share.element;
  const auto load = [&](const char *from_vector, const char *from_element, int at) {
    if (share.vector >= 0) start_copy<16>(vector + at, from_vector);
    if constexpr (sizeof(Raw) >= 4) {
      if (share.element >= 0) start_copy<sizeof(Raw)>(element + at, from_element);
    }
  };
  share.each_row(stretch, job.tile_columns, load);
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
    prefetch_bytes(view.data, job.rows * row_bytes, tile.later.first_row * row_bytes,
                   tile.later.rows * row_bytes);
    return;
  }
  const bool vectors = view.transfer == Transfer::VECTORS;
  const int columns = vectors ? pitch : tile.columns, width = vectors ? 16 / SIZE : 1;
  walk(view, tile, tile.first_row, tile.rows, columns, width, [&](Stretch &stretch) {
    Raw *const top = items + stretch.column;
    if (vectors) {
      load_vectors(job, tile, items, stretch);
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
  prefetch_strip(job, view, tile.later);
}

// Where strips overlap, each writes the sectors that start in the columns before the next strip's.
template <class Raw>
__device__ __forceinline__ void store_vectors(const TileScan &job, const Tile &tile,
                                              const Raw *items, Stretch &stretch) {
  const int pitch = job.tile_columns;
  RowShare<Raw> share(stretch);
  const bool after_another = job.overlap && tile.first_column > 0;
  const bool before_another = job.overlap && tile.first_column + pitch < job.columns;
  share.share_out(after_another ? share.aligned(0, 32) : 0,
                  before_another ? share.aligned(pitch - job.overlap, 32) : tile.columns);
  const Raw *const vector = items + share.vector, *const element = items + share.element;
  const auto store = [&](auto read) {
    share.each_row(stretch, pitch, [&](char *to_vector, char *to_element, int at) {
      if (share.vector >= 0) *reinterpret_cast<uint4 *>(to_vector) = read(vector + at);
      if (share.element >= 0) store_plain(to_element, element[at]);
    });
  };
  if (sizeof(Raw) < 4 || job.on_one_grid) {
    store([](const Raw *from) { return *reinterpret_cast<const uint4 *>(from); });
  } else {
    store([](const Raw *from) {
      const auto *const word = reinterpret_cast<const unsigned *>(from);
      return uint4{word[0], word[1], word[2], word[3]};
    });
  }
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
  if (job.out.transfer == Transfer::VECTORS) {
    walk(job.out, tile, tile.first_row, tile.rows, pitch, 16 / SIZE,
         [&](Stretch &stretch) { store_vectors(job, tile, items, stretch); });
    return;
  }
  walk(job.out, tile, tile.first_row, tile.rows, tile.columns, 1, [&](Stretch &stretch) {
    const Raw *const top = items + stretch.column;
    if (job.out.plain) {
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
