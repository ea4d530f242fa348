// The loops of kernels.h in plain C, for any algebra A of algebra.h. Each macro defines static
// functions named A_..., and a file pays only for those that it puts in a kernel set.
//
// Every loop works on its own copy of the block, because a store of bytes might change the
// original.
#ifndef PGC_CPU_LOOPS_H
#define PGC_CPU_LOOPS_H

#include "cpu/algebra.h"
#include "cpu/tuning.h"

// `out` may be `in`, but no step of such a loop touches another's element.
#ifdef __clang__
#define PGC_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define PGC_INDEPENDENT _Pragma("GCC ivdep")
#endif

// Inlining one loop into another would compile it twice.
#define PGC_LOOP __attribute__((unused, noinline)) static

// Hides an index from the vectorizer, whose preamble costs more than a short loop does.
PGC_INLINE int64_t pgc_opaque(int64_t index) {
  __asm__("" : "+r"(index));
  return index;
}

// Replaces an accumulator with another if `head` is 1, without a branch, which irregular segments
// would mispredict. Wide accumulators have steps that cost more than that.
PGC_INLINE void pgc_restart(void *acc, const void *start, size_t size, int64_t head) {
  if (size <= sizeof(uint64_t)) {
    uint64_t kept = 0, fresh = 0;
    memcpy(&kept, acc, size), memcpy(&fresh, start, size);
    kept = (kept & (uint64_t)(head - 1)) | (fresh & (uint64_t)-head);
    memcpy(acc, &kept, size);
  } else if (head) {
    memcpy(acc, start, size);
  }
}

PGC_INLINE void pgc_prefetch_after(const void *data, int64_t bytes) {
  for (int64_t line = 0; line < bytes; line += 64)
    __builtin_prefetch((const char *)data + line + PGC_PREFETCH_BYTES);
}

// Without a decay, the block's pointer is NULL and its pitch is 0.
PGC_INLINE const char *pgc_decay_row(const pgc_block *block, int64_t row) {
  return (const char *)((uintptr_t)block->decay + (uintptr_t)(row * block->decay_pitch));
}

#define PGC_DEFINE_ROW_STEPS(A)                                                              \
  static inline A##_acc A##_step(A##_acc acc, const pgc_block *b, int64_t i) {               \
    const A##_in *in = (const A##_in *)b->in;                                                \
    return A##_join(acc, A##_read(in + i, pgc_decay_row(b, i), 0, b->mode));                 \
  }                                                                                          \
  PGC_INLINE A##_acc A##_walk(A##_acc acc, const pgc_block *b, int64_t begin, int64_t end) { \
    for (int64_t i = begin; i < end; i++) acc = A##_step(acc, b, i);                         \
    return acc;                                                                              \
  }                                                                                          \
  static inline A##_out A##_result(A##_acc acc, const pgc_block *b, bool is_empty) {         \
    A##_out result = A##_emit(acc, b->mode);                                                 \
    if (is_empty && b->empty) memcpy(&result, b->empty, sizeof result);                      \
    return result;                                                                           \
  }

// For exact algebras, which the compiler regroups into vectors.
#define PGC_DEFINE_SERIAL_FOLD(A)                                                   \
  PGC_LOOP A##_acc A##_fold_range(const pgc_block *b, int64_t begin, int64_t end) { \
    return A##_walk(A##_identity(), b, begin, end);                                 \
  }

