// The reduction of the segments of one contiguous lane, streamed through registers.
//
// Elements and segments are shared out evenly among warps. A warp splits into teams that suit the
// average length in its range, and each team takes a segment; one that is too long for a team is
// left to the whole warp. The warp looks back only for a segment that began before its range.
#pragma once

#include "cuda/boundaries.cuh"
#include "cuda/reduce.cuh"

namespace pgc {

struct SegmentReduction {
  const char *in;
  char *out;
  int64_t out_stride;
  Offsets offsets;
  const Cut *cuts;  // one more than there are positions
  int range;        // the most rows and segments between two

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
  static constexpr int SIZE = sizeof(Raw), TURNS = 8;
  const SegmentReduction &job;
  const A &op;
  const Cut from, to;
  const int rows = static_cast<int>(clamp<int64_t>(to.row - from.row, 0, job.range));
  const int ended = static_cast<int>(clamp<int64_t>(to.segment - from.segment, 0, job.range));
  const int lane = static_cast<int>(threadIdx.x % 32);

  // The row at which a piece starts.
  __device__ int start_of(int piece) const {
    if (piece > ended) return rows;
    return static_cast<int>(
        clamp<int64_t>(job.offsets.stored(from.segment + piece), from.row, from.row + rows) -
        from.row);
  }

  // The total of rows `begin` to `end`, in each lane of a team. The whole warp calls.
  template <int BATCH>
  __device__ Acc team_total(int begin, int end, int log_team) const {
    const int team = 1 << log_team, first = begin + (lane & (team - 1));
    const Acc part =
        Reader<A, Raw>{op, {}, from_bits<Raw>(job.plan.padding)}.template elements<BATCH>(
            A::identity(), job.in + (from.row + first) * SIZE, team * SIZE,
            (end - first + team - 1) >> log_team);
    return fold_as_tree(part, team, team, op);
  }

  // The same, where the whole warp does the long ones.
  __device__ Acc piece_total(int begin, int end, int log_team) const {
    const bool is_long = end - begin > (log_team == 5 ? 0 : 4 * TURNS << log_team);
    Acc total = team_total<TURNS>(begin, is_long ? begin : end, log_team);
    const bool leads = (lane & ((1 << log_team) - 1)) == 0;
#pragma unroll 1
    for (unsigned left = __ballot_sync(ALL_LANES, is_long && leads); left; left &= left - 1) {
      const int leader = __ffs(static_cast<int>(left)) - 1;
      const Acc whole = team_total<64 / SIZE>(__shfl_sync(ALL_LANES, begin, leader),
                                              __shfl_sync(ALL_LANES, end, leader), 5);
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
__global__ __launch_bounds__(THREADS,
                             5) void segment_reduce(const __grid_constant__ SegmentReduction job) {
  using Acc = typename A::Acc;
  const A op(job.plan);
  const unsigned ticket = take_ticket(job.chain, *reinterpret_cast<unsigned *>(shared_memory()));
  const unsigned position = ticket * WARPS + warp_index();
  if (position >= job.chain.positions || (job.verdict && *job.verdict != PGC_SEGMENTS_GOOD)) return;

  const Range<A> range = {job, op, job.cuts[position], job.cuts[position + 1]};
  const int ended = __shfl_sync(ALL_LANES, range.ended, 0);
  const int turns = range.rows / (ended + 1) / range.TURNS;
  const int log_team = __shfl_sync(ALL_LANES, min(32 - __clz(max(turns - 1, 0)), 5), 0);
  const int teams = 32 >> log_team, team = range.lane >> log_team;
  const bool leads = team << log_team == range.lane;
  const bool continues = ended > 0 && range.from.inside;

  Acc first_total = A::identity(), total = A::identity();
  int begin = range.start_of(team), end = range.start_of(team + 1);
#pragma unroll 1
  for (int first = 0; first <= ended; first += teams) {
    // The next offsets are on their way while these pieces are read.
    const int piece = first + team, next_begin = range.start_of(piece + teams),
              next_end = range.start_of(piece + teams + 1);
    total = range.piece_total(begin, end, log_team);
    if (piece == 0 && continues) {
      first_total = total;
    } else if (leads && piece < ended) {
      range.store(piece, total, end <= begin);
    }
    begin = next_begin;
    end = next_end;
  }

  const Acc open = pygpucoll::shuffle(total, ended << log_team & 31, ALL_LANES);
  const Before<Acc> before = LookBack<A>{job.chain, op, 5, position, 0, true}.run(
      open, ended > 0, A::identity(), __any_sync(ALL_LANES, continues));
  if (continues && range.lane == 0)
    range.store(0, op(before.group, op(before.tile, first_total)), false);
}

}  // namespace pgc
