// The thread pool. Callers queue requests, and idle workers take seats in the oldest. A caller does
// its own share meanwhile and then withdraws the seats still free, so it never waits for a worker
// that is busy with another caller.
#include <fenv.h>
#include <pthread.h>
#include <signal.h>

#include "cpu/cpu.h"
#include "cpu/spin.h"

typedef struct request {
  pgc_task *task;
  void *argument;
  fenv_t environment;  // a caller that flushes subnormals gets the same bits from every thread
  int seats, taken;    // the caller has seat 0
  atomic_int running;  // workers only
  pthread_cond_t finished;
  struct request *next;
} request;

// The lock guards all of this, and the requests in the queue.
static struct {
  pthread_mutex_t lock;
  pthread_cond_t wake;
  request *queue;
  int workers;
} pool = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, NULL, 0};

static request *find_free_seat(void) {
  request *r = pool.queue;
  while (r && r->taken == r->seats) r = r->next;
  return r;
}

static void *work(void *unused) {
  pthread_mutex_lock(&pool.lock);
  for (;;) {
    request *r = find_free_seat();
    if (!r) {
      pthread_cond_wait(&pool.wake, &pool.lock);
      continue;
    }
    const int seat = r->taken++;
    r->running++;
    pthread_mutex_unlock(&pool.lock);
    fesetenv(&r->environment);
    r->task(r->argument, seat);
    pthread_mutex_lock(&pool.lock);
    if (--r->running == 0) pthread_cond_signal(&r->finished);
  }
  return unused;
}

// Workers leave signals to the program's own threads, except those that their own faults raise.
// If the system has no more threads to give, the callers do the work.
static void hire(int workers) {
  sigset_t blocked, before;
  sigfillset(&blocked);
  sigdelset(&blocked, SIGSEGV), sigdelset(&blocked, SIGBUS);
  pthread_sigmask(SIG_SETMASK, &blocked, &before);
  for (pthread_t thread; pool.workers < workers && pthread_create(&thread, NULL, work, NULL) == 0;
       pool.workers++)
    pthread_detach(thread);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
}

// The child of a fork has none of the workers, and none of the other callers.
static void forget_threads(void) {
  pthread_mutex_init(&pool.lock, NULL);
  pthread_cond_init(&pool.wake, NULL);
  pool.queue = NULL;
  pool.workers = 0;
}

// At load time. A fork that is under way when a handler is registered does not run it.
__attribute__((constructor)) static void watch_for_forks(void) {
  pthread_atfork(NULL, NULL, forget_threads);
}

static void submit(request *r) {
  pthread_mutex_lock(&pool.lock);
  if (pool.workers < r->seats - 1) hire(r->seats - 1);
  request **end = &pool.queue;
  while (*end) end = &(*end)->next;
  *end = r;
  const bool all = r->seats > pool.workers;
  pthread_mutex_unlock(&pool.lock);
  if (all)
    pthread_cond_broadcast(&pool.wake);
  else
    for (int seat = 1; seat < r->seats; seat++) pthread_cond_signal(&pool.wake);
}

static void withdraw(request *r) {
  pgc_spin_to_zero(&r->running);
  pthread_mutex_lock(&pool.lock);
  request **link = &pool.queue;
  while (*link && *link != r) link = &(*link)->next;
  if (*link) *link = r->next;
  while (r->running > 0) pthread_cond_wait(&r->finished, &pool.lock);
  pthread_mutex_unlock(&pool.lock);
}

void pgc_pool_run(int threads, pgc_task *task, void *argument) {
  if (threads <= 1) {
    task(argument, 0);
    return;
  }
  request r = {.task = task, .argument = argument, .seats = threads, .taken = 1};
  fegetenv(&r.environment);
  pthread_cond_init(&r.finished, NULL);
  submit(&r);
  task(argument, 0);
  withdraw(&r);
  pthread_cond_destroy(&r.finished);
}
