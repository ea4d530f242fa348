#include "cuda/runtime/mailbox.h"

#include <stdlib.h>

#include "cuda/runtime/context.h"

static cudaError_t make_mailbox(pgc_mailbox **made) {
  pgc_mailbox *box = malloc(sizeof *box);
  if (!box) return cudaErrorMemoryAllocation;
  void *word;
  cudaError_t code = cudaHostAlloc(&word, sizeof(uint64_t), cudaHostAllocMapped);
  if (code == cudaSuccess) {
    box->check.first_bad = word;
    code = cudaEventCreateWithFlags(&box->check.ready, cudaEventDisableTiming);
    if (code != cudaSuccess) (void)cudaFreeHost(word);
  }
  if (code == cudaSuccess) {
    *made = box;
  } else {
    free(box);
  }
  return code;
}

cudaError_t pgc_take_mailbox(const pgc_launcher *launcher, pgc_mailbox **box) {
  pgc_mailboxes *self = &launcher->context->mailboxes;
  pthread_mutex_lock(&self->lock);
  *box = self->spare;
  if (*box) self->spare = (*box)->next;
  pthread_mutex_unlock(&self->lock);
  return *box ? cudaSuccess : make_mailbox(box);
}

cudaError_t pgc_read_mailbox(const pgc_launcher *launcher, pgc_mailbox *box, cudaError_t queued,
                             uint64_t *word) {
  const cudaError_t code = queued != cudaSuccess ? queued : cudaEventSynchronize(box->check.ready);
  // A kernel that was queued before the failure must not write to the mailbox's next user.
  if (code != cudaSuccess) (void)cudaStreamSynchronize(launcher->stream);
  *word = *box->check.first_bad;
  pgc_mailboxes *self = &launcher->context->mailboxes;
  pthread_mutex_lock(&self->lock);
  box->next = self->spare;
  self->spare = box;
  pthread_mutex_unlock(&self->lock);
  return code;
}

void pgc_forget_mailboxes(pgc_mailboxes *mailboxes) {
  while (mailboxes->spare) {
    pgc_mailbox *box = mailboxes->spare;
    mailboxes->spare = box->next;
    free(box);
  }
}
