// Scratch memory for look-backs.
//
// Allocating and zeroing it costs as much as a small scan. So the first few streams each keep a
// small buffer for good: a stream's launches run one after another, and each tags its descriptors
// with a new epoch. Other streams, large jobs and captured graphs get fresh memory each time.
#include <mutex>

#include "cuda/sequence.cuh"

namespace pgc {
namespace {

constexpr int64_t TICKET_WORDS = 16, KEPT_WORDS = int64_t{1} << 15;
constexpr int MOST_KEPT = 64;

struct Kept {
  cudaMemPool_t pool;
  unsigned long long stream;  // its id, which unlike its handle is never reused
  uint64_t *words;
  unsigned epoch;
};

std::mutex kept_lock;
Kept kept[MOST_KEPT];
int kept_count = 0;

}  // namespace

uint64_t *Sequence::kept_descriptors(unsigned &epoch) {
  cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
  unsigned long long stream = 0;
  note(cudaStreamIsCapturing(launcher_.stream, &capture));
  if (error_ || capture != cudaStreamCaptureStatusNone) return nullptr;
  note(cudaStreamGetId(launcher_.stream, &stream));
  if (error_) return nullptr;

  const std::lock_guard<std::mutex> guard(kept_lock);
  for (Kept *entry = kept; entry < kept + kept_count; entry++) {
    if (entry->pool == launcher_.pool && entry->stream == stream && entry->epoch < LAST_EPOCH) {
      epoch = ++entry->epoch;
      return entry->words;
    }
  }
  if (kept_count == MOST_KEPT) return nullptr;
  auto *const words = filled_scratch<uint64_t>(KEPT_WORDS, 0);
  if (error_) return nullptr;
  keep(words);
  kept[kept_count++] = {launcher_.pool, stream, words, epoch};
  return words;
}

Chain Sequence::chain(int64_t positions, int64_t columns, int accumulator_bytes, int log_width,
                      int64_t ahead) {
  Chain chain = {};
  chain.positions = static_cast<unsigned>(positions);
  chain.epoch = 1;
  chain.log_width = log_width;
  chain.watched = std::min(1 << log_width, MOST_WATCHED);
  if (positions == 1) return chain;

  chain.ahead = static_cast<unsigned>(ahead);
  chain.pitch =
      round_up(columns * descriptor_words(accumulator_bytes), tuning::DESCRIPTOR_SPACING / 8);
  const int64_t tiles = log_width ? positions : 0;
  const int64_t size = TICKET_WORDS + (tiles + (positions >> log_width)) * chain.pitch;
  uint64_t *words = size <= KEPT_WORDS ? kept_descriptors(chain.epoch) : nullptr;
  if (!words) words = filled_scratch<uint64_t>(size, 0);
  if (error_) return chain;
  chain.ticket = reinterpret_cast<unsigned *>(words);
  chain.tiles = words + TICKET_WORDS;
  chain.groups = chain.tiles + tiles * chain.pitch;
  return chain;
}

}  // namespace pgc
