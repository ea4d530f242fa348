// Bitwise or.
#define OP_NAME "or"  // which is a keyword of C++, and so cannot name a file
#define OP_FAMILIES (PGC_BOOLS | PGC_INTEGERS)
#define OP_TRAITS (PGC_COMMUTATIVE | PGC_EXACT | PGC_IGNORES_SIGN)

typedef word accumulator;
#include "parts/plain.h"

PGC_OP accumulator identity(void) { return 0; }
PGC_OP accumulator combine(accumulator earlier, accumulator later) { return earlier | later; }
