// How a tile learns the total of the tiles before it, in one pass and with the same bits every run.
//
// Tiles form groups of `width`. A tile publishes its total, and combines those of the earlier tiles
// of its group. The last tile of a group publishes the group's total, and later its prefix: the
// total of everything up to there. Each tile finds the nearest prefix and folds the later groups'
// totals onto it in order. Whichever prefix it finds, the operations are those of one serial pass
// over the groups, so timing cannot change a bit.
//
// Positions come from an atomic ticket and tiles wait only on earlier ones, so none waits on a
// block that has not started. There is no time limit: a shared GPU can stall for long.
#pragma once

#include "cuda/algebra.cuh"
#include "pygpucoll/warp.cuh"

namespace pgc {

using pygpucoll::Segmented;
constexpr unsigned ALL_LANES = 0xffffffff;

// Zeroed scratch memory. It is absent if there is only one position.
struct Chain {
  unsigned *ticket;
  uint64_t *tiles, *groups;  // descriptors
  int64_t pitch;             // in words, from one position or group to the next
  unsigned positions;
  int log_width;  // at most 5
};

// A descriptor is 64-bit words that each hold a status and 32 bits of the value, and counts only if
// the statuses agree. So it needs no fence, and no atomicity beyond a word.
enum Status : unsigned { EMPTY, TOTAL, PREFIX, HAS_HEAD = 4 };
__host__ __device__ constexpr int descriptor_words(int accumulator_bytes) {
  return (accumulator_bytes + 7) / 8 * 2;
}

template <class Acc>
__device__ __forceinline__ void publish(uint64_t *descriptor, Acc value, uint64_t status) {
  unsigned part[descriptor_words(sizeof value)] = {};
  memcpy(part, &value, sizeof value);
#pragma unroll
  for (int i = 0; i < descriptor_words(sizeof value); i += 2) {
    store_pair(descriptor + i, status << 32 | part[i], status << 32 | part[i + 1]);
  }
}

template <class Acc>
__device__ __forceinline__ unsigned peek(const uint64_t *descriptor, Acc &value) {
  constexpr int WORDS = descriptor_words(sizeof(Acc));
  uint64_t word[WORDS];
  unsigned part[WORDS], disagreement = 0;
#pragma unroll
  for (int i = 0; i < WORDS; i += 2) load_pair(descriptor + i, word[i], word[i + 1]);
#pragma unroll
  for (int i = 0; i < WORDS; i++) {
    part[i] = static_cast<unsigned>(word[i]);
    disagreement |= (word[i] ^ word[0]) >> 32;
  }
  memcpy(&value, part, sizeof value);
  return disagreement ? 0 : static_cast<unsigned>(word[0] >> 32);
}

template <class Acc>
__device__ __forceinline__ void publish(uint64_t *descriptor, Segmented<Acc> item,
                                        uint64_t status) {
  publish(descriptor, item.value, item.head ? status | HAS_HEAD : status);
}

template <class Acc>
__device__ __forceinline__ unsigned peek(const uint64_t *descriptor, Segmented<Acc> &item) {
  const unsigned status = peek(descriptor, item.value);
  item.head = (status & HAS_HEAD) != 0;
  return status & ~HAS_HEAD;
}

// The total before a tile, as two levels that are yet to be combined.
template <class T>
struct Before {
  T group, tile;
};

// The total of the first `count` of every `width` lanes, in all of them.
template <bool SERIAL, class T, class Op>
__device__ __forceinline__ T fold_lanes(T value, int count, int width, T identity, Op op) {
  if constexpr (SERIAL) {
    T total = identity;
#pragma unroll 8
    for (int i = 0; i < count; i++)
      total = op(total, pygpucoll::shuffle(value, i, ALL_LANES, width));
    return total;
  } else {
    const int rank = static_cast<int>(threadIdx.x) & (width - 1);
#pragma unroll 1
    for (int distance = 1; distance < count; distance *= 2) {
      const T later = pygpucoll::shuffle(value, rank + distance, ALL_LANES, width);
      if (rank + distance < count) value = op(value, later);
    }
    return count ? pygpucoll::shuffle(value, 0, ALL_LANES, width) : identity;
  }
}

// A whole warp calls, and serves a column with every `width` lanes. `offset` is the column's, in
// words. Lanes with no column of their own repeat another's, with `publishes` false.
template <bool SERIAL, class T, class Op>
__device__ __forceinline__ Before<T> look_back(const Chain &chain, int log_width, unsigned position,
                                               int64_t offset, bool publishes, T total, T start,
                                               T identity, Op op) {
  const int width = 1 << log_width, lane = static_cast<int>(threadIdx.x % 32);
  const int rank = lane & (width - 1), place = static_cast<int>(position) & (width - 1);
  const int64_t group = position >> log_width, watched = group - width + rank;
  const auto tile_at = [&](int64_t index) { return chain.tiles + index * chain.pitch + offset; };
  const auto group_at = [&](int64_t index) { return chain.groups + index * chain.pitch + offset; };
  publishes = publishes && rank == 0 && position + 1 < chain.positions;
  const bool closes_group = place == width - 1;

  if (publishes && !closes_group) publish(tile_at(position), total, TOTAL);
  T far = start, near = identity;
  unsigned status = watched < 0 ? unsigned{PREFIX} : peek(group_at(watched), far);
  for (bool waiting = rank < place; __any_sync(ALL_LANES, waiting);) {
    if (waiting) waiting = peek(tile_at(position - place + rank), near) == EMPTY;
  }
  Before<T> before;
  before.tile = fold_lanes<SERIAL>(near, place, width, identity, op);
  const T group_total = op(before.tile, total);
  if (publishes && closes_group && width > 1) publish(group_at(group), group_total, TOTAL);

  const auto lanes_with = [&](unsigned wanted) {
    return __ballot_sync(ALL_LANES, status == wanted) >> (lane - rank) & ALL_LANES >> (32 - width);
  };
  unsigned prefixes = lanes_with(PREFIX);
  while (__any_sync(ALL_LANES, prefixes <= lanes_with(EMPTY))) {
    if (status != PREFIX) status = peek(group_at(watched), far);
    prefixes = lanes_with(PREFIX);
  }
  int next = 31 - __clz(static_cast<int>(prefixes));
  before.group = pygpucoll::shuffle(far, next, ALL_LANES, width);
#pragma unroll 1
  while (__any_sync(ALL_LANES, ++next < width)) {
    const T later = pygpucoll::shuffle(far, next, ALL_LANES, width);
    if (next < width) before.group = op(before.group, later);
  }
  if (publishes && closes_group) publish(group_at(group), op(before.group, group_total), PREFIX);
  return before;
}

// The whole block calls. `slot` is shared memory that is put to no other use.
__device__ __forceinline__ unsigned take_ticket(const Chain &chain, unsigned &slot) {
  if (!chain.ticket) return blockIdx.x;
  if (threadIdx.x == 0) slot = atomicAdd(chain.ticket, 1U);
  __syncthreads();
  return slot;
}

}  // namespace pgc
