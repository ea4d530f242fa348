// Shares numbered tasks among threads, and stops them all on Ctrl-C.
#ifndef PGC_CPU_TEAM_H
#define PGC_CPU_TEAM_H

#include <stdint.h>

#include "core/workers.h"

typedef struct {
  struct pgc_team *team;
  int thread;
  int tiles;  // since this member last asked about Ctrl-C
} pgc_member;

typedef void pgc_ticket_task(void *context, pgc_member *member, int64_t ticket);

// Calls `task` for each ticket from 0 to tickets - 1. They are handed out in order, `grain` at a
// time, and with a grain of 1 every ticket that is handed out is run. False if it was interrupted.
bool pgc_share(const pgc_workers *workers, int threads, int64_t tickets, int64_t grain,
               pgc_ticket_task *task, void *context);

// A task of many tiles calls this after each, and returns early if it is true.
bool pgc_should_stop(pgc_member *member);

#endif
