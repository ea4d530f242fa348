// Stores that go past the caches, for float32 and float64 on x86-64. They are 16 bytes wide, which
// is the alignment that NumPy's arrays have; the processor joins them into whole lines.
#ifndef PGC_CPU_SIMD_STREAMING_H
#define PGC_CPU_SIMD_STREAMING_H

#include "cpu/simd/f64x8.h"

#ifdef __AVX2__

// A short run does not repay the wait at its end.
PGC_INLINE bool can_stream(const char *out, pgc_type type, int64_t count) {
  return pgc_size_of(type) >= 4 && (uintptr_t)out % 16 == 0 && count >= PGC_STREAMING_RUN;
}

PGC_INLINE void stream_8_floats(char *at, __m256 x) {
  _mm_stream_ps((float *)at, _mm256_castps256_ps128(x));
  _mm_stream_ps((float *)at + 4, _mm256_extractf128_ps(x, 1));
}

PGC_INLINE void stream(char *at, pgc_type type, f64x8 x) {
#ifdef __AVX512F__
  if (type == PGC_F32) {
    stream_8_floats(at, _mm512_cvtpd_ps(x.part[0]));
  } else {
    stream_8_floats(at, (__m256)_mm512_castpd512_pd256(x.part[0]));
    stream_8_floats(at + 32, (__m256)_mm512_extractf64x4_pd(x.part[0], 1));
  }
#else
  if (type == PGC_F32) {
    EACH_PART(_mm_stream_ps((float *)at + 4 * p, _mm256_cvtpd_ps(x.part[p])));
  } else {
    EACH_PART(stream_8_floats(at + 32 * p, (__m256)x.part[p]));
  }
#endif
}

// Without this, no lock or atomic orders such stores for other threads.
PGC_INLINE void end_streaming(void) { _mm_sfence(); }

#else

PGC_INLINE bool can_stream(const char *out, pgc_type type, int64_t count) {
  return (void)out, (void)type, (void)count, false;
}
PGC_INLINE void stream(char *at, pgc_type type, f64x8 x) { store_some(at, type, x, 8); }
PGC_INLINE void end_streaming(void) {}

#endif
#endif
