// The vector that octet.h builds on, for AVX-512.
#ifndef PGC_CPU_SIMD_AVX512_H
#define PGC_CPU_SIMD_AVX512_H

#include <immintrin.h>

enum { LANES = 8 };
#define EACH_LANE(F) F(0), F(1), F(2), F(3), F(4), F(5), F(6), F(7)
typedef __m512d vector;

#include "cpu/simd/lanes.h"

PGC_INLINE vector vector_splat(double value) { return _mm512_set1_pd(value); }

PGC_INLINE vector vector_choose(unsigned lanes, vector inside, vector outside) {
  return whole(lanes) ? inside : _mm512_mask_mov_pd(outside, (__mmask8)lanes, inside);
}

PGC_INLINE vector vector_add_in(unsigned lanes, vector earlier, vector x) {
  return _mm512_mask_add_pd(x, (__mmask8)lanes, earlier, x);
}

PGC_INLINE unsigned vector_less(vector a, vector b) { return _mm512_cmp_pd_mask(a, b, _CMP_LT_OQ); }

PGC_INLINE vector vector_load(const void *at, pgc_type type, unsigned lanes) {
  const __mmask8 mask = (__mmask8)lanes;
  if (type == PGC_F64) return whole(lanes) ? _mm512_loadu_pd(at) : _mm512_maskz_loadu_pd(mask, at);
  if (type == PGC_F32)
    return _mm512_cvtps_pd(whole(lanes) ? _mm256_loadu_ps(at) : _mm256_maskz_loadu_ps(mask, at));
  const __m128i bits = whole(lanes) ? _mm_loadu_si128(at) : _mm_maskz_loadu_epi16(mask, at);
  if (type == PGC_F16) return _mm512_cvtps_pd(_mm256_cvtph_ps(bits));
  return _mm512_cvtps_pd((__m256)_mm256_slli_epi32(_mm256_cvtepu16_epi32(bits), 16));
}

PGC_INLINE __m128i narrow_to_16_bits(vector x, pgc_type type) {
  if (type == PGC_F16)
    return _mm256_cvtps_ph(_mm512_cvtpd_ps(round_to_odd(x)), _MM_FROUND_TO_NEAREST_INT);
  const vector normal = _mm512_max_pd(power_of_two_in(x), vector_splat(0x1p-126));
  const vector rounded = round_to_bfloat(x, _mm512_min_pd(normal, vector_splat(0x1p128)));
  return _mm256_cvtepi32_epi16(_mm256_srli_epi32((__m256i)_mm512_cvtpd_ps(rounded), 16));
}

PGC_INLINE void vector_store(void *at, pgc_type type, vector x, unsigned lanes) {
  const __mmask8 mask = (__mmask8)lanes;
  if (type == PGC_F64) {
    whole(lanes) ? _mm512_storeu_pd(at, x) : _mm512_mask_storeu_pd(at, mask, x);
  } else if (type == PGC_F32) {
    const __m256 narrow = _mm512_cvtpd_ps(x);
    whole(lanes) ? _mm256_storeu_ps(at, narrow) : _mm256_mask_storeu_ps(at, mask, narrow);
  } else {
    const __m128i narrow = narrow_to_16_bits(x, type);
    whole(lanes) ? _mm_storeu_si128(at, narrow) : _mm_mask_storeu_epi16(at, mask, narrow);
  }
}

#endif
