// The reduction of lanes that are not short, streamed through registers.
//
// A team of threads takes one piece of some neighbouring lanes: `members` threads for each lane,
// which take its elements in turn. That reorders them, which every operator that users can reduce
// with allows. Where lanes have several pieces, another launch reduces the pieces' accumulators.
// The order depends on the shape alone, so the bits repeat.
#pragma once

#include "cuda/chunks.cuh"
#include "cuda/look_back.cuh"
#include "cuda/view.cuh"
#include "pygpucoll/block.cuh"

namespace pgc {

enum class Reading {
  LINES,         // contiguous lanes, in 16-byte vectors
  COLUMNS,       // any other lanes, an element at a time
  ACCUMULATORS,  // what an earlier launch left
};

struct Reduction {
  Reading reading;
  int64_t n, stride;  // of a lane
  int64_t piece_size, columns;
  int teams;  // they count through the rows of `in`, pieces, then strips
  int block_teams;
  Divisor32 pieces, strips, team_columns;
  Divisor32 members;  // with one column, a power of two up to 32, or THREADS
  pgc_plan plan;
  Widening widening;
  pgc_bits padding;  // of the input's type
  pgc_carry carry;
  void *accumulators;  // (rows of `in`, pieces, columns); null in the last launch
  View in, out, initial;
};

template <class A, class In>
struct Reader {
  using Acc = typename A::Acc;
  using Raw = typename A::Raw;
  static constexpr int V = 16 / sizeof(In);
  const A &op;
  const Widening widening;
  const In padding;

  // Elements are summed in small batches first, which keeps float64 sums accurate.
  template <int COUNT>
  __device__ Acc take(Acc acc, const In (&items)[COUNT]) const {
    Acc batch = A::SERIAL ? op.identity() : acc;
#pragma unroll
    for (const In stored : items) {
      const Raw item = widening.apply<Raw>(stored);
      batch = op.step(batch, op.cleans() ? op.clean(item) : item);
    }
    return A::SERIAL ? op(acc, batch) : batch;
  }

  __device__ Acc take(Acc acc, const Chunk &stored) const {
    if constexpr (std::is_same_v<Raw, In>) {
      const Chunk chunk = clean_chunk(op, stored);
      return A::SERIAL ? op(acc, Chunks<A>::fold(op, op.identity(), chunk))
                       : Chunks<A>::fold(op, acc, chunk);
    } else {
      return take(acc, recast<Vector<In, V>>(stored).item);
    }
  }

  // Takes `count` elements that are `step` bytes apart, with a batch of loads in flight.
  template <int BATCH>
  __device__ Acc elements(Acc acc, const char *address, int64_t step, int count) const {
    In items[BATCH];
    const auto next = [&] {
      return load_with_line(reinterpret_cast<const Vector<In, 1> *>(address)).item[0];
    };
    if constexpr (BATCH > 8) {
#pragma unroll 1
      for (; count >= BATCH; count -= BATCH) {
#pragma unroll
        for (int i = 0; i < BATCH; i++, address += step) items[i] = next();
        acc = take(acc, items);
      }
      return elements<8>(acc, address, step, count);
    } else {
#pragma unroll 1
      for (; count > 0; count -= BATCH) {
#pragma unroll
        for (int i = 0; i < BATCH; i++, address += step) items[i] = i < count ? next() : padding;
        acc = take(acc, items);
      }
      return acc;
    }
  }

  // Likewise for vectors. The same elements meet in the same order whether or not they are aligned.
  template <bool ALIGNED>
  __device__ Acc vectors(Acc acc, const char *address, int step, int count) const {
    constexpr int BATCH = A::LIGHT && V <= 4 ? 4 : ALIGNED ? 2 : 1;
#pragma unroll 1
    for (; count > 0; count -= BATCH) {
      Chunk batch[BATCH] = {};
#pragma unroll
      for (int i = 0; i < BATCH; i++, address += step) {
        if (i < count)
          batch[i] = ALIGNED ? *reinterpret_cast<const Chunk *>(address) : gather(address);
      }
#pragma unroll
      for (int i = 0; i < BATCH; i++) {
        if (i < count) acc = take(acc, batch[i]);
      }
    }
    return acc;
  }

