// The reduction of the segments of one contiguous lane.
//
// Elements and segments are shared out evenly among warps. Long segments stream through the whole
// warp's registers. Where they are short on average, the warp takes its range into shared memory
// and splits into teams that each take a segment, leaving only the long ones to the whole warp. A
// warp looks back only for a segment that began before its range.
#pragma once

#include "cuda/boundaries.cuh"
#include "cuda/reduce.cuh"
#include "cuda/transfer.cuh"

namespace pgc {

// A slab holds a range's elements, on their own 16-byte grid, and four bytes for each segment.
constexpr int SLAB_MARGIN = 32;

struct SegmentReduction {
  const char *in;
  char *out;
  int64_t out_stride;
  Offsets offsets;
  const Cut *cuts;  // one more than there are positions
  int range;        // the most rows and segments between two
  int slab_bytes;   // of shared memory for each warp, after the ticket's 16; or 0
  const uint64_t *verdict;
  pgc_plan plan;
  Source initial;  // a constant, if it is given
  Chain chain;
};

// A warp's range. Its pieces are the segments that end in it, and then what is left open.
template <class A>
struct Range {
  using Acc = typename A::Acc;
  using Raw = typename A::Raw;
  static constexpr int SIZE = sizeof(Raw);
  const SegmentReduction &job;
  const A &op;
  const Cut from, to;
  const int rows = static_cast<int>(clamp<int64_t>(to.row - from.row, 0, job.range));
  const int ended =
      static_cast<int>(clamp<int64_t>(to.segment - from.segment, 0, job.range + 2 - rows));
  const int lane = static_cast<int>(threadIdx.x % 32);
  // In global memory, or in the slab. Of an offset only the low four bytes are read.
  int start_bytes = job.offsets.wide ? 8 : 4;
  const char *starts = static_cast<const char *>(job.offsets.data) + from.segment * start_bytes;
  int slab = 0;  // where the elements are in shared memory

  __device__ void stage(int memory) {
    const char *const data = job.in + from.row * SIZE;
    slab = memory + static_cast<int>(reinterpret_cast<uintptr_t>(data) % 16);
    char *const items = shared_memory() + slab, *const lows = items + rows * SIZE;
    load_aligned_alike<32>(items, data, rows * SIZE, lane);
#pragma unroll 1
    for (int i = lane; i <= ended; i += 32) start_copy<4>(lows + 4 * i, starts + i * start_bytes);
    finish_copies();
    __syncwarp();
    starts = lows;
    start_bytes = 4;
    if (!op.cleans()) return;
#pragma unroll 1
    for (int i = lane; i < rows; i += 32)
      reinterpret_cast<Raw *>(items)[i] = op.clean(reinterpret_cast<Raw *>(items)[i]);
    __syncwarp();
  }

  // The row at which a piece starts.
  __device__ int start_of(int piece) const {
    if (piece == 0 || piece > ended) return piece ? rows : 0;
    const unsigned low = *reinterpret_cast<const unsigned *>(starts + piece * start_bytes);
    return static_cast<int>(
        min(low - static_cast<unsigned>(from.row), static_cast<unsigned>(rows)));
  }

  // A lane's share of rows `begin` to `end` of the slab, as one of a team.
  __device__ Acc staged_share(int begin, int end, int log_team) const {
    constexpr int BATCH = 4;
    const int first = begin + (lane & ((1 << log_team) - 1)), step = SIZE << log_team;
    const int count = (end - first + (1 << log_team) - 1) >> log_team;
    // Segments of one even length start on the same banks, so teams go in different orders.
    const int order = (lane >> log_team) & ((count & -count) - 1);
    const char *const items = shared_memory() + slab + first * SIZE;
    Acc total = op.identity();
#pragma unroll 1
    for (int i = 0; i < count; i += BATCH) {
      Raw item[BATCH];
#pragma unroll
      for (int k = 0; k < BATCH; k++) {
        item[k] = i + k < count ? *reinterpret_cast<const Raw *>(items + ((i + k) ^ order) * step)
                                : from_bits<Raw>(job.plan.padding);
      }
#pragma unroll
      for (const Raw next : item) total = op.step(total, next);
    }
    return total;
  }

