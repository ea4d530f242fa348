// Each request runs on a new thread while the one that asked waits. That one may have a stack
// that is far too small for a compiler; and if it is the main thread, Python would run signal
// handlers on it in the middle of a job.
#include "python/compiler.h"

#include "cuda/compile/compiler.h"

#include <pthread.h>
#include <signal.h>

enum { STACK_BYTES = 64 << 20 };  // only the pages that are touched cost memory

typedef struct {
  const char *key;
  int architecture;
  void *code;
  pgc_status status;
  pgc_error *error;
} request;

// Python must not end under a request, nor NVRTC's destructors run. So an exit waits for those
// under way, and afterwards only the exiting thread may make one.
static struct {
  pthread_mutex_t lock;
  pthread_cond_t idle;
  int requests;
  bool exiting;
  pthread_t exiting_thread;
} gate = {.lock = PTHREAD_MUTEX_INITIALIZER, .idle = PTHREAD_COND_INITIALIZER};

static bool enter_gate(void) {
  pthread_mutex_lock(&gate.lock);
  const bool open =
      !gate.exiting || (pthread_equal(gate.exiting_thread, pthread_self()) && Py_IsInitialized());
  gate.requests += open;
  pthread_mutex_unlock(&gate.lock);
  return open;
}

static void leave_gate(void) {
  pthread_mutex_lock(&gate.lock);
  if (--gate.requests == 0) pthread_cond_broadcast(&gate.idle);
  pthread_mutex_unlock(&gate.lock);
}

static PyObject *close_gate(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(none)) {
  PyThreadState *thread = PyEval_SaveThread();
  pthread_mutex_lock(&gate.lock);
  gate.exiting = true;
  gate.exiting_thread = pthread_self();
  while (gate.requests > 0) pthread_cond_wait(&gate.idle, &gate.lock);
  pthread_mutex_unlock(&gate.lock);
  PyEval_RestoreThread(thread);
  Py_RETURN_NONE;
}

// The child of a fork has none of the threads that made requests.
static void forget_requests(void) {
  pthread_mutex_init(&gate.lock, NULL);
  pthread_cond_init(&gate.idle, NULL);
  gate.requests = 0;
}

static pgc_status take_exception(pgc_error *error) {
  const pgc_status status =
      PyErr_ExceptionMatches(PyExc_MemoryError) ? PGC_NO_MEMORY : PGC_DEVICE_FAILED;
  PyObject *kind, *value, *traceback;
  PyErr_Fetch(&kind, &value, &traceback);
  PyErr_NormalizeException(&kind, &value, &traceback);
  PyObject *text = PyObject_Str(value);
  PyObject *bytes = text ? PyUnicode_AsEncodedString(text, "ascii", "backslashreplace") : NULL;
  (void)pgc_fail(error, status, "%s", bytes ? PyBytes_AsString(bytes) : "out of memory");
  PyErr_Clear();
  Py_XDECREF(bytes), Py_XDECREF(text), Py_XDECREF(traceback), Py_XDECREF(value), Py_XDECREF(kind);
  return status;
}

// PTX is text, so the zero that Python keeps after the bytes is copied too.
static void *copy_of(PyObject *code) {
  char *bytes;
  Py_ssize_t size;
  if (PyBytes_AsStringAndSize(code, &bytes, &size) < 0) return NULL;
  void *copy = malloc((size_t)size + 1);
  return copy ? memcpy(copy, bytes, (size_t)size + 1) : PyErr_NoMemory();
}

static void *serve(void *argument) {
  request *self = argument;
  const PyGILState_STATE state = PyGILState_Ensure();
  PyObject *kernels = PyImport_ImportModule("pygpucoll._kernels");
  PyObject *code =
      kernels ? PyObject_CallMethod(kernels, "code_of", "si", self->key, self->architecture) : NULL;
  self->code = code ? copy_of(code) : NULL;
  self->status = self->code ? PGC_OK : take_exception(self->error);
  Py_XDECREF(code), Py_XDECREF(kernels);
  PyGILState_Release(state);
  return NULL;
}

// The thread leaves signals to the program's own, except those that its own faults raise.
static bool serve_on_new_thread(request *self) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, STACK_BYTES);
  sigset_t blocked, before;
  sigfillset(&blocked);
  sigdelset(&blocked, SIGSEGV), sigdelset(&blocked, SIGBUS);
  pthread_sigmask(SIG_SETMASK, &blocked, &before);
  pthread_t thread;
  const bool started = pthread_create(&thread, &attributes, serve, self) == 0;
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  pthread_attr_destroy(&attributes);
  if (started) pthread_join(thread, NULL);
  return started;
}

static pgc_status compile(const char *key, int architecture, void **code, pgc_error *error) {
  if (!enter_gate())
    return pgc_fail(error, PGC_DEVICE_FAILED, "a kernel cannot be loaded while Python is exiting");
  request self = {.key = key, .architecture = architecture, .error = error};
  if (!serve_on_new_thread(&self))
    self.status = pgc_fail(error, PGC_DEVICE_FAILED, "no thread could be started to load a kernel");
  leave_gate();
  *code = self.code;
  return self.status;
}

bool pgc_offer_compiler(void) {
  static PyMethodDef definition = {"wait_for_kernels", close_gate, METH_NOARGS, NULL};
  pgc_gpu_use_compiler(compile);
  pthread_atfork(NULL, NULL, forget_requests);
  PyObject *atexit = PyImport_ImportModule("atexit");
  if (!atexit) return false;
  PyObject *result =
      PyObject_CallMethod(atexit, "register", "N", PyCFunction_New(&definition, NULL));
  Py_XDECREF(result), Py_DECREF(atexit);
  return result != NULL;
}
