// Eight float64 values, in one, two or four of the instruction set's vectors. Kernels group their
// arithmetic by octets, so every instruction set gives the same bits. A set of lanes is a bit mask.
#ifndef PGC_CPU_SIMD_OCTET_H
#define PGC_CPU_SIMD_OCTET_H

#include "cpu/kernels.h"
#include "cpu/tuning.h"

#if defined(__AVX512F__)
#include "cpu/simd/avx512.h"
#elif defined(__AVX2__)
#include "cpu/simd/avx2.h"
#else
#include "cpu/simd/portable.h"
#endif

#define REAL_TYPES(X) X(f16, PGC_F16) X(bf16, PGC_BF16) X(f32, PGC_F32) X(f64, PGC_F64)

enum { PARTS = 8 / LANES, ALL_LANES = 0xff };
typedef struct {
  vector part[PARTS];
} octet;

// Repeats a statement with `p` as each part's number. A loop would take far longer to compile.
#define IN_PART(number, ...) \
  {                          \
    enum { p = (number) };   \
    __VA_ARGS__;             \
  }
#if defined(__AVX512F__)
#define EACH_PART(...) IN_PART(0, __VA_ARGS__)
#elif defined(__AVX2__)
#define EACH_PART(...) IN_PART(0, __VA_ARGS__) IN_PART(1, __VA_ARGS__)
#else
#define EACH_PART(...) \
  IN_PART(0, __VA_ARGS__) IN_PART(1, __VA_ARGS__) IN_PART(2, __VA_ARGS__) IN_PART(3, __VA_ARGS__)
#endif

PGC_INLINE unsigned first_lanes(int64_t count) { return (1U << count) - 1; }
PGC_INLINE unsigned part_of(unsigned lanes, int p) {
  return lanes >> p * LANES & first_lanes(LANES);
}

PGC_INLINE octet splat(double value) {
  octet result;
  EACH_PART(result.part[p] = vector_splat(value));
  return result;
}

PGC_INLINE octet add(octet a, octet b) {
  EACH_PART(a.part[p] += b.part[p]);
  return a;
}

PGC_INLINE octet multiply(octet a, octet b) {
  EACH_PART(a.part[p] *= b.part[p]);
  return a;
}

PGC_INLINE octet choose(unsigned lanes, octet inside, octet outside) {
  EACH_PART(outside.part[p] = vector_choose(part_of(lanes, p), inside.part[p], outside.part[p]));
  return outside;
}

// earlier + x in the given lanes, and x in the others.
PGC_INLINE octet add_in(unsigned lanes, octet earlier, octet x) {
  EACH_PART(x.part[p] = vector_add_in(part_of(lanes, p), earlier.part[p], x.part[p]));
  return x;
}

PGC_INLINE octet magnitude(octet x) {
  EACH_PART(x.part[p] = (vector)((vector_bits)x.part[p] & INT64_MAX));
  return x;
}

PGC_INLINE vector vector_if(vector_bits condition, vector then, vector otherwise) {
  return (vector)(((vector_bits)then & condition) | ((vector_bits)otherwise & ~condition));
}

PGC_INLINE octet if_equal(octet a, octet b, octet then, octet otherwise) {
  EACH_PART(then.part[p] =
                vector_if((vector_bits)(a.part[p] == b.part[p]), then.part[p], otherwise.part[p]));
  return then;
}

PGC_INLINE octet if_less(octet a, octet b, octet then, octet otherwise) {
  EACH_PART(then.part[p] =
                vector_if((vector_bits)(a.part[p] < b.part[p]), then.part[p], otherwise.part[p]));
  return then;
}

PGC_INLINE unsigned less_lanes(octet a, octet b) {
  unsigned lanes = 0;
  EACH_PART(lanes |= vector_less(a.part[p], b.part[p]) << p * LANES);
  return lanes;
}

PGC_INLINE bool all_finite(octet x) {
  return less_lanes(magnitude(x), splat(INFINITY)) == ALL_LANES;
}