// Halves are joined pairwise, for accuracy. The four quarters of a leaf are walked side by side,
// for speed; operands keep their order, since a monoid need not commute.
#define PGC_DEFINE_PAIRWISE_FOLD(A)                                                      \
  PGC_LOOP A##_acc A##_fold_range(const pgc_block *b, int64_t begin, int64_t end) {      \
    const int64_t quarter = (end - begin) / 4, middle = begin + 2 * quarter;             \
    if (quarter > PGC_SERIAL_ROWS)                                                       \
      return A##_join(A##_fold_range(b, begin, middle), A##_fold_range(b, middle, end)); \
    A##_acc first = A##_identity(), second = first, third = first, fourth = first;       \
    for (int64_t i = begin; i < begin + quarter; i++) {                                  \
      first = A##_step(first, b, i);                                                     \
      second = A##_step(second, b, i + quarter);                                         \
      third = A##_step(third, b, i + 2 * quarter);                                       \
      fourth = A##_step(fourth, b, i + 3 * quarter);                                     \
    }                                                                                    \
    fourth = A##_walk(fourth, b, begin + 4 * quarter, end);                              \
    return A##_join(A##_join(first, second), A##_join(third, fourth));                   \
  }

// Needs one of the two above.
#define PGC_DEFINE_ROW_FOLDS(A)                                                                  \
  PGC_LOOP void A##_fold_row(const pgc_block *b, void *total) {                                  \
    *(A##_acc *)total = A##_fold_range(b, 0, b->rows);                                           \
  }                                                                                              \
  PGC_LOOP void A##_fold_row_segments(const pgc_block *block, const int64_t *offsets,            \
                                      int64_t count, pgc_starts starts) {                        \
    const pgc_block b = *block;                                                                  \
    const int64_t origin = offsets[0];                                                           \
    for (int64_t s = 0; s < count; s++) {                                                        \
      const int64_t begin = offsets[s] - origin, length = offsets[s + 1] - offsets[s];           \
      A##_acc acc = *(const A##_acc *)(starts.data + s * starts.pitch);                          \
      if (length >= PGC_SHORT_SEGMENT)                                                           \
        acc = A##_join(acc, A##_fold_range(block, begin, begin + length));                       \
      else                                                                                       \
        for (int64_t i = begin; i < begin + length; i++) acc = A##_step(acc, &b, pgc_opaque(i)); \
      ((A##_out *)b.out)[s] = A##_result(acc, &b, length == 0);                                  \
    }                                                                                            \
  }

#define PGC_DEFINE_SERIAL_SCAN(A)                                   \
  PGC_LOOP void A##_scan_row(const pgc_block *block, void *carry) { \
    const pgc_block b = *block;                                     \
    A##_acc acc = *(A##_acc *)carry;                                \
    for (int64_t i = 0; i < b.rows; i++) {                          \
      acc = A##_step(acc, &b, i);                                   \
      ((A##_out *)b.out)[i] = A##_emit(acc, b.mode);                \
    }                                                               \
    *(A##_acc *)carry = acc;                                        \
  }

// For exact algebras: a scan of loops that all vectorize. Each element is joined with the three
// before it, four such windows make one of 16, and that extends the result of 16 elements before.
// A chunk begins with identities and the carry, where the windows reach back past its start.
#define PGC_DEFINE_WINDOWED_SCAN(A)                                                         \
  PGC_LOOP void A##_scan_chunk(A##_acc *restrict one, A##_acc *restrict all, int64_t count, \
                               A##_acc carry) {                                             \
    const int64_t end = 16 + ((count + 15) & -16);                                          \
    _Alignas(64) A##_acc four[16 + PGC_WINDOW_CHUNK];                                       \
    for (int i = 0; i < 16; i++) one[i] = four[i] = A##_identity(), all[i] = carry;         \
    for (int64_t i = 16; i < end; i++)                                                      \
      four[i] = A##_join(A##_join(one[i - 3], one[i - 2]), A##_join(one[i - 1], one[i]));   \
    for (int64_t i = 16; i < end; i++)                                                      \
      all[i] = A##_join(all[i - 16], A##_join(A##_join(four[i - 12], four[i - 8]),          \
                                              A##_join(four[i - 4], four[i])));             \
  }                                                                                         \
  PGC_LOOP void A##_scan_row(const pgc_block *block, void *carry) {                         \
    const pgc_block b = *block;                                                             \
    _Alignas(64) A##_acc one[32 + PGC_WINDOW_CHUNK], all[16 + PGC_WINDOW_CHUNK];            \
    for (int64_t first = 0; first < b.rows; first += PGC_WINDOW_CHUNK) {                    \
      const int64_t count = pgc_least(PGC_WINDOW_CHUNK, b.rows - first);                    \
      const A##_in *in = (const A##_in *)b.in + first;                                      \
      A##_out *out = (A##_out *)b.out + first;                                              \
      pgc_prefetch_after(in, count * (int64_t)sizeof *in);                                  \
      pgc_prefetch_after(out, count * (int64_t)sizeof *out);                                \
      for (int64_t i = 0; i < count; i++) one[16 + i] = A##_read(in, NULL, i, b.mode);      \
      memset(one + 16 + count, 0, 16 * sizeof *one);                                        \
      A##_scan_chunk(one, all, count, *(A##_acc *)carry);                                   \
      A##_finish(out, all + 16, count, b.mode);                                             \
      *(A##_acc *)carry = all[15 + count];                                                  \
    }                                                                                       \
  }

#define PGC_DEFINE_SEGMENT_SCAN(A)                                                  \
  PGC_LOOP void A##_scan_row_segments(const pgc_block *block, const uint8_t *heads, \
                                      pgc_starts starts) {                          \
    const pgc_block b = *block;                                                     \
    A##_acc acc = A##_identity();                                                   \
    for (int64_t i = 0, at = -starts.pitch; i < b.rows; i++) {                      \
      const int64_t head = heads[i];                                                \
      at += starts.pitch & -head;                                                   \
      pgc_restart(&acc, starts.data + at, sizeof acc, head);                        \
      acc = A##_step(acc, &b, i);                                                   \
      ((A##_out *)b.out)[i] = A##_emit(acc, b.mode);                                \
    }                                                                               \
  }

// Columns are independent, so the compiler can put neighbours in one vector.
#define PGC_DEFINE_COLUMN_LOOPS(A)                                                                 \
  PGC_LOOP void A##_walk_columns(const pgc_block *block, int64_t begin, int64_t end,               \
                                 A##_acc *acc) {                                                   \
    const pgc_block b = *block;                                                                    \
    for (int64_t row = begin; row < end; row++) {                                                  \
      const A##_in *in = (const A##_in *)(b.in + row * b.in_pitch);                                \
      PGC_INDEPENDENT for (int64_t c = 0; c < b.columns; c++) acc[c] =                             \
          A##_join(acc[c], A##_read(in, pgc_decay_row(&b, row), c, b.mode));                       \
    }                                                                                              \
  }                                                                                                \
  PGC_LOOP void A##_sweep_columns(const pgc_block *block, const uint8_t *heads, pgc_starts starts, \
                                  A##_acc *acc) {                                                  \
    const pgc_block b = *block;                                                                    \
    for (int64_t row = 0, at = -starts.pitch; row < b.rows; row++) {                               \
      const A##_in *in = (const A##_in *)(b.in + row * b.in_pitch);                                \
      A##_out *out = (A##_out *)(b.out + row * b.out_pitch);                                       \
      const A##_acc *before = acc;                                                                 \
      if (heads && heads[row]) before = (const A##_acc *)(starts.data + (at += starts.pitch));     \
      PGC_INDEPENDENT for (int64_t c = 0; c < b.columns; c++) {                                    \
        const A##_acc after =                                                                      \
            A##_join(before[c], A##_read(in, pgc_decay_row(&b, row), c, b.mode));                  \
        acc[c] = after;                                                                            \
        out[c] = A##_emit(after, b.mode);                                                          \
      }                                                                                            \
    }                                                                                              \
  }                                                                                                \
  PGC_LOOP void A##_scan_columns(const pgc_block *b, void *carry) {                                \
    A##_sweep_columns(b, NULL, (pgc_starts){0}, carry);                                            \
  }                                                                                                \
  PGC_LOOP void A##_scan_column_segments(const pgc_block *b, const uint8_t *heads,                 \
                                         pgc_starts starts) {                                      \
    A##_sweep_columns(b, heads, starts, b->spare);                                                 \
  }                                                                                                \
  PGC_LOOP void A##_fold_column_segments(const pgc_block *b, const int64_t *offsets,               \
                                         int64_t count, pgc_starts starts) {                       \
    for (int64_t s = 0; s < count; s++) {                                                          \
      A##_out *out = (A##_out *)(b->out + s * b->out_pitch);                                       \
      memcpy(b->spare, starts.data + s * starts.pitch, (size_t)b->columns * sizeof(A##_acc));      \
      A##_walk_columns(b, offsets[s] - offsets[0], offsets[s + 1] - offsets[0], b->spare);         \
      if (offsets[s] < offsets[s + 1] || !b->empty)                                                \
        A##_finish(out, b->spare, b->columns, b->mode);                                            \
      else                                                                                         \
        pgc_fill(out, b->empty, sizeof *out, b->columns);                                          \
    }                                                                                              \
  }

// For exact algebras, which all commute.
#define PGC_DEFINE_WIDENED_COLUMN_FOLD(A)                                        \
  PGC_LOOP void A##_total_columns(const pgc_block *b, void *total) {             \
    A##_clear(total, b->columns);                                                \
    A##_walk_columns(b, 0, b->rows, total);                                      \
  }                                                                              \
  PGC_LOOP void A##_fold_columns(const pgc_block *b, void *total) {              \
    pgc_fold_widened(b, total, sizeof(A##_acc), A##_total_columns, A##_combine); \
  }

// This restarts every few rows, because a long product of decays would linger among the slow
// subnormal numbers.
#define PGC_DEFINE_BLOCKED_COLUMN_FOLD(A)                                          \
  PGC_LOOP void A##_total_columns(const pgc_block *b, void *total) {               \
    A##_clear(total, b->columns);                                                  \
    for (int64_t row = 0; row < b->rows; row += PGC_TILE_ROWS) {                   \
      A##_clear(b->spare, b->columns);                                             \
      A##_walk_columns(b, row, pgc_least(row + PGC_TILE_ROWS, b->rows), b->spare); \
      A##_combine(total, b->spare, b->columns);                                    \
    }                                                                              \
  }                                                                                \
  PGC_LOOP void A##_fold_columns(const pgc_block *b, void *total) { A##_total_columns(b, total); }

#define PGC_DEFINE_ROW_OF_ACCUMULATORS(A)                                                       \
  PGC_LOOP void A##_clear(void *acc, int64_t count) {                                           \
    for (int64_t i = 0; i < count; i++) ((A##_acc *)acc)[i] = A##_identity();                   \
  }                                                                                             \
  PGC_LOOP void A##_combine(void *restrict acc, const void *later, int64_t count) {             \
    for (int64_t i = 0; i < count; i++)                                                         \
      ((A##_acc *)acc)[i] = A##_join(((A##_acc *)acc)[i], ((const A##_acc *)later)[i]);         \
  }                                                                                             \
  PGC_LOOP void A##_finish(void *restrict out, const void *acc, int64_t count, pgc_mode mode) { \
    for (int64_t i = 0; i < count; i++)                                                         \
      ((A##_out *)out)[i] = A##_emit(((const A##_acc *)acc)[i], mode);                          \
  }

#define PGC_SET_ROW_OF_ACCUMULATORS(kernels, A) \
  ((kernels)->clear = A##_clear, (kernels)->combine = A##_combine, (kernels)->finish = A##_finish)

// All but the scan of segments in one row, which no compiler vectorizes.
#define PGC_SET_LOOPS(kernels, A)                                                          \
  ((kernels)->row = (pgc_loops){A##_fold_row, A##_fold_row, A##_scan_row,                  \
                                (kernels)->row.scan_segments, A##_fold_row_segments},      \
   (kernels)->columns = (pgc_loops){A##_fold_columns, A##_total_columns, A##_scan_columns, \
                                    A##_scan_column_segments, A##_fold_column_segments})

#endif
