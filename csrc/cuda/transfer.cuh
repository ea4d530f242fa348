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
    // Reading whole words around a chunk needs a margin at both ends.
    const int margin = misfit % 4 ? 4 : 0;
    head = min(head < margin ? head + 16 : head, bytes);
    count = max(bytes - head - margin, 0) / 16;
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

__device__ __forceinline__ uint4 read_unaligned(const char *from, unsigned misfit) {
  const auto *word = reinterpret_cast<const unsigned *>(from - misfit % 4);
  const unsigned shift = misfit % 4 * 8, last = shift ? word[4] : 0;
  return {__funnelshift_r(word[0], word[1], shift), __funnelshift_r(word[1], word[2], shift),
          __funnelshift_r(word[2], word[3], shift), __funnelshift_r(word[3], last, shift)};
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

// The same for any two addresses.
template <int TEAM>
__device__ __forceinline__ void load_bytes(char *to, const char *from, int bytes, int rank) {
  const Split split(to, from, bytes);
  if (split.misfit == 0) return load_aligned_alike<TEAM>(to, from, bytes, rank);
  const int end = split.head + 16 * split.count;
  if (split.misfit % 4 == 0) {
#pragma unroll 1
    for (int at = split.head + 4 * rank; at < end; at += 4 * TEAM) {
      start_copy<4>(to + at, from + at);
    }
  } else {
#pragma unroll 4
    for (int at = split.head + 16 * rank; at < end; at += 16 * TEAM) {
      *reinterpret_cast<uint4 *>(to + at) = read_unaligned(from + at, split.misfit);
    }
  }
  split.copy_ends(to, from, bytes, rank);
}

// The team owes a barrier between writing `from` and this.
template <int TEAM>
__device__ __forceinline__ void store_bytes(char *to, const char *from, int bytes, int rank) {
  const Split split(to, from, bytes);
  const int end = split.head + 16 * split.count;
  const int first = split.first_of<TEAM>(to, rank);
  if (split.misfit == 0) {
#pragma unroll 2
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
