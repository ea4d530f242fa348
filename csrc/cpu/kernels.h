// The loops that do the arithmetic, as the drivers in scan.c and reduce.c see them. The drivers
// handle accumulators only as bytes, so they are compiled once for all algebras.
#ifndef PGC_CPU_KERNELS_H
#define PGC_CPU_KERNELS_H

#include "core/convert.h"
#include "core/table.h"

// Rows of contiguous, aligned, native elements. Pitches are in bytes and may be negative.
// Blocks of one or two columns are dense, and so is the input of narrow ones in a reduction; a
// decay may still have a pitch of 0. `out` is `in` or overlaps nothing.
typedef struct {
  const char *in;
  char *out;
  const char *decay;  // recurrences only: float64 or complex128
  int64_t in_pitch, out_pitch, decay_pitch;
  int64_t rows, columns;
  pgc_mode mode;
  bool wide_out;          // float sums reduced to float64 or complex128, from a narrower type
  bool streams;           // the output may go past the caches
  const pgc_bits *empty;  // the result of an empty segment; NULL if that is its start
  void *spare;            // room for a row of accumulators
} pgc_block;

// A row of accumulators for each segment to start from. The pitch is 0 if they share one.
typedef struct {
  const char *data;
  int64_t pitch;
} pgc_starts;

// `total` and `carry` are rows of accumulators.
typedef struct {
  // Sets `total` to all the rows combined, in whichever grouping is accurate and quick.
  void (*fold)(const pgc_block *block, void *total);
  // The same, but for real sums in the very grouping of `scan`. A sum's next block starts from
  // carry + total, and would step down if that were less than this block's last output.
  void (*total)(const pgc_block *block, void *total);
  // An inclusive scan that goes on from `carry` and leaves its last value there.
  void (*scan)(const pgc_block *block, void *carry);
  // An inclusive scan of whole segments. `heads` holds 0 or 1 for each row, and 1 for the first.
  void (*scan_segments)(const pgc_block *block, const uint8_t *heads, pgc_starts starts);
  // A row of output for each of `count` whole segments. The block's first row is offsets[0].
  void (*fold_segments)(const pgc_block *block, const int64_t *offsets, int64_t count,
                        pgc_starts starts);
} pgc_loops;

typedef struct {
  int acc_size;
  bool scan_matches_total;  // `scan` leaves carry + total, to the bit
  pgc_loops row, columns;   // for jobs of one column, and of more
  // These take `count` contiguous values.
  void (*clear)(void *acc, int64_t count);
  void (*start)(void *acc, const char *initial, int64_t count, const pgc_plan *plan);
  void (*combine)(void *acc, const void *later, int64_t count);
  void (*finish)(void *out, const void *acc, int64_t count, pgc_mode mode);
  void (*clean)(void *to, const void *from, int64_t count, pgc_mode mode);  // NULL: never needed
} pgc_kernels;

// Sums of narrow types into the widest of their kind have kernels that widen as they load. Those of
// floats can only reduce.
typedef struct {
  pgc_kernels algebra[PGC_ALGEBRA_COUNT];
  pgc_kernels widening[PGC_TYPE_COUNT];  // by input type; acc_size is 0 where there are none
} pgc_kernel_set;

// The set for the instruction set in use.
const pgc_kernel_set *pgc_kernels_in_use(void);

// A set is filled by the general kernels, and then by each file in simd/.
void pgc_add_general_kernels(pgc_kernel_set *set);

#define PGC_SIMD_FILES(X, isa) \
  X(integers, isa) X(row_sums, isa) X(column_sums, isa) X(recurrences, isa)
#define PGC_ADD_KERNELS_NAME(file, isa) pgc_add_##file##_##isa
#define PGC_ADD_KERNELS(file, isa) PGC_ADD_KERNELS_NAME(file, isa)
#define PGC_DECLARE_ADD_KERNELS(file, isa) void PGC_ADD_KERNELS(file, isa)(pgc_kernel_set * set);
PGC_SIMD_FILES(PGC_DECLARE_ADD_KERNELS, portable)
PGC_SIMD_FILES(PGC_DECLARE_ADD_KERNELS, avx2)
PGC_SIMD_FILES(PGC_DECLARE_ADD_KERNELS, avx512)

// `fold`, but quicker on narrow blocks. For monoids that commute, with accumulators of up to 8
// bytes.
void pgc_fold_widened(const pgc_block *block, void *total, int acc_size,
                      void (*fold)(const pgc_block *, void *),
                      void (*combine)(void *, const void *, int64_t));

// Rows `first` to `first + rows` of a block.
PGC_INLINE pgc_block pgc_part(const pgc_block *block, int64_t first, int64_t rows) {
  pgc_block part = *block;
  part.in += first * block->in_pitch;
  if (part.out) part.out += first * block->out_pitch;
  if (part.decay) part.decay += first * block->decay_pitch;
  part.rows = rows;
  return part;
}

PGC_INLINE void pgc_fill(void *out, const pgc_bits *value, size_t size, int64_t count) {
  for (int64_t i = 0; i < count; i++) memcpy((char *)out + (size_t)i * size, value, size);
}

#endif
