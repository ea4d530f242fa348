// The loops for a block of several columns. Columns are independent, so the compiler can put
// neighbours in one vector.
#ifndef PGC_CPU_LOOPS_COLUMNS_H
#define PGC_CPU_LOOPS_COLUMNS_H

#include "cpu/loops/accumulators.h"

LOOP void walk_columns(const pgc_block *block, int64_t begin, int64_t end, void *totals) {
  accumulator *acc = totals;
  const pgc_block b = *block;
  int64_t row = begin;
  // With a step so quick, the loads and stores of the accumulators would be most of the work.
  for (; VECTORIZES && PGC_THIS_ISA != PGC_portable && row + 4 <= end; row += 4) {
    INDEPENDENT
    for (int64_t c = 0; c < b.columns; c++) {
      const accumulator two =
          take(take(acc[c], &b, in_columns(row, c)), &b, in_columns(row + 1, c));
      acc[c] = take(take(two, &b, in_columns(row + 2, c)), &b, in_columns(row + 3, c));
    }
  }
  for (; row < end; row++) {
    INDEPENDENT
    for (int64_t c = 0; c < b.columns; c++) acc[c] = take(acc[c], &b, in_columns(row, c));
  }
}

LOOP void total_columns(const pgc_block *b, void *total) {
  clear_all(total, b->columns);
  if (HAS_TRAIT(PGC_EXACT) || b->rows <= PGC_TILE_ROWS) {
    walk_columns(b, 0, b->rows, total);
    return;
  }
  // This restarts every few rows, because a long product of decays would linger among the slow
  // subnormal numbers.
  for (int64_t row = 0; row < b->rows; row += PGC_TILE_ROWS) {
    clear_all(b->spare, b->columns);
    walk_columns(b, row, pgc_least(row + PGC_TILE_ROWS, b->rows), b->spare);
    combine_all(total, b->spare, b->columns);
  }
}

LOOP void fold_columns(const pgc_block *b, void *total) {
  if (VECTORIZES)
    pgc_fold_widened(b, total, sizeof(accumulator), total_columns, combine_all);
  else
    total_columns(b, total);
}

// `heads` is NULL if there are none.
LOOP void sweep_columns(const pgc_block *block, const uint8_t *heads, pgc_starts starts,
                        accumulator *acc) {
  const pgc_block b = *block;
  for (int64_t row = 0, at = -starts.pitch; row < b.rows; row++) {
    const accumulator *before = acc;
    if (heads && heads[row]) before = (const accumulator *)(starts.data + (at += starts.pitch));
    INDEPENDENT
    for (int64_t c = 0; c < b.columns; c++) {
      const accumulator after = take(before[c], &b, in_columns(row, c));
      acc[c] = after;
      emit(&b, in_columns(row, c), after);
    }
  }
}

// A few columns would leave a vector idle, and each step would wait for its accumulator to pass
// through memory. So each is scanned alone, for as many rows as stay in the cache.
LOOP void scan_columns(const pgc_block *b, void *carry) {
  if (b->columns > PGC_FEW_COLUMNS || !VECTORIZES) {
    sweep_columns(b, NULL, (pgc_starts){0}, carry);
    return;
  }
  for (int64_t row = 0; row < b->rows; row += PGC_WINDOW_CHUNK) {
    pgc_block column = pgc_part(b, row, pgc_least(PGC_WINDOW_CHUNK, b->rows - row));
    for (int64_t c = 0; c < b->columns; c++) {
      b->kernels->scan_strided(&column, (accumulator *)carry + c);
      column.in[0] += pgc_size_of(PGC_PASTE(PGC_, PGC_READS, ));
#define NEXT_OUTPUT(output, type, lowering) \
  column.out[output] += pgc_size_of(PGC_PASTE(PGC_, type, ));
      OP_OUTPUTS(NEXT_OUTPUT)
    }
  }
}

LOOP void scan_column_segments(const pgc_block *b, const uint8_t *heads, pgc_starts starts) {
  sweep_columns(b, heads, starts, b->spare);
}

#endif
