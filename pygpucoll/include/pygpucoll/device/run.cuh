// One thread's run: some neighbouring rows of one column of a tile in shared memory, where each
// operand has a plane of its own, in its own type.
#pragma once

#include "pygpucoll/device/operands.cuh"

namespace pgc {

// A thread's running total, given the totals of what comes before it at four levels, farthest
// first. If SERIAL it is a + (b + (c + (d + local))), with just those parentheses: the last value
// at any level is then, bit for bit, what the next thread, warp or tile starts from, so a sum never
// steps down between them.
template <class Op, bool SERIAL = Op::has(PGC_SERIAL)>
struct Running {
  using Acc = typename Op::Acc;
  Acc before[4], local;
  int restarted = 0;  // the compiler would pack and unpack a bool

  __device__ Running(Acc a, Acc b, Acc c, Acc d)
      : before{a, b, c, d}, local(SERIAL ? Op::identity() : onto(a, b, c, d)) {}

  static __device__ Acc onto(Acc a, Acc b, Acc c, Acc d) {
    return Op::combine(a, Op::combine(b, Op::combine(c, d)));
  }

  __device__ void restart(Acc start) {
    local = start;
    restarted = 1;
  }

  __device__ Acc total() const {
    if (!SERIAL || restarted) return local;
    return onto(before[0], before[1], before[2], Op::combine(before[3], local));
  }
};

// Where a column's rows lie in shared memory, in the order of the scan.
struct Column {
  int first, pitch;

  template <class T>
  __device__ T &at(int row) const {
    return *shared_at<T>(first + row * pitch);
  }
};

// Reads WIDTH rows at once, from multiples of WIDTH, if they are contiguous.
template <class Op, class Load, class Store, int WIDTH, bool REVERSE>
struct Run {
  using Acc = typename Op::Acc;

  Column in[Load::COUNT], out[Store::COUNT];
  typename Load::Items items;  // of the row in hand; the kernel sets those that are not BY_ROW

  // For a plane of `rows` rows in the order of memory.
  static __device__ Column column_of(int offset, int pitch, int rows) {
    return REVERSE ? Column{offset + (rows - 1) * pitch, -pitch} : Column{offset, pitch};
  }

  __device__ Acc take(Acc total, int64_t position) const {
    return Load::template take<Op>(total, items, position);
  }

  // Calls visit(row, its bit in `bitmap`) for each row, with `items` set. If WRITES, the
  // accumulator that it returns becomes the row's outputs. Without `has_bits`, none is set: then
  // the loop is leaner, and the warp should agree on that.
  template <bool WRITES, class Visit>
  __device__ __forceinline__ void each(int begin, int end, bool has_bits, const unsigned *bitmap,
                                       Visit visit) {
    // Reading several rows before any is written lets their steps overlap.
    constexpr int PACKS = Op::IS_BULKY || WIDTH >= 4 ? 1 : 4 / WIDTH, BATCH = PACKS * WIDTH;
    int row = begin;
    const auto single = [&] {
      batch<1, 1, WRITES>(row, has_bits ? bitmap[row >> 5] >> (row & 31) : 0, visit);
    };
    if constexpr (WIDTH > 1) {
#pragma unroll 1
      for (; row % WIDTH != 0 && row < end; row++) single();
    }
    if (has_bits) {
#pragma unroll 1
      for (; row + BATCH <= end; row += BATCH)
        batch<WIDTH, PACKS, WRITES>(
            row, PACKS > 1 ? bits_from(bitmap, row) : bitmap[row >> 5] >> (row & 31), visit);
    } else {
#pragma unroll 1
      for (; row + BATCH <= end; row += BATCH) batch<WIDTH, PACKS, WRITES>(row, 0, visit);
    }
    if constexpr (BATCH > 1) {
#pragma unroll 1
      for (; row < end; row++) single();
    }
  }

  template <bool WRITES, class Visit>
  __device__ __forceinline__ void each(int begin, int end, Visit visit) {
    each<WRITES>(begin, end, false, nullptr, visit);
  }

  __device__ void write(int row, Acc total) const {
    typename Store::template Packs<1> results = {};
    Store::template pack<Op, 1>(results, 0, total);
    write<1>(row, results);
  }

 private:
  template <class Packed, int SIZE>
  static __device__ Packed &pack_at(const Column &column, int row) {
    return column.at<Packed>(REVERSE ? row + SIZE - 1 : row);
  }

  template <int SIZE>
  __device__ void write(int row, const typename Store::template Packs<SIZE> &results) const {
    repeat<Store::COUNT>([&](auto index) {
      constexpr int I = decltype(index)::VALUE;
      pack_at<Pack<typename Store::template Out<I>::Item, SIZE>, SIZE>(out[I], row) =
          get<I>(results);
    });
  }

  template <int SIZE, int PACKS, bool WRITES, class Visit>
  __device__ __forceinline__ void batch(int first, unsigned bits, Visit &visit) {
    typename Load::template Packs<SIZE> packs[PACKS];
    repeat<Load::COUNT>([&](auto index) {
      constexpr int I = decltype(index)::VALUE;
      using In = typename Load::template In<I>;
      if constexpr (In::BY_ROW) {
#pragma unroll
        for (int k = 0; k < PACKS; k++) {
          get<I>(packs[k]) =
              In::tidy(pack_at<Pack<typename In::Item, SIZE>, SIZE>(in[I], first + k * SIZE));
        }
      }
    });
#pragma unroll
    for (int k = 0; k < PACKS; k++) {
      [[maybe_unused]] typename Store::template Packs<SIZE> results = {};
#pragma unroll
      for (int i = 0; i < SIZE; i++) {
        const int place = REVERSE ? SIZE - 1 - i : i, row = k * SIZE + i;
        repeat<Load::COUNT>([&](auto index) {
          constexpr int I = decltype(index)::VALUE;
          if constexpr (Load::template In<I>::BY_ROW) get<I>(items) = get<I>(packs[k])[place];
        });
        if constexpr (WRITES) {
          Store::template pack<Op, SIZE>(results, place, visit(first + row, bits >> row & 1));
        } else {
          visit(first + row, bits >> row & 1);
        }
      }
      if constexpr (WRITES) write<SIZE>(first + k * SIZE, results);
    }
  }
};

// A scan's first output takes the place of its first input, if they are of one size.
template <class Load, class Store>
constexpr bool SCANS_IN_PLACE = Load::template In<0>::SIZE == Store::template Out<0>::SIZE;

}  // namespace pgc
