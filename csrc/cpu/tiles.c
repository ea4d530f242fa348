#include "cpu/tiles.h"

#include "core/segments.h"
#include "cpu/tuning.h"

static int64_t results_per_lane(const pgc_job *job) {
  const bool counted = job->segments.form != PGC_UNSEGMENTED && job->segments.count >= 0;
  return counted ? job->segments.count : 1;
}

static bool varies_in(const pgc_dims *dims, pgc_role role) {
  for (int d = 0; d < dims->count; d++)
    if (dims->dim[d].stride[role]) return true;
  return false;
}

static bool is_integer(pgc_type type) { return type != PGC_BOOL && pgc_kind_of(type) < PGC_REAL; }

static bool is_widening_sum(const pgc_job *job, pgc_type given) {
  if (given == job->plan.type) return false;
  if (pgc_kind_of(given) < PGC_REAL)
    return job->plan.algebra == PGC_ALGEBRA_add_u64 && pgc_size_of(given) < 8;
  const bool real = pgc_kind_of(given) == PGC_REAL;
  return job->reduce && job->plan.algebra == (real ? PGC_ALGEBRA_fadd_f64 : PGC_ALGEBRA_cadd_c128);
}

static void choose_kernels(pgc_tiling *t) {
  const pgc_job *job = t->job;
  const pgc_kernel_set *set = pgc_kernels_in_use();
  const pgc_type given = job->operand[PGC_IN].type, result = job->plan.type;
  const bool same_bits =
      is_integer(given) && is_integer(result) && pgc_size_of(given) == pgc_size_of(result);
  t->widens = is_widening_sum(job, given);
  t->kernels = t->widens ? &set->widening[given] : &set->algebra[job->plan.algebra];
  t->loops = job->inner.size == 1 ? &t->kernels->row : &t->kernels->columns;
  t->in_type = result;
  if (t->widens || same_bits) t->in_type = given;
}

static void choose_sizes(pgc_tiling *t) {
  const pgc_job *job = t->job;
  const int64_t size = job->reduce ? pgc_size_of(t->in_type) : pgc_size_of(job->plan.type);
  const int64_t widest =
      pgc_least(PGC_STRIP_BYTES / size, PGC_ACCUMULATOR_BYTES / t->kernels->acc_size);
  t->strips = pgc_pieces(job->inner.size, widest);
  t->strip = t->strips == 1 ? job->inner.size
                            : pgc_pieces(pgc_pieces(job->inner.size, t->strips), 64) * 64;
  t->strip = pgc_least(t->strip, widest);
  t->strips = pgc_pieces(job->inner.size, t->strip);
  const int64_t elements = pgc_least(PGC_TILE_ELEMENTS, PGC_TILE_BYTES / size);
  const int64_t rows = pgc_most(elements / t->strip, PGC_TILE_ROWS);
  t->tile_rows = pgc_least(rows, pgc_most(t->rows, 1));
  t->tile_results = pgc_least(pgc_least(rows, PGC_RESULT_BATCH), t->results);
}

// A scan keeps the spare row, a carry, a total and a second carry. A reduction keeps the spare
// row, a total, and another for each time that it halves a range.
static int64_t count_rows_of_accumulators(const pgc_tiling *t) {
  if (!t->job->reduce) return 4;
  int64_t count = 2;
  for (int64_t rows = t->tile_rows; rows < t->job->along.size; rows *= 2) count++;
  return count;
}

static int64_t padded(int64_t bytes) { return (bytes + 63) & -64; }

static void lay_out_buffers(pgc_tiling *t) {
  const pgc_job *job = t->job;
  const int64_t out_rows = job->reduce ? t->tile_results : t->tile_rows + 1;
  const int64_t start_rows = t->starts_vary ? out_rows : 1;
  const int64_t wide = pgc_size_of(job->plan.start_type);
  t->row_bytes = padded(t->strip * t->kernels->acc_size);
  const int64_t bytes[PGC_BUFFERS] = {
      [PGC_IN_BUFFER] = t->tile_rows * t->strip * pgc_size_of(t->in_type),
      [PGC_OUT_BUFFER] = out_rows * t->strip * pgc_size_of(job->plan.type),
      [PGC_DECAY_BUFFER] = job->operand[PGC_DECAY].data ? t->tile_rows * t->strip * wide : 0,
      [PGC_STARTS_BUFFER] = start_rows * t->strip * t->kernels->acc_size,
      [PGC_INITIAL_BUFFER] = start_rows * t->strip * wide,
      [PGC_HEADS_BUFFER] = job->reduce ? (t->tile_results + 1) * 8 : t->tile_rows,
      [PGC_ROWS_BUFFER] = count_rows_of_accumulators(t) * t->row_bytes,
  };
  t->buffer_at[0] = 0;
  for (int b = 0; b < PGC_BUFFERS; b++) t->buffer_at[b + 1] = t->buffer_at[b] + padded(bytes[b]);
}

