// The loops for a block of one column, whose elements are neighbours in memory. Scans that go one
// step at a time gain nothing from that, and take any pitch.
//
// Every loop works on its own copy of the block, because a store of bytes might change the
// original.
#ifndef PGC_CPU_LOOPS_ROWS_H
#define PGC_CPU_LOOPS_ROWS_H

#include "cpu/loops/accumulators.h"

// Halves are joined pairwise, for accuracy. The four quarters of a leaf are walked side by side,
// for speed; operands keep their order, since an operator need not commute.
LOOP accumulator fold_pairwise(const pgc_block *b, int64_t begin, int64_t end) {
  const int64_t quarter = (end - begin) / 4, middle = begin + 2 * quarter;
  if (quarter > PGC_SERIAL_ROWS)
    return combine(fold_pairwise(b, begin, middle), fold_pairwise(b, middle, end));
  // The hardware's prefetcher follows the short quarters of one input, but not of several.
  for (int i = 0; !HAS_ONE_INPUT && i < b->inputs; i++)
    pgc_prefetch(b->in[i] + begin * b->in_pitch[i] + PGC_PREFETCH_BYTES,
                 (end - begin) * b->in_pitch[i]);
  accumulator first = identity(), second = first, third = first, fourth = first;
  for (int64_t i = begin; i < begin + quarter; i++) {
    first = take(first, b, in_row(i));
    second = take(second, b, in_row(i + quarter));
    third = take(third, b, in_row(i + 2 * quarter));
    fourth = take(fourth, b, in_row(i + 3 * quarter));
  }
  for (int64_t i = begin + 4 * quarter; i < end; i++) fourth = take(fourth, b, in_row(i));
  return combine(combine(first, second), combine(third, fourth));
}

LOOP void fold_serially(const pgc_block *b, int64_t begin, int64_t end, void *result) {
  accumulator total = identity();
  for (int64_t i = begin; i < end; i++) total = take(total, b, in_row(i));
  *(accumulator *)result = total;
}

// True if neither truth value would change the total, as once an `or` has met a true one.
LOOP bool is_settled(PGC_UNUSED const void *acc) {
#if PGC_TYPE_IS(PGC_BOOLS) && HAS_ONE_INPUT
  const accumulator total = *(const accumulator *)acc;
  const accumulator after[] = {combine(total, lift(0, 0)), combine(total, lift(1, 0))};
  // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): only asked where there is no padding
  return !memcmp(&after[0], &total, sizeof total) && !memcmp(&after[1], &total, sizeof total);
#else
  return false;
#endif
}

// Short quarters would be too many streams for the hardware's prefetcher.
PGC_INLINE bool has_long_quarters(int64_t rows) {
  return rows * pgc_size_of(PGC_PASTE(PGC_, PGC_READS, )) >= PGC_QUARTERED_BYTES;
}

// Four quarters side by side keep more loads in flight, and hide the time that a step takes.
LOOP void fold_row(const pgc_block *b, void *total) {
  if (!HAS_TRAIT(PGC_EXACT)) {
    *(accumulator *)total = fold_pairwise(b, 0, b->rows);
    return;
  }
  if (PGC_THIS_TYPE == PGC_BOOL && VECTORIZES && b->rows > PGC_SETTLING_ROWS) {
    fold_serially(b, 0, 64, total);
    if (is_settled(total)) return;
  }
  if (PGC_THIS_ISA == PGC_portable || !has_long_quarters(b->rows)) {
    fold_serially(b, 0, b->rows, total);
    return;
  }
  // A vector that straddles two cache lines costs two loads.
  const int64_t size = pgc_size_of(PGC_PASTE(PGC_, PGC_READS, ));
  const int64_t lead = (int64_t)(-(uintptr_t)b->in[0] % 64) / size;
  const int64_t quarter = (b->rows - lead) / 256 * 64;
  accumulator first = identity(), second = first, third = first, fourth = first;
  if (lead) fold_serially(b, 0, lead, total), first = *(accumulator *)total;
  for (int64_t i = lead; i < lead + quarter; i++) {
    first = take(first, b, in_row(i));
    second = take(second, b, in_row(i + quarter));
    third = take(third, b, in_row(i + 2 * quarter));
    fourth = take(fourth, b, in_row(i + 3 * quarter));
  }
  fold_serially(b, lead + 4 * quarter, b->rows, total);
  fourth = combine(fourth, *(accumulator *)total);
  *(accumulator *)total = combine(combine(first, second), combine(third, fourth));
}

// By way of the table, which has the loops for the instruction set in use.
PGC_INLINE accumulator fold_range(const pgc_block *b, int64_t begin, int64_t end) {
  accumulator total;
  const bool may_settle = PGC_THIS_TYPE == PGC_BOOL && end - begin > PGC_SETTLING_ROWS;
  if (VECTORIZES && !may_settle && !has_long_quarters(end - begin))
    b->kernels->fold_range(b, begin, end, &total);
  else
    b->kernels->fold_part(b, begin, end, &total);
  return total;
}

LOOP void fold_row_segments(const pgc_block *block, const int64_t *offsets, int64_t count,
                            pgc_starts starts) {
  const pgc_block b = *block;
  for (int64_t s = 0, origin = offsets[0]; s < count; s++, origin -= b.gap) {
    const int64_t begin = offsets[s] - origin, length = offsets[s + 1] - offsets[s];
    accumulator total = *(const accumulator *)(starts.data + s * starts.pitch);
    if (length >= PGC_SHORT_SEGMENT) {
      total = combine(total, fold_range(block, begin, begin + length));
    } else {
      if (length == 0 && !b.has_initial) total = OP_EMPTY();
      for (int64_t i = begin; i < begin + length; i++) total = take(total, &b, in_row(opaque(i)));
    }
    emit(&b, in_row(s), total);
  }
}

