// Moves a tile between an operand of any layout and its plane in shared memory. The whole block
// calls these.
#pragma once

#include "pygpucoll/kernels/tile/geometry.cuh"

namespace pgc {

template <class Operand, class Options>
struct Mover {
  static constexpr int SIZE = Operand::SIZE;
  using Item = Stored<Operand::TYPE>;
  using Index = If<Operand::DIMS == DEEP, int64_t, unsigned>;

  const TileJob &job;
  const Tile &tile;
  const View &view;
  const Plane &plane;
  const int offset;  // of the plane

  const int thread = static_cast<int>(threadIdx.x);
  const int pitch = Options::ONE_COLUMN && Operand::BY_ROW ? SIZE : plane.pitch;
  char *const corner = shared_at<char>(offset + (Operand::BY_ROW ? tile.lead * pitch : 0));
  const int64_t first_row = tile.first_row;
  const int rows = tile.rows;

  // A thread's way down every step-th row of the operand and of its plane. It is LINEAR if it keeps
  // to the fastest axis.
  static constexpr bool LINEAR =
      Operand::DIMS == 1 || (Options::ONE_COLUMN && Operand::WAY == ROWS);

  struct Cursor {
    const View &view;
    char *base, *shared;
    Index index;  // if rows count through several axes
    int step, shared_step, left;

    __device__ char *global() const {
      return LINEAR ? base : base + Operand::row_offset(view, index);
    }

    __device__ void advance() {
      if (LINEAR) base += step * view.rows.step[0];
      index += step, shared += shared_step, left -= step;
    }
  };

  // From `row` of the tile, at these offsets along it.
  __device__ Cursor cursor(int row, int step, int64_t in_operand, int in_plane) const {
    const int64_t down = LINEAR ? Operand::row_offset(view, first_row + row) : 0;
    return {view,
            view.data + in_operand + down,
            corner + row * pitch + in_plane,
            static_cast<Index>(first_row + row),
            step,
            step * pitch,
            rows - row};
  }

  // Calls visit(first row, rows to the next, offset in the operand, in the plane) for the thread's
  // columns.
  template <class Visit>
  __device__ __forceinline__ void each_column(Visit visit) const {
    if constexpr (Options::ONE_COLUMN) {
      visit(thread, THREADS, 0, 0);
    } else {
      const auto [slow, fast] = divide(thread, plane.neighbours);
      const int columns = thread >= plane.across * plane.down ? 0 : plane.step ? tile.columns : 1;
#pragma unroll 1
      for (int column = plane.transposed ? slow : fast; column < columns; column += plane.across) {
        visit(plane.transposed ? fast : slow, plane.down,
              Operand::column_offset(view, tile.first_column + column), column * plane.step);
      }
    }
  }

  // For one column whose rows count through several axes, the fastest of them long. A warp takes a
  // share of the rows, and calls visit(cursor) for each line of them along that axis.
  template <class Visit>
  __device__ __forceinline__ void each_line(Visit visit) const {
    const int share = (rows + THREADS - 1) / THREADS * 32, first = thread / 32 * share;
    const int end = min(first + share, rows);
    const Divisor32 &line = view.rows.size[0];
#pragma unroll 1
    for (int row = first, count; row < end; row += count) {
      count =
          min(end - row, line.value - divide(static_cast<int>(first_row) + row, line).remainder);
      Cursor at = cursor(row, 1, 0, 0);
      at.left = count;
      visit(at);
    }
  }

  // A warp's lane takes every 32nd row of a line.
  __device__ Cursor share_of(Cursor line) const {
    const int lane = thread % 32;
    return {view,
            line.base + lane * view.rows.step[0],
            line.shared + lane * SIZE,
            0,
            32,
            32 * SIZE,
            line.left - lane};
  }

  // The bytes of a row that are to move. Where strips overlap, each writes the sectors that start
  // in the columns before the next strip's.
  struct Row {
    unsigned begin_mask, end_mask;
    int bytes;

    __device__ int begin(const char *row) const {
      return static_cast<int>(-low_bits(row) & begin_mask);
    }
    __device__ int end(const char *row) const {
      return bytes + static_cast<int>(-(low_bits(row) + bytes) & end_mask);
    }
  };

