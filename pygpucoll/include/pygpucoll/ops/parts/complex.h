// Complex arithmetic.
PGC_OP pgc_complex make_complex(double re, double im) {
  const pgc_complex z = {re, im};
  return z;
}

PGC_OP bool is_zero(pgc_complex z) { return z.re == 0 && z.im == 0; }

PGC_OP pgc_complex plus(pgc_complex a, pgc_complex b) {
  return make_complex(a.re + b.re, a.im + b.im);
}

// Exactly one is passed over, since multiplying by it would turn an infinite part into a NaN.
PGC_OP pgc_complex times(pgc_complex a, pgc_complex b) {
  const pgc_complex product = {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
#ifndef __CUDACC__
  if (!isunordered(product.re, product.im)) return product;  // a CPU would mispredict the rest
#endif
  if (a.re == 1 && a.im == 0) return b;
  return b.re == 1 && b.im == 0 ? a : product;
}
