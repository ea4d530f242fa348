#include "cuda/staging/transit.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "core/layout.h"
#include "core/overlap.h"
#include "core/roles.h"
#include "core/segments.h"

enum { LINE = 64, PAGE = 4096, HUGE_PAGE = 2 << 20 };

// Only the GPU will read a slot, so its lines are written around the cache, and never fetched.
// Reading four pages at once keeps more loads in flight than the hardware does within one.
static void copy_to_slot(char *to, const char *from, size_t bytes) {
  size_t done = 0;
#ifdef __SSE2__
  for (const size_t block = (size_t)4 * PAGE; bytes - done > block + PAGE; done += block) {
    for (size_t line = done; line < done + PAGE; line += LINE) {
      for (size_t at = line; at < line + block; at += PAGE) {
        __builtin_prefetch(from + at + (size_t)4 * LINE);
        __m128i part[LINE / sizeof(__m128i)];
        for (size_t i = 0; i < 4; i++)
          part[i] = _mm_loadu_si128((const void *)(from + at + 16 * i));
        for (size_t i = 0; i < 4; i++) _mm_stream_si128((void *)(to + at + 16 * i), part[i]);
      }
    }
  }
  _mm_sfence();
#endif
  memcpy(to + done, from + done, bytes - done);
}

// Threads that fault on one new huge page all clear a page, and all but one waste it. So a piece
// first writes from the page that starts in it, and last the page that its predecessor has faulted.
static void copy_from_slot(char *to, const char *from, size_t bytes) {
  const size_t head = (size_t)pgc_least((int64_t)(-(uintptr_t)to % HUGE_PAGE), (int64_t)bytes);
  memcpy(to + head, from + head, bytes - head);
  memcpy(to, from, head);
}

static bool is_pinned(const pgc_job *job, pgc_role role) {
  const pgc_footprint footprint = pgc_operand_footprint(job, role);
  return !footprint.empty && pgc_is_pinned(footprint.low) && pgc_is_pinned(footprint.high - 1);
}

void pgc_plan_route(const pgc_job *job, pgc_route *route) {
  route->job = *job;
  pgc_order_by_position(&route->job);
  job = &route->job;
  pgc_cut(job, &route->cutting);
  if (route->cutting.count == 0) return;
  route->lanes = *job;
  route->lanes.along = (pgc_dims){.size = 1, .dim = {{.size = 1}}};
  route->lanes.segments.form = PGC_UNSEGMENTED;
  for (pgc_role role = 0; role < PGC_OPERANDS; role++)
    if (route->cutting.spread[role] == PGC_SINGLE)
      pgc_gather(&route->lanes, role, (pgc_rect){.rows = 1, .columns = 1},
                 route->cutting.type[role], &route->single[role]);
  route->pinned_in = is_pinned(job, PGC_IN);
  route->pinned_out = is_pinned(job, PGC_OUT);
}

size_t pgc_carry_set_bytes(const pgc_route *route) {
  return (size_t)(route->cutting.width * route->job.plan.op->accumulator_bytes);
}

// A stretch of nothing but empty segments gives a scan nothing to do.
static bool is_idle(const pgc_piece *piece) {
  return piece->rows == 0 && piece->rect[PGC_OUT].rows == 0;
}

static void load_operand(const pgc_route *route, pgc_role role, pgc_trip *trip) {
  const pgc_cutting *cutting = &route->cutting;
  const pgc_job *job = cutting->spread[role] == PGC_PER_LANE ? &route->lanes : cutting->job;
  const pgc_rect rect = trip->piece.rect[role];
  if (rect.rows == 0) return;
  char *dense = pgc_find_dense(job, role, rect, cutting->type[role]);
  char *to = trip->slot->host + trip->piece.at[role];
  if (!dense) {
    pgc_gather(job, role, rect, cutting->type[role], to);
  } else if (role == PGC_IN && route->pinned_in) {
    trip->direct_in = dense;
  } else {
    copy_to_slot(to, dense, pgc_rect_bytes(rect, cutting->type[role]));
  }
}

