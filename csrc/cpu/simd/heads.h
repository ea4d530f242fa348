// Reads segment heads and their starts, a vector of rows at a time and in order.
#ifndef PGC_CPU_SIMD_HEADS_H
#define PGC_CPU_SIMD_HEADS_H

#include "core/segments.h"
#include "cpu/simd/f64x8.h"

enum { START_BATCH = 512 };  // rows whose starts are laid out at a time

typedef struct {
  const uint8_t *heads;
  int64_t rows;
  pgc_starts starts;  // float64 values, from the next batch on
  double *by_row;     // room for a batch
} head_reader;

PGC_INLINE head_reader read_heads(const uint8_t *heads, int64_t rows, pgc_starts starts,
                                  double *room) {
  for (int i = 0; i < (starts.pitch ? START_BATCH : 8); i++) room[i] = *(const double *)starts.data;
  return (head_reader){heads, rows, starts, room};
}

PGC_INLINE unsigned head_slots(const head_reader *reader, int64_t row, int64_t count) {
  if (count == 8) return pgc_head_bits(reader->heads + row);
  unsigned slots = 0;
  for (int i = 0; i < count; i++) slots |= (unsigned)reader->heads[row + i] << i;
  return slots;
}

// Puts each head's start at its row. Returns the start after them.
__attribute__((noinline)) static const char *spread_starts(head_reader reader, int64_t row) {
  int64_t head_rows[START_BATCH];
  const int64_t count =
      pgc_list_heads(reader.heads + row, pgc_least(START_BATCH, reader.rows - row), 0, head_rows);
  for (int64_t i = 0; i < count; i++)
    reader.by_row[head_rows[i]] = *(const double *)(reader.starts.data + i * reader.starts.pitch);
  return reader.starts.data + count * reader.starts.pitch;
}

// The slots that are no heads hold anything.
PGC_INLINE f64x8 start_slots(head_reader *reader, int64_t row) {
  const int64_t place = reader->starts.pitch ? row & (START_BATCH - 1) : 0;
  if (__builtin_expect(reader->starts.pitch && place == 0, false))
    reader->starts.data = spread_starts(*reader, row);
  return load((const char *)(reader->by_row + place), PGC_F64);
}

#endif
