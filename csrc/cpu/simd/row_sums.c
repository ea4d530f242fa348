// Sums of real floats along one contiguous row, accumulated in float64.
//
// A scan's output is carry + (running + local): `local` is the scan within an octet and `running`
// the sum of the block's earlier octets. Each level goes on from its own last value, so with these
// parentheses a sum of non-negative numbers never steps down and stays level across a zero.
#include "cpu/simd/octet.h"
#include "cpu/tuning.h"

PGC_INLINE octet scan_octet(octet x) {
  x = add_in(right_halves(2), from_left_half(x, 2), x);
  x = add_in(right_halves(4), from_left_half(x, 4), x);
  return add_in(right_halves(8), from_left_half(x, 8), x);
}

PGC_INLINE octet sum_lanes(octet x) { return splat_last(scan_octet(x)); }

PGC_INLINE void scan_step(const char *in, char *out, pgc_type type, int64_t count, octet carry,
                          octet *running) {
  const octet local = scan_octet(load_padded(in, type, count, -0.0));
  store_some(out, type, add(carry, add(*running, local)), count);
  *running = add(*running, splat_last(local));
}

PGC_INLINE void scan(const pgc_block *block, double *carry, pgc_type type) {
  const int64_t rows = block->rows, size = pgc_size_of(type);
  const char *in = block->in;
  char *out = block->out;
  const octet before = splat(*carry);
  octet running = splat(-0.0);
  int64_t i = 0;
  for (; i + 8 <= rows; i += 8) scan_step(in + i * size, out + i * size, type, 8, before, &running);
  if (i < rows) scan_step(in + i * size, out + i * size, type, rows - i, before, &running);
  *carry += first_of(running);
}

PGC_INLINE double total(const pgc_block *block, pgc_type type) {
  const int64_t rows = block->rows, size = pgc_size_of(type);
  octet running = splat(-0.0);
  int64_t i = 0;
  for (; i + 8 <= rows; i += 8) {
    __builtin_prefetch(block->in + i * size + PGC_PREFETCH_BYTES);
    running = add(running, scan_octet(load(block->in + i * size, type)));
  }
  running = add(running, scan_octet(load_padded(block->in + i * size, type, rows - i, -0.0)));
  return first_of(splat_last(running));
}

// One bit for each of eight bytes that are 0 or 1.
PGC_INLINE unsigned head_lanes(const uint8_t *heads) {
  return (unsigned)(pgc_load_bits(heads, PGC_U64).low * UINT64_C(0x0102040810204080) >> 56);
}

// A lane takes nothing in from before a head. `cut` marks the lanes with a head at or before them
// in their span. Returns the octet's last value in every lane.
PGC_INLINE octet segments_step(const char *in, char *out, pgc_type type, int64_t count,
                               unsigned heads, octet start, octet running) {
  octet x = add_in(heads, start, load_some(in, type, count));
  unsigned cut = heads;
  x = add_in(right_halves(2) & ~cut, from_left_half(x, 2), x);
  cut |= (cut & 0x55) << 1;
  x = add_in(right_halves(4) & ~cut, from_left_half(x, 4), x);
  cut |= (cut & 0x22) * 6;
  x = add_in(right_halves(8) & ~cut, from_left_half(x, 8), x);
  x = add_in(~heads & (heads - 1), running, x);
  store_some(out, type, x, count);
  return splat_last(x);
}

PGC_INLINE void scan_segments(const pgc_block *block, const uint8_t *heads, double initial,
                              pgc_type type) {
  const int64_t rows = block->rows, size = pgc_size_of(type);
  const char *in = block->in;
  char *out = block->out;
  const octet start = splat(initial);
  octet running = start;
  int64_t i = 0;
  for (; i + 8 <= rows; i += 8) {
    __builtin_prefetch(in + i * size + PGC_PREFETCH_BYTES);
    running = segments_step(in + i * size, out + i * size, type, 8, head_lanes(heads + i), start,
                            running);
  }
  uint8_t last_heads[8] = {0};
  memcpy(last_heads, heads + i, (size_t)(rows - i));
  segments_step(in + i * size, out + i * size, type, rows - i, head_lanes(last_heads), start,
                running);
}