static void load_segments(const pgc_cutting *cutting, const pgc_piece *piece, void *to) {
  const pgc_segments *segments = &cutting->job->segments;
  if (cutting->form == PGC_FLAGS) pgc_read_heads(segments, piece->row, piece->rows, to);
  if (cutting->form != PGC_OFFSETS) return;
  int64_t *offsets = to;
  const int64_t count = piece->segments, row = piece->row;
  pgc_read_offsets(segments, piece->segment, count, offsets);
  for (int64_t i = 1; i < count; i++) offsets[i] -= row;
  offsets[0] = 0;
  offsets[count] = piece->rows;
  pgc_confine_offsets(offsets, count + 1, 0, piece->rows);
}

void pgc_load(const pgc_route *route, int64_t index, pgc_trip *trip) {
  const pgc_cutting *cutting = &route->cutting;
  *trip = (pgc_trip){.index = index, .slot = route->ring.slot[index % route->ring.count]};
  const pgc_piece *piece = &trip->piece;
  pgc_find_piece(cutting, index, &trip->piece);
  if (is_idle(piece)) return;
  for (pgc_role role = 0; role < PGC_OPERANDS; role++)
    if (!pgc_is_output(role)) load_operand(route, role, trip);
  load_segments(cutting, piece, trip->slot->host + piece->segments_at);
  if (route->pinned_out && piece->rect[PGC_OUT].rows > 0)
    trip->direct_out =
        pgc_find_dense(cutting->job, PGC_OUT, piece->rect[PGC_OUT], cutting->type[PGC_OUT]);
}

static void set_dims(pgc_dims *dims, pgc_dim dim) {
  dims->count = dim.size != 1;
  dims->size = dim.size;
  dims->dim[0] = dims->count ? dim : (pgc_dim){.size = 1};
}

// The job that a piece is on the GPU, where every operand is dense.
static void describe_piece(const pgc_route *route, const pgc_trip *trip, pgc_job *job) {
  const pgc_cutting *cutting = &route->cutting;
  const pgc_piece *piece = &trip->piece;
  *job = route->lanes;
  const bool offsets = cutting->form == PGC_OFFSETS;
  job->segments = (pgc_segments){
      .form = cutting->form,
      .values = {trip->slot->device + piece->segments_at, offsets ? PGC_I64 : PGC_U8, false, true},
      .stride = offsets ? (int64_t)sizeof(int64_t) : 1,
      .count = offsets ? piece->segments : -1,
  };
  pgc_dim outer = {.size = piece->outers}, along = {.size = piece->rows};
  pgc_dim inner = {.size = piece->columns};
  for (pgc_role role = 0; role < PGC_OPERANDS; role++) {
    const pgc_spread spread = cutting->spread[role];
    const pgc_type type = cutting->type[role];
    if (spread == PGC_SINGLE)
      job->operand[role] = (pgc_operand){(char *)&route->single[role], type, false, false};
    if (spread < PGC_PER_LANE) continue;
    job->operand[role] = (pgc_operand){trip->slot->device + piece->at[role], type, false, true};
    const int64_t pitch = piece->columns * pgc_size_of(type);
    inner.stride[role] = pgc_size_of(type);
    outer.stride[role] = pitch;
    if (spread == PGC_PER_ROW) {
      along.stride[role] = pitch;
      outer.stride[role] *= piece->rows;
    } else if (spread == PGC_PER_SEGMENT) {
      job->segments.step[role] = pitch;
      outer.stride[role] *= piece->segments;
    }
  }
  const pgc_dims *rows = &route->job.along;
  along.stride[PGC_POSITION] = rows->dim[pgc_most(rows->count - 1, 0)].stride[PGC_POSITION];
  job->first_position += piece->row * along.stride[PGC_POSITION];
  set_dims(&job->outer, outer);
  set_dims(&job->along, along);
  set_dims(&job->inner, inner);
}

static cudaError_t copy(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind,
                        cudaStream_t stream) {
  return bytes ? cudaMemcpyAsync(to, from, bytes, kind, stream) : cudaSuccess;
}

static cudaError_t hand_over(cudaStream_t from, cudaEvent_t event, cudaStream_t to) {
  const cudaError_t code = cudaEventRecord(event, from);
  return code != cudaSuccess ? code : cudaStreamWaitEvent(to, event, 0);
}

// CUDA refuses one copy across two ranges that were pinned apart, and cannot be asked where they
// meet. Such a piece goes by the slot after all.
static bool straddles(cudaError_t code) {
  if (code == cudaErrorInvalidValue) (void)cudaGetLastError();
  return code == cudaErrorInvalidValue;
}

