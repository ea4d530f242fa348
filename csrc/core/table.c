#include "core/table.h"

// The identity, as users see it in an empty result.
typedef enum { ZERO, ONE, ALL_BITS, LOWEST, HIGHEST } identity;

// A row names an algebra for each type. Entries are one more than the algebra, so 0 is "none".
#define USE(M, E) (PGC_ALGEBRA_##M##_##E + 1)
#define BOOLEANS(M) [PGC_BOOL] = USE(M, b8)
#define INTEGERS(M)                                                        \
  [PGC_I8] = USE(M, u8), [PGC_I16] = USE(M, u16), [PGC_I32] = USE(M, u32), \
  [PGC_I64] = USE(M, u64), [PGC_U8] = USE(M, u8), [PGC_U16] = USE(M, u16), \
  [PGC_U32] = USE(M, u32), [PGC_U64] = USE(M, u64)
#define REALS(M)                                                               \
  [PGC_F16] = USE(M, f16), [PGC_BF16] = USE(M, bf16), [PGC_F32] = USE(M, f32), \
  [PGC_F64] = USE(M, f64)
#define COMPLEXES(M) [PGC_C64] = USE(M, c64), [PGC_C128] = USE(M, c128)
#define ORDERED                                                                              \
  BOOLEANS(ior),                                                                             \
      INTEGERS(max), [PGC_F16] = USE(max, ordered_f16), [PGC_BF16] = USE(max, ordered_bf16), \
                     [PGC_F32] = USE(max, ordered_f32), [PGC_F64] = USE(max, ordered_f64),   \
                     [PGC_C64] = USE(cmax, ordered_c64), [PGC_C128] = USE(cmax, ordered_c128)

static const struct {
  const char *name;
  identity identity;
  bool exact;  // picks among its inputs, so nothing is accumulated in a wider type
  uint8_t algebra[PGC_TYPE_COUNT];
} operators[PGC_OP_COUNT] = {
    // clang-format off
    [PGC_SUM] = {"sum", ZERO, false, {BOOLEANS(ior), INTEGERS(add), REALS(fadd), COMPLEXES(cadd)}},
    [PGC_PROD] = {"prod", ONE, false, {BOOLEANS(ior), INTEGERS(mul), REALS(fmul), COMPLEXES(cmul)}},
    [PGC_MIN] = {"min", HIGHEST, true, {ORDERED}},
    [PGC_MAX] = {"max", LOWEST, true, {ORDERED}},
    [PGC_AND] = {"and", ALL_BITS, true, {BOOLEANS(ior), INTEGERS(ior)}},
    [PGC_OR] = {"or", ZERO, true, {BOOLEANS(ior), INTEGERS(ior)}},
    [PGC_XOR] = {"xor", ZERO, true, {BOOLEANS(eor), INTEGERS(eor)}},
    [PGC_LOGSUMEXP] = {"logsumexp", LOWEST, false, {REALS(lse)}},
    [PGC_RECURRENCE] = {"linear_recurrence", ZERO, false, {REALS(affine), COMPLEXES(caffine)}},
    // clang-format on
};

const char *pgc_op_name(pgc_op op) { return operators[op].name; }

const char *pgc_type_name(pgc_type type) {
#define NAME(constant, name, kind, log_size) name,
  static const char *const names[] = {PGC_TYPES(NAME)};
  return names[type];
}

static uint64_t integer_identity(identity which, pgc_type type) {
  const uint64_t ones = type == PGC_BOOL ? 1 : UINT64_MAX >> (64 - 8 * pgc_size_of(type));
  const uint64_t lowest = pgc_kind_of(type) == PGC_SIGNED ? ones ^ ones >> 1 : 0;
  const uint64_t values[] = {
      [ZERO] = 0, [ONE] = 1, [ALL_BITS] = ones, [LOWEST] = lowest, [HIGHEST] = lowest ^ ones};
  return values[which];
}

static pgc_bits float_bits(double re, double im, pgc_type type) {
  return pgc_cast((pgc_bits){pgc_double_bits(re), pgc_double_bits(im)}, PGC_C128, type);
}

bool pgc_make_plan(pgc_op op, pgc_type type, bool ignore_nan, pgc_plan *plan) {
  if (!operators[op].algebra[type]) return false;
  const identity which = operators[op].identity;
  const pgc_kind kind = pgc_kind_of(type);
  *plan = (pgc_plan){
      .algebra = (pgc_algebra)(operators[op].algebra[type] - 1), .type = type, .start_type = type};
  if (kind < PGC_REAL) {
    plan->empty.low = plan->padding.low = integer_identity(which, type);
    // `max` and `ior` have the identity 0, so the flip is whatever takes the operator's there.
    if (operators[op].exact || type == PGC_BOOL) plan->mode.flip = plan->empty.low;
    return true;
  }
  const double values[] = {[ZERO] = 0, [ONE] = 1, [LOWEST] = -INFINITY, [HIGHEST] = INFINITY};
  const double neutral = values[which];
  plan->empty = plan->padding = float_bits(neutral, isinf(neutral) ? neutral : 0, type);
  if (which == ZERO) plan->padding = float_bits(-0.0, -0.0, type);
  if (operators[op].exact && ignore_nan) plan->padding = float_bits(NAN, NAN, type);
  plan->mode = (pgc_mode){which == HIGHEST ? UINT64_MAX : 0, neutral, ignore_nan};
  if (!operators[op].exact) plan->start_type = kind == PGC_REAL ? PGC_F64 : PGC_C128;
  return true;
}
