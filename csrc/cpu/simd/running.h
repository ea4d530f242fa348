// Running sums of dense real floats in one column or two, accumulated in float64.
//
// An output is carry + (running + local): `local` is the scan within an octet and `running` the sum
// of the block's earlier octets. Each level goes on from its own last value, so with these
// parentheses a sum of non-negative numbers never steps down and stays level across a zero.
#ifndef PGC_CPU_SIMD_RUNNING_H
#define PGC_CPU_SIMD_RUNNING_H

#include "cpu/simd/octet.h"
#include "cpu/tuning.h"

// Sklansky's levels for rows of two.
DEFINE_SHUFFLE(middle_rows_of_fours, 0x01014545)
DEFINE_SHUFFLE(middle_row_of_eight, 0x23232323)
DEFINE_SHUFFLE(last_row, 0x67676767)

PGC_INLINE octet scan_octet(octet x, int columns) {
  if (columns == 2) {
    x = add_in(right_halves(4), middle_rows_of_fours(x, x), x);
    return add_in(right_halves(8), middle_row_of_eight(x, x), x);
  }
  x = add_in(right_halves(2), from_left_half(x, 2), x);
  x = add_in(right_halves(4), from_left_half(x, 4), x);
  return add_in(right_halves(8), from_left_half(x, 8), x);
}

PGC_INLINE octet splat_last_row(octet x, int columns) {
  return columns == 2 ? last_row(x, x) : splat_last(x);
}

PGC_INLINE void running_step(const char *in, char *out, pgc_type type, int columns, int64_t count,
                             octet carry, octet *running) {
  const octet local = scan_octet(load_padded(in, type, count, -0.0), columns);
  store_some(out, type, add(carry, add(*running, local)), count);
  *running = add(*running, splat_last_row(local, columns));
}

PGC_INLINE void running_scan(const pgc_block *block, double *carry, pgc_type type, int columns) {
  const int64_t count = block->rows * columns, size = pgc_size_of(type);
  const char *in = block->in;
  char *out = block->out;
  const octet before = choose(right_halves(2), splat(carry[columns - 1]), splat(carry[0]));
  octet running = splat(-0.0);
  int64_t i = 0;
  for (; i + 8 <= count; i += 8) {
    __builtin_prefetch(in + i * size + PGC_PREFETCH_BYTES);
    __builtin_prefetch(out + i * size + PGC_PREFETCH_BYTES);
    running_step(in + i * size, out + i * size, type, columns, 8, before, &running);
  }
  if (i < count)
    running_step(in + i * size, out + i * size, type, columns, count - i, before, &running);
  store_some((char *)carry, PGC_F64, add(before, running), columns);
}

// What running_scan adds to its carry. Only the last row's lanes of `running` mean anything.
PGC_INLINE void running_total(const pgc_block *block, double *total, pgc_type type, int columns) {
  const int64_t count = block->rows * columns, size = pgc_size_of(type);
  const char *in = block->in;
  octet running = splat(-0.0);
  int64_t i = 0;
  for (; i + 8 <= count; i += 8) {
    __builtin_prefetch(in + i * size + PGC_PREFETCH_BYTES);
    running = add(running, scan_octet(load(in + i * size, type), columns));
  }
  running = add(running, scan_octet(load_padded(in + i * size, type, count - i, -0.0), columns));
  store_some((char *)total, PGC_F64, splat_last_row(running, columns), columns);
}

#endif