static cudaError_t upload(const pgc_route *route, const pgc_trip *trip) {
  const pgc_piece *piece = &trip->piece;
  const pgc_slot *slot = trip->slot;
  size_t packed = 0;  // where what is sent from the slot begins
  if (trip->direct_in) {
    const size_t bytes = pgc_rect_bytes(piece->rect[PGC_IN], route->cutting.type[PGC_IN]);
    const cudaError_t code =
        copy(slot->device, trip->direct_in, bytes, cudaMemcpyHostToDevice, route->ring.upload);
    if (code == cudaSuccess) {
      packed = piece->at[PGC_IN + 1];
    } else if (straddles(code)) {
      copy_to_slot(slot->host, trip->direct_in, bytes);
    } else {
      return code;
    }
  }
  return copy(slot->device + packed, slot->host + packed, piece->inputs_end - packed,
              cudaMemcpyHostToDevice, route->ring.upload);
}

static cudaError_t compute(const pgc_route *route, const pgc_trip *trip) {
  pgc_job job;
  describe_piece(route, trip, &job);
  const size_t set = pgc_carry_set_bytes(route), turn = (size_t)trip->index % 2;
  const pgc_carry carry = {trip->piece.carry_in ? route->carries + turn * set : NULL,
                           trip->piece.carry_out ? route->carries + (1 - turn) * set : NULL};
  return pgc_enqueue(&job, &route->launcher, carry, NULL);
}

static cudaError_t download(const pgc_route *route, pgc_role role, pgc_trip *trip) {
  const size_t at = trip->piece.at[role];
  const size_t bytes = pgc_rect_bytes(trip->piece.rect[role], route->cutting.type[role]);
  const char *from = trip->slot->device + at;
  if (role == PGC_OUT && trip->direct_out) {
    const cudaError_t code =
        copy(trip->direct_out, from, bytes, cudaMemcpyDeviceToHost, route->ring.download);
    if (!straddles(code)) return code;
    trip->direct_out = NULL;
  }
  return copy(trip->slot->host + at, from, bytes, cudaMemcpyDeviceToHost, route->ring.download);
}

// If another thread changes the segments, a piece may take a carry that no piece has left.
static cudaError_t clear_carries(const pgc_route *route) {
  if (!route->carries || route->cutting.form == PGC_UNSEGMENTED) return cudaSuccess;
  return cudaMemsetAsync(route->carries, 0, 2 * pgc_carry_set_bytes(route), route->ring.compute);
}

cudaError_t pgc_send(const pgc_route *route, pgc_trip *trip) {
  cudaError_t code = trip->index == 0 ? clear_carries(route) : cudaSuccess;
  if (code != cudaSuccess || is_idle(&trip->piece)) return code;
  const pgc_ring *ring = &route->ring;
  code = upload(route, trip);
  if (code == cudaSuccess) code = hand_over(ring->upload, trip->slot->uploaded, ring->compute);
  if (code == cudaSuccess) code = compute(route, trip);
  if (code == cudaSuccess) code = hand_over(ring->compute, trip->slot->computed, ring->download);
  for (pgc_role role = PGC_OUT; code == cudaSuccess && pgc_is_output(role); role++)
    code = download(route, role, trip);
  return code != cudaSuccess ? code : cudaEventRecord(trip->slot->downloaded, ring->download);
}

static void unload_output(const pgc_route *route, pgc_role role, const pgc_trip *trip) {
  const pgc_rect rect = trip->piece.rect[role];
  if (rect.rows == 0 || (role == PGC_OUT && trip->direct_out)) return;
  const pgc_type type = route->cutting.type[role];
  const char *from = trip->slot->host + trip->piece.at[role];
  char *dense = pgc_find_dense(route->cutting.job, role, rect, type);
  if (dense) {
    copy_from_slot(dense, from, pgc_rect_bytes(rect, type));
  } else {
    pgc_scatter(route->cutting.job, role, rect, type, from);
  }
}

cudaError_t pgc_unload(const pgc_route *route, const pgc_trip *trip) {
  if (is_idle(&trip->piece)) return cudaSuccess;
  const cudaError_t code = cudaEventSynchronize(trip->slot->downloaded);
  for (pgc_role role = PGC_OUT; code == cudaSuccess && pgc_is_output(role); role++)
    unload_output(route, role, trip);
  return code;
}
