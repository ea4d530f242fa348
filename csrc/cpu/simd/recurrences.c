// Linear recurrences of real floats, an octet at a time.
//
// The vector code leaves out the monoid's care for zeros and infinities. That care changes only
// results that would not be finite, so whatever comes out so is done again by the general kernel.
#include "cpu/simd/octet.h"
#include "cpu/tuning.h"

// The maps h -> decay * h + offset.
typedef struct {
  octet decay, offset;
} maps;

PGC_INLINE maps compose_level(maps m, int span) {
  const unsigned lanes = right_halves(span);
  const octet product = multiply(from_left_half(m.decay, span), m.decay);
  return (maps){choose(lanes, product, m.decay),
                add_in(lanes, multiply(m.decay, from_left_half(m.offset, span)), m.offset)};
}

PGC_INLINE maps scan_maps(maps m) {
  return compose_level(compose_level(compose_level(m, 2), 4), 8);
}

PGC_INLINE maps load_maps(const pgc_block *b, int64_t i, pgc_type type) {
  const char *in = b->in + i * pgc_size_of(type), *decay = b->decay + i * b->decay_pitch;
  __builtin_prefetch(in + PGC_PREFETCH_BYTES);
  return (maps){b->decay_pitch ? load(decay, PGC_F64) : splat(*(const double *)decay),
                load(in, type)};
}

PGC_INLINE void scan_row(const pgc_block *block, pgc_affine_acc *carry, pgc_type type,
                         const pgc_loops *general) {
  const pgc_block b = *block;
  for (int64_t i = 0; i < b.rows; i += 8) {
    octet state = splat(carry->offset);
    for (; i + 8 <= b.rows; i += 8) {
      const maps element = load_maps(&b, i, type), local = scan_maps(element);
      const octet h = add(multiply(local.decay, state), local.offset);
      if (!all_finite(h)) break;
      const octet result = choose(zero_lanes(element.decay), element.offset, h);
      store_some(b.out + i * pgc_size_of(type), type, result, 8);
      state = splat_last(h);
    }
    *carry = pgc_affine_lift(first_of(state));
    const pgc_block rest = pgc_part(block, i, pgc_least(8, b.rows - i));
    if (rest.rows) general->scan(&rest, carry);
  }
}

// Leaves are short, because a long product of decays lingers among the slow subnormal numbers.
PGC_INLINE pgc_affine_acc fold_leaf(const pgc_block *b, pgc_type type, const pgc_loops *general) {
  maps all = {splat(1), splat(-0.0)};
  for (int64_t i = 0; i + 8 <= b->rows; i += 8) {
    const maps local = scan_maps(load_maps(b, i, type));
    all.offset = add(multiply(local.decay, all.offset), local.offset);
    all.decay = multiply(all.decay, local.decay);
  }
  pgc_affine_acc total = {first_of(splat_last(all.decay)), first_of(splat_last(all.offset))};
  if (b->rows % 8 || !isfinite(total.decay) || !isfinite(total.offset)) general->fold(b, &total);
  return total;
}

PGC_INLINE void fold_row(const pgc_block *b, pgc_affine_acc *total, pgc_type type,
                         const pgc_loops *general, void (*recurse)(const pgc_block *, void *)) {
  enum { LEAF = 8 * PGC_SERIAL_ROWS };
  if (b->rows <= LEAF) {
    *total = fold_leaf(b, type, general);
    return;
  }
  const int64_t half = pgc_pieces(b->rows / 2, LEAF) * LEAF;
  const pgc_block left = pgc_part(b, 0, half), right = pgc_part(b, half, b->rows - half);
  pgc_affine_acc later;
  recurse(&left, total);
  recurse(&right, &later);
  *total = pgc_affine_combine(*total, later);
}

#define DEFINE(E, T)                                                                    \
  static pgc_loops general_##E;                                                         \
  static void scan_row_##E(const pgc_block *b, void *carry) {                           \
    scan_row(b, carry, T, &general_##E);                                                \
  }                                                                                     \
  __attribute__((noinline)) static void fold_row_##E(const pgc_block *b, void *total) { \
    fold_row(b, total, T, &general_##E, fold_row_##E);                                  \
  }
REAL_TYPES(DEFINE)

#define ADD(E, T)                                  \
  row = &set->algebra[PGC_ALGEBRA_affine_##E].row; \
  general_##E = *row;                              \
  row->scan = scan_row_##E, row->total = fold_row_##E;

void PGC_ADD_KERNELS(recurrences, PGC_ISA)(pgc_kernel_set *set) {
  pgc_loops *row = NULL;
  REAL_TYPES(ADD)
}
