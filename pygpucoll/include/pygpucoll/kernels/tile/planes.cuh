// Moves a tile between an operand of any layout and its plane in shared memory. The whole block
// calls these.
#pragma once

#include "pygpucoll/kernels/tile/geometry.cuh"

namespace pgc {

// Calls write(i, read(i)) for every step-th i from `first`, with a batch of reads in flight.
template <int BATCH, class Read, class Write>
__device__ __forceinline__ void in_batches(int first, int end, int step, Read read, Write write) {
#pragma unroll 1
  for (; first < end; first += BATCH * step) {
    decltype(read(0)) held[BATCH] = {};
#pragma unroll
    for (int k = 0; k < BATCH; k++) {
      if (first + k * step < end) held[k] = read(first + k * step);
    }
#pragma unroll
    for (int k = 0; k < BATCH; k++) {
      if (first + k * step < end) write(first + k * step, held[k]);
    }
  }
}

template <class Operand, class Options>
struct Mover {
  static constexpr int SIZE = Operand::SIZE;
  // What a row's vectors leave at either side moves in units of this size.
  static constexpr int UNIT = clamp(alignment_of(SIZE), 1, 8), UNITS = 16 / UNIT;
  using Item = Stored<Operand::TYPE>;

  const TileScan &job;
  const Tile &tile;
  const View &view;
  const Plane &plane;
  const int offset;  // of the plane

  const int thread = static_cast<int>(threadIdx.x);
  const int pitch = Options::ONE_COLUMN && Operand::BY_ROW ? SIZE : plane.pitch;
  char *const corner = shared_at<char>(offset + (Operand::BY_ROW ? tile.lead * pitch : 0));
  const int64_t first_row = tile.first_row;
  const int rows = tile.rows;

  // Calls visit(column's address, its place in the plane, first row, rows to the next) for the
  // thread's columns.
  template <class Visit>
  __device__ __forceinline__ void each_column(Visit visit) const {
    if constexpr (Options::ONE_COLUMN) {
      visit(view.data, corner, thread, THREADS);
    } else {
      const auto [slow, fast] = divide(thread, plane.neighbours);
      const int columns = thread >= plane.across * plane.down ? 0 : plane.step ? tile.columns : 1;
#pragma unroll 1
      for (int column = plane.transposed ? slow : fast; column < columns; column += plane.across) {
        visit(view.data + Operand::column_offset(view, tile.first_column + column),
              corner + column * plane.step, plane.transposed ? fast : slow, plane.down);
      }
    }
  }

  // The bytes of a row that are to move, and the aligned vectors among them.
  struct Row {
    char *address;
    int begin, end, first_vector;
  };

  // Where strips overlap, each WRITES the sectors that start in the columns before the next
  // strip's.
  template <bool WRITES>
  __device__ __forceinline__ Row row_at(int row) const {
    char *const address =
        view.data + tile.first_column * SIZE + Operand::row_offset(view, first_row + row);
    const auto aligned = [&](int at, unsigned bytes) {
      return at + static_cast<int>(-(low_bits(address) + at) % bytes);
    };
    int begin = 0, end = tile.columns * SIZE;
    if (WRITES && follows_another()) begin = aligned(0, 32);
    if (WRITES && precedes_another()) end = aligned((job.tile_columns - job.overlap) * SIZE, 32);
    return {address, begin, end, min(aligned(begin, 16), end)};
  }

  __device__ bool follows_another() const { return job.overlap && tile.first_column > 0; }

  __device__ bool precedes_another() const {
    return job.overlap && tile.first_column + job.tile_columns < job.columns;
  }

  struct Place {
    char *global, *shared;
    bool exists;
  };

  template <bool WRITES, class Move>
  __device__ __forceinline__ void each_vector(Move move) const {
#pragma unroll 1
    for (int i = thread; i < rows * plane.neighbours.value; i += THREADS) {
      const auto [index, vector] = divide(i, plane.neighbours);
      const Row row = row_at<WRITES>(index);
      const int at = row.first_vector + 16 * vector;
      if (at + 16 <= row.end) move(row.address + at, corner + index * pitch + at);
    }
  }

  // A row has up to UNITS before its vectors and as many after them.
  template <bool WRITES>
  __device__ __forceinline__ Place side_unit(unsigned i) const {
    const int index = static_cast<int>(i / (2 * UNITS)), unit = static_cast<int>(i % UNITS);
    const Row row = row_at<WRITES>(index);
    const bool after = i / UNITS % 2;
    const int at = unit * UNIT + (after ? row.end - (row.end - row.first_vector) % 16 : row.begin);
    return {row.address + at, corner + index * pitch + at,
            at < (after ? row.end : row.first_vector)};
  }

