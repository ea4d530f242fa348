// The general kernel: scans and reductions of many lanes and of segments, in any layout, that keep
// the operands in order. Work is split by elements, so its speed depends little on the shape or the
// segments.
//
// A block takes a tile of rows by columns into shared memory, and each thread has a run of one
// column. Threads total their rows after the last head, the runs and tiles exchange those totals,
// and each thread then goes through its run again. A scan writes every row. A reduction lists the
// total of each segment, and asks earlier tiles only for the start of the first.
#pragma once

#include "pygpucoll/kernels/tile/exchange.cuh"
#include "pygpucoll/kernels/tile/heads.cuh"

namespace pgc {

template <class Op, class Load, class Store, class Options>
struct tile_scan {
  using Parameters = ParametersOf<TileScan, Load, Store>;
  using Acc = typename Op::Acc;
  using Initial = typename Load::Initial;
  static constexpr int BLOCKS = Options::BLOCKS;
  static constexpr bool REDUCES = Options::REDUCES, ONE_COLUMN = Options::ONE_COLUMN;
  static constexpr bool BY_OFFSETS = Options::HEADS == OFFSETS;
  static constexpr bool NUMBERED = REDUCES || Initial::WAY == BY_SEGMENT;

  const TileScan &job;
  Tile &tile;
  const Bitmap<Options> bitmap = {job, tile};
  const Exchange<Op, Options> exchange = {job, tile};

  // The thread's run: rows `begin` to `end`, in the order of the scan.
  int index = static_cast<int>(threadIdx.x), column = 0, begin = 0, end = 0;
  bool active = true;
  Run<Op, Load, Store, Options::WIDTH, Options::REVERSE> rows = {};

  __device__ __forceinline__ void load_inputs() const {
    const int lanes = lane_of(job, tile, max(tile.rows - 1, 0)) + (tile.rows > 0);
    const auto same = [](int slot) { return slot; };
    repeat<Load::COUNT>([&](auto number) {
      constexpr int I = decltype(number)::VALUE;
      using In = typename Load::template In<I>;
      const Mover<In, Options> mover = {job, tile, job.in[I], job.in_plane[I], tile.in[I]};
      if constexpr (In::BY_ROW) {
        mover.load();
      } else if constexpr (In::WAY == BY_LANE) {
        mover.load_slots(
            tile.first_lane, lanes, [&](const char *from) { return In::item_at(job.in[I], from); },
            same);
      }
    });
    if constexpr (!REDUCES && Initial::WAY == BY_LANE) load_starts(tile.first_lane, lanes, same);
  }

  template <class Slot>
  __device__ __forceinline__ void load_starts(int64_t first, int count, Slot slot_of) const {
    const Mover<Initial, Options> mover = {job, tile, job.initial, job.initial_plane, tile.initial};
    mover.load_slots(
        first, count, [&](const char *from) { return Load::template start<Op>(job.initial, from); },
        slot_of);
  }

  // Fills the planes and the bitmap. Returns the number of its bits, if they are NUMBERED.
  __device__ __forceinline__ int load() const {
    load_inputs();
    bitmap.template mark<NUMBERED>();
    if (REDUCES && !BY_OFFSETS && warp_index() == WARPS - 1) bitmap.find_first_segment();
    int count = 0;
    if constexpr (NUMBERED) {
      if (BY_OFFSETS) __syncthreads();
      count = bitmap.number();
    }
    if constexpr (NUMBERED && !REDUCES) {
      __syncthreads();
      const int begun = !Options::REVERSE && tile.first_segment + tile.segments < job.segments;
      load_starts(tile.first_segment, tile.segments + begun,
                  [&](int i) { return bitmap.rank_of_segment(i); });
    }
    finish_copies();
    __syncthreads();
    return count;
  }

