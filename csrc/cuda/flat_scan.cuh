// The scan of one contiguous lane.
//
// A block takes a tile into shared memory, where each warp owns a slab of it and each thread some
// neighbouring 16-byte chunks of the slab: an odd number, so that banks do not conflict. It sums
// the tile, looks back for what came before, scans the tile in place and writes it out. Tiles are
// cut from element 0, so the bits do not depend on addresses.
#pragma once

#include "cuda/chunks.cuh"
#include "cuda/look_back.cuh"
#include "cuda/transfer.cuh"

namespace pgc {

struct FlatScan {
  const char *in;
  char *out;
  int64_t size;
  int chunks;          // of output, for each thread
  int prefetch_tiles;  // how far ahead; 0 if all the tiles are under way at once
  bool exclusive, reverse;
  pgc_plan plan;
  Widening widening;
  pgc_bits padding;  // of the input's type
  Source initial;
  pgc_carry carry;
  Chain chain;
};

// Shared memory holds this, then the tile's output, then its input if that is narrower.
constexpr int FLAT_HEADER_BYTES = 256;
template <class Acc>
struct FlatHeader {
  Acc warp_total[WARPS];
  Before<Acc> before;
  unsigned position;
};

// Gives each thread the totals before its group, tile, warp and lane. The whole block calls.
template <class A>
__device__ __forceinline__ Running<A> flat_prefix(const FlatScan &job, const A &op,
                                                  FlatHeader<typename A::Acc> &shared,
                                                  unsigned position, int warp,
                                                  typename A::Acc mine) {
  using Acc = typename A::Acc;
  const unsigned lane = threadIdx.x % 32;
  const Acc before_lane = A::SERIAL ? pygpucoll::warp_serial_exclusive_scan(mine, op.identity(), op)
                                    : pygpucoll::warp_exclusive_scan(mine, op.identity(), op);
  if (lane == 31) shared.warp_total[warp] = op(before_lane, mine);
  __syncthreads();

  // Warp 0 has nothing before it, and folds all the warps for the tile's total.
  Acc folded = op.identity();
#pragma unroll(A::LIGHT ? WARPS : 1)
  for (int i = 0; i < WARPS; i++) {
    if (i < warp || warp == 0) folded = op(folded, shared.warp_total[i]);
  }
  if (warp == 0) {
    Acc start = op.identity();
    if (job.carry.in) {
      start = *static_cast<const Acc *>(job.carry.in);
    } else if (job.initial.given) {
      start = plain_start(op, job.initial, job.initial.data);
    }
    const Before<Acc> before =
        LookBack<A>{job.chain, op, 5, position, 0, true}.run(folded, false, start, true);
    if (lane == 0) shared.before = before;
    if (lane == 0 && job.carry.out && position + 1 == job.chain.positions) {
      *static_cast<Acc *>(job.carry.out) = op(before.group, op(before.tile, folded));
    }
    folded = op.identity();
  }
  __syncthreads();
  return {op, shared.before.group, shared.before.tile, folded, before_lane};
}

template <class A, class In>
__global__ __launch_bounds__(THREADS, flat_blocks(sizeof(typename A::Acc))) void flat_scan(
    const __grid_constant__ FlatScan job) {
  using Acc = typename A::Acc;
  using Raw = typename A::Raw;
  constexpr int V = 16 / sizeof(Raw), IN_SIZE = sizeof(In), OUT_SIZE = sizeof(Raw);
  constexpr bool SHORTCUT = sizeof(Acc) <= 8;
  static_assert(sizeof(FlatHeader<Acc>) <= FLAT_HEADER_BYTES);
  const A op(job.plan);
  auto &shared = *reinterpret_cast<FlatHeader<Acc> *>(shared_memory());
  const int lane = static_cast<int>(threadIdx.x % 32), warp = warp_index();

  // In reverse, the first position, warp and lane take the last tile, slab and chunks.
  const unsigned position = take_ticket(job.chain, shared.position);
  const int direction = job.reverse ? -1 : 1;
  const int slab_size = 32 * job.chunks * V, tile_size = WARPS * slab_size;
  const int64_t tile = job.reverse ? job.chain.positions - 1 - position : position;
  const int slab = job.reverse ? WARPS - 1 - warp : warp;
  const int first_chunk = job.reverse ? (32 - lane) * job.chunks - 1 : lane * job.chunks;
  const int64_t first = tile * tile_size + slab * slab_size;
  const int count = static_cast<int>(clamp<int64_t>(job.size - first, 0, slab_size));
  char *const tile_memory = shared_memory() + FLAT_HEADER_BYTES;
  char *const output = tile_memory + slab * slab_size * OUT_SIZE;
  char *const input = IN_SIZE == OUT_SIZE
                          ? output
                          : tile_memory + tile_size * OUT_SIZE + slab * slab_size * IN_SIZE;

  load_bytes<32, SHORTCUT>(input, job.in + first * IN_SIZE, count * IN_SIZE, lane);
  if (job.prefetch_tiles) {
    prefetch_bytes(job.in, job.size * IN_SIZE,
                   (tile + direction * job.prefetch_tiles) * tile_size * IN_SIZE,
                   tile_size * IN_SIZE);
  }
#pragma unroll 1
  for (int i = count + lane; i < slab_size; i += 32) {
    reinterpret_cast<In *>(input)[i] = from_bits<In>(job.padding);
  }
  finish_copies();
  __syncwarp();

  const auto chunk_at = [&](int index, bool reverse) {
    const Chunk stored = read_chunk<Raw, In>(job.widening, input + index * V * IN_SIZE);
    return clean_chunk(op, reverse_if<OUT_SIZE>(reverse, stored));
  };

  Acc mine = op.identity();
#pragma unroll 1
  for (int k = 0, index = first_chunk; k < job.chunks; k++, index += direction) {
    // Integers have the same total in any order.
    mine = Chunks<A>::fold(op, mine, chunk_at(index, job.reverse && !A::INTEGER));
  }

  Running<A> running = flat_prefix(job, op, shared, position, warp, mine);

  Chunk previous = chunk_ending_in(op.output(running.total(op)));
#pragma unroll 1
  for (int k = 0, index = first_chunk; k < job.chunks; k++, index += direction) {
    const Chunk inclusive = Chunks<A>::scan(op, running, chunk_at(index, job.reverse));
    reinterpret_cast<Chunk *>(output)[index] = reverse_if<OUT_SIZE>(
        job.reverse, shift_in_if<OUT_SIZE>(job.exclusive, previous, inclusive));
    previous = inclusive;
  }
  __syncwarp();

  // The result for no elements is not always the identity: an empty sum is +0.0.
  if (job.exclusive && position == 0 && !job.initial.given && !job.carry.in) {
    const int64_t at = (job.reverse ? job.size - 1 : 0) - first;
    if (lane == 0 && at >= 0 && at < count) {
      reinterpret_cast<Raw *>(output)[at] = from_bits<Raw>(job.plan.empty);
    }
    __syncwarp();
  }
  store_bytes<32, SHORTCUT>(job.out + first * OUT_SIZE, output, count * OUT_SIZE, lane);
}

}  // namespace pgc
