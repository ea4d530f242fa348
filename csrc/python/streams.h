// CUDA streams, as arrays name them.
#ifndef PGC_PYTHON_STREAMS_H
#define PGC_PYTHON_STREAMS_H

#include "python/arrays/array.h"

// Reads None, an integer handle or a library's stream object.
bool pgc_parse_stream(PyObject *object, pgc_stream *stream);
// None or the handle.
PyObject *pgc_stream_object(pgc_stream stream);

#endif
