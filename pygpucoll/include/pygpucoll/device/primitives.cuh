// Every hardware-specific operation that the kernels use beyond CUDA's standard intrinsics.
// The emulator under tests/ replaces this one file.
#pragma once

#include "pygpucoll/common/standard.h"

namespace pgc {

// The block's dynamic shared memory, aligned to 128 bytes. Kernels have no other.
__device__ __forceinline__ char *shared_memory() {
  extern __shared__ __align__(128) char memory[];
  return memory;
}

// Lets the next kernel in the stream start, once every block has called this or ended.
__device__ __forceinline__ void release_next_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

// A kernel may be started before the one ahead of it in the stream has ended, which hides the
// launch. Every thread calls this before it touches memory which that one may use: it waits for
// that kernel and its writes.
__device__ __forceinline__ void follow_earlier_kernel(bool releases_next = true) {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
  if (releases_next) release_next_kernel();
}

// A hint to wait about that long. It orders nothing.
__device__ __forceinline__ void pause_for(unsigned cycles) {
  const long long start = clock64();
  while (static_cast<uint64_t>(clock64() - start) < cycles) __nanosleep(100);
}

// Starts a copy of 4, 8 or 16 aligned bytes from global to shared memory. The bytes are there for
// this thread after its finish_copies(), and for others after a barrier that follows it. Only
// a copy of 16 can bypass L1.
template <int BYTES, bool THROUGH_L1 = (BYTES < 16)>
__device__ __forceinline__ void start_copy(void *to, const void *from) {
#if __CUDA_ARCH__ >= 800
  const auto address = static_cast<unsigned>(__cvta_generic_to_shared(to));
  if constexpr (!THROUGH_L1) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(address), "l"(from) : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global.L2::128B [%0], [%1], %2;" ::"r"(address), "l"(from),
                 "n"(BYTES)
                 : "memory");
  }
#else
  struct alignas(BYTES) Bytes {
    unsigned word[BYTES / 4];
  };
  *static_cast<Bytes *>(to) = *static_cast<const Bytes *>(from);
#endif
}

__device__ __forceinline__ void finish_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

// A hint to bring the line that holds a valid global address into L2.
__device__ __forceinline__ void prefetch(const void *address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

// Reads a word that the kernel has not written, with a hint that its whole 128-byte line is wanted.
// Where warps share lines, that gains 5 points of copy speed.
__device__ __forceinline__ uint32_t load_with_line(const uint32_t *address) {
  uint32_t bits;
  asm volatile("ld.global.L2::128B.b32 %0, [%1];" : "=r"(bits) : "l"(address));
  return bits;
}

__device__ __forceinline__ uint64_t load_with_line(const uint64_t *address) {
  uint64_t bits;
  asm volatile("ld.global.L2::128B.b64 %0, [%1];" : "=l"(bits) : "l"(address));
  return bits;
}

// Relaxed accesses, seen by the whole GPU, to two words aligned to 16 bytes. Each word is atomic;
// the pair is not.
__device__ __forceinline__ void store_pair(uint64_t *to, uint64_t first, uint64_t second) {
  asm volatile("st.relaxed.gpu.global.v2.u64 [%0], {%1, %2};" ::"l"(to), "l"(first), "l"(second)
               : "memory");
}
__device__ __forceinline__ void load_pair(const uint64_t *from, uint64_t &first, uint64_t &second) {
  asm volatile("ld.relaxed.gpu.global.v2.u64 {%0, %1}, [%2];"
               : "=l"(first), "=l"(second)
               : "l"(from)
               : "memory");
}

// Conversions of 16-bit floats that round once, to nearest even.
__device__ __forceinline__ float half_to_float(uint16_t bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}
__device__ __forceinline__ uint16_t to_half(float value) {
  uint16_t bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}

__device__ __forceinline__ uint16_t to_half(double value) {
  uint16_t bits;
  asm("cvt.rn.f16.f64 %0, %1;" : "=h"(bits) : "d"(value));
  return bits;
}

__device__ __forceinline__ uint16_t to_bfloat(float value) {
#if __CUDA_ARCH__ >= 800
  uint16_t bits;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
#else
  const unsigned bits = __float_as_uint(value);
  return value != value ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
#endif
}

__device__ __forceinline__ uint16_t to_bfloat(double value) {
#if __CUDA_ARCH__ >= 900
  uint16_t bits;
  asm("cvt.rn.bf16.f64 %0, %1;" : "=h"(bits) : "d"(value));
  return bits;
#else
  // Rounding to odd on the way keeps the second rounding from being a double rounding.
  const float toward_zero = __double2float_rz(value);
  return to_bfloat(__uint_as_float(__float_as_uint(toward_zero) | (toward_zero != value)));
#endif
}

}  // namespace pgc
