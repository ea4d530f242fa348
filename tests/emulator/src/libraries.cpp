// Kernels that are loaded at run time. Their code is a shared object from ../compiler/nvrtc.cpp.
#include <dlfcn.h>
#include <elf.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <list>
#include <map>

#include "grid.h"
#include "runtime.h"

struct CUkern_st {
  emulator::Kernel kernel;
};

struct CUlib_st {
  void *handle;
  std::string code;
  std::list<CUkern_st> kernels;
};

namespace emulator {
namespace {

auto &libraries = *new std::list<CUlib_st>;
auto &raised_limits = *new std::map<std::pair<void *, int>, size_t>;  // by function and device

// Gives the name of a new file that holds the code, or "".
std::string write_out(const std::string &code) {
  std::string name = P_tmpdir "/emulated-kernel-XXXXXX";
  const int file = mkstemp(name.data());
  if (file < 0) return "";
  const bool written = write(file, code.data(), code.size()) == static_cast<ssize_t>(code.size());
  close(file);
  if (!written) unlink(name.c_str());
  return written ? name : "";
}

}  // namespace

size_t shared_limit(const Kernel &kernel) {
  const auto raised = raised_limits.find({kernel.function, current_context().device});
  return raised == raised_limits.end() ? DEFAULT_SHARED_LIMIT : raised->second;
}

std::string file_of(const Kernel &kernel) {
  for (const CUlib_st &library : libraries) {
    for (const CUkern_st &loaded : library.kernels) {
      if (loaded.kernel.function == kernel.function) return write_out(library.code);
    }
  }
  Dl_info info;
  return dladdr(kernel.function, &info) ? info.dli_fname : "";
}

}  // namespace emulator

using namespace emulator;

cudaError_t cudaLibraryLoadData(cudaLibrary_t *library, const void *code, cudaJitOption *, void **,
                                unsigned, cudaLibraryOption *, void **, unsigned) {
  return fallible([&] {
    Elf64_Ehdr header;
    std::memcpy(&header, code, sizeof header);
    if (header.e_machine != EM_X86_64) return cudaErrorNoKernelImageForDevice;
    // The table of sections comes last.
    const std::string copy(static_cast<const char *>(code),
                           header.e_shoff + size_t{header.e_shnum} * header.e_shentsize);
    const std::string file = write_out(copy);
    if (file.empty()) return cudaErrorMemoryAllocation;
    void *const handle = dlopen(file.c_str(), RTLD_NOW);
    unlink(file.c_str());
    if (!handle) {
      report_failure(dlerror());
      return cudaErrorNoKernelImageForDevice;
    }
    *library = &libraries.emplace_back(CUlib_st{handle, copy, {}});
    return cudaSuccess;
  });
}

cudaError_t cudaLibraryUnload(cudaLibrary_t library) {
  const Lock lock(mutex());
  dlclose(library->handle);
  libraries.remove_if([&](const CUlib_st &other) { return &other == library; });
  return cudaSuccess;
}

cudaError_t cudaLibraryGetKernel(cudaKernel_t *kernel, cudaLibrary_t library, const char *name) {
  return fallible([&] {
    void *const describe = dlsym(library->handle, format("describe_%s", name).c_str());
    if (!describe) return cudaErrorSymbolNotFound;
    *kernel = &library->kernels.emplace_back(CUkern_st{reinterpret_cast<Kernel (*)()>(describe)()});
    return cudaSuccess;
  });
}

cudaError_t cudaKernelSetAttributeForDevice(cudaKernel_t kernel, cudaFuncAttribute /*attribute*/,
                                            int value, int device) {
  return fallible([&] {
    if (static_cast<size_t>(value) > SHARED_LIMIT) return cudaErrorInvalidValue;
    raised_limits[{kernel->kernel.function, device}] = value;
    return check_device(device);
  });
}

cudaError_t cudaLaunchKernel(const void *kernel, dim3 blocks, dim3 threads, void **arguments,
                             size_t shared_bytes, cudaStream_t stream) {
  const Kernel &loaded = static_cast<const CUkern_st *>(kernel)->kernel;
  return launch({loaded, blocks, threads, shared_bytes}, arguments[0], stream);
}
