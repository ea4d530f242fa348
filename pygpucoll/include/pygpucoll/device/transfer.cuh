// Moves a range of bytes between global and shared memory, 16 at a time whatever the alignment.
// All TEAM threads of a warp or block call, each with its rank. No global byte outside the range is
// touched. GRAIN divides both addresses.
#pragma once

#include "pygpucoll/device/basics.cuh"

namespace pgc {

__device__ __forceinline__ unsigned low_bits(const char *address) {
  return static_cast<unsigned>(reinterpret_cast<uintptr_t>(address));
}

// Reads 16 bytes at any address, as the one or two aligned vectors around them.
__device__ __forceinline__ uint4 read_vector(const char *from, unsigned misalignment) {
  const auto *const vector = reinterpret_cast<const uint4 *>(from - misalignment);
  const uint4 low = vector[0];
  if (misalignment == 0) return low;
  const uint4 high = vector[1];
  unsigned word[] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
#pragma unroll
  for (int i = 0; i < 6; i++) word[i] = misalignment & 8 ? word[i + 2] : word[i];
#pragma unroll
  for (int i = 0; i < 5; i++) word[i] = misalignment & 4 ? word[i + 1] : word[i];
#pragma unroll
  for (int i = 0; i < 4; i++) word[i] = __funnelshift_r(word[i], word[i + 1], misalignment * 8);
  return {word[0], word[1], word[2], word[3]};
}

// A copy as the aligned vectors of its destination, from `begin` to `end`, and the bytes that those
// leave at either side.
template <int TEAM, int GRAIN>
struct Split {
  unsigned misalignment;  // of the source of each vector
  int begin, end;

  __device__ Split(const char *to, const char *from, int bytes)
      : misalignment((low_bits(from) - low_bits(to)) & (16 - GRAIN)) {
    // What read_vector reads around a vector must lie within the range.
    const int before = static_cast<int>(misalignment), after = -before & 15;
    begin = static_cast<int>(-low_bits(to) % 16);
    begin = min(begin < before ? begin + 16 : begin, bytes);
    end = begin + (max(bytes - begin - after, 0) & ~15);
  }

  // A rank's first vector. Ranks are rotated so that each warp moves whole 128-byte lines of
  // `global`.
  __device__ int first_of(const char *global, int rank) const {
    return begin + 16 * static_cast<int>((rank - (low_bits(global) + begin) % 128 / 16) % TEAM);
  }

  __device__ void copy_sides(char *to, const char *from, int bytes, int rank) const {
    if (rank < begin) to[rank] = from[rank];
    if (end + rank < bytes) to[end + rank] = from[end + rank];
  }
};

// The team owes a finish_copies() and a barrier before it reads `to`.
template <int TEAM, int GRAIN>
__device__ __forceinline__ void load_bytes(char *to, const char *from, int bytes, int rank) {
  const Split<TEAM, GRAIN> split(to, from, bytes);
  if (split.misalignment == 0) {
#pragma unroll 1
    for (int at = split.first_of(from, rank); at < split.end; at += 16 * TEAM)
      start_copy<16>(to + at, from + at);
  } else if (GRAIN >= 4 || split.misalignment % 4 == 0) {
#pragma unroll 1
    for (int at = split.begin + 4 * rank; at < split.end; at += 4 * TEAM)
      start_copy<4>(to + at, from + at);
  } else {
#pragma unroll 4
    for (int at = split.begin + 16 * rank; at < split.end; at += 16 * TEAM)
      *reinterpret_cast<uint4 *>(to + at) = read_vector(from + at, split.misalignment);
  }
  split.copy_sides(to, from, bytes, rank);
}

// The team owes a barrier between writing `from` and this.
template <int TEAM, int GRAIN>
__device__ __forceinline__ void store_bytes(char *to, const char *from, int bytes, int rank) {
  const Split<TEAM, GRAIN> split(to, from, bytes);
  const int first = split.first_of(to, rank);
  if (split.misalignment == 0) {
#pragma unroll 2
    for (int at = first; at < split.end; at += 16 * TEAM)
      *reinterpret_cast<uint4 *>(to + at) = read_vector(from + at, 0);
  } else {
#pragma unroll 1
    for (int at = first; at < split.end; at += 16 * TEAM)
      *reinterpret_cast<uint4 *>(to + at) = read_vector(from + at, split.misalignment);
  }
  split.copy_sides(to, from, bytes, rank);
}

// The whole block hints that a range of valid bytes will be read.
__device__ __forceinline__ void prefetch_bytes(const char *first, int bytes) {
#pragma unroll 1
  for (int at = static_cast<int>(threadIdx.x) * 128; at < bytes; at += THREADS * 128)
    prefetch(first + at);
}

}  // namespace pgc
