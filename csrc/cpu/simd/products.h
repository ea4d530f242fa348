// Reductions by the product of float32 and float64. ops/prod.h checks the range after every step,
// with a branch. These loops multiply many numbers blindly, and note how near the products came to
// the ends of the range. In the rare case that they came too near, the general loop starts again.
#ifndef PGC_CPU_SIMD_PRODUCTS_H
#define PGC_CPU_SIMD_PRODUCTS_H

#include "cpu/simd/f64x8.h"

// The accumulator of ops/prod.h.
typedef struct {
  double scaled;
  int64_t scale;
} scaled_product;

typedef struct {
  f64x8 product, least, most;
} partial;

PGC_INLINE partial no_factors(void) { return (partial){splat(1), splat(1), splat(1)}; }

// A NaN slips past both bounds, and is then the right product.
PGC_INLINE partial times(partial p, f64x8 factors) {
  p.product = multiply(p.product, factors);
  const f64x8 size = magnitude(p.product);
  return (partial){p.product, if_less(size, p.least, size, p.least),
                   if_less(p.most, size, size, p.most)};
}

// The range in which an accumulator needs no scale.
PGC_INLINE bool stayed_in_range(partial p) {
  return !(less_slots(p.least, splat(0x1p-500)) | less_slots(splat(0x1p500), p.most));
}

PGC_INLINE bool multiply_row(const pgc_block *b, void *result, pgc_type type) {
  const int64_t size = pgc_size_of(type);
  const char *in = b->in[0];
  partial even = no_factors(), odd = even;
  int64_t i = 0;
  for (; i + 16 <= b->rows; i += 16) {
    __builtin_prefetch(in + i * size + PGC_PREFETCH_BYTES);
    even = times(even, load(in + i * size, type));
    odd = times(odd, load(in + (i + 8) * size, type));
  }
  for (; i < b->rows; i += 8)
    even = times(even, load_padded(in + i * size, type, pgc_least(8, b->rows - i), 1));
  even = times(even, odd.product);
  even = times(even, swap_halves(even.product, even.product));
  even = times(even, swap_pairs(even.product, even.product));
  even = times(even, swap_neighbours(even.product, even.product));
  *(scaled_product *)result = (scaled_product){first_of(even.product), 0};
  return stayed_in_range(even) && stayed_in_range(odd);
}

PGC_INLINE bool multiply_band(const pgc_block *b, int64_t begin, int64_t end, int64_t column,
                              int64_t count, pgc_type type) {
  char *products = (char *)((double *)b->spare + column);
  const char *in = b->in[0] + column * pgc_size_of(type);
  partial p = no_factors();
  if (begin > 0) p.product = load_padded(products, PGC_F64, count, 1);
  for (int64_t row = begin; row < end; row++) {
    __builtin_prefetch(in + (row + end - begin) * b->in_pitch[0], 0, 2);
    p = times(p, load_padded(in + row * b->in_pitch[0], type, count, 1));
  }
  store_some(products, PGC_F64, p.product, count);
  return stayed_in_range(p);
}

PGC_INLINE bool multiply_columns(const pgc_block *block, void *result, pgc_type type) {
  const pgc_block b = *block;
  const int64_t band = band_rows(&b);
  bool safe = b.rows > 0;
  for (int64_t begin = 0; safe && begin < b.rows; begin += band) {
    const int64_t end = pgc_least(begin + band, b.rows);
    int64_t c = 0;
    for (; c + 8 <= b.columns; c += 8) safe &= multiply_band(&b, begin, end, c, 8, type);
    if (c < b.columns) safe &= multiply_band(&b, begin, end, c, b.columns - c, type);
  }
  for (int64_t c = 0; safe && c < b.columns; c++)
    ((scaled_product *)result)[c] = (scaled_product){((const double *)b.spare)[c], 0};
  return safe;
}

// `total` is still the general loop.
#define DEFINE(E, T)                                                           \
  static void fold_row_##E(const pgc_block *b, void *result) {                 \
    if (!multiply_row(b, result, T)) b->kernels->row.total(b, result);         \
  }                                                                            \
  static void fold_columns_##E(const pgc_block *b, void *result) {             \
    if (!multiply_columns(b, result, T)) b->kernels->columns.total(b, result); \
  }
DEFINE(f32, PGC_F32)
DEFINE(f64, PGC_F64)

static void add_products(void) {
  pgc_kernels *kernels = pgc_kernels_to_replace("prod", PGC_F32, PGC_THIS_ISA);
  kernels->row.fold = fold_row_f32, kernels->columns.fold = fold_columns_f32;
  kernels = pgc_kernels_to_replace("prod", PGC_F64, PGC_THIS_ISA);
  kernels->row.fold = fold_row_f64, kernels->columns.fold = fold_columns_f64;
}

#undef DEFINE

#endif
