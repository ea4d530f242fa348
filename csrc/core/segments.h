// Segments in host memory: their check, and reading them from any point, in any of the four forms.
// Once they are indexed, any number of threads may read them at once.
//
// The values are the caller's, and another thread may change them after their check. Each answer
// below is then still in range and in order, but two answers need not agree with each other.
#ifndef PGC_CORE_SEGMENTS_H
#define PGC_CORE_SEGMENTS_H

#include "core/job.h"
#include "core/status.h"
#include "core/workers.h"

// Checks the segments of n rows and sets `index`, which takes 8 MiB at most.
// For offsets and lengths the caller sets `count`: the number of values, less one for offsets.
// For flags and keys, `count` is -1 to leave them uncounted, which reads nothing; with any other
// value they are counted. On failure there is nothing to free.
pgc_status pgc_index_segments(pgc_segments *segments, int64_t n, const pgc_workers *workers,
                              pgc_error *error);

// Does nothing if `index` is NULL.
void pgc_free_segment_index(pgc_segments *segments);

// Sets heads[i] to 1 if row + i is the first of a segment, else to 0.
void pgc_read_heads(const pgc_segments *segments, int64_t row, int64_t rows, uint8_t *heads);

// One bit for each of eight such heads.
PGC_INLINE unsigned pgc_head_bits(const uint8_t *heads) {
  uint64_t bytes;
  memcpy(&bytes, heads, sizeof bytes);
  return (unsigned)(bytes * UINT64_C(0x0102040810204080) >> 56);
}

// Lists row + i for each heads[i] that is 1, and returns how many there are.
int64_t pgc_list_heads(const uint8_t *heads, int64_t rows, int64_t row, int64_t *list);

// The next two need a `count`. A call may read a thousand values before those it is asked for, so
// ask for many at a time.

// The segment that holds a row, so never an empty one. It is `count` for row n.
int64_t pgc_segment_at(const pgc_segments *segments, int64_t row);

// Sets offsets[i] to the first row of segment first + i. That of segment `count` is n.
void pgc_read_offsets(const pgc_segments *segments, int64_t first, int64_t count, int64_t *offsets);

// Makes one or more offsets rise from `low`, which is not negative, to `high` at most. Those that
// already do are left as they are.
void pgc_confine_offsets(int64_t *offsets, int64_t count, int64_t low, int64_t high);

// Says what is wrong at the first bad position of offsets or lengths, as cuda/enqueue.h defines it,
// and returns PGC_BAD_VALUE. It reads no value, so the segments may be on a GPU.
pgc_status pgc_bad_segments(const pgc_segments *segments, int64_t n, int64_t position,
                            pgc_error *error);

#endif
