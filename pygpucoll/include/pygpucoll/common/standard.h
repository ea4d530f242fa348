// The little of the C library that operators and kernels use. NVRTC has its functions built in, but
// none of its headers.
#ifndef PGC_COMMON_STANDARD_H
#define PGC_COMMON_STANDARD_H

#ifdef __CUDACC_RTC__
typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef long int64_t;
typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef unsigned uint32_t;
typedef unsigned long uint64_t;
typedef unsigned long uintptr_t;
#define UINT64_C(number) number##UL
#define INT32_MAX 0x7fffffff
#define INT64_MAX 0x7fffffffffffffffL
#define UINT32_MAX 0xffffffffU
#define UINT64_MAX 0xffffffffffffffffUL
#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fc00000)
#else
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#endif

// PGC_OP marks an operator's functions, and PGC_UNUSED a parameter that one of them does not need.
#ifdef __CUDACC__
#define PGC_INLINE static __host__ __device__ __forceinline__
#define PGC_OP static __device__ __forceinline__
#define PGC_UNUSED [[maybe_unused]]
#else
#define PGC_INLINE static inline __attribute__((always_inline))
#define PGC_OP PGC_INLINE
#define PGC_UNUSED __attribute__((unused))
#endif

#ifdef __cplusplus
#define PGC_CONSTANT PGC_INLINE constexpr
#else
#define PGC_CONSTANT PGC_INLINE
#endif

// In a branch that is seldom taken. A GPU compiler would turn it into selects, which always run.
#ifdef __CUDACC__
#define PGC_KEEP_BRANCH() asm volatile("")
#else
#define PGC_KEEP_BRANCH()
#endif

// These expand their arguments first.
#define PGC_PASTE_TOKENS(a, b, c) a##b##c
#define PGC_PASTE(a, b, c) PGC_PASTE_TOKENS(a, b, c)
#define PGC_QUOTE_TOKENS(text) #text
#define PGC_QUOTE(text) PGC_QUOTE_TOKENS(text)

#endif
