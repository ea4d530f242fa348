// An operand as kernels address it: a matrix whose rows and columns each count through strided
// axes.
#pragma once

#include "cuda/algebra.cuh"
#include "cuda/enqueue.h"
#include "cuda/tuning.h"

namespace pgc {

struct Axis {
  int64_t size, stride;
};

// The fastest axis, and where the slower ones lie in View::slower, fastest first.
struct Axes {
  Axis fastest;
  int first_slower, slower_count;
};

// Where the values of an operand come from.
struct Source {
  char *data;  // null: every element is `constant`, which was cast already
  pgc_bits constant;
  pgc_type type;
  bool given;
  bool plain;  // has the kernel's own type, and is aligned to its size
};

// How a tile moves between an operand and shared memory.
enum class Transfer { BYTES, VECTORS, ELEMENTS };

struct View : Source {
  Transfer transfer;
  // The threads that walk a tile form a grid, `across` columns by `down` rows.
  int across, down;
  bool transposed;  // neighbouring threads take neighbouring rows
  Axes rows, columns;
  Axis slower[PGC_MAX_DIMS];
};

// A 64-bit division is long, so there is one copy of it. Neither operand is negative.
static __device__ __noinline__ int64_t quotient(int64_t dividend, int64_t divisor) {
  return static_cast<int64_t>(static_cast<uint64_t>(dividend) / static_cast<uint64_t>(divisor));
}

static __device__ __noinline__ int64_t offset_through_axes(const View &view, const Axes &axes,
                                                           int64_t index) {
  int64_t offset = 0;
  Axis axis = axes.fastest;
#pragma unroll 1
  for (int i = 0; i < axes.slower_count; i++) {
    const int64_t rest = quotient(index, axis.size);
    offset += (index - rest * axis.size) * axis.stride;
    index = rest;
    axis = view.slower[axes.first_slower + i];
  }
  return offset + index * axis.stride;
}

__device__ __forceinline__ int64_t offset_of(const View &view, const Axes &axes, int64_t index) {
  return axes.slower_count ? offset_through_axes(view, axes, index) : index * axes.fastest.stride;
}

__device__ __forceinline__ char *address_of(const View &view, int64_t row, int64_t column) {
  return view.data + offset_of(view, view.rows, row) + offset_of(view, view.columns, column);
}

// The general accesses, to any type at any address. They are calls so that they are compiled once.
static __device__ __noinline__ pgc_bits cast_bits(pgc_bits bits, pgc_type from, pgc_type to) {
  return pgc_cast(bits, from, to);
}

static __device__ __noinline__ pgc_bits load_bits(const char *address, int size) {
  const bool aligned = (reinterpret_cast<uintptr_t>(address) & (size - 1)) == 0;
  if (aligned && size == 8) return {*reinterpret_cast<const uint64_t *>(address), 0};
  if (aligned && size == 4) return {*reinterpret_cast<const uint32_t *>(address), 0};
  pgc_bits bits = {0, 0};
#pragma unroll 1
  for (int i = size - 1; i >= 0; i--) {
    bits = {bits.low << 8 | static_cast<uint8_t>(address[i]), bits.high << 8 | bits.low >> 56};
  }
  return bits;
}

static __device__ __noinline__ void store_bits(char *address, int size, pgc_bits bits) {
  const bool aligned = (reinterpret_cast<uintptr_t>(address) & (size - 1)) == 0;
  if (aligned && size == 8) {
    *reinterpret_cast<uint64_t *>(address) = bits.low;
  } else if (aligned && size == 4) {
    *reinterpret_cast<uint32_t *>(address) = static_cast<uint32_t>(bits.low);
  } else {
#pragma unroll 1
    for (int i = 0; i < size; i++) {
      address[i] = static_cast<char>(bits.low);
      bits = {bits.low >> 8 | bits.high << 56, bits.high >> 8};
    }
  }
}

__device__ __forceinline__ pgc_bits load_as(const char *address, pgc_type from, pgc_type to) {
  return cast_bits(load_bits(address, pgc_size_of(from)), from, to);
}

static __device__ __noinline__ pgc_bits element_as(const View &view, int64_t row, int64_t column,
                                                   pgc_type type) {
  return view.data ? load_as(address_of(view, row, column), view.type, type) : view.constant;
}

// Writes a result of the plan's type to `out`, whatever type that has.
template <class Raw>
__device__ __forceinline__ void store_result(const Source &out, char *address, Raw result,
                                             pgc_type type) {
  if (out.plain) {
    *reinterpret_cast<Vector<Raw, 1> *>(address) = {{result}};
  } else {
    store_bits(address, pgc_size_of(out.type), cast_bits(to_bits(result), type, out.type));
  }
}

template <class Acc, class Void>
__device__ __forceinline__ Acc *carry_of(Void *carries, int64_t column) {
  using Byte = std::conditional_t<std::is_const_v<Void>, const char, char>;
  return reinterpret_cast<Acc *>(static_cast<Byte *>(carries) + column * PGC_CARRY_BYTES);
}

template <class T>
__host__ __device__ __forceinline__ constexpr T clamp(T value, T least, T most) {
  const T raised = value < least ? least : value;
  return raised > most ? most : raised;
}

}  // namespace pgc
