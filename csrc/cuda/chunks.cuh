// Sums and scans a chunk: 16 bytes of neighbouring elements, held as four words.
//
// Any algebra can go an element at a time. Two kinds would then run short of instructions before
// memory does, and have a shortcut: integers of one or two bytes, and products of narrow floats.
#pragma once

#include <float.h>

#include "cuda/algebra.cuh"

namespace pgc {

using Chunk = Vector<unsigned, 4>;

template <class To, class From>
__device__ __forceinline__ To recast(From value) {
  return from_bits<To>(to_bits(value));
}

template <int SIZE>
__device__ __forceinline__ Chunk reverse_if(bool reverse, Chunk chunk) {
  const unsigned selector = !reverse ? 0x3210 : SIZE == 1 ? 0x4567 : SIZE == 2 ? 0x5476 : 0x7654;
  Chunk result = chunk;
  if constexpr (SIZE < 16) {
#pragma unroll
    for (int i = 0; i < 4; i++) {
      result.item[i] = __byte_perm(chunk.item[i], chunk.item[SIZE == 8 ? i ^ 2 : 3 - i], selector);
    }
  }
  return result;
}

template <class A>
struct Elementwise {
  using Acc = typename A::Acc;
  using Raw = typename A::Raw;
  using Items = Vector<Raw, 16 / sizeof(Raw)>;

  static __device__ Acc fold(const A &op, Acc acc, Chunk chunk) {
    const auto items = recast<Items>(chunk);
#pragma unroll
    for (const Raw item : items.item) acc = op.step(acc, item);
    return acc;
  }

  // The inclusive outputs.
  static __device__ Chunk scan(const A &op, Running<A> &running, Chunk chunk) {
    auto items = recast<Items>(chunk);
#pragma unroll
    for (Raw &item : items.item) {
      running.local = op.step(running.local, item);
      item = op.output(running.total(op));
    }
    return recast<Chunk>(items);
  }
};

// Decodes and encodes whole words. An element is then one shift away from its accumulator, and the
// bits that come with it do no harm: they lie below it for max, and above it for the others.
template <class A>
struct PackedIntegers {
  using Raw = typename A::Raw;
  static constexpr int BITS = 8 * sizeof(Raw), COUNT = 32 / BITS;
  static constexpr int RAISE = same_name(A::R::MONOID, "max") ? 32 - BITS : 0;
  static constexpr unsigned ONES = BITS == 8 ? 0x01010101 : 0x00010001, TOPS = ONES << (BITS - 1);
  static constexpr unsigned INFINITE = same_name(A::R::ELEMENT, "ordered_f16")    ? 0x7c00
                                       : same_name(A::R::ELEMENT, "ordered_bf16") ? 0x7f80
                                                                                  : 0;

  // All ones in each element whose top bit is set.
  static __device__ unsigned spread(unsigned word) { return ((word & TOPS) >> 15) * 0xffff; }
  static __device__ unsigned flip(const A &op) { return static_cast<Raw>(op.mode.flip) * ONES; }

  static __device__ unsigned decode(const A &op, unsigned word) {
    if constexpr (same_name(A::R::ELEMENT, "b8")) {
      return (((((word & ~TOPS) + ~TOPS) | word) >> 7) & ONES) ^ flip(op);
    } else if constexpr (INFINITE != 0) {
      const unsigned nans = spread((word & ~TOPS) + (0x7fff - INFINITE) * ONES);
      const unsigned keys = word ^ (spread(word) | TOPS) ^ flip(op);
      return (keys & ~nans) | (nans & (op.mode.ignore_nan ? 0 : ~0U));
    } else {
      return word ^ flip(op);
    }
  }

  static __device__ unsigned encode(const A &op, unsigned word) {
    word ^= flip(op);
    return INFINITE ? word ^ (spread(~word) | TOPS) : word;
  }

  static __device__ unsigned element(unsigned word, int i) {
    return RAISE ? word << (RAISE - BITS * i) : word >> BITS * i;
  }

  static __device__ unsigned fold(const A &op, unsigned acc, Chunk chunk) {
    acc <<= RAISE;
#pragma unroll
    for (const unsigned stored : chunk.item) {
      const unsigned word = decode(op, stored);
#pragma unroll
      for (int i = 0; i < COUNT; i++) acc = op(acc, element(word, i));
    }
    return acc >> RAISE;
  }

