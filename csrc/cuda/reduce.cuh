// The reduction of lanes that are not short, streamed through registers.
//
// A team of threads takes one piece of some neighbouring lanes: `members` threads for each lane,
// which take its elements in turn. That reorders them, which every operator that users can reduce
// with allows. Where lanes have several pieces, another launch reduces the pieces' accumulators.
// The order depends on the shape alone, so the bits repeat.
#pragma once

#include "cuda/enqueue.h"
#include "cuda/look_back.cuh"
#include "cuda/view.cuh"
#include "pygpucoll/block.cuh"

namespace pgc {

enum class Reading {
  LINES,    // contiguous lanes, in 16-byte vectors; members is a power of two to 32, or THREADS
  COLUMNS,  // any other lanes, an element at a time
  ACCUMULATORS,  // what an earlier launch left
};

struct Reduction {
  Reading reading;
  int64_t n, stride;  // of a lane
  int64_t piece_size, columns;
  unsigned teams, pieces, strips;  // teams count through rows of `in`, pieces, then strips
  int members, team_columns, block_teams;
  pgc_plan plan;
  Widening widening;
  pgc_carry carry;
  void *accumulators;  // (rows of `in`, pieces, columns); null in the last launch
  View in, out, initial;
};

template <class A, class In>
struct Reader {
  using Acc = typename A::Acc;
  using Raw = typename A::Raw;
  static constexpr int V = 16 / sizeof(In);
  const Reduction &job;
  const A op;

  // Elements are summed in small batches first, which keeps float64 sums accurate.
  template <int COUNT>
  __device__ Acc take(Acc acc, const In (&items)[COUNT]) const {
    Acc batch = A::SERIAL ? A::identity() : acc;
#pragma unroll
    for (const In stored : items) {
      const Raw item = job.widening.apply<Raw>(stored);
      batch = op.step(batch, op.cleans() ? op.clean(item) : item);
    }
    return A::SERIAL ? op(acc, batch) : batch;
  }

  // Takes the elements at `member`, and every `members` after it, that lie below `count`.
  template <int BATCH>
  __device__ Acc elements(Acc acc, const char *first, int count, int member) const {
    const int64_t step = job.members * job.stride;
    const char *address = first + member * job.stride;
#pragma unroll 1
    for (; member + (BATCH - 1) * job.members < count; member += BATCH * job.members) {
      In items[BATCH];
#pragma unroll
      for (In &item : items) {
        item = reinterpret_cast<const Vector<In, 1> *>(address)->item[0];
        address += step;
      }
      acc = take(acc, items);
    }
    if constexpr (BATCH > 1) acc = elements<(BATCH + 3) / 4>(acc, first, count, member);
    return acc;
  }

  // Likewise for whole vectors.
  template <int BATCH, bool ALIGNED>
  __device__ Acc vectors(Acc acc, const char *first, int count, int member) const {
#pragma unroll 1
    for (; member + (BATCH - 1) * job.members < count; member += BATCH * job.members) {
      Vector<In, V> batch[BATCH];
#pragma unroll
      for (int i = 0; i < BATCH; i++) {
        const In *const address =
            reinterpret_cast<const In *>(first) + (member + i * job.members) * V;
        if constexpr (ALIGNED) {
          batch[i] = *reinterpret_cast<const Vector<In, V> *>(address);
        } else {
#pragma unroll
          for (int k = 0; k < V; k++) batch[i].item[k] = address[k];
        }
      }
#pragma unroll
      for (const auto &vector : batch) acc = take(acc, vector.item);
    }
    if constexpr (BATCH > 1) acc = vectors<1, false>(acc, first, count, member);
    return acc;
  }

  // The same elements meet in the same order whether or not the line is aligned.
  __device__ Acc piece(const char *first, int count, int member) const {
    Acc acc = A::identity();
    if (job.reading == Reading::ACCUMULATORS) {
#pragma unroll(A::LIGHT ? 4 : 1)
      for (int i = member; i < count; i += job.members) {
        acc = op(acc, *reinterpret_cast<const Acc *>(first + i * job.stride));
      }
      return acc;
    }
    if (job.reading == Reading::LINES) {
      constexpr int BATCH = A::LIGHT && V <= 8 ? 4 : 2;
      acc = reinterpret_cast<uintptr_t>(first) % 16 == 0
                ? vectors<BATCH, true>(acc, first, count / V, member)
                : vectors<(A::LIGHT && V <= 4 ? 2 : 1), false>(acc, first, count / V, member);
      first += count / V * 16;
      count %= V;
    }
    return elements<A::LIGHT ? 8 : 4>(acc, first, count, member);
  }
};

// Leaves a lane's total with its first member. The whole block calls.
template <class A>
__device__ __forceinline__ typename A::Acc join_members(const Reduction &job, const A &op,
                                                        typename A::Acc acc, int member) {
  using Acc = typename A::Acc;
  if (job.team_columns == 1 && job.members == THREADS) {
    using Storage = pygpucoll::BlockStorage<Acc, THREADS>;
    return pygpucoll::block_reduce(acc, op, *reinterpret_cast<Storage *>(shared_memory()));
  }
  if (job.reading == Reading::LINES) {
    return fold_lanes<false>(acc, job.members, job.members, A::identity(), op);
  }
  Acc *const mine = reinterpret_cast<Acc *>(shared_memory()) + threadIdx.x;
#pragma unroll 1
  for (int left = job.members; left > 1;) {
    const int kept = (left + 1) / 2;
    if (member >= kept && member < left) *mine = acc;
    __syncthreads();
    if (member + kept < left) acc = op(acc, mine[kept * job.team_columns]);
    left = kept;
  }
  return acc;
}

template <class A, class In>
__global__ __launch_bounds__(THREADS,
                             A::LIGHT ? 6 : 4) void reduce(const __grid_constant__ Reduction job) {
  using Acc = typename A::Acc;
  const A op(job.plan);
  const unsigned slot = threadIdx.x / job.team_columns, team_in_block = slot / job.members;
  const unsigned team = blockIdx.x * job.block_teams + team_in_block;
  const unsigned row_piece = team / job.strips, row = row_piece / job.pieces;
  const int64_t first = (row_piece - row * job.pieces) * job.piece_size;
  const int64_t column = int64_t{team - row_piece * job.strips} * job.team_columns +
                         (threadIdx.x - slot * job.team_columns);
  const bool in_team = team_in_block < static_cast<unsigned>(job.block_teams);
  const bool active = in_team && team < job.teams && column < job.columns;
  const int member = in_team ? static_cast<int>(slot - team_in_block * job.members) : job.members;

  Acc acc = A::identity();
  if (active) {
    const int count = static_cast<int>(clamp<int64_t>(job.n - first, 0, job.piece_size));
    acc = Reader<A, In>{job, op}.piece(address_of(job.in, row, column) + first * job.stride, count,
                                       member);
  }
  acc = join_members(job, op, acc, member);
  if (!active || member != 0) return;

  if (job.accumulators) {
    static_cast<Acc *>(job.accumulators)[row_piece * job.columns + column] = acc;
    return;
  }
  if (job.carry.in || job.initial.given) {
    acc = op(job.carry.in ? *carry_of<const Acc>(job.carry.in, column)
                          : op.start(element_as(job.initial, row, column, job.plan.start_type)),
             acc);
  }
  if (job.carry.out) *carry_of<Acc>(job.carry.out, column) = acc;
  store_result(job.out, address_of(job.out, row, column), op.output(acc), job.plan.type);
}

}  // namespace pgc
