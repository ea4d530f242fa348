// One algebra for the common operators on integers of one width, which picks its operator at run
// time. Kernels with instructions to spare use it, and so are compiled once a width rather than
// five times.
#pragma once

#include "cuda/algebra.cuh"

namespace pgc {

// ADD and the rest are the algebras of that width. Bytes also serve bool.
template <pgc_algebra ADD, pgc_algebra MUL, pgc_algebra MAX, pgc_algebra EOR>
struct AnyInteger : Algebra<MAX> {
  using Acc = typename Algebra<MAX>::Acc;
  using Raw = typename Algebra<MAX>::Raw;
  using Narrower = NarrowerInputs<MUL>;
  const pgc_algebra id;
  const bool boolean;

  __device__ explicit AnyInteger(const pgc_plan &plan)
      : Algebra<MAX>(plan),
        id(plan.algebra == PGC_ALGEBRA_eor_b8 ? EOR : plan.algebra),
        boolean(sizeof(Raw) == 1 && plan.type == PGC_BOOL) {}

  __device__ Acc identity() const { return id == MUL; }

  // Masks pick the operator, which is quicker than branching. `or` is (a ^ b) | a.
  __device__ Acc operator()(Acc a, Acc b) const {
    const auto only = [](bool wanted, uint64_t value) {
      return static_cast<Acc>(value) & -static_cast<Acc>(wanted);
    };
    const bool bitwise = id != ADD && id != MUL && id != MAX;
    const Acc arithmetic = a * (id == MUL ? b : 1) + only(id == ADD, b);
    return id == MAX ? static_cast<Acc>(pgc_max_combine(a, b))
                     : (arithmetic ^ only(bitwise, b)) | only(bitwise && id != EOR, a);
  }

  __device__ Acc lift(Raw raw) const {
    return static_cast<Acc>(this->decode(boolean ? raw != 0 : raw));
  }
  __device__ Acc start(pgc_bits bits) const { return lift(static_cast<Raw>(bits.low)); }
  __device__ Acc step(Acc acc, Raw raw) const { return (*this)(acc, lift(raw)); }
};

#define PGC_ANY_INTEGER(E) \
  AnyInteger<PGC_ALGEBRA_add_##E, PGC_ALGEBRA_mul_##E, PGC_ALGEBRA_max_##E, PGC_ALGEBRA_eor_##E>

// Sums and maxima of 4 and 8 bytes are common, and gain up to 35 points by kernels of their own.
template <class A>
constexpr bool is_any_integer() {
  const char *const monoid = A::R::MONOID, *const element = A::R::ELEMENT;
  const bool common = same_name(monoid, "add") || same_name(monoid, "max");
  return (element[0] == 'u' || same_name(element, "b8")) &&
         ((common && sizeof(typename A::Raw) < 4) || same_name(monoid, "mul") ||
          same_name(monoid, "ior") || same_name(monoid, "eor"));
}

}  // namespace pgc