  static __device__ Chunk scan(const A &op, Running<A> &running, Chunk chunk) {
    constexpr unsigned HALVES = BITS == 8 || !RAISE ? 0x5410 : 0x7632, BYTES = RAISE ? 0x73 : 0x40;
    unsigned acc = running.local << RAISE;
#pragma unroll
    for (unsigned &stored : chunk.item) {
      const unsigned word = decode(op, stored);
      unsigned total[COUNT];
#pragma unroll
      for (int i = 0; i < COUNT; i++) total[i] = acc = op(acc, element(word, i));
      if constexpr (COUNT == 4) {
        total[0] = __byte_perm(total[0], total[1], BYTES);
        total[1] = __byte_perm(total[2], total[3], BYTES);
      }
      stored = encode(op, __byte_perm(total[0], total[1], HALVES));
    }
    running.local = acc >> RAISE;
    return chunk;
  }
};

// A few narrow floats cannot overflow a plain float64 product, so the scale is kept once a batch.
template <class A>
struct NarrowProducts {
  using Acc = typename A::Acc;
  using Raw = typename A::Raw;
  static constexpr int COUNT = 16 / sizeof(Raw);
  // Eight float16 values stay within 2^-192 to 2^128, and four of the others within 2^-596 to
  // 2^512.
  static constexpr int BATCH = A::HALF ? 8 : 4;

  static __device__ Acc fold(const A &op, Acc acc, Chunk chunk) {
    const auto items = recast<Vector<Raw, COUNT>>(chunk);
#pragma unroll
    for (int first = 0; first < COUNT; first += BATCH) {
      double product = 1;
#pragma unroll
      for (int i = first; i < first + BATCH; i++) product *= op.decode(items.item[i]);
      acc = op(acc, lift(product));
    }
    return acc;
  }

  static __device__ Chunk scan(const A &op, Running<A> &running, Chunk chunk) {
    auto items = recast<Vector<Raw, COUNT>>(chunk);
#pragma unroll
    for (int first = 0; first < COUNT; first += BATCH) {
      const double before = within_range(running.local);
      double product = 1;
#pragma unroll
      for (int i = first; i < first + BATCH; i++) {
        product *= op.decode(items.item[i]);
        items.item[i] = op.encode(before * product);
      }
      running.local = op(running.local, lift(product));
    }
    return recast<Chunk>(items);
  }

  // A batch of 16-bit floats is near enough to one that it needs no scale of its own.
  static __device__ Acc lift(double product) {
    return sizeof(Raw) == 2 ? Acc{product, 0} : pgc_fmul_lift(product);
  }

  // The product so far. Where float64 cannot hold it, a stand-in that is as far out of the result's
  // range, but finite, so that a zero still wins.
  static __device__ double within_range(Acc acc) {
    const double value = pgc_fmul_lower(acc);
    return fabs(value) == INFINITY && fabs(acc.scaled) != INFINITY ? copysign(DBL_MAX, value)
                                                                   : value;
  }
};

template <class A>
using Chunks =
    std::conditional_t<A::INTEGER && sizeof(typename A::Raw) < 4, PackedIntegers<A>,
                       std::conditional_t<A::NARROW_PRODUCT, NarrowProducts<A>, Elementwise<A>>>;

// Reads the input for one chunk of results.
template <class Raw, class In>
__device__ __forceinline__ Chunk read_chunk(const Widening &widening, const char *from) {
  if constexpr (std::is_same_v<Raw, In>) {
    return *reinterpret_cast<const Chunk *>(from);
  } else {
    constexpr int COUNT = 16 / sizeof(Raw);
    const auto narrow = *reinterpret_cast<const Vector<In, COUNT> *>(from);
    Vector<Raw, COUNT> items;
#pragma unroll
    for (int i = 0; i < COUNT; i++) items.item[i] = widening.apply<Raw>(narrow.item[i]);
    return recast<Chunk>(items);
  }
}

template <class A>
__device__ __forceinline__ Chunk clean_chunk(const A &op, Chunk chunk) {
  if (!op.cleans()) return chunk;
  auto items = recast<typename Elementwise<A>::Items>(chunk);
#pragma unroll
  for (auto &item : items.item) item = op.clean(item);
  return recast<Chunk>(items);
}

// Moves the elements up by one, taking in the last one of the chunk before.
template <int SIZE>
__device__ __forceinline__ Chunk shift_in_if(bool shift, Chunk before, Chunk chunk) {
  constexpr int WORDS = (SIZE + 3) / 4;
  const unsigned selector = !shift ? 0x3210 : SIZE == 1 ? 0x2107 : SIZE == 2 ? 0x1076 : 0x7654;
  Chunk result;
#pragma unroll
  for (int i = 0; i < 4; i++) {
    const unsigned earlier = i < WORDS ? before.item[4 - WORDS + i] : chunk.item[i - WORDS];
    result.item[i] = __byte_perm(chunk.item[i], earlier, selector);
  }
  return result;
}

// A chunk whose last element is `item`.
template <class Raw>
__device__ __forceinline__ Chunk chunk_ending_in(Raw item) {
  Vector<Raw, 16 / sizeof(Raw)> items = {};
  items.item[16 / sizeof(Raw) - 1] = item;
  return recast<Chunk>(items);
}

}  // namespace pgc
