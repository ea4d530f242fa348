// Contexts, each thread's stack of them, and the way to the driver's functions.
#include <deque>
#include <map>

#include "runtime.h"

namespace emulator {
namespace {

// A handle is never reused, so that a stale one can be told.
auto &contexts = *new std::deque<CUctx_st>;
auto &primaries = *new std::map<int, CUctx_st>;
unsigned long long last_id;

constexpr int DEEPEST = 16;
thread_local CUcontext stack[DEEPEST];
thread_local int depth;
int entries;  // on all threads' stacks

CUcontext top() { return depth ? stack[depth - 1] : nullptr; }

void push(CUcontext context) {
  if (depth == DEEPEST) return report_failure("contexts are pushed and never popped");
  stack[depth++] = context;
  entries++;
}

CUcontext pop() {
  entries--;
  return stack[--depth];
}

CUctx_st &primary_of(int device) {
  return primaries.try_emplace(device, CUctx_st{device, true}).first->second;
}

CUcontext activate(CUctx_st &context) {
  if (!context.id) context.id = ++last_id;
  return &context;
}

void end(CUctx_st &context) {
  if (!context.id) return;
  finish_all_streams();
  destroy_streams_and_events(context.id);
  free_allocations(context.id);
  context = {context.device, context.primary};
}

bool is_destroyed(CUcontext context) { return !context->id && !context->primary; }

bool is_stale(CUcontext context) {
  if (is_destroyed(context)) report_failure("a context is named after it was destroyed");
  return is_destroyed(context);
}

template <class Function>
void *address_of(Function *function) {
  return reinterpret_cast<void *>(function);
}

}  // namespace

CUctx_st &current_context() {
  if (!top()) push(&primary_of(0));
  if (top()->primary) activate(*top());
  return *top();
}

cudaError_t check_context() {
  if (is_destroyed(&current_context())) return cudaErrorContextIsDestroyed;
  return current_context().failed ? cudaErrorLaunchFailure : cudaSuccess;
}

}  // namespace emulator

using namespace emulator;

cudaError_t cudaGetDriverEntryPointByVersion(const char *symbol, void **function,
                                             unsigned /*version*/, unsigned long long /*flags*/,
                                             cudaDriverEntryPointQueryResult * /*status*/) {
#define ENTRY(name)         \
  {                         \
    #name, address_of(name) \
  }
  static const std::map<std::string, void *> functions = {ENTRY(cuDeviceGet),
                                                          ENTRY(cuDevicePrimaryCtxGetState),
                                                          ENTRY(cuDevicePrimaryCtxRetain),
                                                          ENTRY(cuCtxCreate),
                                                          ENTRY(cuCtxDestroy),
                                                          ENTRY(cuCtxGetCurrent),
                                                          ENTRY(cuCtxPushCurrent),
                                                          ENTRY(cuCtxPopCurrent),
                                                          ENTRY(cuCtxGetId),
                                                          ENTRY(cuStreamGetCtx),
                                                          ENTRY(cuPointerGetAttributes)};
  return fallible_without_context([&] {
    const auto found = functions.find(symbol);
    *function = found == functions.end() ? nullptr : found->second;
    return cudaSuccess;
  });
}

cudaError_t cudaGetDevice(int *device) {
  const Lock lock(mutex());
  if (top() && is_destroyed(top())) return raise(cudaErrorContextIsDestroyed);
  *device = top() ? top()->device : 0;
  return cudaSuccess;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  *device = ordinal;
  return check_device(ordinal) == cudaSuccess ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active) {
  const Lock lock(mutex());
  *flags = 0;
  *active = primary_of(device).id != 0;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  const Lock lock(mutex());
  if (!primary_of(device).id && fault_is_due()) return CUDA_ERROR_OUT_OF_MEMORY;
  *context = activate(primary_of(device));
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset(CUdevice device) {
  const Lock lock(mutex());
  end(primary_of(device));
  return CUDA_SUCCESS;
}

CUresult cuCtxCreate(CUcontext *context, unsigned /*flags*/, CUdevice device) {
  const Lock lock(mutex());
  if (fault_is_due()) return CUDA_ERROR_OUT_OF_MEMORY;
  *context = activate(contexts.emplace_back(CUctx_st{device, false}));
  push(*context);
  return CUDA_SUCCESS;
}

CUresult cuCtxDestroy(CUcontext context) {
  const Lock lock(mutex());
  if (context->primary || is_stale(context)) return CUDA_ERROR_INVALID_CONTEXT;
  end(*context);
  if (top() == context) pop();
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context) {
  *context = top();
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
  const Lock lock(mutex());
  if (!context || is_stale(context)) return CUDA_ERROR_INVALID_CONTEXT;
  push(context);
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *context) {
  const Lock lock(mutex());
  if (!top()) return CUDA_ERROR_INVALID_CONTEXT;
  *context = pop();
  return CUDA_SUCCESS;
}

CUresult cuCtxGetId(CUcontext context, unsigned long long *id) {
  const Lock lock(mutex());
  if (context ? is_stale(context) : !top()) return CUDA_ERROR_INVALID_CONTEXT;
  *id = (context ? context : top())->id;
  return *id ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

// As after a kernel's trap: calls in the current context fail until it is reset.
EMULATOR_EXPORT void pgc_emulator_fail_context() {
  const Lock lock(mutex());
  current_context().failed = true;
}

// How many contexts are on the stacks of all threads together.
EMULATOR_EXPORT int pgc_emulator_bound_contexts() {
  const Lock lock(mutex());
  return entries;
}
