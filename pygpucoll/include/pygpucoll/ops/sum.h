// Sums. Integers wrap around, and floats of every width are accumulated in float64.
#if PGC_TYPE_IS(PGC_BOOLS | PGC_INTEGERS)

#define OP_TRAITS (PGC_COMMUTATIVE | PGC_EXACT | PGC_IGNORES_SIGN | PGC_WIDENS_INTEGERS)
typedef word accumulator;

PGC_OP accumulator identity(void) { return 0; }
PGC_OP accumulator combine(accumulator earlier, accumulator later) {
  return (accumulator)(PGC_THIS_TYPE == PGC_BOOL ? earlier | later : earlier + later);
}

#else

// Only -0.0 leaves both zeros unchanged, but a sum of nothing is 0.0, as is one of ignored NaN.
#define OP_START_TYPE PGC_WIDE_TYPE
#define OP_SKIPPED zero
#define OP_EMPTY zero
#define OP_NEUTRAL 0

#if PGC_TYPE_IS(PGC_REALS)
#define OP_TRAITS (PGC_COMMUTATIVE | PGC_SERIAL)
typedef double accumulator;

PGC_OP accumulator identity(void) { return -0.0; }
PGC_OP accumulator zero(void) { return 0; }
PGC_OP accumulator combine(accumulator earlier, accumulator later) { return earlier + later; }
#else
#include "parts/complex.h"
#define OP_TRAITS PGC_COMMUTATIVE
typedef pgc_complex accumulator;

PGC_OP accumulator identity(void) { return make_complex(-0.0, -0.0); }
PGC_OP accumulator zero(void) { return make_complex(0, 0); }
PGC_OP accumulator combine(accumulator earlier, accumulator later) { return plus(earlier, later); }
#endif

#endif

#include "parts/plain.h"
