// Joins the unit's operator to a block's memory: the few steps that every loop is made of.
#ifndef PGC_CPU_LOOPS_ELEMENTS_H
#define PGC_CPU_LOOPS_ELEMENTS_H

// `out` may be `in`, but no step of such a loop touches another's element.
#ifdef __clang__
#define INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

// Inlining one loop into another would compile it twice.
#define LOOP __attribute__((unused, noinline)) static

#define HAS_TRAIT(trait) (((OP_TRAITS) & (trait)) != 0)
#define HAS_ONE_INPUT (OP_INPUTS(PGC_COUNT_ONE) == 1)

enum {
  // The compiler may regroup such an operator, and put many of its accumulators in one vector.
  VECTORIZES = HAS_TRAIT(PGC_EXACT) && HAS_TRAIT(PGC_COMMUTATIVE) && !HAS_TRAIT(PGC_POSITIONAL) &&
      HAS_ONE_INPUT && sizeof(accumulator) <= 8,
  // A vector holds too few 64-bit integers to beat one quick step after another.
  SCANS_BY_WINDOWS = VECTORIZES && (sizeof(accumulator) <= 4 || PGC_TYPE_IS(PGC_REALS) != 0),
};

// Hides an index from the vectorizer, whose preamble costs more than a short loop does.
PGC_INLINE int64_t opaque(int64_t index) {
  __asm__("" : "+r"(index));
  return index;
}

// The index of a loop over independent steps. In vectors, complex operators would take every one of
// their rare branches.
PGC_INLINE int64_t side_by_side(int64_t index) {
  return PGC_TYPE_IS(PGC_COMPLEXES) ? opaque(index) : index;
}

PGC_INLINE void prefetch_after(const char *data, int64_t bytes) {
  for (int64_t line = 0; line < bytes; line += 64)
    __builtin_prefetch(data + line + PGC_PREFETCH_BYTES);
}

// A place in a block. A block of one column is dense, so it is read as one long row, which tells
// the compiler that its elements are neighbours.
typedef struct {
  int64_t row, column;
  bool only_column;
} place;

PGC_INLINE place in_row(int64_t row) { return (place){row, 0, true}; }
PGC_INLINE place at_any_pitch(int64_t row) { return (place){row, 0, false}; }
PGC_INLINE place in_columns(int64_t row, int64_t column) {
  return (place){row, side_by_side(column), false};
}

PGC_INLINE const char *input_row(const pgc_block *b, int input, place at) {
  return at.only_column && input == 0 ? b->in[0] : b->in[input] + at.row * b->in_pitch[input];
}

PGC_INLINE int64_t input_index(int input, place at) {
  return at.only_column && input == 0 ? at.row : at.column;
}

PGC_INLINE OP_ELEMENT element_at(const pgc_block *b, place at) {
#define READ_INPUT(input, type) PGC_READ(type, input_row(b, input, at), input_index(input, at)),
#if HAS_ONE_INPUT
  return PGC_READ(PGC_READS, input_row(b, 0, at), input_index(0, at));
#else
  return (OP_ELEMENT){OP_INPUTS(READ_INPUT)};
#endif
}

PGC_INLINE int64_t position_at(const pgc_block *b, place at) {
  return HAS_TRAIT(PGC_POSITIONAL) ? b->positions[at.row] : 0;
}

PGC_INLINE bool is_nan(PGC_UNUSED value x) {
#if defined(PGC_VALUES_ARE_BITS)
  return pgc_is_nan_in_16_bits(x, PGC_THIS_TYPE);
#elif PGC_TYPE_IS(PGC_REALS)
  return isnan(x);
#elif PGC_TYPE_IS(PGC_COMPLEXES)
  return isunordered(x.re, x.im);
#else
  return false;
#endif
}

#if PGC_TYPE_IS(PGC_REALS | PGC_COMPLEXES) && !defined(OP_NEUTRAL)
#define LOOKS_FOR_NAN 1
#else
#define LOOKS_FOR_NAN 0
#endif

PGC_INLINE bool is_ignored(const pgc_block *b, place at) {
  return LOOKS_FOR_NAN && b->ignore_nan &&
         is_nan(PGC_READ(PGC_TYPE, input_row(b, 0, at), input_index(0, at)));
}

// Chooses without a branch, which irregular data would mispredict and which would keep a loop from
// being vectorized. Wide accumulators have steps that cost more than a branch.
PGC_INLINE accumulator either(bool condition, accumulator then, accumulator otherwise) {
  if (sizeof(accumulator) > 8) return condition ? then : otherwise;
  typedef __typeof__(__builtin_choose_expr(sizeof(accumulator) <= 2, (uint16_t)0, 0U)) narrow;
  typedef __typeof__(__builtin_choose_expr(sizeof(accumulator) <= 4, (narrow)0, (uint64_t)0)) bits;
  const size_t size = sizeof(accumulator) > 8 ? 0 : sizeof(accumulator);
  bits chosen = 0, other = 0;
  memcpy(&chosen, &then, size), memcpy(&other, &otherwise, size);
  chosen = (chosen & -(bits)condition) | (other & ((bits)condition - 1));
  memcpy(&then, &chosen, size);
  return then;
}

PGC_INLINE accumulator lift_at(const pgc_block *b, place at) {
  const OP_ELEMENT element = element_at(b, at);
#if LOOKS_FOR_NAN && HAS_ONE_INPUT && PGC_TYPE_IS(PGC_REALS)
  // What a NaN counts as is worked out ahead of the loop, which leaves one choice in it.
  const value nan = __builtin_choose_expr(sizeof(value) == 2, INT16_MAX, NAN);
  if (VECTORIZES) {
    const accumulator of_nan = either(b->ignore_nan, OP_SKIPPED(), lift(nan, 0));
    return is_nan(element) ? of_nan : lift(element, 0);
  }
#endif
  return is_ignored(b, at) ? OP_SKIPPED() : lift(element, position_at(b, at));
}

// The total so far, and one more element.
PGC_INLINE accumulator take(accumulator total, const pgc_block *b, place at) {
#ifdef OP_STEP
  if (__builtin_expect(is_ignored(b, at), false)) return combine(total, OP_SKIPPED());
  return OP_STEP(total, element_at(b, at), position_at(b, at));
#else
  return combine(total, lift_at(b, at));
#endif
}

PGC_INLINE void emit(const pgc_block *b, place at, accumulator total) {
#define WRITE_OUTPUT(output, type, lowering)                                             \
  PGC_WRITE(type, b->out[output] + (at.only_column ? 0 : at.row * b->out_pitch[output]), \
            at.only_column ? at.row : at.column, lowering(total));
  OP_OUTPUTS(WRITE_OUTPUT)
}

#endif