  static __device__ Chunk gather(const char *address) {
    Vector<In, V> items;
#pragma unroll
    for (int i = 0; i < V; i++) items.item[i] = reinterpret_cast<const In *>(address)[i];
    return recast<Chunk>(items);
  }
};

// A member's share of a piece of `size` elements: every job.members-th element or vector.
template <class A, class In>
__device__ __forceinline__ typename A::Acc read_share(const Reduction &job, const A &op,
                                                      const char *piece, int size, int member) {
  using Acc = typename A::Acc;
  const Reader<A, In> reader = {op, job.widening, from_bits<In>(job.padding)};
  const int members = job.members.value;
  const auto share_of = [&](int count) {
    return job.members.quotient(count - member + members - 1);
  };
  Acc acc = op.identity();
  if (job.reading == Reading::ACCUMULATORS) {
#pragma unroll(A::LIGHT ? 4 : 1)
    for (int i = member; i < size; i += members)
      acc = op(acc, *reinterpret_cast<const Acc *>(piece + i * job.stride));
    return acc;
  }
  if (job.reading == Reading::LINES) {
    const int vectors = size / reader.V;
    const char *const first = piece + 16 * member;
    acc = sizeof(In) == 16 || reinterpret_cast<uintptr_t>(piece) % 16 == 0
              ? reader.template vectors<true>(acc, first, 16 * members, share_of(vectors))
              : reader.template vectors<false>(acc, first, 16 * members, share_of(vectors));
    piece += int64_t{16} * vectors;
    size %= reader.V;
  }
  constexpr int BATCH = !A::LIGHT ? 4 : sizeof(In) == 4 ? 16 : 8;
  return reader.template elements<BATCH>(acc, piece + member * job.stride, members * job.stride,
                                         share_of(size));
}

// Leaves a lane's total with its first member. The whole block calls.
template <class A>
__device__ __forceinline__ typename A::Acc join_members(const Reduction &job, const A &op,
                                                        typename A::Acc acc, int member) {
  using Acc = typename A::Acc;
  if (job.members.value == THREADS) {
    using Storage = pygpucoll::BlockStorage<Acc, THREADS>;
    return pygpucoll::block_reduce(acc, op, *reinterpret_cast<Storage *>(shared_memory()));
  }
  if (job.team_columns.value == 1)
    return fold_as_tree(acc, job.members.value, job.members.value, op);
  Acc *const mine = reinterpret_cast<Acc *>(shared_memory()) + threadIdx.x;
#pragma unroll 1
  for (int left = job.members.value; left > 1;) {
    const int kept = (left + 1) / 2;
    if (member >= kept && member < left) *mine = acc;
    __syncthreads();
    if (member + kept < left) acc = op(acc, mine[kept * job.team_columns.value]);
    left = kept;
  }
  return acc;
}

template <class A, class In>
__global__ __launch_bounds__(THREADS,
                             REDUCE_BLOCKS) void reduce(const __grid_constant__ Reduction job) {
  using Acc = typename A::Acc;
  const A op(job.plan);
  const auto [slot, column_in_team] = job.team_columns.divide(static_cast<int>(threadIdx.x));
  const auto [team_in_block, rank] = job.members.divide(slot);
  const int team = static_cast<int>(blockIdx.x) * job.block_teams + team_in_block;
  const auto [row_piece, strip] = job.strips.divide(team);
  const auto [row, piece] = job.pieces.divide(row_piece);
  const int64_t first = piece * job.piece_size;
  const int64_t column = int64_t{strip} * job.team_columns.value + column_in_team;
  const bool in_team = team_in_block < job.block_teams;
  const bool active = in_team && team < job.teams && column < job.columns;
  const int member = in_team ? rank : job.members.value;

  Acc acc = op.identity();
  if (active) {
    const int count = static_cast<int>(clamp<int64_t>(job.n - first, 0, job.piece_size));
    acc = read_share<A, In>(job, op, address_of(job.in, row, column) + first * job.stride, count,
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
                          : plain_start(op, job.initial, address_of(job.initial, row, column)),
             acc);
  }
  if (job.carry.out) *carry_of<Acc>(job.carry.out, column) = acc;
  store_plain(address_of(job.out, row, column), op.output(acc));
}

}  // namespace pgc
