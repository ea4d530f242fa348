// Chooses the kernels for the processor, at load time, so that no fork finds them half chosen.
#include <stdatomic.h>

#include "cpu/cpu.h"
#include "cpu/kernels.h"

typedef struct {
  const char *name;
  bool available;
  pgc_kernel_set kernels;
} instruction_set;

enum { PORTABLE, AVX2, AVX512, SETS };
static instruction_set sets[SETS];
static _Atomic(const instruction_set *) in_use;

static pgc_kernel_set *offer(int which, const char *name) {
  sets[which].name = name;
  sets[which].available = true;
  pgc_add_general_kernels(&sets[which].kernels);
  return &sets[which].kernels;
}

#define ADD(file, isa) PGC_ADD_KERNELS(file, isa)(kernels);

static void widen_sum(pgc_kernel_set *set, pgc_type type, pgc_algebra narrow, pgc_algebra wide) {
  set->widening[type] = set->algebra[narrow];
  set->widening[type].finish = set->algebra[wide].finish;
}

// Float sums accumulate in the widest type anyway.
static void widen_float_sums(pgc_kernel_set *set) {
  widen_sum(set, PGC_F16, PGC_ALGEBRA_fadd_f16, PGC_ALGEBRA_fadd_f64);
  widen_sum(set, PGC_BF16, PGC_ALGEBRA_fadd_bf16, PGC_ALGEBRA_fadd_f64);
  widen_sum(set, PGC_F32, PGC_ALGEBRA_fadd_f32, PGC_ALGEBRA_fadd_f64);
  widen_sum(set, PGC_C64, PGC_ALGEBRA_cadd_c64, PGC_ALGEBRA_cadd_c128);
}

// Code that was built for an instruction set runs only where there is one, even to fill a table.
__attribute__((constructor)) static void build_sets(void) {
  pgc_kernel_set *kernels = offer(PORTABLE, "portable");
  PGC_SIMD_FILES(ADD, portable)
#ifdef __x86_64__
  __builtin_cpu_init();  // which a constructor cannot count on to have run
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
      __builtin_cpu_supports("bmi2")) {
    kernels = offer(AVX2, "avx2");
    PGC_SIMD_FILES(ADD, avx2)
  }
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
    kernels = offer(AVX512, "avx512");
    PGC_SIMD_FILES(ADD, avx512)
  }
#endif
  for (int which = 0; which < SETS; which++) widen_float_sums(&sets[which].kernels);
  int best = SETS - 1;
  while (!sets[best].available) best--;
  atomic_store(&in_use, &sets[best]);
}

static const instruction_set *current(void) { return atomic_load(&in_use); }

const pgc_kernel_set *pgc_kernels_in_use(void) { return &current()->kernels; }

const char *pgc_cpu_instruction_set(void) { return current()->name; }

bool pgc_cpu_use_instruction_set(const char *name) {
  for (int which = 0; which < SETS; which++) {
    if (sets[which].available && strcmp(sets[which].name, name) == 0) {
      atomic_store(&in_use, &sets[which]);
      return true;
    }
  }
  return false;
}
