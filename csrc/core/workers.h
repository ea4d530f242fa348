// The threads that a host call may use, and how it learns of Ctrl-C. Both back ends are handed one.
#ifndef PGC_CORE_WORKERS_H
#define PGC_CORE_WORKERS_H

#include <stdbool.h>

typedef void pgc_task(void *argument, int thread);

typedef struct {
  int threads;  // the most that are worth asking for
  // Runs task(argument, 0) on the caller, and the same with 1, 2, ... on at most threads - 1
  // others; returns when all have. Others may start late or never, so tasks take their work from
  // tickets.
  void (*run)(int threads, pgc_task *task, void *argument);
  // Thread 0 alone calls this, about once a millisecond; it is cheap. True: stop, PGC_INTERRUPTED.
  bool (*interrupted)(void *context);
  void *context;
} pgc_workers;

#endif
