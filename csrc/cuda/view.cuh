// An operand as kernels address it: a matrix whose rows and columns each count through strided
// axes.
#pragma once

#include "cuda/algebra.cuh"
#include "cuda/divisor.cuh"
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
  Divisor64 period;  // the fastest axis's size, if there are slower ones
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
  Divisor32 neighbours;  // `down` if transposed, else `across`
  bool transposed;       // neighbouring threads take neighbouring rows
  Axes rows, columns;
  Axis slower[PGC_MAX_DIMS];
};

static __device__ __noinline__ int64_t offset_through_axes(const View &view, const Axes &axes,
                                                           int64_t index) {
  const auto parts = axes.period.divide(index);
  const Axis *axis = view.slower + axes.first_slower;
  int64_t offset = parts.remainder * axes.fastest.stride;
  auto rest = static_cast<uint64_t>(parts.quotient);
#pragma unroll 1
  for (int i = 1; i < axes.slower_count; i++, axis++) {
    const uint64_t slower = rest / axis->size;
    offset += static_cast<int64_t>(rest - slower * axis->size) * axis->stride;
    rest = slower;
  }
  return offset + static_cast<int64_t>(rest) * axis->stride;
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

// An `initial` that needs no conversion, at `address` unless it is a constant.
template <class A>
__device__ __forceinline__ typename A::Acc plain_start(const A &op, const Source &initial,
                                                       const char *address) {
  using Stored = std::conditional_t<A::EXACT, typename A::Raw, typename A::Value>;
  return op.start(initial.data ? to_bits(*reinterpret_cast<const Stored *>(address))
                               : initial.constant);
}

template <class Raw>
__device__ __forceinline__ void store_plain(char *address, Raw result) {
  *reinterpret_cast<Vector<Raw, 1> *>(address) = {{result}};
}

// Writes a result of the plan's `type` to `out`, whatever type and alignment that has.
template <class Raw>
__device__ __forceinline__ void store_converted(const Source &out, char *address, Raw result,
                                                pgc_type type) {
  store_bits(address, pgc_size_of(out.type), cast_bits(to_bits(result), type, out.type));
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