PGC_INLINE accumulator scan_range(const pgc_block *b, int64_t begin, int64_t end,
                                  accumulator total) {
  for (int64_t i = begin; i < end; i++) {
    total = take(total, b, at_any_pitch(i));
    emit(b, at_any_pitch(i), total);
  }
  return total;
}

// The next pair waits for one step, and not for two. That takes a third step.
PGC_INLINE accumulator scan_pair(const pgc_block *b, int64_t row, accumulator total) {
  if (STEPS_IN_A_CYCLE) return scan_range(b, row + 1, row + 2, scan_range(b, row, row + 1, total));
  const accumulator first = lift_at(b, at_any_pitch(row));
  const accumulator both = combine(first, lift_at(b, at_any_pitch(row + 1)));
  emit(b, at_any_pitch(row), combine(total, first));
  total = combine(total, both);
  emit(b, at_any_pitch(row + 1), total);
  return total;
}

LOOP void scan_serially(const pgc_block *block, void *carry) {
  const pgc_block b = *block;
  accumulator total = *(accumulator *)carry;
  int64_t i = 0;
  // Steps of a cycle or two would otherwise wait for memory, and for the loop's own counting.
  for (; VECTORIZES && !SCANS_BY_WINDOWS && i + 8 <= b.rows; i += 8) {
    pgc_prefetch_stream(b.in[0] + (i + PGC_PREFETCH_BYTES / 8) * b.in_pitch[0], 1);
    const char *written = b.out[0] + (i + PGC_PREFETCH_BYTES / 8) * b.out_pitch[0];
    b.is_cached ? pgc_prefetch(written, 1) : pgc_prefetch_stream(written, 1);
#pragma GCC unroll 4
    for (int k = 0; k < 8; k += 2) total = scan_pair(&b, i + k, total);
  }
  *(accumulator *)carry = scan_range(&b, i, b.rows, total);
}

LOOP void scan_row_lanes(const pgc_block *block, int64_t length, pgc_starts starts) {
  const pgc_block b = *block;
  for (int64_t begin = 0; begin < b.rows; begin += length, starts.data += starts.pitch) {
    __builtin_prefetch(b.in[0] + (begin + PGC_PREFETCH_BYTES / 8) * b.in_pitch[0]);
    scan_range(&b, begin, begin + length, *(const accumulator *)starts.data);
  }
}

// A scan of loops that all vectorize. Each element is joined with the three before it, four such
// windows make one of 16, and that extends the result of 16 elements before. A batch begins with
// identities and the carry, where the windows reach back past its start.
LOOP void scan_batch(accumulator *restrict one, accumulator *restrict all, int64_t count,
                     accumulator carry) {
  const int64_t end = 16 + ((count + 15) & -16);
  _Alignas(64) accumulator four[16 + PGC_WINDOW_BATCH];
  for (int i = 0; i < 16; i++) one[i] = four[i] = identity(), all[i] = carry;
  for (int64_t i = 16; i < end; i++)
    four[i] = combine(combine(one[i - 3], one[i - 2]), combine(one[i - 1], one[i]));
  for (int64_t i = 16; i < end; i++)
    all[i] = combine(all[i - 16],
                     combine(combine(four[i - 12], four[i - 8]), combine(four[i - 4], four[i])));
}

LOOP void scan_by_windows(const pgc_block *block, void *carry) {
  _Alignas(64) accumulator one[32 + PGC_WINDOW_BATCH], all[16 + PGC_WINDOW_BATCH];
  const pgc_block b = *block;
  for (int64_t first = 0; first < b.rows; first += PGC_WINDOW_BATCH) {
    const int64_t count = pgc_least(PGC_WINDOW_BATCH, b.rows - first);
#define FIRST_OF(output, type, lowering) b.out[output] + first *b.out_pitch[output],
    char *const out[] = {OP_OUTPUTS(FIRST_OF)};
    pgc_prefetch(b.in[0] + first * b.in_pitch[0] + PGC_PREFETCH_BYTES, count * b.in_pitch[0]);
    pgc_prefetch(out[0] + PGC_PREFETCH_BYTES, count * b.out_pitch[0]);
    for (int64_t i = 0; i < count; i++) one[16 + i] = lift_at(&b, in_row(first + i));
    memset(one + 16 + count, 0, 16 * sizeof *one);
    scan_batch(one, all, count, *(accumulator *)carry);
    finish_all(out, all + 16, count);
    *(accumulator *)carry = all[15 + count];
  }
}

LOOP void scan_row_segments(const pgc_block *block, const uint8_t *heads, pgc_starts starts) {
  const pgc_block b = *block;
  accumulator total = identity();
  if (VECTORIZES && !PGC_TYPE_IS(PGC_REALS) && !starts.pitch) {
    const accumulator start = *(const accumulator *)starts.data;
    for (int64_t i = 0; i < b.rows; i++) {
      total = take(either(heads[i], start, total), &b, at_any_pitch(i));
      emit(&b, at_any_pitch(i), total);
    }
    return;
  }
  for (int64_t i = 0, at = -starts.pitch; i < b.rows; i++) {
    const int64_t head = heads[i];
    at += starts.pitch & -head;
    total =
        take(either(head, *(const accumulator *)(starts.data + at), total), &b, at_any_pitch(i));
    emit(&b, at_any_pitch(i), total);
  }
}

#endif
