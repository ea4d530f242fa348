// Where a tile's lanes and segments meet: a bitmap in shared memory, in the order of the scan.
//
// A scan has a bit for each head, and maybe one after its last row. A reduction has a bit for the
// last row of each segment instead. Where segments must be told apart, the bits are numbered.
#pragma once

#include "pygpucoll/kernels/tile/planes.cuh"

namespace pgc {

// A bit for each of the 32 rows from `row`, which is above -32: whether a segment starts there.
template <Heads HEADS>
__device__ __forceinline__ unsigned starts_from(const TileJob &job, int64_t row) {
  const int64_t n = job.offsets.n.value, missing = row < 0 ? -row : 0;
  int64_t phase = divide(row + missing, job.offsets.n).remainder;
  const int64_t wait = phase ? n - phase : 0;
  unsigned bits = wait < 32 ? job.regular_heads << wait : 0;
#pragma unroll 1
  for (int64_t at = 0; HEADS == BITS && at < 32; at += n - phase, phase = 0)
    bits |= bits_from(job.heads.bits, phase) << at;
  return bits << missing;
}

// The bitmap is the work of the threads from this one on, unless there are many offsets.
constexpr int FIRST_MARKER = THREADS / 2;

template <class Options>
struct Bitmap {
  static constexpr Heads HEADS = Options::HEADS;
  static constexpr uint16_t NO_EDGE = 0xffff;

  const TileJob &job;
  Tile &tile;

  const int thread = static_cast<int>(threadIdx.x);
  unsigned *const words = shared_at<unsigned>(job.memory.bitmap);
  uint16_t *const ranks = shared_at<uint16_t>(job.memory.ranks);

  const int rank = (thread + THREADS - FIRST_MARKER) % THREADS;

  // Each marker has a few neighbouring words.
  static constexpr unsigned MARKERS = THREADS - FIRST_MARKER;
  const int share = static_cast<int>((job.words + MARKERS - 1) / MARKERS);
  const int first_word = rank * share, end_word = min(first_word + share, job.words);

  template <class Visit>
  __device__ __forceinline__ void each_word(Visit visit) const {
#pragma unroll 1
    for (int word = first_word; word < end_word; word++) visit(word);
  }

  // The whole block calls this first, and with OFFSETS owes a barrier.
  __device__ __forceinline__ void clear() const {
    if (HEADS == OFFSETS) each_word([&](int word) { words[word] = 0; });
  }

  // The whole block calls, and owes a barrier. With EDGES, each segment's bit can be asked for.
  template <bool EDGES>
  __device__ __forceinline__ void mark() const {
    if constexpr (HEADS == OFFSETS) {
      mark_offsets<EDGES>();
    } else {
      mark_words();
    }
  }

  __device__ __forceinline__ void mark_words() const {
    const int span = tile.span, first_bit = tile.first_bit, last_bit = tile.last_bit;
    const auto row_of = [&](int word) {
      return Options::REVERSE ? max(span - 32 * word - 31, -31)
                              : min(32 * word, span) + Options::REDUCES;
    };
    const auto write = [&](int word, unsigned bits, bool exists) {
      const int low = first_bit - 32 * word, high = last_bit - 32 * word;
      if (Options::REVERSE) bits = __brev(bits);
      if (exists) words[word] = high < 0 ? 0 : bits & ~0U << max(low, 0) & ~0U >> max(31 - high, 0);
    };
    const int64_t n = job.offsets.n.value, origin = tile.first_row - tile.lead;
    if (const int64_t in_lane = origin - tile.first_lane * n;
        in_lane > 32 && in_lane + span + 64 < n) {
      const auto read = [&](int word) {
        return HEADS == BITS ? bits_from(job.heads.bits, in_lane + row_of(word)) : 0;
      };
      in_batches<HEADS == BITS ? 4 : 1>(first_word, end_word, 1, read, write);
    } else {
      each_word(
          [&](int word) { write(word, starts_from<HEADS>(job, origin + row_of(word)), true); });
    }
  }

