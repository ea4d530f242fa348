// For an operator whose accumulator is a number, and so its own element and result.
PGC_OP accumulator lift(accumulator element, PGC_UNUSED int64_t position) { return element; }
PGC_OP accumulator lower(accumulator total) { return total; }
