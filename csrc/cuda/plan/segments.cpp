// Checks segments on the GPU, and puts each of their four forms in one that the kernels read.
#include "cuda/plan/planner.h"

namespace pgc {
namespace {

static_assert(NONE_BAD == PGC_SEGMENTS_GOOD);  // the kernels write the one, and C reads the other

const char *offset_type(int size) { return size == 4 ? "int32_t" : "int64_t"; }

bool is_packed(const pgc_segments &segments, int alignment) {
  return segments.stride == pgc_size_of(segments.values.type) &&
         reinterpret_cast<uintptr_t>(segments.values.data) % alignment == 0;
}

enum class Sum { INCLUSIVE, EXCLUSIVE, OF_EACH_ALONE };

// Writes the running sum of some integers, or just casts them, to contiguous ones of that size.
void enqueue_sum(Sequence &sequence, Sum kind, const pgc_operand &from, int64_t stride,
                 int64_t count, char *to, int size) {
  if (sequence.failed()) return;
  const pgc_type type = size == 4 ? PGC_I32 : PGC_I64;
  pgc_job sum = {};
  pgc_make_plan("sum", type, false, &sum.plan);
  sum.exclusive = kind == Sum::EXCLUSIVE;
  sum.operand[PGC_IN] = from;
  sum.operand[PGC_OUT] = {to, type, false, true};
  pgc_dim dim = {count, {stride}};
  dim.stride[PGC_OUT] = size;
  for (pgc_dims *dims : {&sum.outer, &sum.along, &sum.inner}) set_dims(*dims, {1, {}});
  set_dims(kind == Sum::OF_EACH_ALONE ? sum.inner : sum.along, dim);
  enqueue(sequence, sum, {}, nullptr);
}

int64_t index_pages(int64_t n) { return n / PAGE_ROWS + 2; }

// An index's memory holds the ranks and then the bits.
HeadIndex index_in(void *memory, int64_t n) {
  const auto *const ranks = static_cast<const int64_t *>(memory);
  return {memory ? reinterpret_cast<const unsigned *>(ranks + index_pages(n)) : nullptr, ranks};
}

// Returns its memory, or null after an error. The ranks are set only if it is `numbered`.
int64_t *index_heads(Sequence &sequence, const pgc_segments &segments, int64_t n, bool numbered) {
  const int64_t pages = index_pages(n);
  auto *const memory = sequence.scratch<int64_t>(pages * (1 + PAGE_WORDS / 2));
  const IndexHeads job = {segments.values.data,
                          segments.stride,
                          n,
                          pages,
                          const_cast<unsigned *>(index_in(memory, n).bits),
                          numbered ? sequence.scratch<uint16_t>(pages) : nullptr};

  const bool keys = segments.form == PGC_KEYS;
  const pgc_type type = without_sign(segments.values.type);
  const int size = pgc_size_of(type);
  const bool aligned = (reinterpret_cast<intptr_t>(job.data) | job.stride) % size == 0;
  const Way way = !keys && size == 1 && is_packed(segments, 16) ? DENSE : ELEMENTS;
  Key key("index_heads");
  key.add("Input", type, type, way, 1, aligned) << "," << keys;
  sequence.launch(key, divide_up(pages, WARPS), 0, &job);
  if (numbered) {
    enqueue_sum(sequence, Sum::EXCLUSIVE,
                {reinterpret_cast<char *>(job.counts), PGC_U16, false, true}, sizeof(uint16_t),
                pages, reinterpret_cast<char *>(memory), sizeof(int64_t));
  }
  return sequence.failed() ? nullptr : memory;
}

void list_heads(Sequence &sequence, Segments &segments) {
  Offsets &offsets = segments.offsets;
  const int64_t n = offsets.n.value, count = offsets.count.value;
  offsets.size = n > INT32_MAX ? 8 : 4;
  char *const list = sequence.scratch<char>((count + 1) * offsets.size);
  // Flags that were counted on the host may have changed since, and make fewer.
  sequence.fill(list, (count + 1) * offsets.size, 0);
  const ListHeads job = {segments.heads, n / PAGE_ROWS + 1, count, list};
  sequence.launch(Key("list_heads") << offset_type(offsets.size), divide_up(job.pages, WARPS), 0,
                  &job);
  offsets.data = list;
  segments.heads = {};
}

// A sum in 32 bits wraps only at a bad length, and is then below the sum before it.
void sum_lengths(Sequence &sequence, const pgc_segments &lengths, Offsets &offsets) {
  const bool fits = pgc_size_of(lengths.values.type) < 4 || lengths.values.type == PGC_I32;
  offsets.size = fits && offsets.n.value <= INT32_MAX ? 4 : 8;
  // The sums begin on the grid, where they are quickest to write.
  char *const memory = sequence.scratch<char>(128 + lengths.count * offsets.size);
  if (!memory) return;
  sequence.fill(memory, 128, 0);
  enqueue_sum(sequence, Sum::INCLUSIVE, lengths.values, lengths.stride, lengths.count, memory + 128,
              offsets.size);
  offsets.data = memory + 128 - offsets.size;
}

// A uint64 that no int64 holds reads as negative.
void read_offsets(Sequence &sequence, const pgc_segments &given, Offsets &offsets) {
  offsets.size = pgc_size_of(given.values.type);
  offsets.data = given.values.data;
  if ((given.values.type == PGC_I32 || offsets.size == 8) && is_packed(given, offsets.size)) return;
  offsets.size = 8;
  char *const widened = sequence.scratch<char>((given.count + 1) * offsets.size);
  enqueue_sum(sequence, Sum::OF_EACH_ALONE, given.values, given.stride, given.count + 1, widened,
              offsets.size);
  offsets.data = widened;
}

void report(Sequence &sequence, const uint64_t *word, uint64_t *host) {
  const Report job = {word, host};
  sequence.launch(Key("report") << "uint64_t", 1, 0, &job);
}

}  // namespace

Segments prepare_segments(Sequence &sequence, const pgc_job &job, const pgc_check *check) {
  const pgc_segments &given = job.segments;
  const int64_t n = job.along.size;
  const bool by_marks = given.form == PGC_FLAGS || given.form == PGC_KEYS;
  const bool starts_differ = job.operand[PGC_INITIAL].data && given.step[PGC_INITIAL] != 0;
  const bool numbered = given.form != PGC_UNSEGMENTED && (!by_marks || job.reduce || starts_differ);

  Segments segments = {};
  Offsets &offsets = segments.offsets;
  offsets = {nullptr, 8, job.outer.size > 1, divisor64(numbered ? given.count : 1), divisor64(n)};
  if (given.form == PGC_OFFSETS) read_offsets(sequence, given, offsets);
  if (given.form == PGC_LENGTHS) sum_lengths(sequence, given, offsets);
  if (by_marks && n > 0 && job.outer.size > 0 && job.inner.size > 0) {
    segments.heads =
        index_in(given.heads ? given.heads : index_heads(sequence, given, n, numbered), n);
    // A scan has room for its starts only if tiles are cut to suit the segments.
    if (numbered && !job.reduce) list_heads(sequence, segments);
  }
  if (check) {
    segments.check = check;
    segments.from_lengths = given.form == PGC_LENGTHS;
    segments.first_bad = sequence.scratch<uint64_t>(1);
    sequence.fill(segments.first_bad, sizeof(uint64_t), 0xff);
  }
  return segments;
}

const Cut *cut_offsets(Sequence &sequence, const Segments &segments, Cutting cutting) {
  CutOffsets job = {cutting, segments.offsets,      nullptr,           0,
                    0,       segments.from_lengths, segments.first_bad};
  if (cutting.tiles) {
    job.cuts = sequence.scratch<Cut>(cutting.tiles + 1);
    job.density = static_cast<double>(cutting.segments) /
                  static_cast<double>(cutting.rows + cutting.segments * cutting.weight);
    job.cutting_blocks = static_cast<unsigned>(cutting.tiles / THREADS + 1);
  }
  const pgc_check *const check = segments.check;
  const int64_t blocks = job.cutting_blocks +
                         (check ? job.offsets.count.value / (THREADS * CHECKED_PER_THREAD) + 1 : 0);
  if (blocks) sequence.launch(Key("cut_offsets") << offset_type(job.offsets.size), blocks, 0, &job);
  if (check) {
    report(sequence, segments.first_bad, check->first_bad);
    sequence.record(check->ready);
  }
  return job.cuts;
}

void *count_heads(Sequence &sequence, const pgc_segments &segments, int64_t n, uint64_t *count) {
  int64_t *const ranks = index_heads(sequence, segments, n, true);
  if (!ranks) return nullptr;
  report(sequence, reinterpret_cast<uint64_t *>(ranks + index_pages(n) - 1), count);
  sequence.keep(ranks);
  return ranks;
}

}  // namespace pgc