// A leaf of the pairwise sum, in 32 interleaved parts.
PGC_INLINE octet fold_leaf(const char *in, int64_t count, pgc_type type) {
  const int64_t size = pgc_size_of(type);
  octet a = splat(-0.0), b = a, c = a, d = a;
  for (; count >= 32; count -= 32, in += 32 * size) {
    for (int64_t line = 0; line < 32 * size; line += 64)
      __builtin_prefetch(in + line + PGC_PREFETCH_BYTES);
    a = add(a, load(in, type));
    b = add(b, load(in + 8 * size, type));
    c = add(c, load(in + 16 * size, type));
    d = add(d, load(in + 24 * size, type));
  }
  for (; count >= 8; count -= 8, in += 8 * size) b = add(b, load(in, type));
  return add(add(add(a, load_padded(in, type, count, -0.0)), b), add(c, d));
}

typedef double fold_function(const char *in, int64_t count);

PGC_INLINE double fold(const char *in, int64_t count, pgc_type type, fold_function *recurse) {
  if (count <= 32 * PGC_SERIAL_ROWS) return first_of(sum_lanes(fold_leaf(in, count, type)));
  const int64_t half = count / 64 * 32;
  const double left = recurse(in, half);
  return left + recurse(in + half * pgc_size_of(type), count - half);
}

// Up to two octets are read without a branch on the length, which irregular ones would mispredict.
PGC_INLINE void fold_segments(const pgc_block *block, const int64_t *offsets, int64_t count,
                              pgc_starts starts, pgc_type type, fold_function *fold_long) {
  const pgc_block b = *block;
  const int64_t size = pgc_size_of(type), origin = offsets[0];
  for (int64_t first = 0; first < count; first += 8) {
    const int64_t batch = pgc_least(8, count - first);
    double sums[8] = {0};
    for (int64_t s = first; s < first + batch; s++) {
      const char *in = b.in + (offsets[s] - origin) * size;
      const int64_t length = offsets[s + 1] - offsets[s], front = pgc_least(length, 8);
      __builtin_prefetch(in + PGC_PREFETCH_BYTES);
      double sum = 0;
      if (length > 16)
        sum = fold_long(in, length);
      else
        sum = first_of(sum_lanes(add(load_padded(in, type, front, -0.0),
                                     load_padded(in + 8 * size, type, length - front, -0.0))));
      sums[s - first] =
          length == 0 && b.empty ? 0 : *(const double *)(starts.data + s * starts.pitch) + sum;
    }
    store_some(b.out + first * size, type, load((const char *)sums, PGC_F64), batch);
  }
}

// Segments that each have an initial value of their own are left to the general kernel.
#define DEFINE(E, type)                                                                        \
  static void (*scan_each_segment_##E)(const pgc_block *, const uint8_t *, pgc_starts);        \
  __attribute__((noinline)) static double fold_range_##E(const char *in, int64_t count) {      \
    return fold(in, count, type, fold_range_##E);                                              \
  }                                                                                            \
  static void fold_##E(const pgc_block *b, void *sum) {                                        \
    *(double *)sum = fold_range_##E(b->in, b->rows);                                           \
  }                                                                                            \
  static void total_##E(const pgc_block *b, void *sum) { *(double *)sum = total(b, type); }    \
  static void scan_##E(const pgc_block *b, void *carry) { scan(b, carry, type); }              \
  static void scan_segments_##E(const pgc_block *b, const uint8_t *heads, pgc_starts starts) { \
    starts.pitch ? scan_each_segment_##E(b, heads, starts)                                     \
                 : scan_segments(b, heads, *(const double *)starts.data, type);                \
  }                                                                                            \
  static void fold_segments_##E(const pgc_block *b, const int64_t *offsets, int64_t count,     \
                                pgc_starts starts) {                                           \
    fold_segments(b, offsets, count, starts, type, fold_range_##E);                            \
  }
REAL_TYPES(DEFINE)

#define ADD(E, type)                                                            \
  scan_each_segment_##E = set->algebra[PGC_ALGEBRA_fadd_##E].row.scan_segments; \
  set->algebra[PGC_ALGEBRA_fadd_##E].scan_matches_total = true;                 \
  set->algebra[PGC_ALGEBRA_fadd_##E].row =                                      \
      (pgc_loops){fold_##E, total_##E, scan_##E, scan_segments_##E, fold_segments_##E};

void PGC_ADD_KERNELS(row_sums, PGC_ISA)(pgc_kernel_set *set) { REAL_TYPES(ADD) }