  __device__ Row bytes_of_row(bool writes) const {
    const bool overlaps = writes && job.overlap;
    const bool follows = overlaps && tile.first_column > 0;
    const bool precedes = overlaps && tile.first_column + job.tile_columns < job.columns;
    return {follows ? 31U : 0U, precedes ? 31U : 0U,
            (precedes ? job.tile_columns - job.overlap : tile.columns) * SIZE};
  }

  // Calls move(in the operand, in the plane) for the aligned vectors of the rows.
  template <class Move>
  __device__ __forceinline__ void each_vector(Row row, Move move) const {
    const auto [first, vector] = divide(thread, plane.neighbours);
    if (first >= plane.down) return;
    Cursor at = cursor(first, plane.down, tile.first_column * SIZE, 0);
    row.begin_mask |= 15;
#pragma unroll 2
    for (; at.left > 0; at.advance()) {
      char *const global = at.global();
      const int begin = row.begin(global) + 16 * vector;
      if (begin + 16 <= row.end(global)) move(global + begin, at.shared + begin);
    }
  }

  // What a row's vectors leave at its sides is in pieces of 1, 2, 4 and 8 bytes, and then of 8, 4,
  // 2 and 1. Calls move(Number<which>, in the operand, in the plane) for those that it has.
  PGC_CONSTANT int piece_bytes(int which) { return 1 << (which < 4 ? which : 7 - which); }

  template <class Move>
  static __device__ __forceinline__ void each_piece(Row row, char *global, char *shared,
                                                    Move move) {
    int at = row.begin(global);
    const int end = row.end(global);
    repeat<8>([&](auto which) {
      constexpr int WHICH = decltype(which)::VALUE, BYTES = piece_bytes(WHICH);
      if (WHICH == 4) at += max(end - at, 0) & ~15;
      if constexpr (BYTES >= Operand::GRAIN) {
        const bool has = at + BYTES <= end && (WHICH >= 4 || ((low_bits(global) + at) & BYTES));
        if (has) move(which, global + at, shared + at);
        at += has ? BYTES : 0;
      }
    });
  }

  __device__ __forceinline__ void load_rows() const {
    const Row row = bytes_of_row(false);
    each_vector(row, [](const char *from, char *to) { start_copy<16>(to, from); });
    if (!plane.ragged) return;
#pragma unroll 1
    for (Cursor at = cursor(thread, THREADS, tile.first_column * SIZE, 0); at.left > 0;
         at.advance()) {
      unsigned held[8] = {};  // the hardware copies no fewer than 4 bytes by itself
      each_piece(row, at.global(), at.shared, [&](auto which, const char *from, char *to) {
        constexpr int WHICH = decltype(which)::VALUE, BYTES = piece_bytes(WHICH);
        if constexpr (BYTES >= 4) start_copy<BYTES>(to, from);
        if constexpr (BYTES < 4) held[WHICH] = *reinterpret_cast<const Unsigned<BYTES> *>(from);
      });
      each_piece(row, at.global(), at.shared, [&](auto which, const char *, char *to) {
        constexpr int WHICH = decltype(which)::VALUE, BYTES = piece_bytes(WHICH);
        if constexpr (BYTES < 4) *reinterpret_cast<Unsigned<BYTES> *>(to) = held[WHICH];
      });
    }
  }

  __device__ __forceinline__ void store_rows() const {
    const Row row = bytes_of_row(true);
    each_vector(row, [](char *to, const char *from) {
      *reinterpret_cast<uint4 *>(to) = read_vector(from, low_bits(from) & (16 - Operand::GRAIN));
    });
    if (!plane.ragged || (row.begin_mask && row.end_mask)) return;
#pragma unroll 1
    for (Cursor at = cursor(thread, THREADS, tile.first_column * SIZE, 0); at.left > 0;
         at.advance()) {
      each_piece(row, at.global(), at.shared, [](auto which, char *to, const char *from) {
        using Unit = Unsigned<clamp(Operand::GRAIN, 1, 8)>;
        constexpr int UNITS = piece_bytes(decltype(which)::VALUE) / sizeof(Unit);
        Pack<Unit, UNITS> piece = {};
#pragma unroll
        for (int i = 0; i < UNITS; i++) piece.set(i, reinterpret_cast<const Unit *>(from)[i]);
        *reinterpret_cast<decltype(piece) *>(to) = piece;
      });
    }
  }