void pgc_tile_job(pgc_tiling *t, const pgc_job *job, const pgc_workers *workers) {
  t->job = job, t->workers = workers;
  t->rows = job->outer.size * job->along.size;
  t->results = job->outer.size * results_per_lane(job);
  t->starts_vary = job->operand[PGC_INITIAL].data &&
                   (varies_in(&job->outer, PGC_INITIAL) ||
                    (results_per_lane(job) > 1 && job->segments.initial_stride));
  choose_kernels(t);
  choose_sizes(t);
  lay_out_buffers(t);
  const int64_t elements = (t->rows + (job->reduce ? t->results : 0)) * job->inner.size;
  t->threads = (int)pgc_least(workers->threads, pgc_most(elements / PGC_ELEMENTS_PER_THREAD, 1));
  if (t->threads > 1)
    t->threads = (int)pgc_least(t->threads, PGC_SCRATCH_BYTES / t->buffer_at[PGC_BUFFERS]);
}

pgc_cuts pgc_cut_rows(const pgc_tiling *t, int64_t most_rows) {
  const int64_t along = t->job->along.size;
  if (t->rows <= most_rows) return (pgc_cuts){t->rows, 1, 1};
  if (along <= most_rows) {
    const int64_t rows = most_rows / along * along;
    return (pgc_cuts){rows, 1, pgc_pieces(t->rows, rows)};
  }
  const int64_t per_lane = pgc_pieces(along, most_rows);
  return (pgc_cuts){most_rows, per_lane, per_lane * t->job->outer.size};
}

pgc_rect pgc_cut_rect(const pgc_tiling *t, const pgc_cuts *cuts, int64_t cut, int64_t strip) {
  int64_t row = cut * cuts->rows, end = t->rows;
  if (cuts->per_lane > 1) {
    const int64_t lane_row = cut / cuts->per_lane * t->job->along.size;
    row = lane_row + cut % cuts->per_lane * cuts->rows;
    end = lane_row + t->job->along.size;
  }
  const int64_t column = strip * t->strip;
  return (pgc_rect){row, pgc_least(cuts->rows, end - row), column,
                    pgc_least(t->strip, t->job->inner.size - column)};
}

// Where pgc_block promises dense rows, no other pitch will do.
static char *find_in_place(const pgc_tiling *t, pgc_role role, pgc_rect rect, pgc_type type,
                           int64_t *pitch) {
  const bool narrow = role == PGC_IN && t->job->reduce && rect.columns <= PGC_NARROW_COLUMNS;
  char *found = pgc_find_rows(t->job, role, rect, type, pitch);
  const int64_t dense = rect.columns * pgc_size_of(type);
  const bool any_pitch = (rect.columns > 2 && !narrow) || (role == PGC_DECAY && !*pitch);
  if (found && (any_pitch || *pitch == dense)) return found;
  *pitch = dense;
  return NULL;
}

// A decay that changes along the lanes is rounded to the result type before it is widened.
static void open_decay(const pgc_tiling *t, int thread, pgc_rect rect, pgc_block *block) {
  const pgc_job *job = t->job;
  const pgc_type wide = job->plan.start_type;
  const bool changes = varies_in(&job->along, PGC_DECAY);
  const pgc_type read_as = changes ? job->plan.type : wide;
  const bool one_row =
      !changes && (!varies_in(&job->outer, PGC_DECAY) || rect.rows <= job->along.size);
  if (one_row) rect.rows = 1;
  char *buffer = pgc_buffer_of(t, thread, PGC_DECAY_BUFFER);
  block->decay =
      read_as == wide ? find_in_place(t, PGC_DECAY, rect, wide, &block->decay_pitch) : NULL;
  if (!block->decay) {
    if (read_as == wide || read_as == job->operand[PGC_DECAY].type) {
      pgc_gather(job, PGC_DECAY, rect, wide, buffer);
    } else {
      char *rounded = pgc_buffer_of(t, thread, PGC_OUT_BUFFER);
      pgc_gather(job, PGC_DECAY, rect, read_as, rounded);
      pgc_cast_run(buffer, wide, rounded, read_as, rect.rows * rect.columns);
    }
    block->decay = buffer;
    block->decay_pitch = rect.columns * pgc_size_of(wide);
  }
  if (one_row) block->decay_pitch = 0;
}

