// 64 consecutive block scans of bytes held in registers, with thread 0 working between them.
#pragma once

#include <pygpucoll/block.cuh>

constexpr int SCANS = 64;

struct AddBytes {
  __device__ unsigned char operator()(unsigned char earlier, unsigned char later) const {
    return earlier + later;
  }
};

template <int THREADS>
using ByteStorage = pygpucoll::BlockStorage<unsigned char, THREADS>;

// Scans each of a thread's 64 bytes across the block, in place. The whole block calls.
// After each scan, thread 0 mixes the total into a checksum, which it returns.
//
// With one storage for each scan, the other threads run ahead while thread 0 works. With a single
// storage, a barrier must keep them from overwriting totals that a slower thread has yet to read.
template <int THREADS, int STORAGES>
__device__ __forceinline__ unsigned scan_bytes(unsigned char (&bytes)[SCANS],
                                               ByteStorage<THREADS> (&storage)[STORAGES]) {
  unsigned checksum = 0;
#pragma unroll
  for (int i = 0; i < SCANS; i++) {
    unsigned char total;
    bytes[i] = pygpucoll::block_inclusive_scan(bytes[i], AddBytes{}, storage[i % STORAGES], &total);
    if (threadIdx.x == 0) checksum = checksum * 31 + total;
    if (STORAGES == 1) __syncthreads();
  }
  return checksum;
}

// A block takes 64 rows of THREADS bytes into registers, scans them, and writes them out.
template <int THREADS, class Scan>
__device__ __forceinline__ void scan_rows(const unsigned char *in, unsigned char *out,
                                          unsigned *checksums, Scan scan) {
  const size_t first = size_t{blockIdx.x} * SCANS * THREADS + threadIdx.x;
  unsigned char bytes[SCANS];
#pragma unroll
  for (size_t i = 0; i < SCANS; i++) bytes[i] = in[first + i * THREADS];
  const unsigned checksum = scan(bytes);
#pragma unroll
  for (size_t i = 0; i < SCANS; i++) out[first + i * THREADS] = bytes[i];
  if (threadIdx.x == 0) checksums[blockIdx.x] = checksum;
}
