// Passes a scan's carry from tile to tile, in order, when the tiles are with different threads.
//
// A thread posts its tile's total and later collects the carry into that tile. Whoever posts the
// total that the chain was waiting for moves it on past every tile that is ready, so the chain
// never waits for a sleeping thread to wake. Totals are joined in ticket order, whatever the
// timing.
#ifndef PGC_CPU_RELAY_H
#define PGC_CPU_RELAY_H

#include "cpu/kernels.h"

typedef struct pgc_relay pgc_relay;

// NULL if there is no memory.
pgc_relay *pgc_new_relay(const pgc_kernels *kernels, int threads);
void pgc_free_relay(pgc_relay *relay);

// Rows of `columns` accumulators, which must be left alone until pgc_collect returns.
typedef struct {
  const void *total;  // NULL if no tile goes on from this one
  void *carry;        // where the carry into this tile goes; NULL if it takes none
  bool restarts;      // the next carry is `total` itself, since a segment starts in this tile
  int64_t columns;
} pgc_leg;

// Every ticket is posted once. A thread collects before it posts again.
void pgc_post(pgc_relay *relay, int thread, int64_t ticket, pgc_leg leg);
void pgc_collect(pgc_relay *relay, int thread);

#endif
