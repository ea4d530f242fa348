// The kernels in prebuilt.txt, as machine code for each architecture. The build writes this table.
#ifndef PGC_CUDA_COMPILE_PREBUILT_H
#define PGC_CUDA_COMPILE_PREBUILT_H

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
  const char *key;
  int architecture;
  const unsigned char *code;
} pgc_prebuilt_kernel;

// Newer architectures come first. The last has no key.
extern const pgc_prebuilt_kernel pgc_prebuilt_kernels[];

#ifdef __cplusplus
}
#endif
#endif