static void clean(const pgc_tiling *t, pgc_block *block, char *buffer) {
  const int64_t pitch = block->columns * pgc_size_of(t->in_type);
  const int64_t together = block->in_pitch == pitch ? block->rows : 1;
  for (int64_t row = 0; row < block->rows; row += together)
    t->kernels->clean(buffer + row * pitch, block->in + row * block->in_pitch,
                      together * block->columns, block->mode);
  block->in = buffer, block->in_pitch = pitch;
}

pgc_block pgc_open_input(const pgc_tiling *t, int thread, pgc_rect rect) {
  const pgc_job *job = t->job;
  char *buffer = pgc_buffer_of(t, thread, PGC_IN_BUFFER);
  pgc_block block = {.in = buffer,
                     .rows = rect.rows,
                     .columns = rect.columns,
                     .mode = job->plan.mode,
                     .wide_out = t->widens,
                     .empty = job->operand[PGC_INITIAL].data ? NULL : &job->plan.empty,
                     .spare = pgc_row_of(t, thread, 0)};
  block.in_pitch = rect.columns * pgc_size_of(t->in_type);
  if (rect.rows == 0) return block;
  const char *found = find_in_place(t, PGC_IN, rect, t->in_type, &block.in_pitch);
  if (found)
    block.in = found;
  else
    pgc_gather(job, PGC_IN, rect, t->in_type, buffer);
  if (block.mode.ignore_nan && t->kernels->clean) clean(t, &block, buffer);
  if (job->operand[PGC_DECAY].data) open_decay(t, thread, rect, &block);
  return block;
}

bool pgc_open_output(const pgc_tiling *t, int thread, pgc_rect rect, pgc_block *block) {
  char *found = find_in_place(t, PGC_OUT, rect, t->job->plan.type, &block->out_pitch);
  block->out = found ? found : pgc_buffer_of(t, thread, PGC_OUT_BUFFER);
  block->streams =
      found && found != block->in && t->threads >= PGC_STREAMING_THREADS &&
      t->rows * t->job->inner.size * pgc_size_of(t->job->plan.type) >= PGC_STREAMING_BYTES;
  return found;
}

pgc_starts pgc_load_starts(const pgc_tiling *t, int thread, pgc_rect results, char *starts) {
  const pgc_job *job = t->job;
  if (!t->starts_vary) results.row = 0, results.rows = 1;
  if (job->operand[PGC_INITIAL].data) {
    char *initial = pgc_buffer_of(t, thread, PGC_INITIAL_BUFFER);
    pgc_gather(job, PGC_INITIAL, results, job->plan.start_type, initial);
    t->kernels->start(starts, initial, results.rows * results.columns, &job->plan);
  } else {
    t->kernels->clear(starts, results.columns);
  }
  return (pgc_starts){starts, results.rows > 1 ? results.columns * t->kernels->acc_size : 0};
}

void pgc_read_bounds(const pgc_job *job, int64_t first, int64_t count, int64_t *bounds) {
  const int64_t along = job->along.size, per_lane = results_per_lane(job);
  if (job->segments.form == PGC_UNSEGMENTED) {
    for (int64_t i = 0, row = first * along; i < count; i++, row += along) bounds[i] = row;
    return;
  }
  // One lane's worth is read, in at most two parts; the rest repeats it.
  const int64_t fresh = pgc_least(count, per_lane);
  for (int64_t i = 0, size = 0; i < fresh; i += size) {
    const int64_t segment = (first + i) % per_lane, lane_row = (first + i) / per_lane * along;
    size = pgc_least(fresh - i, per_lane - segment);
    pgc_read_offsets(&job->segments, segment, size, bounds + i);
    for (int64_t k = i; lane_row && k < i + size; k++) bounds[k] += lane_row;
    if (i > 0) pgc_confine_offsets(bounds + i, size, lane_row, bounds[0] + along);
  }
  for (int64_t i = fresh; i < count; i++) bounds[i] = bounds[i - per_lane] + along;
}

int64_t pgc_result_at(const pgc_job *job, int64_t row) {
  const int64_t lane = row / job->along.size;
  if (job->segments.form == PGC_UNSEGMENTED) return lane;
  return lane * job->segments.count + pgc_segment_at(&job->segments, row % job->along.size);
}
