#include "core/status.h"

#include <stdarg.h>
#include <stdio.h>

pgc_status pgc_fail(pgc_error *error, pgc_status status, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(error->detail, sizeof error->detail, format, arguments);
  va_end(arguments);
  return status;
}
