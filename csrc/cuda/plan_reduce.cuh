// Plans a streaming reduction, as one launch or a few.
#pragma once

#include "cuda/plan_views.cuh"

namespace pgc {

inline int power_of_two_to(int64_t most) {
  int power = 1;
  while (2 * int64_t{power} <= most) power *= 2;
  return power;
}

// How many members and columns a team has, when a member takes at least `least` of `steps`.
inline void form_teams(Reduction &job, int64_t rows, int64_t steps, int least,
                       int multiprocessors) {
  // Accumulators are few, so they get narrow strips and many members, unless lanes are short.
  const bool narrow = job.reading == Reading::ACCUMULATORS && steps > 64;
  const int widest = narrow ? tuning::ACCUMULATOR_COLUMNS : tuning::REDUCE_COLUMNS;
  const int64_t strips =
      job.columns <= (narrow ? widest : THREADS / 2) ? 1 : divide_up(job.columns, widest);
  int64_t columns = divide_up(job.columns, strips);
  if (!narrow && columns < job.columns && job.columns % 32 == 0) {
    columns = job.columns % tuning::REDUCE_COLUMNS ? 32 : tuning::REDUCE_COLUMNS;
  }
  int64_t members = std::clamp<int64_t>(divide_up(steps, least), 1, THREADS / columns);
  // Teams that are whole lines apart, and read under 16 bytes at a time, lose 25 points.
  if (columns > 1 && job.stride > 0 && steps * job.stride % 128 == 0)
    members = std::clamp(16 / job.stride, members, THREADS / columns);
  if (columns == 1) {
    const bool few = rows < int64_t{multiprocessors} * WARPS && steps > 64;
    members = few || members == THREADS ? THREADS : std::min(power_of_two_to(2 * members - 1), 32);
  }
  if (strips > 1) members = power_of_two_to(members);  // so that teams fill a block
  job.team_columns = Divisor32::of(columns);
  job.members = Divisor32::of(members);
  job.block_teams = static_cast<int>(THREADS / (members * columns));
  job.strips = Divisor32::of(divide_up(job.columns, columns));
}

// Cuts lanes into enough pieces to fill the GPU. Returns the number of teams.
inline int64_t cut_into_pieces(Reduction &job, int64_t rows, int vector_size, int multiprocessors) {
  const bool lines = job.reading == Reading::LINES, first = job.reading != Reading::ACCUMULATORS;
  const int64_t step_size = lines ? vector_size : 1, steps = divide_up(job.n, step_size);

  const int least = lines ? tuning::LEAST_VECTORS : first ? tuning::LEAST_ROWS : 4;
  const int most = lines ? tuning::MOST_VECTORS : first ? tuning::MOST_ROWS : 64;
  form_teams(job, rows, steps, least, multiprocessors);

  const int64_t turns = divide_up(steps, job.members.value);
  const int64_t blocks = divide_up(rows * job.strips.value, job.block_teams);
  const int64_t wanted = int64_t{multiprocessors} * tuning::REDUCE_BLOCKS_PER_MULTIPROCESSOR;
  // Another launch costs more than a few more turns.
  int64_t pieces =
      first && turns > 4 * least ? std::min(divide_up(wanted, blocks), turns / least) : 1;
  if (job.reading != Reading::COLUMNS || turns > 2 * most)
    pieces = std::max(pieces, divide_up(turns, most));
  job.piece_size =
      round_up(divide_up(turns, pieces), lines ? 4 : 16) * job.members.value * step_size;
  pieces = divide_up(job.n, job.piece_size);
  job.pieces = Divisor32::of(pieces);
  return rows * pieces * job.strips.value;
}

// Makes the next launch read the accumulators: `count` of them for each lane.
inline void read_accumulators(Reduction &job, int64_t rows, int64_t count, int accumulator_bytes) {
  job.reading = Reading::ACCUMULATORS;
  job.n = count;
  job.stride = job.columns * accumulator_bytes;
  job.in.data = static_cast<char *>(job.accumulators);
  job.in.rows = {{rows, count * job.stride}, 0, 0, {}};
  job.in.columns = {{job.columns, accumulator_bytes}, 0, 0, {}};
}

inline bool enqueue_reduction(Sequence &sequence, const pgc_job &job, const Kernels &kernels,
                              pgc_carry carry) {
  const auto kernel = direct_kernels_for(job, kernels).reduce;
  if (!kernel || job.along.count == 0 || job.along.size == 0) return false;

  // The fastest reduced dimension is streamed. Any others count as pieces.
  pgc_dims slower = job.along;
  const pgc_dim &along = job.along.dim[--slower.count];
  slower.size /= along.size;
  const pgc_type in_type = job.operand[PGC_IN].type;
  const int size = pgc_size_of(in_type);
  const bool lines = job.inner.size == 1 && along.stride[PGC_IN] == size;

  Reduction reduction = {};
  describe(reduction.in, job, PGC_IN, in_type, slower);
  if (!reduction.in.plain || along.stride[PGC_IN] % size != 0 ||
      along.size < tuning::SHORTEST_STREAMED_LANE) {
    return false;
  }
  describe(reduction.out, job, PGC_OUT, job.plan.type, segment_dims(job));
  describe(reduction.initial, job, PGC_INITIAL, job.plan.start_type, segment_dims(job));
  if (!is_ready(reduction.out) || !is_ready(reduction.initial)) return false;
  const bool ragged = size >= 4 && reduction.in.rows.fastest.stride % 16 != 0 &&
                      along.size < tuning::SHORTEST_RAGGED_VECTORS;
  reduction.reading = lines && !ragged ? Reading::LINES : Reading::COLUMNS;
  reduction.n = along.size;
  reduction.stride = along.stride[PGC_IN];
  reduction.columns = job.inner.size;
  reduction.plan = job.plan;
  reduction.widening = widening_for(in_type);
  reduction.padding = pgc_cast(job.plan.padding, job.plan.type, in_type);
  reduction.carry = carry;

  for (int64_t rows = job.outer.size * slower.size;; rows = job.outer.size) {
    const int64_t teams = cut_into_pieces(reduction, rows, 16 / size, sequence.multiprocessors());
    const int64_t count = rows / job.outer.size * reduction.pieces.value;
    const int64_t bytes = job.outer.size * count * reduction.columns * kernels.accumulator_bytes;
    reduction.teams = static_cast<int>(teams);
    reduction.accumulators = count > 1 ? sequence.scratch<char>(bytes) : nullptr;
    // Teams are numbered in 31 bits; the launch refuses more.
    const int64_t blocks =
        teams > INT_MAX - THREADS ? INT64_MAX : divide_up(teams, reduction.block_teams);
    sequence.launch(kernel, blocks, THREADS * kernels.accumulator_bytes, reduction);
    if (count == 1) return true;
    read_accumulators(reduction, job.outer.size, count, kernels.accumulator_bytes);
  }
}

}  // namespace pgc
