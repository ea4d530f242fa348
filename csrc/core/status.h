// How the layers below the Python module report failure: a code and a sentence.
#ifndef PGC_CORE_STATUS_H
#define PGC_CORE_STATUS_H

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
  PGC_OK,
  PGC_BAD_VALUE,      // ValueError
  PGC_NO_MEMORY,      // MemoryError
  PGC_DEVICE_FAILED,  // RuntimeError
  PGC_INTERRUPTED,    // the exception that a signal handler raised
} pgc_status;

typedef struct {
  char detail[1024];  // room for a compiler's first complaints
} pgc_error;

// Writes the sentence to `error` and returns `status`.
pgc_status pgc_fail(pgc_error *error, pgc_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#ifdef __cplusplus
}
#endif
#endif
