// The reduction of the segments of one contiguous lane.
//
// A block takes a tile into shared memory, with a bit for each row after which a segment ends. Each
// thread has some neighbouring chunks, so the work is the same whatever the segments' lengths. The
// threads exchange the totals since their last ends, scan their chunks in place, and then copy out
// the last value of each segment. No tile waits for another: a second kernel joins the pieces of
// the segments that span tiles.
#pragma once

#include "cuda/segment_tile.cuh"
#include "pygpucoll/block.cuh"

namespace pgc {

// What a tile leaves for the second kernel.
template <class Acc>
struct Pieces {
  Acc first;         // up to the first end, if that is of a segment that began earlier
  Acc open;          // since the last end
  int64_t finishes;  // that segment, or -1
  int64_t restarts;  // 1 if `open` owes nothing to earlier tiles; as wide as Cut::inside
};

// The total since the last end, and the number of ends.
template <class Acc>
struct Tally {
  Acc total;
  int ends;
};

template <class Acc>
struct SegmentHeader {
  pygpucoll::BlockStorage<Tally<Acc>, THREADS> storage;
  Acc first;
};

// A thread's neighbouring chunks.
template <class A>
struct SegmentRun {
  using Acc = typename A::Acc;
  using Items = typename Elementwise<A>::Items;
  static constexpr int V = SegmentTile<A>::V;
  const A &op;
  Chunk *const chunks;
  const int count;
  const uint64_t last_rows;  // a bit for each row that is the last of its segment
  const int closed = bit_width(last_rows);

  __device__ Items read(int k) const { return recast<Items>(clean_chunk(op, chunks[k])); }

  // Takes in the rows after the last end.
  __device__ Acc fold_open(Acc total) const {
#pragma unroll 1
    for (int k = closed / V; k < count; k++) {
      const Items items = read(k);
#pragma unroll
      for (int i = 0; i < V; i++) {
        if (k * V + i >= closed) total = op.step(total, items.item[i]);
      }
    }
    return total;
  }

  // Scans the rows up to the last end, in place. The accumulator at row `kept` is also kept whole.
  __device__ void scan_closed(Acc total, Acc start, int kept, Acc &keep) const {
#pragma unroll 1
    for (int k = 0; k * V < closed; k++) {
      const auto ends = static_cast<unsigned>(last_rows >> k * V);
      Items items = read(k);
#pragma unroll
      for (int i = 0; i < V; i++) {
        total = op.step(total, items.item[i]);
        items.item[i] = op.output(total);
        if (k * V + i == kept) keep = total;
        if (ends >> i & 1) total = start;
      }
      chunks[k] = recast<Chunk>(items);
    }
  }
};

template <class A>
__global__ __launch_bounds__(THREADS, SEGMENT_BLOCKS) void segment_reduce(
    const __grid_constant__ SegmentReduction job) {
  using Acc = typename A::Acc;
  using Raw = typename A::Raw;
  constexpr int V = SegmentTile<A>::V;
  static_assert(sizeof(SegmentHeader<Acc>) <= SEGMENT_HEADER_BYTES);
  const A op(job.plan);
  auto &shared = *reinterpret_cast<SegmentHeader<Acc> *>(shared_memory());
  const SegmentTile<A> tile = {job, cut_at(job, blockIdx.x), cut_at(job, blockIdx.x + 1)};
  if (job.verdict && *job.verdict != PGC_SEGMENTS_GOOD) return;
  tile.load();
  if (job.cuts) prefetch_later_tile(job);

  // An odd number of chunks for each thread keeps banks from conflicting.
  const int run_rows = ((tile.chunks + THREADS - 1) / THREADS | 1) * V;
  const int row = min(tile.thread * run_rows, tile.chunks * V);
  const int rows = clamp(tile.rows - row, 0, run_rows);
  uint64_t last_rows = job.cuts ? 0 : bits_from(job.heads.bits + tile.origin / 32, row + 1);
  if (tile.thread == 0) shared.first = op.identity();
  finish_copies();
  __syncthreads();
  if (job.cuts && tile.segments) {
    tile.mark();
    __syncthreads();
    last_rows = bits_from(tile.bitmap, row + 1);
  }
  last_rows &= (uint64_t{1} << rows) - 1;

  const SegmentRun<A> run = {op, reinterpret_cast<Chunk *>(tile.items + row), (rows + V - 1) / V,
                             last_rows};
  const Acc start = job.initial.given ? op.start(job.initial.constant) : op.identity();
  const auto join = [&](Tally<Acc> earlier, Tally<Acc> later) {
    return Tally<Acc>{later.ends ? later.total : op(earlier.total, later.total),
                      earlier.ends + later.ends};
  };
  const Tally<Acc> entry = {tile.from.inside ? op.identity() : start, 0};
  const bool starts = last_rows || (tile.thread == 0 && !tile.from.inside);
  const Tally<Acc> mine = {run.fold_open(starts ? start : op.identity()), __popcll(last_rows)};
  Tally<Acc> all = {};
  const Tally<Acc> before =
      pygpucoll::block_exclusive_scan(mine, entry, join, shared.storage, &all);
  run.scan_closed(before.total, start, before.ends ? -1 : lowest_bit(last_rows), shared.first);

  if (job.cuts) {
    __syncthreads();
    tile.store_by_offsets(job.initial.given ? op.output(start) : from_bits<Raw>(job.plan.empty));
  } else {
    tile.store_by_heads(last_rows, row, before.ends);
  }
  if (tile.thread == 0 && job.pieces) {
    const bool finishes = tile.from.inside && tile.segments > 0;
    static_cast<Pieces<Acc> *>(job.pieces)[blockIdx.x] = {
        finishes ? shared.first : op.identity(), all.total, finishes ? tile.from.segment : -1,
        finishes || !tile.from.inside};
  }
}

// Overwrites the result of each segment that spans tiles. There is a thread for each tile.
template <class A>
__global__ __launch_bounds__(THREADS) void join_pieces(
    const __grid_constant__ SegmentReduction job) {
  using Acc = typename A::Acc;
  const A op(job.plan);
  const unsigned ticket = take_ticket(job.chain, *reinterpret_cast<unsigned *>(shared_memory()));
  const unsigned position = ticket * WARPS + warp_index(), lane = threadIdx.x % 32;
  if (position >= job.chain.positions || (job.verdict && *job.verdict != PGC_SEGMENTS_GOOD)) return;

  const int64_t tile = int64_t{position} * 32 + lane;
  Pieces<Acc> mine = {op.identity(), op.identity(), -1, false};
  if (tile < job.tiles) mine = static_cast<const Pieces<Acc> *>(job.pieces)[tile];
  const Acc through = pygpucoll::warp_segmented_scan(mine.open, mine.restarts != 0, op);
  const unsigned restarts = __ballot_sync(ALL_LANES, mine.restarts != 0);
  const bool wanted = mine.finishes >= 0 && (restarts & ((1U << lane) - 1)) == 0;
  const Before<Acc> before = LookBack<A>{job.chain, op, 5, position, 0, true}.run(
      pygpucoll::shuffle(through, 31, ALL_LANES), restarts != 0, op.identity(),
      __any_sync(ALL_LANES, wanted));
  const Acc in_warp = pygpucoll::shuffle(through, static_cast<int>(lane) - 1, ALL_LANES);
  if (mine.finishes < 0) return;
  Acc total = lane ? op(in_warp, mine.first) : mine.first;
  if (wanted) total = op(before.group, op(before.tile, total));
  store_plain(job.out + mine.finishes * job.out_stride, op.output(total));
}

}  // namespace pgc
