// Ranks values for the operators that pick an extreme: the greatest, or if LEAST_WINS is defined
// the least. NaN beats every number, and no_rank() beats nothing.
#ifdef LEAST_WINS
enum { WINS_BY_LESS = 1 };
#else
enum { WINS_BY_LESS = 0 };
#endif

#if PGC_TYPE_IS(PGC_BOOLS | PGC_INTEGERS)

typedef value rank;

PGC_OP rank rank_of(value number) { return number; }
PGC_OP rank rank_with_equal_zeros(value number) { return number; }
PGC_OP value value_of(rank ranked) { return ranked; }
PGC_OP bool beats(rank a, rank b) { return WINS_BY_LESS ? a < b : a > b; }

PGC_OP rank no_rank(void) {
  const word ones = (word)(PGC_THIS_TYPE == PGC_BOOL ? 1 : UINT64_MAX);
  const word least = pgc_kind_of(PGC_THIS_TYPE) == PGC_SIGNED ? ones ^ ones >> 1 : 0;
  return (rank)(WINS_BY_LESS ? least ^ ones : least);
}

PGC_OP rank losing_rank(void) { return no_rank(); }

#elif PGC_TYPE_IS(PGC_REALS)

// An unsigned integer of the same order, in which -0.0 is below 0.0. Both its ends stand for NaN.
typedef word rank;

PGC_OP word top_bit(void) { return (word)1 << (8 * sizeof(word) - 1); }
PGC_OP word spread_top_bit(word bits) { return (word)(0 - (bits >> (8 * sizeof(word) - 1))); }

#ifdef PGC_VALUES_ARE_BITS
PGC_OP bool is_not_a_number(value number) { return pgc_is_nan_in_16_bits(number, PGC_THIS_TYPE); }
PGC_OP value losing_value(void) {
  return pgc_infinity_in_16_bits(PGC_THIS_TYPE) | (WINS_BY_LESS ? 0 : top_bit());
}
#else
PGC_OP bool is_not_a_number(value number) { return isnan(number); }
PGC_OP value losing_value(void) { return WINS_BY_LESS ? INFINITY : -INFINITY; }
#endif

PGC_OP rank rank_of(value number) {
  word bits;
  memcpy(&bits, &number, sizeof bits);
  bits ^= spread_top_bit(bits) | top_bit();
  return is_not_a_number(number) ? (rank)UINT64_MAX : WINS_BY_LESS ? (rank)~bits : bits;
}

PGC_OP rank rank_with_equal_zeros(value number) { return rank_of(number + 0); }

PGC_OP value value_of(rank ranked) {
  word bits = WINS_BY_LESS ? ~ranked : ranked;
  bits ^= ~spread_top_bit(bits) | top_bit();
  value number;
  memcpy(&number, &bits, sizeof number);
  return number;
}

PGC_OP bool beats(rank a, rank b) { return a > b; }
PGC_OP rank no_rank(void) { return 0; }
PGC_OP rank losing_rank(void) { return rank_of(losing_value()); }

#else

// NumPy orders complex numbers by real part and then by imaginary part, and all NaN alike.
enum { NOTHING, NUMBER, NOT_A_NUMBER };
typedef struct {
  value number;
  uint64_t tier;
} rank;

PGC_OP rank rank_of(value number) {
  const rank ranked = {number,
                       (uint64_t)(isnan(number.re) || isnan(number.im) ? NOT_A_NUMBER : NUMBER)};
  return ranked;
}

PGC_OP rank rank_with_equal_zeros(value number) { return rank_of(number); }
PGC_OP value value_of(rank ranked) { return ranked.number; }

PGC_OP bool beats(rank a, rank b) {
  if (a.tier != NUMBER || b.tier != NUMBER) return a.tier > b.tier;
  const value high = WINS_BY_LESS ? b.number : a.number, low = WINS_BY_LESS ? a.number : b.number;
  return high.re > low.re || (high.re == low.re && high.im > low.im);
}

PGC_OP rank no_rank(void) {
  const rank ranked = {{NAN, NAN}, NOTHING};
  return ranked;
}

PGC_OP rank losing_rank(void) {
  const double end = WINS_BY_LESS ? INFINITY : -INFINITY;
  const value number = {end, end};
  return rank_of(number);
}

#endif
