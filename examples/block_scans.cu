// Runs the scans of block_scans.cuh with separate and with reused storage.
//
//   include=$(python -c "import pygpucoll; print(pygpucoll.get_include())")
//   nvcc -std=c++17 -arch=native -I"$include" examples/block_scans.cu -o block_scans
#include <algorithm>
#include <cstdio>

#include "block_scans.cuh"

constexpr int THREADS = 128;

struct Rows {
  unsigned char in[SCANS * THREADS], out[SCANS * THREADS];
  unsigned checksum;
};

template <int STORAGES>
__global__ void scan(Rows *rows) {
  __shared__ ByteStorage<THREADS> storage[STORAGES];
  scan_rows<THREADS>(rows->in, rows->out, &rows->checksum,
                     [&](auto &bytes) { return scan_bytes(bytes, storage); });
}

template <int STORAGES>
cudaError_t show(const char *name, Rows *rows) {
  std::fill_n(rows->in, SCANS * THREADS, 1);
  std::fill_n(rows->out, SCANS * THREADS, 0);
  scan<STORAGES><<<1, THREADS>>>(rows);
  cudaError_t error = cudaGetLastError();
  if (error == cudaSuccess) error = cudaDeviceSynchronize();
  if (error != cudaSuccess) return error;
  const unsigned char *last = &rows->out[(SCANS - 1) * THREADS];
  printf("%s storage: the last row is %d, %d, ..., %d\n", name, last[0], last[1],
         last[THREADS - 1]);
  return cudaSuccess;
}

int main() {
  Rows *rows = nullptr;
  cudaError_t error = cudaMallocManaged(&rows, sizeof *rows);
  if (error == cudaSuccess) error = show<SCANS>("separate", rows);
  if (error == cudaSuccess) error = show<1>("reused", rows);
  if (error != cudaSuccess) fprintf(stderr, "%s\n", cudaGetErrorString(error));
  cudaFree(rows);
  return error != cudaSuccess;
}