  // A segment's edge is its bit, if it has one: an empty segment has none. Unchecked offsets may
  // give any rows, but no two segments of a scan get one edge, since each writes its start there.
  template <bool EDGES>
  __device__ __forceinline__ void mark_offsets() const {
    constexpr bool BY_ENDS = Options::REVERSE || Options::REDUCES;
    const int segments = tile.segments, size = job.offsets.size, phase = tile.segment_phase;
    const int origin = Options::REVERSE ? tile.end : tile.begin - Options::REDUCES;
    const int first_bit = tile.first_bit, last_bit = tile.last_bit,
              continued = tile.continues ? 0 : -1;
    const unsigned bits = max(last_bit + 1 - first_bit, 0);
    const char *const first_lane = job.offsets.data + tile.segment_base * size;
    const unsigned lane_start = tile.lane_start;
    uint16_t *const edges = shared_at<uint16_t>(tile.edges);
    struct Bounds {
      unsigned begin, end, lane_start;  // the low words are enough
    };
    const auto read = [&](int i) {
      const auto [lane, segment] = divide(phase + i, job.lane_segments);
      const char *const offset = (lane ? job.offsets.data : first_lane) + int64_t{segment} * size;
      return Bounds{*reinterpret_cast<const unsigned *>(offset),
                    *reinterpret_cast<const unsigned *>(offset + size),
                    lane_start + lane * static_cast<unsigned>(job.offsets.n.value)};
    };
    in_batches<4>(rank, segments + !BY_ENDS, THREADS, read, [&](int i, Bounds bounds, bool exists) {
      const unsigned row = bounds.lane_start + (BY_ENDS ? bounds.end : bounds.begin);
      const unsigned wanted = Options::REVERSE ? origin - row : origin + row;
      const unsigned bit = min(wanted, static_cast<unsigned>(max(last_bit, 0)));
      // The low words say nothing of a segment that is only partly in the tile.
      const bool is_empty =
          (bounds.begin == bounds.end) & (BY_ENDS ? i != continued : i != segments);
      const bool has_edge =
          exists & !is_empty & (BY_ENDS | (i != continued)) & (wanted - first_bit < bits);
      const unsigned mask = unsigned{has_edge} << (bit & 31),
                     was = atomicOr(words + (bit >> 5), mask);
      if (EDGES && exists)
        edges[i] = has_edge && (Options::REDUCES || !(was & mask)) ? bit : NO_EDGE;
    });
  }

  // The whole block asks L2 for what a later tile will mark.
  __device__ __forceinline__ void prefetch(const Extent &later) const {
    if (job.offsets.repeats) return;
    if (HEADS == OFFSETS)
      prefetch_bytes(job.offsets.data + later.first_segment * job.offsets.size,
                     later.segments * job.offsets.size);
    if (HEADS == BITS)
      prefetch_bytes(reinterpret_cast<const char *>(job.heads.bits + later.first_row / 32),
                     later.rows / 8);
  }

  // Numbers the bits, and returns how many there are. The whole block calls, and owes a barrier.
  __device__ __forceinline__ int number() const {
    int mine = 0, all = 0;
    each_word([&](int word) { mine += __popc(words[word]); });
    int before = pygpucoll::block_exclusive_scan(
        mine, 0, [](int a, int b) { return a + b; }, tile_header().counts, &all);
    each_word([&](int word) {
      ranks[word] = static_cast<uint16_t>(before);
      before += __popc(words[word]);
    });
    return all;
  }

  // How many bits come before one.
  __device__ __forceinline__ int rank_of(int bit) const {
    return ranks[bit >> 5] + __popc(words[bit >> 5] & ((1U << (bit & 31)) - 1));
  }

  // That of a segment's edge, or -1.
  __device__ __forceinline__ int rank_of_segment(int segment) const {
    const uint16_t edge = shared_at<uint16_t>(tile.edges)[segment];
    return edge == NO_EDGE ? -1 : rank_of(edge);
  }

  // The last bit from `low` to `high`, or -1.
  __device__ __forceinline__ int last_between(int low, int high) const {
    int word = high >> 5;
    unsigned bits = words[word] & ~0U >> (~high & 31);
    while (!bits && word > low >> 5) bits = words[--word];
    const int bit = 32 * word + 31 - __clz(static_cast<int>(bits));
    return bit >= low ? bit : -1;
  }

  // Without offsets, a reduction's tile has yet to learn its first segment. A whole warp calls.
  __device__ __forceinline__ void find_first_segment() const {
    const int64_t row = tile.first_row - tile.first_lane * job.offsets.n.value;
    int64_t ended = 0;
    bool starts = false;
    if constexpr (HEADS == BITS) {
      const int64_t page = row / PAGE_ROWS, word = page * PAGE_WORDS + thread % 32;
      starts = job.heads.bits[row / 32] >> row % 32 & 1;
      const int64_t wanted = row + 1 - 32 * word;
      const unsigned bits =
          wanted > 0 ? job.heads.bits[word] << (wanted < 32 ? 32 - wanted : 0) : 0;
      ended = job.heads.ranks[page] +
              pygpucoll::warp_reduce(__popc(bits), [](int a, int b) { return a + b; });
    }
    if (thread % 32 != 0) return;
    tile.first_segment = tile.first_lane * job.offsets.count.value + ended;
    tile.continues = row > 0 && !starts;
  }
};

}  // namespace pgc
