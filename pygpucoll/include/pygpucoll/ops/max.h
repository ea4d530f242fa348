// The maximum. That of nothing but ignored NaN is NaN, and that of nothing is the least number.
#include "parts/rank.h"

#define OP_TRAITS (PGC_COMMUTATIVE | PGC_NEEDS_DATA | (PGC_TYPE_IS(PGC_COMPLEXES) ? 0 : PGC_EXACT))
#define OP_EMPTY losing_rank
#define OP_TAKES_BITS

typedef rank accumulator;

PGC_OP accumulator identity(void) { return no_rank(); }
PGC_OP accumulator lift(value element, PGC_UNUSED int64_t position) { return rank_of(element); }
PGC_OP value lower(accumulator total) { return value_of(total); }

PGC_OP accumulator combine(accumulator earlier, accumulator later) {
  return beats(later, earlier) ? later : earlier;
}
