// The short wait that comes before a thread sleeps.
#ifndef PGC_CPU_SPIN_H
#define PGC_CPU_SPIN_H

#include <stdatomic.h>
#include <stdbool.h>

#include "cpu/tuning.h"

static inline void pgc_pause(void) {
#ifdef __x86_64__
  __builtin_ia32_pause();
#endif
}

// True if the counter came to zero in that time.
static inline bool pgc_spin_to_zero(const atomic_int *counter) {
  for (int spins = 0; spins < PGC_SPINS; spins++) {
    if (atomic_load_explicit(counter, memory_order_acquire) == 0) return true;
    pgc_pause();
  }
  return false;
}

#endif