  __device__ __forceinline__ void find_run() {
    if constexpr (!ONE_COLUMN) {
      const Division<int> place = divide(index, job.run_columns);
      index = place.quotient, column = place.remainder;
      active = index < job.runs && column < tile.columns;
    }
    begin = max(index * tile.run_rows, tile.begin);
    end = active ? min((index + 1) * tile.run_rows, tile.end) : 0;
    const auto column_of = [&](int offset, const Plane &plane, int size) {
      return rows.column_of(offset + column * plane.step, ONE_COLUMN ? size : plane.pitch,
                            tile.span);
    };
    repeat<Load::COUNT>([&](auto number) {
      constexpr int I = decltype(number)::VALUE;
      using In = typename Load::template In<I>;
      if constexpr (In::BY_ROW) rows.in[I] = column_of(tile.in[I], job.in_plane[I], In::SIZE);
      if constexpr (In::WAY == CONSTANT) get<I>(rows.items) = In::item_at(job.in[I], nullptr);
    });
    repeat<REDUCES ? 0 : Store::COUNT>([&](auto number) {
      constexpr int I = decltype(number)::VALUE;
      rows.out[I] = column_of(tile.out[I], job.out_plane[I], Store::template Out<I>::SIZE);
    });
  }

  // Counted in the order of memory, from the tile's first.
  __device__ __forceinline__ int tile_row(int row) const {
    return Options::REVERSE ? tile.end - 1 - row : row - tile.begin;
  }

  template <class T>
  __device__ __forceinline__ T in_slot(int offset, const Plane &plane, int slot) const {
    return *shared_at<T>(offset + slot * plane.pitch + column * plane.step);
  }

  // Takes up the inputs that are constant along the lane that holds a row.
  __device__ __forceinline__ void enter_lane(int row) {
    repeat<Load::COUNT>([&](auto number) {
      constexpr int I = decltype(number)::VALUE;
      using In = typename Load::template In<I>;
      if constexpr (In::WAY == BY_LANE)
        get<I>(rows.items) = in_slot<typename In::Item>(tile.in[I], job.in_plane[I],
                                                        lane_of(job, tile, tile_row(row)));
    });
  }

  // What a scan starts from at a head.
  __device__ __forceinline__ Acc start_at(int row) const {
    if constexpr (Initial::WAY == CONSTANT) {
      return Load::template start<Op>(job.initial, nullptr);
    } else {
      return in_slot<Acc>(tile.initial, job.initial_plane,
                          NUMBERED ? bitmap.rank_of(row) : lane_of(job, tile, tile_row(row)));
    }
  }

  __device__ __forceinline__ Acc take(Acc total, int row) const {
    if constexpr (!Op::has(PGC_POSITIONAL)) return rows.take(total, 0);
    return rows.take(total, Load::position_at(job.position, tile.first_row + tile_row(row),
                                              tile.first_column + column));
  }

  // The total of the rows after the run's `last` bit, which later runs go on from.
  __device__ __forceinline__ Segmented<Acc> total_after(int last) {
    Acc total = Op::identity();
    const int first = last < 0 ? begin : last + REDUCES;
    if (first < end) {
      enter_lane(first);
      if (!REDUCES && last >= 0) total = start_at(first);
      rows.template each<false>(first, end, nullptr,
                                [&](int row, bool) { total = take(total, row); });
    }
    return {total, last >= 0};
  }

  __device__ __forceinline__ void scan(Segmented<Acc> mine) {
    Running<Op> running = exchange.prefix(active, index, column, mine);
    if (begin < end) enter_lane(begin);
    rows.template each<true>(begin, end, bitmap.words, [&](int row, bool head) {
      Acc before = running.total();
      if (head) {
        enter_lane(row);
        running.restart(start_at(row));
        before = Load::template if_empty<Op>(job.initial, running.local);
      }
      running.local = take(running.local, row);
      return Options::MODE == EXCLUSIVE ? before : running.total();
    });
    __syncthreads();
    repeat<Store::COUNT>([&](auto number) {
      constexpr int I = decltype(number)::VALUE;
      Mover<typename Store::template Out<I>, Options>{job, tile, job.out[I], job.out_plane[I],
                                                      tile.out[I]}
          .store();
    });
  }