PGC_INLINE double first_of(octet x) { return x.part[0][0]; }

// Defines a shuffle. The hexadecimal digits of `order`, from the left, say where each lane comes
// from: 0 to 7 are the lanes of `a`, and 8 to f those of `b`. The compiler finds the instructions.
#define SOURCE(lane) ((unsigned)order >> (28 - 4 * (p * LANES + (lane))) & 15)
#define PICKED(lane) (SOURCE(lane) < 8 ? a : b).part[SOURCE(lane) % 8 / LANES][SOURCE(lane) % LANES]
#define DEFINE_SHUFFLE(name, digits)                         \
  PGC_INLINE octet name(octet a, octet b) {                  \
    enum { order = (int)(digits) };                          \
    octet result;                                            \
    EACH_PART(result.part[p] = (vector){EACH_LANE(PICKED)}); \
    return result;                                           \
  }
DEFINE_SHUFFLE(even_lanes, 0x02468ace)
DEFINE_SHUFFLE(odd_lanes, 0x13579bdf)
DEFINE_SHUFFLE(swap_halves, 0x45670123)
DEFINE_SHUFFLE(swap_pairs, 0x23016745)
DEFINE_SHUFFLE(swap_neighbours, 0x10325476)
DEFINE_SHUFFLE(last_lane, 0x77777777)
DEFINE_SHUFFLE(middles_of_twos, 0x00224466)
DEFINE_SHUFFLE(middles_of_fours, 0x11115555)
DEFINE_SHUFFLE(middle_of_eight, 0x33333333)

PGC_INLINE octet splat_last(octet x) { return last_lane(x, x); }

// Sklansky's scan has three levels, on spans of 2, 4 and 8 lanes. At each, the right half of a span
// takes in the last value of the left half. Unlike other orders, it never makes a sum step down.
PGC_INLINE unsigned right_halves(int span) { return span == 2 ? 0xaa : span == 4 ? 0xcc : 0xf0; }

// That value, in the right halves. The other lanes hold anything.
PGC_INLINE octet from_left_half(octet x, int span) {
  return span == 2   ? middles_of_twos(x, x)
         : span == 4 ? middles_of_fours(x, x)
                     : middle_of_eight(x, x);
}

// Loads `count` elements, from 0 to 8, and touches no others. The remaining lanes hold anything.
PGC_INLINE octet load_some(const char *at, pgc_type type, int64_t count) {
  octet x;
  const int64_t step = LANES * pgc_size_of(type);
  EACH_PART(x.part[p] = vector_load(at + p * step, type, part_of(first_lanes(count), p)));
  return x;
}

PGC_INLINE void store_some(char *at, pgc_type type, octet x, int64_t count) {
  const int64_t step = LANES * pgc_size_of(type);
  EACH_PART(vector_store(at + p * step, type, x.part[p], part_of(first_lanes(count), p)));
}

PGC_INLINE octet load(const char *at, pgc_type type) { return load_some(at, type, 8); }

PGC_INLINE octet load_padded(const char *at, pgc_type type, int64_t count, double padding) {
  return choose(first_lanes(count), load_some(at, type, count), splat(padding));
}

// Results `first` to `first + count` of a row of a reduction's output.
PGC_INLINE void store_results(const pgc_block *b, char *out, int64_t first, pgc_type type, octet x,
                              int64_t count) {
  if (type != PGC_F64 && b->wide_out)
    store_some(out + first * 8, PGC_F64, x, count);
  else
    store_some(out + first * pgc_size_of(type), type, x, count);
}

// Column kernels take a block in bands of rows. Within a band, each octet of columns is walked down
// in registers, so a narrow block does not wait for its accumulators to pass through memory.
PGC_INLINE int64_t band_rows(const pgc_block *b) {
  return pgc_most(PGC_BAND_ROWS, PGC_BAND_ELEMENTS / (uint32_t)b->columns);
}

#endif
