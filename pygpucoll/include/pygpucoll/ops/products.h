// The sum of a * conj(b), in float64, which is the gradient of a decay that lanes share. A factor
// of zero gives zero, even beside an infinity or NaN.
#define OP_FAMILIES (PGC_REALS | PGC_COMPLEXES)
#define OP_TRAITS (PGC_COMMUTATIVE | PGC_GIVES_FLOATS | PGC_UNNAMED)
#define OP_INPUTS(X) X(0, PGC_TYPE) X(1, PGC_TYPE)
#define OP_ELEMENT factors
#define OP_START_TYPE PGC_WIDE_TYPE
#define OP_START lower
#define OP_SHARES_LOOPS F64

#if PGC_TYPE_IS(OP_FAMILIES)

#include "parts/number.h"

typedef struct {
  value a, b;
} factors;

typedef number accumulator;

PGC_OP accumulator identity(void) { return no_number(); }
PGC_OP accumulator combine(accumulator earlier, accumulator later) { return plus(earlier, later); }
PGC_OP number lower(accumulator total) { return total; }

PGC_OP accumulator lift(factors element, PGC_UNUSED int64_t position) {
#if PGC_TYPE_IS(PGC_REALS)
  const number product = (number)element.a * element.b;
  if (!isnan(product)) return product;
  PGC_KEEP_BRANCH();
  return element.a == 0 || element.b == 0 ? 0 : product;
#else
  if (is_zero(element.a) || is_zero(element.b)) return no_number();
  return times(element.a, make_complex(element.b.re, -element.b.im));
#endif
}

#endif
