// Scratch memory for look-backs: the stream's kept descriptors if they serve, or else fresh ones.
#include "cuda/sequence.cuh"

namespace pgc {

constexpr int64_t TICKET_WORDS = 16;

uint64_t *Sequence::kept_descriptors(unsigned &epoch) {
  uint64_t *words = nullptr;
  if (!error_) note(pgc_kept_descriptors(&launcher_, &words, &epoch));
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
  uint64_t *words = size <= PGC_KEPT_WORDS ? kept_descriptors(chain.epoch) : nullptr;
  if (!words) words = filled_scratch<uint64_t>(size, 0);
  if (error_) return chain;
  chain.ticket = reinterpret_cast<unsigned *>(words);
  chain.tiles = words + TICKET_WORDS;
  chain.groups = chain.tiles + tiles * chain.pitch;
  return chain;
}

}  // namespace pgc
