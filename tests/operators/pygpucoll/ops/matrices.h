// For tests: a product of 4 x 4 matrices modulo 2^64. It has what no shipped operator has all of:
// inputs and outputs of unequal sizes, an order that matters, and the largest accumulator.
#define OP_FAMILIES PGC_INTEGERS
#define OP_TRAITS PGC_EXACT
#define OP_INPUTS(X) X(0, U64) X(1, U16)
#define OP_OUTPUTS(X) X(0, U64, weighted_sum) X(1, U32, trace)
#define OP_ELEMENT pair
#define OP_START first_scaled

typedef struct {
  uint64_t x;
  uint16_t y;
} pair;

typedef struct {
  uint64_t entry[16];  // row by row
} accumulator;

PGC_OP accumulator first_scaled(uint64_t scale) {
  const accumulator diagonal = {{scale, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1}};
  return diagonal;
}

PGC_OP accumulator identity(void) { return first_scaled(1); }

// Its determinant is -1, so no product forgets an element.
PGC_OP accumulator lift(pair element, PGC_UNUSED int64_t position) {
  const accumulator companion = {{element.x, element.y, 0, 1, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0}};
  return companion;
}

PGC_OP accumulator combine(accumulator earlier, accumulator later) {
  accumulator product;
  for (int i = 0; i < 16; i++) {
    uint64_t sum = 0;
    for (int k = 0; k < 4; k++) sum += earlier.entry[i / 4 * 4 + k] * later.entry[4 * k + i % 4];
    product.entry[i] = sum;
  }
  return product;
}

// The weights are odd, so a change in any one entry shows.
PGC_OP uint64_t weighted_sum(accumulator total) {
  uint64_t sum = 0;
  for (int i = 0; i < 16; i++) sum += (uint64_t)(2 * i + 1) * total.entry[i];
  return sum;
}

PGC_OP uint32_t trace(accumulator total) {
  return (uint32_t)(total.entry[0] + total.entry[5] + total.entry[10] + total.entry[15]);
}
