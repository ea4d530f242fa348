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
  for (int64_t i = 0; i < count; i++) {
    ((accumulator *)acc)[i] =
        skips && skips[i] ? OP_SKIPPED() : OP_START(PGC_READ(OP_START_TYPE, initial, opaque(i)));
  }
}

LOOP void combine_all(void *restrict acc, const void *later, int64_t count) {
  accumulator *totals = acc;
  for (int64_t i = 0; i < count; i++)
    totals[i] = combine(totals[i], ((const accumulator *)later)[i]);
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
  return memcmp(&lifted, &skipped, sizeof lifted) == 0;
#endif
}

#endif
