// The kernels of each algebra. The kernels_*.cu files instantiate them, in groups that compile in
// parallel.
#pragma once

#include "cuda/any_integer.cuh"
#include "cuda/flat_scan.cuh"
#include "cuda/reduce.cuh"
#include "cuda/segment_reduce.cuh"
#include "cuda/short_lanes.cuh"
#include "cuda/tile_scan.cuh"

namespace pgc {

// The kernels that read one type of input as it is.
struct DirectKernels {
  void (*flat_scan)(FlatScan);
  void (*reduce)(Reduction);
};

// The kernels that are not short of instructions, and that integer operators therefore share.
struct GeneralKernels {
  void (*tile_scan)(TileScan);
  // Null for narrow elements and wide accumulators, which leave these jobs to the tiled scan.
  void (*short_lanes)(ShortLanes);
  void (*segment_reduce)(SegmentReduction);
  void (*join_pieces)(SegmentReduction);
};

struct Kernels {
  int accumulator_bytes;
  GeneralKernels general;
  DirectKernels same_type;
  DirectKernels widening[3];  // from inputs of 1, 2 and 4 bytes; null where there are none
};

template <class A>
GeneralKernels general_kernels() {
  if constexpr (sizeof(typename A::Raw) >= 4 && sizeof(typename A::Acc) <= 8) {
    return {tile_scan<A>, short_lanes<A>, segment_reduce<A>, join_pieces<A>};
  } else {
    return {tile_scan<A>, nullptr, nullptr, nullptr};
  }
}

GeneralKernels any_integer_kernels(int size);

template <class A, class In>
DirectKernels direct_kernels() {
  return {flat_scan<A, In>, reduce<A, In>};
}

template <class A, class... In>
void add_widening_kernels(Kernels &kernels, Types<In...> /*narrower*/) {
  ((kernels.widening[sizeof(In) / 2] = direct_kernels<A, In>()), ...);
}

template <pgc_algebra ID>
Kernels instantiate() {
  using A = Algebra<ID>;
  Kernels kernels = {sizeof(typename A::Acc), {}, {}, {}};
  if constexpr (is_any_integer<A>()) {
    kernels.general = any_integer_kernels(sizeof(typename A::Raw));
  } else {
    kernels.general = general_kernels<A>();
  }
  if constexpr (!A::RECURRENT) kernels.same_type = direct_kernels<A, typename A::Raw>();
  add_widening_kernels<A>(kernels, typename A::Narrower{});
  return kernels;
}

#define PGC_DECLARE_KERNELS(M, E) Kernels kernels_##M##_##E();
#define PGC_DEFINE_KERNELS(M, E) \
  Kernels kernels_##M##_##E() { return instantiate<PGC_ALGEBRA_##M##_##E>(); }
PGC_ALGEBRAS(PGC_DECLARE_KERNELS)

}  // namespace pgc
