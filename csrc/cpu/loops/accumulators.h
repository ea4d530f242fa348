// The loops that make, join and lower whole rows of accumulators.
#ifndef PGC_CPU_LOOPS_ACCUMULATORS_H
#define PGC_CPU_LOOPS_ACCUMULATORS_H

#include "cpu/loops/elements.h"

LOOP void clear_all(void *acc, int64_t count) {
  for (int64_t i = 0; i < count; i++) ((accumulator *)acc)[i] = identity();
}

LOOP void empty_all(void *acc, int64_t count) {
  for (int64_t i = 0; i < count; i++) ((accumulator *)acc)[opaque(i)] = OP_EMPTY();
}

LOOP void start_all(void *acc, const char *initial, const uint8_t *skips, int64_t count) {
  INDEPENDENT
  for (int64_t i = 0; i < count; i++)
    ((accumulator *)acc)[i] =
        OP_START(PGC_READ(OP_START_TYPE, initial, sizeof(accumulator) <= 8 ? i : opaque(i)));
  for (int64_t i = 0; skips && i < count; i++)
    if (skips[i]) ((accumulator *)acc)[i] = OP_SKIPPED();
}

LOOP void combine_all(void *restrict acc, const void *later, int64_t count) {
  accumulator *totals = acc;
  for (int64_t i = 0; i < count; i++)
    totals[i] = combine(totals[i], ((const accumulator *)later)[side_by_side(i)]);
}

LOOP void finish_all(char *const *out, const void *acc, int64_t count) {
  pgc_block b;
  for (int i = 0; i < OP_OUTPUTS(PGC_COUNT_ONE); i++) b.out[i] = out[i];
  INDEPENDENT
  for (int64_t i = 0; i < count; i++) emit(&b, in_row(i), ((const accumulator *)acc)[i]);
}

LOOP void lift_all(void *acc, const pgc_block *b, const uint8_t *skips) {
  for (int64_t row = 0, i = 0; row < b->rows; row++)
    for (int64_t c = 0; c < b->columns; c++, i++)
      ((accumulator *)acc)[i] =
          skips && skips[i] ? OP_SKIPPED() : lift_at(b, in_columns(row, opaque(c)));
}

#ifdef OP_NEUTRAL
#if PGC_TYPE_IS(PGC_COMPLEXES)
#define REAL_VALUE(x) ((value){x, 0})
#else
#define REAL_VALUE(x) ((value)(x))
#endif

LOOP void clean_all(void *to, const void *from, int64_t count) {
  const pgc_bits neutral =
      pgc_cast((pgc_bits){pgc_double_bits(OP_NEUTRAL), 0}, PGC_F64, PGC_THIS_TYPE);
  INDEPENDENT
  for (int64_t i = 0; i < count; i++) {
    if (pgc_size_of(PGC_THIS_TYPE) == 2) {
      const uint16_t bits = pgc_read_U16(from, i);
      pgc_write_U16(to, i,
                    pgc_is_nan_in_16_bits(bits, PGC_THIS_TYPE) ? (uint16_t)neutral.low : bits);
    } else if (PGC_THIS_TYPE == PGC_C64) {  // in integers, or it would not be vectorized
      const uint64_t bits = pgc_read_U64(from, i), room = UINT64_C(0x007fffff007fffff);
      const uint64_t nans =
          ((bits & UINT64_C(0x7fffffff7fffffff)) + room) & UINT64_C(0x8000000080000000);
      const uint64_t skipped = -((nans | nans << 32) >> 63);
      pgc_write_U64(to, i, (bits & ~skipped) | (neutral.low & skipped));
    } else {
      const value x = PGC_READ(PGC_TYPE, from, i);
      PGC_WRITE(PGC_TYPE, to, i, is_nan(x) ? REAL_VALUE(OP_NEUTRAL) : x);
    }
  }
}
#endif

// Among floats it is NaN. Among integers it may be the result of skipped elements alone, such as 1
// in a product.
LOOP bool find_stand_in(pgc_bits *element) {
#if PGC_TYPE_IS(PGC_REALS | PGC_COMPLEXES)
  *element = pgc_cast((pgc_bits){pgc_double_bits(NAN), 0}, PGC_F64, PGC_THIS_TYPE);
  return true;
#else
  if (!VECTORIZES) return false;
  const accumulator skipped = OP_SKIPPED();
  value results[PGC_MAX_OUTPUTS][sizeof(pgc_bits)] = {{0}};
  pgc_block b = {.in = {(char *)results[0]}, .out = {(char *)results[0], (char *)results[1]}};
  emit(&b, in_row(0), skipped);
  const accumulator lifted = lift_at(&b, in_row(0));
  memcpy(element, results[0], sizeof *element);
  // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): padding could only make it false
  return memcmp(&lifted, &skipped, sizeof lifted) == 0;
#endif
}

#endif