  // The total of those rows, in every lane.
  __device__ Acc warp_total(int begin, int end) const {
    const Reader<A, Raw> reader = {op, {}, from_bits<Raw>(job.plan.padding)};
    const Acc share = slab ? staged_share(begin, end, 5)
                           : reader.template elements<64 / SIZE>(
                                 op.identity(), job.in + (from.row + begin + lane) * SIZE,
                                 32 * SIZE, (end - begin - lane + 31) / 32);
    return pygpucoll::warp_reduce(share, op);
  }

  // In each team's first lane, the total of its piece. The whole warp does those above `longest`.
  __device__ Acc piece_total(int begin, int end, int log_team, int longest) const {
    const bool is_long = end - begin > longest, leads = (lane & ((1 << log_team) - 1)) == 0;
    Acc total = staged_share(begin, is_long ? begin : end, log_team);
    if (log_team) total = fold_as_tree(total, 1 << log_team, 1 << log_team, op);
#pragma unroll 1
    for (unsigned left = __ballot_sync(ALL_LANES, is_long && leads); left; left &= left - 1) {
      const int leader = __ffs(static_cast<int>(left)) - 1;
      const Acc whole =
          warp_total(__shfl_sync(ALL_LANES, begin, leader), __shfl_sync(ALL_LANES, end, leader));
      if (lane == leader) total = whole;
    }
    return total;
  }

  __device__ void store(int piece, Acc total, bool empty) const {
    if (job.initial.given) total = op(op.start(job.initial.constant), total);
    store_plain(job.out + (from.segment + piece) * job.out_stride,
                empty && !job.initial.given ? from_bits<Raw>(job.plan.empty) : op.output(total));
  }
};

template <class A>
__global__ __launch_bounds__(THREADS, SEGMENT_BLOCKS) void segment_reduce(
    const __grid_constant__ SegmentReduction job) {
  using Acc = typename A::Acc;
  const A op(job.plan);
  const unsigned ticket = take_ticket(job.chain, *reinterpret_cast<unsigned *>(shared_memory()));
  const int warp = warp_index();
  const unsigned position = ticket * WARPS + warp;
  if (position >= job.chain.positions || (job.verdict && *job.verdict != PGC_SEGMENTS_GOOD)) return;

  Range<A> range = {job, op, job.cuts[position], job.cuts[position + 1]};
  const int ended = __shfl_sync(ALL_LANES, range.ended, 0);
  int log_team = 0, longest = 0;
  if (job.slab_bytes) {
    range.stage(16 + warp * job.slab_bytes);
    log_team = max(__clz(ended) - 27, 0);
    longest = __shfl_sync(ALL_LANES, 2 * range.rows / (ended + 1) + 16, 0);
  }
  const int team = range.lane >> log_team;
  const bool leads = team << log_team == range.lane, continues = ended > 0 && range.from.inside;

  Acc first_total = op.identity(), total = op.identity();
#pragma unroll 1
  for (int first = 0; first <= ended; first += 32 >> log_team) {
    const int piece = first + team, begin = range.start_of(piece), end = range.start_of(piece + 1);
    total = range.piece_total(begin, end, log_team, longest);
    if (piece == 0 && continues) {
      first_total = total;
    } else if (leads && piece < ended) {
      range.store(piece, total, end <= begin);
    }
  }

  const Acc open = pygpucoll::shuffle(total, ended << log_team & 31, ALL_LANES);
  const Before<Acc> before = LookBack<A>{job.chain, op, 5, position, 0, true}.run(
      open, ended > 0, op.identity(), __any_sync(ALL_LANES, continues));
  if (continues && range.lane == 0)
    range.store(0, op(before.group, op(before.tile, first_total)), false);
}

}  // namespace pgc
