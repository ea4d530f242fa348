#include "cpu/relay.h"

#include <pthread.h>
#include <stdlib.h>

#include "cpu/spin.h"

typedef struct runner {
  _Alignas(64) atomic_int unserved;
  pgc_leg leg;
  pthread_cond_t served;
  // A ring by ticket, not this runner's own: tickets that wait are fewer than `threads` apart.
  struct runner *posted;
} runner;

struct pgc_relay {
  const pgc_kernels *kernels;
  int threads;
  pthread_mutex_t lock;  // guards all that follows
  int64_t ticket;        // the tile that `carry` goes into
  _Alignas(64) char carry[PGC_ACCUMULATOR_BYTES];
  runner runners[];
};

pgc_relay *pgc_new_relay(const pgc_kernels *kernels, int threads) {
  pgc_relay *relay = aligned_alloc(64, sizeof *relay + (size_t)threads * sizeof(runner));
  if (!relay) return NULL;
  relay->kernels = kernels, relay->threads = threads, relay->ticket = 0;
  pthread_mutex_init(&relay->lock, NULL);
  for (int thread = 0; thread < threads; thread++)
    relay->runners[thread] = (runner){.served = PTHREAD_COND_INITIALIZER};
  return relay;
}

void pgc_free_relay(pgc_relay *relay) {
  for (int thread = 0; thread < relay->threads; thread++)
    pthread_cond_destroy(&relay->runners[thread].served);
  pthread_mutex_destroy(&relay->lock);
  free(relay);
}

// The lock is held so briefly that sleeping on it would cost far more than the wait.
static void lock(pgc_relay *relay) {
  for (int spins = 0; spins < PGC_SPINS; spins += 8) {
    if (pthread_mutex_trylock(&relay->lock) == 0) return;
    for (int i = 0; i < 8; i++) pgc_pause();
  }
  pthread_mutex_lock(&relay->lock);
}

static void serve(pgc_relay *relay, runner *r) {
  const pgc_leg *leg = &r->leg;
  const size_t bytes = (size_t)(leg->columns * relay->kernels->acc_size);
  if (leg->carry) memcpy(leg->carry, relay->carry, bytes);
  if (leg->total && leg->restarts) memcpy(relay->carry, leg->total, bytes);
  if (leg->total && !leg->restarts) relay->kernels->combine(relay->carry, leg->total, leg->columns);
  atomic_store_explicit(&r->unserved, 0, memory_order_release);
  pthread_cond_signal(&r->served);
}

void pgc_post(pgc_relay *relay, int thread, int64_t ticket, pgc_leg leg) {
  runner *self = &relay->runners[thread];
  self->leg = leg;
  self->unserved = 1;
  lock(relay);
  relay->runners[ticket % relay->threads].posted = self;
  for (;; relay->ticket++) {
    runner **next = &relay->runners[relay->ticket % relay->threads].posted;
    if (!*next) break;
    serve(relay, *next);
    *next = NULL;
  }
  pthread_mutex_unlock(&relay->lock);
}

void pgc_collect(pgc_relay *relay, int thread) {
  runner *self = &relay->runners[thread];
  if (pgc_spin_to_zero(&self->unserved)) return;
  pthread_mutex_lock(&relay->lock);
  while (self->unserved) pthread_cond_wait(&self->served, &relay->lock);
  pthread_mutex_unlock(&relay->lock);
}
