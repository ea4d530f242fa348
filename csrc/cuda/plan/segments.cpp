// Checks segments on the GPU, and puts each of their four forms in one that the kernels read.
#include "cuda/plan/planner.h"

namespace pgc {
namespace {

static_assert(NONE_BAD == PGC_SEGMENTS_GOOD);  // the kernels write the one, and C reads the other

bool is_packed(const pgc_segments &segments, int alignment) {
  return segments.stride == pgc_size_of(segments.values.type) &&
         reinterpret_cast<uintptr_t>(segments.values.data) % alignment == 0;
}

enum class Sum { EXCLUSIVE, OF_EACH_ALONE };

// Writes the running sum of some integers, or just casts them, to contiguous ones of that size.
// The sum of all goes to `total`, if there is one.
void enqueue_sum(Sequence &sequence, Sum kind, const pgc_operand &from, int64_t stride,
                 int64_t count, char *to, int size, void *total = nullptr) {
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
  enqueue(sequence, sum, {nullptr, total}, nullptr);
}

int64_t index_pages(int64_t n) { return n / PAGE_ROWS + 2; }

// An index's memory holds the ranks and then the bits.
HeadIndex index_in(void *memory, int64_t n) {
  const auto *const ranks = static_cast<const int64_t *>(memory);
  return {memory ? reinterpret_cast<const unsigned *>(ranks + index_pages(n)) : nullptr, ranks};
}

// Returns its memory, or null after an error. The ranks are set only if it is `numbered`, and the
// host then learns the number of segments if it gives a place for that.
int64_t *index_heads(Sequence &sequence, const pgc_segments &segments, int64_t n, bool numbered,
                     uint64_t *count) {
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
                pages, reinterpret_cast<char *>(memory), sizeof(int64_t), count);
  }
  return sequence.failed() ? nullptr : memory;
}

void list_heads(Sequence &sequence, Segments &segments) {
  Offsets &offsets = segments.offsets;
  const int64_t n = offsets.n.value, count = offsets.count.value;
  offsets.size = n > INT32_MAX ? 8 : 4;
  char *const list = sequence.scratch<char>((count + 1) * offsets.size);
  const ListHeads job = {segments.heads, n, index_pages(n) - 1, count, list};
  const int64_t blocks = std::max(divide_up(job.pages, WARPS), count / (THREADS * PAGE_WORDS));
  sequence.launch(Key("list_heads") << offset_type(offsets.size), blocks, 0, &job);
  offsets.data = list;
  segments.heads = {};
}

// A sum in 32 bits wraps only at a bad length, and is then below the sum before it.
void sum_lengths(Sequence &sequence, const pgc_segments &lengths, Offsets &offsets) {
  const bool fits = pgc_size_of(lengths.values.type) < 4 || lengths.values.type == PGC_I32;
  offsets.size = fits && offsets.n.value <= INT32_MAX ? 4 : 8;
  char *const sums = sequence.scratch<char>((lengths.count + 1) * offsets.size);
  if (!sums) return;
  offsets.data = sums;
  if (lengths.count == 0) return sequence.fill(sums, offsets.size, 0);
  enqueue_sum(sequence, Sum::EXCLUSIVE, lengths.values, lengths.stride, lengths.count, sums,
              offsets.size, sums + lengths.count * offsets.size);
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

// Flags or keys. Their verdict is the number of segments.
void read_marks(Sequence &sequence, const pgc_job &job, bool numbered, uint64_t *verdict,
                Segments &segments) {
  const pgc_segments &given = job.segments;
  const int64_t n = job.along.size;
  const bool has_work = n > 0 && job.outer.size > 0 && job.inner.size > 0;
  if (!has_work && !verdict) return;
  void *const memory =
      given.heads ? given.heads : index_heads(sequence, given, n, numbered || verdict, verdict);
  if (!memory) return;
  segments.heads = index_in(memory, n);
  if (verdict) {
    const auto count = static_cast<uint64_t>(given.count);
    segments.guard = {static_cast<uint64_t *>(memory) + index_pages(n) - 1,
                      given.counting == PGC_AT_MOST ? 0 : count, count};
  }
  // Only offsets tell of empty segments. And a scan has room for its starts only if tiles are cut
  // to suit the segments.
  if (has_work && numbered && given.count > 0 && (!job.reduce || given.counting == PGC_AT_MOST))
    list_heads(sequence, segments);
}

}  // namespace

Segments prepare_segments(Sequence &sequence, const pgc_job &job, uint64_t *verdict) {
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
  if (by_marks) read_marks(sequence, job, numbered, verdict, segments);
  segments.first_bad_on_host = by_marks ? nullptr : verdict;
  segments.from_lengths = given.form == PGC_LENGTHS;
  return segments;
}

const Cut *cut_offsets(Sequence &sequence, Segments &segments, Cutting cutting) {
  CutOffsets job = {};
  static_cast<Cutting &>(job) = cutting;
  job.offsets = segments.offsets;
  if (cutting.tiles) {
    job.cuts = sequence.scratch<Cut>(cutting.tiles + 1);
    job.density = static_cast<double>(cutting.segments) /
                  static_cast<double>(cutting.rows + cutting.segments * cutting.weight);
    job.cutting_blocks = static_cast<unsigned>(cutting.tiles / THREADS + 1);
  }
  int64_t blocks = job.cutting_blocks;
  if (segments.first_bad_on_host) {
    job.from_lengths = segments.from_lengths;
    job.ticket = sequence.descriptors(0).ticket;
    job.worst = job.ticket ? reinterpret_cast<unsigned long long *>(job.ticket) + 1 : nullptr;
    job.first_bad = sequence.scratch<uint64_t>(1);
    job.first_bad_on_host = segments.first_bad_on_host;
    segments.guard = {job.first_bad, NONE_BAD, NONE_BAD};
    blocks += job.offsets.count.value / (THREADS * CHECKED_PER_THREAD) + 1;
  }
  if (blocks) sequence.launch(Key("cut_offsets") << offset_type(job.offsets.size), blocks, 0, &job);
  return job.cuts;
}

void *count_heads(Sequence &sequence, const pgc_segments &segments, int64_t n, uint64_t *count) {
  int64_t *const memory = index_heads(sequence, segments, n, true, count);
  if (memory) sequence.keep(memory);
  return memory;
}

}  // namespace pgc