  // Lists the totals of the segments that end in the run, up to its `last` bit. The list holds
  // those of the ranks from `first`, and with BITS it may be too short for them all.
  __device__ __forceinline__ void list_totals(Acc total, int last, int first) {
    constexpr bool LIMITED = Options::HEADS == BITS;
    int place = bitmap.rank_of(begin) - first;
    if (LIMITED && (place >= job.listed || bitmap.rank_of(last) < first)) return;
    Acc *const list = shared_at<Acc>(tile.results) + column;
    enter_lane(begin);
    rows.template each<false>(begin, last + 1, bitmap.words, [&](int row, bool is_last) {
      total = take(total, row);
      if (!is_last) return;
      if (!LIMITED || static_cast<unsigned>(place) < static_cast<unsigned>(job.listed))
        list[place * exchange.columns] = total;
      place++;
      total = Op::identity();
      enter_lane(min(row + 1, last));
    });
  }

  // Writes the results of `count` of the tile's segments, from `first`.
  __device__ __forceinline__ void write_results(int first, int count) const {
    const Acc *const list = shared_at<Acc>(tile.results);
    const int64_t first_segment = tile.first_segment + first;
#pragma unroll 2
    for (int item = static_cast<int>(threadIdx.x); item < count * exchange.columns;
         item += THREADS) {
      const auto [i, across] = ONE_COLUMN ? Division<int>{item, 0} : divide(item, job.run_columns);
      const int64_t segment = first_segment + i, lane = ONE_COLUMN ? 0 : tile.first_column + across;
      if (across >= tile.columns) continue;
      const bool carried = job.carry.in && segment == 0;
      Acc total = carried ? static_cast<const Acc *>(job.carry.in)[lane]
                          : Load::template start<Op>(job.initial, segment, lane);
      if (const int place = BY_OFFSETS ? bitmap.rank_of_segment(i) : i; place < 0) {
        total = Load::template if_empty<Op>(job.initial, total);
      } else {
        Acc own = list[place * exchange.columns + across];
        if (first + place == 0 && job.chained) {
          const Before<Acc> before = exchange.before(across);
          own = Op::combine(Op::combine(before.group, before.tile), own);
        }
        total = carried || job.initial.given ? Op::combine(total, own) : own;
      }
      if (job.carry.out && segment == job.segments - 1)
        static_cast<Acc *>(job.carry.out)[lane] = total;
      Store::template write<Op>(job.out, segment, lane, total);
    }
  }

  // The look-back ends only once the totals are listed, by when it seldom has to wait.
  __device__ __forceinline__ void reduce(Segmented<Acc> mine, int last, int bits) {
    const Segmented<Acc> in_band = exchange.join_runs(active, index, column, mine);
    if (job.chained) exchange.template look_back<true, false>(false);
    const Acc before =
        last < 0
            ? mine.value
            : Op::combine(exchange.before_band(in_band.head, index, column).value, in_band.value);
    // Flags that were counted on the host may have changed since.
    const int count =
        BY_OFFSETS ? tile.segments
                   : static_cast<int>(clamp<int64_t>(job.segments - tile.first_segment, 0, bits));
#pragma unroll 1
    for (int first = 0;; first += job.listed) {
      if (last >= 0) list_totals(before, last, first);
      if (first == 0 && job.chained)
        exchange.template look_back<false, true>(bits > 0 && tile.continues);
      __syncthreads();
      const bool is_last = Options::HEADS != BITS || count - first <= job.listed;
      write_results(first, is_last ? count - first : job.listed);
      if (is_last) return;
      __syncthreads();
    }
  }

  static __device__ __forceinline__ void run(const TileScan &job) {
    tile_scan block = {job, tile_header().tile};
    if (threadIdx.x < 32) locate_tile<Op, Load, Store, Options>(job);
    if (BY_OFFSETS) block.bitmap.clear();
    __syncthreads();
    if (block.tile.refused) return;
    const int bits = block.load();
    block.find_run();
    const int last =
        block.begin < block.end ? block.bitmap.last_between(block.begin, block.end - REDUCES) : -1;
    const Segmented<Acc> mine = block.total_after(last);
    if constexpr (REDUCES) {
      block.reduce(mine, last, bits);
    } else {
      block.scan(mine);
    }
  }
};

}  // namespace pgc
