#include "cuda/runtime/descriptors.h"

#include "cuda/runtime/context.h"

#define LAST_EPOCH (UINT32_MAX / 2)  // a tag holds one more bit

static cudaError_t add(pgc_descriptors *self, unsigned long long stream,
                       const pgc_launcher *launcher) {
  const size_t bytes = PGC_KEPT_WORDS * sizeof(uint64_t);
  void *words;
  cudaError_t code = cudaMallocFromPoolAsync(&words, bytes, launcher->pool, launcher->stream);
  if (code != cudaSuccess) return code;
  code = cudaMemsetAsync(words, 0, bytes, launcher->stream);
  if (code == cudaSuccess) {
    self->kept[self->count++] = (pgc_kept){.stream = stream, .words = words};
  } else {
    (void)cudaFreeAsync(words, launcher->stream);
  }
  return code;
}

cudaError_t pgc_kept_descriptors(const pgc_launcher *launcher, uint64_t **words, unsigned *epoch) {
  *words = NULL;
  enum cudaStreamCaptureStatus capture;
  cudaError_t code = cudaStreamIsCapturing(launcher->stream, &capture);
  if (code != cudaSuccess || capture != cudaStreamCaptureStatusNone) return code;
  unsigned long long stream;
  code = cudaStreamGetId(launcher->stream, &stream);
  if (code != cudaSuccess) return code;

  pgc_descriptors *self = &launcher->context->descriptors;
  pthread_mutex_lock(&self->lock);
  int i = 0;
  while (i < self->count && (self->kept[i].stream != stream || self->kept[i].epoch == LAST_EPOCH))
    i++;
  if (i == self->count && i < PGC_MOST_KEPT) code = add(self, stream, launcher);
  if (i < self->count) {
    *words = self->kept[i].words;
    *epoch = ++self->kept[i].epoch;
  }
  pthread_mutex_unlock(&self->lock);
  return code;
}

void pgc_free_descriptors(pgc_descriptors *descriptors) {
  for (int i = 0; i < descriptors->count; i++) (void)cudaFree(descriptors->kept[i].words);
}
