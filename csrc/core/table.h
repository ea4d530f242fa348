// The one table of operators and types: which monoid and element serve each pair.
#ifndef PGC_CORE_TABLE_H
#define PGC_CORE_TABLE_H

#include "core/elements.h"

#ifdef __cplusplus
extern "C" {
#endif

// Every algebra that a back end instantiates its kernels for: X(monoid, element).
// The groups exist so that a back end can compile them in parallel.
#define PGC_ON_INTEGERS(X, M) X(M, u8) X(M, u16) X(M, u32) X(M, u64)
#define PGC_ON_REALS(X, M) X(M, f16) X(M, bf16) X(M, f32) X(M, f64)
#define PGC_ON_COMPLEX(X, M) X(M, c64) X(M, c128)
// clang-format off
#define PGC_SUM_ALGEBRAS(X) PGC_ON_INTEGERS(X, add) PGC_ON_REALS(X, fadd) PGC_ON_COMPLEX(X, cadd)
#define PGC_PRODUCT_ALGEBRAS(X) \
  PGC_ON_INTEGERS(X, mul) PGC_ON_REALS(X, fmul) PGC_ON_COMPLEX(X, cmul)
#define PGC_ORDER_ALGEBRAS(X) \
  PGC_ON_INTEGERS(X, max) \
  X(max, ordered_f16) X(max, ordered_bf16) X(max, ordered_f32) X(max, ordered_f64) \
  X(cmax, ordered_c64) X(cmax, ordered_c128)
#define PGC_BITWISE_ALGEBRAS(X) \
  PGC_ON_INTEGERS(X, ior) X(ior, b8) PGC_ON_INTEGERS(X, eor) X(eor, b8)
#define PGC_LOGSUMEXP_ALGEBRAS(X) PGC_ON_REALS(X, lse)
#define PGC_RECURRENCE_ALGEBRAS(X) PGC_ON_REALS(X, affine) PGC_ON_COMPLEX(X, caffine)
#define PGC_ALGEBRAS(X) \
  PGC_SUM_ALGEBRAS(X) PGC_PRODUCT_ALGEBRAS(X) PGC_ORDER_ALGEBRAS(X) PGC_BITWISE_ALGEBRAS(X) \
  PGC_LOGSUMEXP_ALGEBRAS(X) PGC_RECURRENCE_ALGEBRAS(X)
// clang-format on

#define PGC_ALGEBRA_CONSTANT(M, E) PGC_ALGEBRA_##M##_##E,
typedef enum { PGC_ALGEBRAS(PGC_ALGEBRA_CONSTANT) PGC_ALGEBRA_COUNT } pgc_algebra;

typedef enum {
  PGC_SUM,
  PGC_PROD,
  PGC_MIN,
  PGC_MAX,
  PGC_AND,
  PGC_OR,
  PGC_XOR,
  PGC_LOGSUMEXP,
  PGC_RECURRENCE,  // not a name that users pass
  PGC_OP_COUNT
} pgc_op;

// What kernels need to know of an operator on a result type.
typedef struct {
  pgc_algebra algebra;
  pgc_mode mode;
  pgc_type type;        // the result type; input is cast to it before it is decoded
  pgc_type start_type;  // `initial` is cast to this: the accumulator's precision
  pgc_bits empty;       // of `type`: the result for no elements and no `initial`
  pgc_bits padding;     // of `type`: an element that changes no result
} pgc_plan;

// False if the operator does not apply to the type.
bool pgc_make_plan(pgc_op op, pgc_type type, bool ignore_nan, pgc_plan *plan);

const char *pgc_op_name(pgc_op op);
const char *pgc_type_name(pgc_type type);

#ifdef __cplusplus
}
#endif
#endif
