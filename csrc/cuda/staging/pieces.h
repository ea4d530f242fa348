// Cuts a host job into pieces that each fit one slot. The cuts depend on the job alone, so the
// result's bits do not depend on threads or timing.
//
// A piece is a strip of columns. It holds whole lanes where those fit; otherwise a strip's pieces
// follow one another in the scan's direction, and each hands a carry to the next.
#ifndef PGC_CUDA_PIECES_H
#define PGC_CUDA_PIECES_H

#include "core/pack.h"

// How many values an operand has in each column of a piece.
typedef enum { PGC_ABSENT, PGC_SINGLE, PGC_PER_LANE, PGC_PER_SEGMENT, PGC_PER_ROW } pgc_spread;

typedef struct {
  const pgc_job *job;
  pgc_spread spread[PGC_OPERANDS];
  pgc_type type[PGC_OPERANDS];  // in the slot
  pgc_form form;                // in the slot: one-byte flags, 64-bit offsets, or none
  bool in_place;                // OUT takes IN's place in the slot
  int64_t outers, width;        // of a full piece
  int64_t strips, steps;        // pieces across the columns, and along the lanes
  int64_t count;                // of pieces
  int64_t row_bytes, segment_bytes, step_bytes;
} pgc_cutting;

typedef struct {
  int64_t outers, columns;
  int64_t row, rows;          // of `along`
  int64_t segment, segments;  // with offsets: those that have rows here, and the empty ones
  bool carry_in, carry_out;
  pgc_rect rect[PGC_OPERANDS];  // an output's leaves out a result that a later piece finishes
  // Offsets in the slot. The inputs lie in the order of their roles, and the segments after them.
  size_t at[PGC_OPERANDS], segments_at, inputs_end;
} pgc_piece;

void pgc_cut(const pgc_job *job, pgc_cutting *cutting);

void pgc_find_piece(const pgc_cutting *cutting, int64_t index, pgc_piece *piece);

static inline size_t pgc_rect_bytes(pgc_rect rect, pgc_type type) {
  return (size_t)(rect.rows * rect.columns * pgc_size_of(type));
}

#endif
