// Checks segments on the GPU, and puts each of their four forms in one that the tiled scan reads.
#include "cuda/planning.cuh"
#include "cuda/segment_kernels.cuh"

namespace pgc {
namespace {

int64_t blocks_for(const Sequence &sequence, int64_t count) {
  return std::clamp<int64_t>(divide_up(count, THREADS), 1, int64_t{sequence.multiprocessors()} * 8);
}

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

void list_offsets(Sequence &sequence, const pgc_segments &segments, Offsets &offsets) {
  const int64_t n = offsets.n.value;
  const int64_t positions = std::max<int64_t>(divide_up(n, int64_t{THREADS} * MARKS_PER_THREAD), 1);
  HeadSearch search = {};
  search.marks = marks_of(segments, n, false);
  offsets.wide = search.wide = n > INT32_MAX;
  offsets.data = search.offsets =
      sequence.scratch<int32_t>((segments.count + 1) * (search.wide ? 2 : 1));
  search.count = segments.count;
  search.chain = sequence.chain(positions, 1, sizeof(uint64_t), 5);
  sequence.launch(list_marked, positions, sizeof(ListMemory), search);
}

// An inclusive sum of the lengths, after a zero.
const int64_t *offsets_from_lengths(Sequence &sequence, const pgc_segments &segments) {
  auto *const offsets = sequence.scratch<int64_t>(segments.count + 1);
  if (!offsets) return nullptr;
  sequence.fill(offsets, 1, 0);
  pgc_job sum = {};
  pgc_make_plan(PGC_SUM, PGC_I64, false, &sum.plan);
  sum.operand[PGC_IN] = segments.values;
  sum.operand[PGC_OUT] = {reinterpret_cast<char *>(offsets + 1), PGC_I64, false, true};
  sum.outer.size = sum.outer.dim[0].size = sum.inner.size = sum.inner.dim[0].size = 1;
  sum.along.count = 1;
  sum.along.size = segments.count;
  sum.along.dim[0] = {segments.count, {segments.stride, sizeof(int64_t)}};
  enqueue(sequence, sum, {}, nullptr);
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
  sequence.launch(widen_integers, blocks_for(sequence, count), 0, widen);
  offsets.data = widen.to;
}

const uint64_t *check_segments(Sequence &sequence, pgc_form form, const Offsets &offsets,
                               const pgc_check &check) {
  const Check job = {offsets, form == PGC_LENGTHS, sequence.filled_scratch<uint64_t>(1, 0xff)};
  if (form == PGC_OFFSETS || form == PGC_LENGTHS) {
    sequence.launch(offsets.wide ? check_offsets<int64_t> : check_offsets<int32_t>,
                    blocks_for(sequence, offsets.count.value), 0, job);
  }
  sequence.launch(report, 1, 0, Report{job.verdict, check.verdict});
  sequence.record(check.ready);
  return job.verdict;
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
  } else if (segments.form != PGC_UNSEGMENTED) {
    list_offsets(sequence, segments, offsets);
  }
  if (check) boundaries.verdict = check_segments(sequence, segments.form, offsets, *check);
  // With no rows, every segment is empty.
  if (n == 0) offsets.data = nullptr;
  return boundaries;
}

void count_heads(Sequence &sequence, const pgc_segments &segments, int64_t n, uint64_t *count) {
  HeadSearch search = {};
  search.marks = marks_of(segments, n, false);
  search.total = sequence.filled_scratch<uint64_t>(1, 0);
  sequence.launch(count_marked, blocks_for(sequence, divide_up(n, 16)), sizeof(HeadMemory), search);
  sequence.launch(report, 1, 0, Report{search.total, count});
}

const Cut *cut_evenly(Sequence &sequence, Cutting cutting) {
  cutting.cuts = sequence.scratch<Cut>(cutting.parts + 1);
  cutting.density = static_cast<double>(cutting.segments) /
                    static_cast<double>(cutting.rows + cutting.segments * cutting.weight);
  sequence.launch(find_cuts, divide_up(cutting.parts + 1, THREADS), 0, cutting);
  return cutting.cuts;
}

}  // namespace pgc
