// Moves a range of bytes between global and shared memory, 16 at a time whatever the alignment.
// All TEAM threads of a warp or block call, each with its rank. No byte outside the range is
// touched.
#pragma once

#include "cuda/view.cuh"

namespace pgc {

// A copy as whole 16-byte chunks of its destination, and the bytes left at either end.
struct Split {
  int head, count;
  unsigned misfit;  // of the source, against the destination's grid

  __device__ Split(const char *to, const char *from, int bytes) {
    misfit = (reinterpret_cast<uintptr_t>(from) - reinterpret_cast<uintptr_t>(to)) % 16;
    head = static_cast<int>(-reinterpret_cast<uintptr_t>(to) % 16);
    // A chunk is read as the two aligned ones around it, which must lie within the range.
    const int before = static_cast<int>(misfit), after = -before & 15;
    head = min(head < before ? head + 16 : head, bytes);
    count = max(bytes - head - after, 0) / 16;
  }

  // A rank's first chunk. Ranks are rotated so that each warp moves whole 128-byte lines of
  // `global`.
  template <int TEAM>
  __device__ int first_of(const char *global, int rank) const {
    const auto skew = static_cast<unsigned>(reinterpret_cast<uintptr_t>(global + head) % 128 / 16);
    return head + 16 * static_cast<int>((rank - skew) % TEAM);
  }

  __device__ void copy_ends(char *to, const char *from, int bytes, int rank) const {
    const int tail = head + 16 * count + rank;
    if (rank < head) to[rank] = from[rank];
    if (tail < bytes) to[tail] = from[tail];
  }
};

// Whether a copy needs no Split. That SHORTCUT gains 2% where tiles come in only a few waves, but
// a kernel that has no registers to spare loses up to 10% by it.
__device__ __forceinline__ bool is_whole(const char *global, const char *shared, int bytes) {
  return (reinterpret_cast<uintptr_t>(global) % 128 |
          (reinterpret_cast<uintptr_t>(shared) | bytes) % 16) == 0;
}

__device__ __forceinline__ uint4 read_unaligned(const char *from, unsigned misfit) {
  const auto *const chunk = reinterpret_cast<const uint4 *>(from - misfit);
  const uint4 low = chunk[0], high = chunk[1];
  unsigned word[] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
#pragma unroll
  for (int i = 0; i < 6; i++) word[i] = misfit & 8 ? word[i + 2] : word[i];
#pragma unroll
  for (int i = 0; i < 5; i++) word[i] = misfit & 4 ? word[i + 1] : word[i];
#pragma unroll
  for (int i = 0; i < 4; i++) word[i] = __funnelshift_r(word[i], word[i + 1], misfit * 8);
  return {word[0], word[1], word[2], word[3]};
}

// For two addresses on the same 16-byte grid. The team owes a finish_copies() and a barrier before
// it reads `to`.
template <int TEAM>
__device__ __forceinline__ void load_aligned_alike(char *to, const char *from, int bytes,
                                                   int rank) {
  const Split split(to, to, bytes);
  const int end = split.head + 16 * split.count;
#pragma unroll 1
  for (int at = split.first_of<TEAM>(from, rank); at < end; at += 16 * TEAM)
    start_copy<16>(to + at, from + at);
  split.copy_ends(to, from, bytes, rank);
}

// The same for two addresses on the same 4-byte grid.
template <int TEAM>
__device__ __forceinline__ void load_words(char *to, const char *from, int bytes, int rank) {
  if ((reinterpret_cast<uintptr_t>(from) - reinterpret_cast<uintptr_t>(to)) % 16 == 0)
    return load_aligned_alike<TEAM>(to, from, bytes, rank);
  const Split split(to, to, bytes);
#pragma unroll 1
  for (int at = split.head + 4 * rank; at < split.head + 16 * split.count; at += 4 * TEAM)
    start_copy<4>(to + at, from + at);
  split.copy_ends(to, from, bytes, rank);
}

// The same for any two addresses.
template <int TEAM, bool SHORTCUT>
__device__ __forceinline__ void load_bytes(char *to, const char *from, int bytes, int rank) {
  if (SHORTCUT && is_whole(from, to, bytes)) {
#pragma unroll 1
    for (int at = 16 * rank; at < bytes; at += 16 * TEAM) start_copy<16>(to + at, from + at);
    return;
  }
  const Split split(to, from, bytes);
  if (split.misfit % 4 == 0) return load_words<TEAM>(to, from, bytes, rank);
  const int end = split.head + 16 * split.count;
#pragma unroll 4
  for (int at = split.head + 16 * rank; at < end; at += 16 * TEAM)
    *reinterpret_cast<uint4 *>(to + at) = read_unaligned(from + at, split.misfit);
  split.copy_ends(to, from, bytes, rank);
}

// The team owes a barrier between writing `from` and this.
template <int TEAM, bool SHORTCUT = true>
__device__ __forceinline__ void store_bytes(char *to, const char *from, int bytes, int rank) {
  if (SHORTCUT && is_whole(to, from, bytes)) {
#pragma unroll 2
    for (int at = 16 * rank; at < bytes; at += 16 * TEAM)
      *reinterpret_cast<uint4 *>(to + at) = *reinterpret_cast<const uint4 *>(from + at);
    return;
  }
  const Split split(to, from, bytes);
  const int end = split.head + 16 * split.count;
  const int first = split.first_of<TEAM>(to, rank);
  if (split.misfit == 0) {
#pragma unroll(SHORTCUT ? 1 : 2)
    for (int at = first; at < end; at += 16 * TEAM)
      *reinterpret_cast<uint4 *>(to + at) = *reinterpret_cast<const uint4 *>(from + at);
  } else {
#pragma unroll 1
    for (int at = first; at < end; at += 16 * TEAM)
      *reinterpret_cast<uint4 *>(to + at) = read_unaligned(from + at, split.misfit);
  }
  split.copy_ends(to, from, bytes, rank);
}

// The whole block hints that `bytes` from `first` will be read, as far as they lie within `size`.
__device__ __forceinline__ void prefetch_bytes(const char *data, int64_t size, int64_t first,
                                               int bytes) {
  if (first < 0 || first + bytes > size) return;
#pragma unroll 1
  for (int at = static_cast<int>(threadIdx.x) * 128; at < bytes; at += THREADS * 128) {
    prefetch(data + first + at);
  }
}

}  // namespace pgc