  // Copies things of that many BYTES to the plane: without waiting for them, if the hardware can.
  template <int BYTES, bool ALIGNED, int BATCH, class Find>
  __device__ __forceinline__ void fetch(int first, int end, int step, Find find) const {
    if constexpr (ALIGNED && (BYTES == 4 || BYTES == 8 || BYTES == 16)) {
#pragma unroll(BATCH / 4)
      for (int i = first; i < end; i += step) {
        if (const Place place = find(i); place.exists)
          start_copy<BYTES>(place.shared, place.global);
      }
    } else {
      using Bytes = Array<accumulators(BYTES), ELEMENTS, 1, ALIGNED>;
      struct Held {
        Stored<Bytes::TYPE> thing;
        Place place;
      };
      const auto read = [&](int i) {
        Held held = {{}, find(i)};
        if (held.place.exists) held.thing = Bytes::read(held.place.global);
        return held;
      };
      constexpr bool IS_NARROW = ALIGNED && BYTES < 4;
      in_batches<IS_NARROW ? BATCH : 1>(first, end, step, read, [](int, const Held &held) {
        if (held.place.exists) *reinterpret_cast<decltype(held.thing) *>(held.place.shared) = held.thing;
      });
    }
  }

  // The block owes a finish_copies() and a barrier before it reads the plane.
  __device__ __forceinline__ void load() const {
    if constexpr (Operand::WAY == DENSE) {
      load_bytes<THREADS, Operand::GRAIN>(corner, view.data + first_row * pitch, rows * pitch, thread);
    } else if constexpr (Operand::WAY == ROWS) {
      each_vector<false>([](const char *from, char *to) { start_copy<16>(to, from); });
      if (plane.ragged)
        fetch<UNIT, true, 4>(thread, rows * 2 * UNITS, THREADS,
                             [&](int i) { return side_unit<false>(i); });
    } else {
      each_column([&](char *from, char *to, int first, int down) {
        fetch<SIZE, Operand::ALIGNED, 12>(first, rows, down, [&](int row) {
          return Place{from + Operand::row_offset(view, first_row + row), to + row * pitch, true};
        });
      });
    }
    prefetch_later(tile_header().later);
  }

  // Fills the plane with what convert(address) makes of the operand's rows from `first`: one for
  // each lane or segment. Row i goes to slot_of(i), unless that is negative.
  template <class Convert, class Slot>
  __device__ __forceinline__ void load_slots(int64_t first, int count, Convert convert,
                                             Slot slot_of) const {
    using Converted = decltype(convert(view.data));
    each_column([&](char *from, char *to, int start, int down) {
      in_batches<4>(
          start, pitch ? count : 1, down,
          [&](int i) { return convert(from + Operand::row_offset(view, first + i)); },
          [&](int i, Converted converted) {
            if (const int slot = slot_of(i); slot >= 0)
              *reinterpret_cast<Converted *>(to + slot * pitch) = converted;
          });
    });
  }

  // The block owes a barrier between writing the plane and this.
  __device__ __forceinline__ void store() const {
    if constexpr (Operand::WAY == DENSE) {
      store_bytes<THREADS, Operand::GRAIN>(view.data + first_row * pitch, corner, rows * pitch, thread);
    } else if constexpr (Operand::WAY == ROWS) {
      each_vector<true>([](char *to, const char *from) {
        *reinterpret_cast<uint4 *>(to) = read_vector(from, low_bits(from) & (16 - Operand::GRAIN));
      });
      if (!plane.ragged || (follows_another() && precedes_another())) return;
#pragma unroll 1
      for (int i = thread; i < rows * 2 * UNITS; i += THREADS) {
        using Unit = Unsigned<UNIT>;
        if (const Place place = side_unit<true>(i); place.exists)
          *reinterpret_cast<Unit *>(place.global) = *reinterpret_cast<const Unit *>(place.shared);
      }
    } else {
      each_column([&](char *to, const char *from, int first, int down) {
#pragma unroll 4
        for (int row = first; row < rows; row += down) {
          Operand::write(to + Operand::row_offset(view, first_row + row),
                         *reinterpret_cast<const Item *>(from + row * pitch));
        }
      });
    }
  }

  // Where strips overlap, each line is left to one of them.
  __device__ __forceinline__ void prefetch_later(const Extent &later) const {
    if (plane.fetch == Fetch::NOTHING || later.rows == 0 || later.columns <= job.overlap) return;
    const bool whole = plane.fetch == Fetch::SPAN;
    const bool is_last = later.first_column + later.columns == job.columns;
    const int columns = is_last ? later.columns : later.columns - job.overlap;
    const char *const first = Operand::address(view, later.first_row, later.first_column);
    const char *const last = Operand::address(view, later.first_row + (whole ? later.rows - 1 : 0),
                                              later.first_column + columns - 1);
    const char *const low = first < last ? first : last;
    const int bytes = static_cast<int>(first < last ? last - first : first - last) + SIZE;
    if (Options::ONE_COLUMN || whole) return prefetch_bytes(low, bytes);
    const char *const top = low - Operand::row_offset(view, later.first_row);
#pragma unroll 1
    for (int i = thread; i < later.rows; i += THREADS) {
      const char *const row = top + Operand::row_offset(view, later.first_row + i);
#pragma unroll 1
      for (int at = static_cast<int>(-low_bits(row) % 128); at < bytes; at += 128)
        prefetch(row + at);
    }
  }
};

}  // namespace pgc
