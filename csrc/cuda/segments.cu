// Checks segments on the GPU, and puts each of their four forms in one that the kernels read.
#include "cuda/head_kernels.cuh"
#include "cuda/offset_kernels.cuh"
#include "cuda/planning.cuh"

namespace pgc {
namespace {

bool is_packed(const pgc_segments &segments, int alignment) {
  return segments.stride == pgc_size_of(segments.values.type) &&
         reinterpret_cast<uintptr_t>(segments.values.data) % alignment == 0;
}

Marks marks_of(const pgc_segments &segments, int64_t n, bool repeats) {
  const pgc_type type = segments.values.type;
  const bool keys = segments.form == PGC_KEYS;
  const int size = pgc_size_of(type);
  const bool quick =
      pgc_kind_of(type) < PGC_REAL && (keys ? size >= 4 : size == 1) && is_packed(segments, 16);
  return {segments.values.data, segments.stride, n, Divisor64::of(n), type, keys, repeats,
          quick ? size : 0};
}

void enqueue_running_sum(Sequence &sequence, const pgc_operand &from, int64_t stride, int64_t count,
                         int64_t *to, bool exclusive) {
  pgc_job sum = {};
  pgc_make_plan(PGC_SUM, PGC_I64, false, &sum.plan);
  sum.exclusive = exclusive;
  sum.operand[PGC_IN] = from;
  sum.operand[PGC_OUT] = {reinterpret_cast<char *>(to), PGC_I64, false, true};
  sum.outer.size = sum.outer.dim[0].size = sum.inner.size = sum.inner.dim[0].size = 1;
  sum.along.count = 1;
  sum.along.size = count;
  sum.along.dim[0] = {count, {stride, sizeof(int64_t)}};
  enqueue(sequence, sum, {}, nullptr);
}

int64_t index_pages(int64_t n) { return round_up(n / PAGE_ROWS + 2, QUIRE_PAGES); }

// An index's memory holds the ranks and then the bits.
HeadIndex index_in(const void *memory, int64_t n) {
  const auto *const ranks = static_cast<const int64_t *>(memory);
  return {reinterpret_cast<const unsigned *>(ranks + index_pages(n)), ranks};
}

// Returns its memory, or null after an error.
int64_t *index_heads(Sequence &sequence, const pgc_segments &segments, int64_t n) {
  const int64_t pages = index_pages(n), quires = pages / QUIRE_PAGES;
  auto *const ranks = sequence.scratch<int64_t>(pages * (1 + PAGE_ROWS / 64));
  auto *const counts = sequence.scratch<uint64_t>(quires);
  if (!counts) return nullptr;
  sequence.launch(index_marks, divide_up(quires, WARPS), 0,
                  HeadIndexing{marks_of(segments, n, false), quires,
                               reinterpret_cast<uint16_t *>(ranks + pages), counts});
  enqueue_running_sum(sequence, {reinterpret_cast<char *>(counts), PGC_U16, false, true},
                      sizeof(uint16_t), pages, ranks, true);
  return ranks;
}

const int64_t *offsets_from_lengths(Sequence &sequence, const pgc_segments &segments) {
  auto *const offsets = sequence.scratch<int64_t>(segments.count + 1);
  if (!offsets) return nullptr;
  sequence.fill(offsets, 1, 0);
  enqueue_running_sum(sequence, segments.values, segments.stride, segments.count, offsets + 1,
                      false);
  return offsets;
}

void read_offsets(Sequence &sequence, const pgc_segments &segments, Offsets &offsets) {
  const pgc_type type = segments.values.type;
  if ((type == PGC_I32 || pgc_size_of(type) == 8) && is_packed(segments, pgc_size_of(type))) {
    offsets.data = segments.values.data;
    offsets.wide = type != PGC_I32;
    return;
  }
  const int64_t count = segments.count + 1;
  const Widen widen = {
      {segments.values.data, segments.stride, type}, sequence.scratch<int64_t>(count), count};
  sequence.launch(widen_integers, divide_up(count, THREADS), 0, widen);
  offsets.data = widen.to;
}

}  // namespace

Boundaries prepare_segments(Sequence &sequence, const pgc_job &job, const pgc_check *check) {
  const pgc_segments &segments = job.segments;
  const int64_t n = job.along.size;
  const bool repeats = job.outer.size > 1;
  const bool numbered =
      job.reduce || (job.operand[PGC_INITIAL].data && segments.initial_stride != 0);
  Boundaries boundaries = {};
  Offsets &offsets = boundaries.offsets;
  const bool marked = (segments.form == PGC_FLAGS || segments.form == PGC_KEYS) && !numbered;
  const int64_t count = marked || segments.form == PGC_UNSEGMENTED ? 1 : segments.count;
  offsets = {nullptr, true, repeats, Divisor64::of(count), Divisor64::of(n)};

  if (marked) {
    boundaries.marks = marks_of(segments, n, repeats);
  } else if (segments.form == PGC_OFFSETS) {
    read_offsets(sequence, segments, offsets);
  } else if (segments.form == PGC_LENGTHS) {
    offsets.data = offsets_from_lengths(sequence, segments);
  } else if (segments.form != PGC_UNSEGMENTED && n > 0) {
    const void *const memory = segments.heads ? segments.heads : index_heads(sequence, segments, n);
    if (memory) boundaries.heads = index_in(memory, n);
  }
  if (check) {
    boundaries.check = check;
    boundaries.from_lengths = segments.form == PGC_LENGTHS;
    boundaries.verdict = sequence.filled_scratch<uint64_t>(1, 0xff);
  }
  return boundaries;
}

void list_offsets(Sequence &sequence, Boundaries &boundaries) {
  Offsets &offsets = boundaries.offsets;
  const int64_t pages = offsets.n.value / PAGE_ROWS + 1, count = offsets.count.value;
  offsets.wide = offsets.n.value > INT32_MAX;
  void *const list = sequence.scratch<int32_t>((count + 1) * (offsets.wide ? 2 : 1));
  sequence.launch(list_heads, divide_up(pages, WARPS), 0,
                  HeadListing{boundaries.heads, pages, list, offsets.wide, count});
  offsets.data = list;
}

const Cut *survey_offsets(Sequence &sequence, const Boundaries &boundaries, Cutting cutting) {
  const Offsets &offsets = boundaries.offsets;
  Survey job = {
      {cutting, offsets, nullptr, 0}, 0, {offsets, boundaries.from_lengths, boundaries.verdict}};
  if (cutting.parts) {
    job.search.cuts = sequence.scratch<Cut>(cutting.parts + 1);
    job.search.density = static_cast<double>(cutting.segments) /
                         static_cast<double>(cutting.rows + cutting.segments * cutting.weight);
    job.search_blocks = static_cast<unsigned>(cutting.parts / THREADS + 1);
  }
  const pgc_check *const check = boundaries.check;
  const int64_t blocks =
      job.search_blocks + (check ? offsets.count.value / (THREADS * CHECKED_PER_THREAD) + 1 : 0);
  if (blocks) sequence.launch(offsets.wide ? survey<int64_t> : survey<int32_t>, blocks, 0, job);
  if (check) {
    sequence.launch(report, 1, 0, Report{boundaries.verdict, check->verdict});
    sequence.record(check->ready);
  }
  return job.search.cuts;
}

void *count_heads(Sequence &sequence, const pgc_segments &segments, int64_t n, uint64_t *count) {
  int64_t *const ranks = index_heads(sequence, segments, n);
  if (!ranks) return nullptr;
  sequence.launch(report, 1, 0,
                  Report{reinterpret_cast<uint64_t *>(ranks + index_pages(n) - 1), count});
  sequence.keep(ranks);
  return ranks;
}

}  // namespace pgc
