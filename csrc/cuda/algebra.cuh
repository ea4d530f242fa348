// The operator table as types: Algebra<ID> is all that a kernel knows of its operator and elements.
#pragma once

#include <type_traits>

#include "core/table.h"
#include "cuda/primitives.cuh"

namespace pgc {

__host__ __device__ constexpr bool same_name(const char *a, const char *b) {
  return *a == *b && (*a == 0 || same_name(a + 1, b + 1));
}

template <pgc_algebra ID>
struct Row;

#define PGC_DEFINE_ROW(M, E)                                                                       \
  template <>                                                                                      \
  struct Row<PGC_ALGEBRA_##M##_##E> {                                                              \
    static constexpr const char *MONOID = #M, *ELEMENT = #E;                                       \
    using Raw = pgc_##E##_raw;                                                                     \
    using Acc = pgc_##M##_acc;                                                                     \
    static __device__ Acc identity() { return pgc_##M##_identity(); }                              \
    static __device__ Acc combine(Acc a, Acc b) { return pgc_##M##_combine(a, b); }                \
    static __device__ auto lower(Acc acc) { return pgc_##M##_lower(acc); }                         \
    using Value = decltype(pgc_##M##_lower(Acc()));                                                \
    static __device__ Acc lift(Value value) { return pgc_##M##_lift(value); }                      \
    static __device__ Raw clean(Raw raw, pgc_mode mode) { return pgc_##E##_clean(raw, mode); }     \
    static __device__ Value decode(Raw raw, pgc_mode mode) { return pgc_##E##_decode(raw, mode); } \
    static __device__ Raw encode(Value value, pgc_mode mode) {                                     \
      return pgc_##E##_encode(value, mode);                                                        \
    }                                                                                              \
    static __device__ Value start(pgc_bits bits, pgc_mode mode) {                                  \
      return pgc_##E##_start(bits, mode);                                                          \
    }                                                                                              \
  };
PGC_ALGEBRAS(PGC_DEFINE_ROW)

template <class T>
__device__ __forceinline__ T from_bits(pgc_bits bits) {
  T value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

template <class T>
__device__ __forceinline__ pgc_bits to_bits(T value) {
  pgc_bits bits = {0, 0};
  memcpy(&bits, &value, sizeof value);
  return bits;
}

template <class... T>
struct Types {};

// The narrower inputs that an algebra's kernels widen themselves. See Widening.
template <pgc_algebra ID>
struct NarrowerInputs : Types<> {};
template <>
struct NarrowerInputs<PGC_ALGEBRA_add_u64> : Types<uint8_t, uint16_t, uint32_t> {};
template <>
struct NarrowerInputs<PGC_ALGEBRA_mul_u64> : Types<uint8_t, uint16_t, uint32_t> {};
template <>
struct NarrowerInputs<PGC_ALGEBRA_fadd_f32> : Types<uint16_t> {};
template <>
struct NarrowerInputs<PGC_ALGEBRA_fadd_f64> : Types<float> {};

template <pgc_algebra ID>
struct Algebra {
  using R = Row<ID>;
  using Raw = typename R::Raw;
  using Value = typename R::Value;
  using Narrower = NarrowerInputs<ID>;
  static constexpr bool INTEGER = std::is_integral_v<Value>;
  using Acc = std::conditional_t<INTEGER && sizeof(Raw) < 8, uint32_t, typename R::Acc>;

  // Nothing is accumulated in a wider type, so `initial` has the elements' own.
  static constexpr bool EXACT = INTEGER || same_name(R::MONOID, "cmax");
  // Must be folded strictly from left to right at every level, or sums could step down.
  static constexpr bool SERIAL = same_name(R::MONOID, "fadd");
  static constexpr bool RECURRENT =
      same_name(R::MONOID, "affine") || same_name(R::MONOID, "caffine");
  static constexpr bool PRODUCT = same_name(R::MONOID, "fmul");
  static constexpr bool NARROW_PRODUCT = PRODUCT && sizeof(Raw) < 8;
  // A step is a few instructions, so loops over elements are worth unrolling.
  static constexpr bool LIGHT = sizeof(Acc) <= 8 || PRODUCT || same_name(R::MONOID, "affine");
  // A step is so long that a call costs little, and one copy of it shortens the build.
  static constexpr bool LONG = same_name(R::MONOID, "lse");
  static constexpr bool HALF = same_name(R::ELEMENT, "f16");
  static constexpr bool BFLOAT = same_name(R::ELEMENT, "bf16");
  static constexpr bool NARROW_LOGSUMEXP = LONG && sizeof(Raw) < 8;
  static constexpr bool NEVER_FLIPS =
      same_name(R::MONOID, "add") || same_name(R::MONOID, "mul") || same_name(R::MONOID, "eor");

  pgc_mode mode;

  __device__ explicit Algebra(const pgc_plan &plan) : mode(plan.mode) {
    if (NEVER_FLIPS) mode.flip = 0;
  }

  static __device__ Acc identity() { return static_cast<Acc>(R::identity()); }

  __device__ Acc operator()(Acc earlier, Acc later) const {
    if constexpr (LONG) {
      return combine_by_call(earlier, later);
    } else {
      return static_cast<Acc>(R::combine(earlier, later));
    }
  }

  static __device__ __noinline__ Acc combine_by_call(Acc earlier, Acc later) {
    return static_cast<Acc>(R::combine(earlier, later));
  }
  static __device__ __noinline__ Value lower_by_call(Acc acc) { return R::lower(acc); }

  __device__ bool cleans() const { return !INTEGER && mode.ignore_nan; }

  __device__ Raw clean(Raw raw) const {
    if constexpr (HALF) {
      return (raw & 0x7fff) > 0x7c00 ? double_to_half(mode.neutral) : raw;
    } else if constexpr (BFLOAT) {
      return (raw & 0x7fff) > 0x7f80 ? double_to_bfloat(mode.neutral) : raw;
    } else {
      return R::clean(raw, mode);
    }
  }

  __device__ Value decode(Raw raw) const {
    if constexpr (HALF) {
      return half_to_float(raw);
    } else {
      return R::decode(raw, mode);
    }
  }

  __device__ Raw encode(Value value) const {
    if constexpr (HALF) {
      return double_to_half(value);
    } else if constexpr (BFLOAT) {
      return double_to_bfloat(value);
    } else {
      return R::encode(value, mode);
    }
  }

  // An `initial`, from its bits as the plan's start_type.
  __device__ Acc start(pgc_bits bits) const {
    return static_cast<Acc>(R::lift(R::start(bits, mode)));
  }

  // Takes in one more element.
  __device__ Acc step(Acc acc, Raw raw) const {
    if constexpr (NARROW_LOGSUMEXP) {
      // A thread's few steps can use float32 exponentials; totals are combined in float64.
      const double x = decode(raw);
      const double small = expf(x == acc.top ? 0 : -fabsf(static_cast<float>(x - acc.top)));
      return x > acc.top ? Acc{x, (1 + acc.rest) * small} : Acc{acc.top, acc.rest + small};
    } else if constexpr (NARROW_PRODUCT) {
      return (*this)(acc, {decode(raw), 0});  // near enough to one that it needs no scale
    } else {
      return (*this)(acc, static_cast<Acc>(R::lift(decode(raw))));
    }
  }

  // One step of a recurrence. Unlike a block's product of decays, one decay has not overflowed.
  __device__ Acc step(Acc acc, Raw x, Value decay) const {
    if constexpr (std::is_same_v<Value, double>) {
      const double offset = decode(x);
      return decay == 0 ? Acc{0, offset} : Acc{acc.decay * decay, fma(decay, acc.offset, offset)};
    } else {
      const Value offset = decode(x);
      const auto multiply_add = [&](Value z, Value add) {
        return Value{fma(decay.re, z.re, fma(-decay.im, z.im, add.re)),
                     fma(decay.re, z.im, fma(decay.im, z.re, add.im))};
      };
      return pgc_is_zero(decay)
                 ? Acc{decay, offset}
                 : Acc{multiply_add(acc.decay, {0, 0}), multiply_add(acc.offset, offset)};
    }
  }

  __device__ Raw output(Acc acc) const {
    if constexpr (NARROW_LOGSUMEXP) {
      return encode(acc.top + log1pf(static_cast<float>(acc.rest)));
    } else {
      return encode(LONG ? lower_by_call(acc) : R::lower(acc));
    }
  }
};

// A thread's running total, given the totals of what comes before it at four levels, farthest
// first. A sum is a + (b + (c + (d + local))), with just those parentheses: the last value of any
// piece is then, bit for bit, what the next piece starts from, so the sum never steps down between
// them.
template <class A>
struct Running {
  using Acc = typename A::Acc;
  Acc before[4], local;

  __device__ Running(const A &op, Acc a, Acc b, Acc c, Acc d)
      : before{a, b, c, d}, local(A::SERIAL ? op.identity() : op(a, op(b, op(c, d)))) {}

  __device__ Acc total(const A &op) const {
    return A::SERIAL ? op(before[0], op(before[1], op(before[2], op(before[3], local)))) : local;
  }
};

// COUNT neighbouring elements that move in one instruction.
template <class T, int COUNT>
struct alignas(sizeof(T) * COUNT) Vector {
  T item[COUNT];
};

// Widens an input that is narrower than the result, in registers.
struct Widening {
  uint32_t sign;     // the sign bit of a signed integer
  uint32_t largest;  // 1 for bool
  bool bfloat;

  template <class Raw, class In>
  __device__ Raw apply(In value) const {
    if constexpr (std::is_same_v<Raw, In> || !std::is_integral_v<In>) {
      return value;
    } else if constexpr (std::is_same_v<Raw, float>) {
      return bfloat ? pgc_bfloat_to_float(value) : half_to_float(value);
    } else {
      const uint32_t bits = sizeof(In) == 1 && value > largest ? largest : value;
      return static_cast<Raw>(bits ^ sign) - sign;
    }
  }
};

}  // namespace pgc