  // Copies BATCH elements through registers. Unless it is FULL, fewer may be left.
  template <int BATCH, bool FULL>
  __device__ __forceinline__ static void load_batch(Cursor &at) {
    char *const first = at.shared;
    const int left = at.left;
    If<(SIZE < 4), unsigned, Item> held[BATCH];
#pragma unroll
    for (int k = 0; k < BATCH; k++) {
      // NOLINTNEXTLINE(bugprone-signed-char-misuse): the bits above the item's are dropped again
      held[k] = FULL || at.left > 0 ? Operand::read(at.global()) : Item();
      at.advance();
    }
#pragma unroll
    for (int k = 0; k < BATCH; k++) {
      if (FULL || k * at.step < left)
        *reinterpret_cast<Item *>(first + k * at.shared_step) = static_cast<Item>(held[k]);
    }
  }

  __device__ __forceinline__ static void load_elements(Cursor at) {
    if constexpr (Operand::ALIGNED && (SIZE == 4 || SIZE == 8 || SIZE == 16)) {
#pragma unroll 4
      for (; at.left > 0; at.advance()) start_copy<SIZE, true>(at.shared, at.global());
    } else if constexpr (Operand::ALIGNED && SIZE < 4 && Operand::DIMS != DEEP) {
      constexpr int BATCH = 16;
#pragma unroll 1
      while (at.left > (BATCH - 1) * at.step) load_batch<BATCH, true>(at);
#pragma unroll 1
      while (at.left > 0) load_batch<BATCH / 2, false>(at);
    } else {
#pragma unroll 1
      while (at.left > 0) load_batch<1, true>(at);
    }
  }

  __device__ __forceinline__ static void store_elements(Cursor at) {
#pragma unroll 4
    for (; at.left > 0; at.advance())
      Operand::write(at.global(), *reinterpret_cast<const Item *>(at.shared));
  }

  // The block owes a finish_copies() and a barrier before it reads the plane.
  __device__ __forceinline__ void load() const {
    if constexpr (Operand::WAY == DENSE) {
      load_bytes<THREADS, Operand::GRAIN>(corner, view.data + first_row * pitch, rows * pitch,
                                          thread);
    } else if constexpr (Operand::WAY == ROWS && Options::ONE_COLUMN) {
      each_line([&](Cursor line) {
        if (view.rows.step[0] != SIZE) return load_elements(share_of(line));
        load_bytes<32, Operand::GRAIN>(line.shared, line.base, line.left * SIZE, thread % 32);
      });
    } else if constexpr (Operand::WAY == ROWS) {
      load_rows();
    } else {
      each_column([&](auto... place) { load_elements(cursor(place...)); });
    }
  }

  // Fills the plane with what convert(address) makes of the operand's rows from `first`: one for
  // each lane or segment. Row i goes to slot_of(i), unless that is negative.
  template <class Convert, class Slot>
  __device__ __forceinline__ void load_slots(int64_t first, int count, Convert convert,
                                             Slot slot_of) const {
    using Converted = decltype(convert(view.data));
    each_column([&](int start, int down, int64_t in_operand, int in_plane) {
      const char *const from = view.data + in_operand;
      char *const to = corner + in_plane;
      in_batches<4>(
          start, pitch ? count : 1, down,
          [&](int i) { return convert(from + Operand::row_offset(view, first + i)); },
          [&](int i, Converted converted, bool exists) {
            if (const int slot = slot_of(i); exists && slot >= 0)
              *reinterpret_cast<Converted *>(to + slot * pitch) = converted;
          });
    });
  }

  // The block owes a barrier between writing the plane and this.
  __device__ __forceinline__ void store() const {
    if constexpr (Operand::WAY == DENSE) {
      store_bytes<THREADS, Operand::GRAIN>(view.data + first_row * pitch, corner, rows * pitch,
                                           thread);
    } else if constexpr (Operand::WAY == ROWS && Options::ONE_COLUMN) {
      each_line([&](Cursor line) {
        if (view.rows.step[0] != SIZE) return store_elements(share_of(line));
        store_bytes<32, Operand::GRAIN>(line.base, line.shared, line.left * SIZE, thread % 32);
      });
    } else if constexpr (Operand::WAY == ROWS) {
      store_rows();
    } else {
      each_column([&](auto... place) { store_elements(cursor(place...)); });
    }
  }
};

}  // namespace pgc
