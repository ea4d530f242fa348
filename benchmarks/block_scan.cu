// Times the block scans of examples/block_scans.cuh beside cub::BlockScan's three algorithms.
//
//   nvcc -std=c++17 -O3 -arch=native -Ipygpucoll/include -I. benchmarks/block_scan.cu -o block_scan
#include <algorithm>
#include <cstdio>
#include <cub/block/block_scan.cuh>
#include <numeric>
#include <random>
#include <stdexcept>
#include <vector>

#include "examples/block_scans.cuh"

constexpr int ALL_THREADS = 1 << 21, REPEATS = 51;

using Byte = unsigned char;

template <int THREADS, int STORAGES>
__global__ __launch_bounds__(THREADS) void ours(const Byte *in, Byte *out, unsigned *checksums) {
  __shared__ ByteStorage<THREADS> storage[STORAGES];
  scan_rows<THREADS>(in, out, checksums, [&](auto &bytes) { return scan_bytes(bytes, storage); });
}

template <int THREADS, int STORAGES, cub::BlockScanAlgorithm ALGORITHM>
__global__ __launch_bounds__(THREADS) void cubs(const Byte *in, Byte *out, unsigned *checksums) {
  using Scan = cub::BlockScan<Byte, THREADS, ALGORITHM>;
  __shared__ typename Scan::TempStorage storage[STORAGES];
  scan_rows<THREADS>(in, out, checksums, [&](auto &bytes) {
    unsigned checksum = 0;
#pragma unroll
    for (int i = 0; i < SCANS; i++) {
      Byte total;
      Scan(storage[i % STORAGES]).InclusiveSum(bytes[i], bytes[i], total);
      if (threadIdx.x == 0) checksum = checksum * 31 + total;
      if (STORAGES == 1) __syncthreads();
    }
    return checksum;
  });
}

void check(cudaError_t error) {
  if (error != cudaSuccess) throw std::runtime_error(cudaGetErrorString(error));
}

template <class T>
class OnGpu {
 public:
  explicit OnGpu(const std::vector<T> &content) : bytes(content.size() * sizeof(T)) {
    check(cudaMalloc(&data, bytes));
    check(cudaMemcpy(data, content.data(), bytes, cudaMemcpyHostToDevice));
  }
  OnGpu(const OnGpu &) = delete;
  ~OnGpu() { cudaFree(data); }

  void clear() { check(cudaMemset(data, 0, bytes)); }
  bool equals(const std::vector<T> &expected) const {
    std::vector<T> found(expected.size());
    check(cudaMemcpy(found.data(), data, bytes, cudaMemcpyDeviceToHost));
    return memcmp(found.data(), expected.data(), bytes) == 0;
  }

  T *data;

 private:
  size_t bytes;
};

// The input for one size of block, with the results of a serial loop.
struct Problem {
  int threads;
  std::vector<Byte> scanned;
  std::vector<unsigned> checksums;
  OnGpu<Byte> in, out;
  OnGpu<unsigned> found_checksums;

  Problem(int threads, const std::vector<Byte> &rows)
      : threads(threads),
        scanned(rows),
        checksums(ALL_THREADS / threads),
        in(rows),
        out(rows),
        found_checksums(checksums) {
    for (size_t row = 0; row < scanned.size() / threads; row++) {
      Byte *first = &scanned[row * threads];
      std::partial_sum(first, first + threads, first);
      checksums[row / SCANS] = checksums[row / SCANS] * 31 + first[threads - 1];
    }
  }
};

using Kernel = void (*)(const Byte *, Byte *, unsigned *);

float time_once(Kernel kernel, Problem &problem) {
  cudaEvent_t start, stop;
  check(cudaEventCreate(&start));
  check(cudaEventCreate(&stop));
  check(cudaEventRecord(start));
  kernel<<<ALL_THREADS / problem.threads, problem.threads>>>(problem.in.data, problem.out.data,
                                                             problem.found_checksums.data);
  check(cudaGetLastError());
  check(cudaEventRecord(stop));
  check(cudaEventSynchronize(stop));
  float milliseconds;
  check(cudaEventElapsedTime(&milliseconds, start, stop));
  check(cudaEventDestroy(start));
  check(cudaEventDestroy(stop));
  return milliseconds;
}

struct Contender {
  const char *name;
  Kernel kernel;
  std::vector<float> times;
};

void check_result(const Contender &contender, Problem &problem) {
  problem.out.clear();
  problem.found_checksums.clear();
  time_once(contender.kernel, problem);
  if (!problem.out.equals(problem.scanned) || !problem.found_checksums.equals(problem.checksums)) {
    throw std::runtime_error(std::string(contender.name) + " gave a wrong result");
  }
}

// Prints a line of the table, and gives the median time.
float report(Contender &contender, int threads) {
  std::sort(contender.times.begin(), contender.times.end());
  const float median = contender.times[REPEATS / 2];
  cudaFuncAttributes attributes;
  int blocks, room;
  check(cudaFuncGetAttributes(&attributes, contender.kernel));
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, contender.kernel, threads, 0));
  check(cudaDeviceGetAttribute(&room, cudaDevAttrMaxThreadsPerMultiProcessor, 0));
  printf("  %-20s %7.3f ms %6zu B shared %4d registers %4d%% occupancy\n", contender.name, median,
         attributes.sharedSizeBytes, attributes.numRegs, 100 * blocks * threads / room);
  return median;
}

template <int THREADS, int STORAGES>
void compare(Problem &problem) {
  Contender contenders[] = {
      {"pygpucoll", ours<THREADS, STORAGES>},
      {"CUB warp scans", cubs<THREADS, STORAGES, cub::BLOCK_SCAN_WARP_SCANS>},
      {"CUB raking", cubs<THREADS, STORAGES, cub::BLOCK_SCAN_RAKING>},
      {"CUB raking, memoized", cubs<THREADS, STORAGES, cub::BLOCK_SCAN_RAKING_MEMOIZE>},
  };
  for (const Contender &each : contenders) check_result(each, problem);
  // They take turns, so that a drift in the GPU's clock favours none.
  for (int repeat = 0; repeat < REPEATS; repeat++) {
    for (Contender &each : contenders) each.times.push_back(time_once(each.kernel, problem));
  }
  printf("%d threads, %s\n", THREADS, STORAGES == 1 ? "reused storage" : "separate storage");
  std::vector<float> medians;
  for (Contender &each : contenders) medians.push_back(report(each, THREADS));
  printf("  pygpucoll has %.2f times the speed of CUB's best\n",
         *std::min_element(medians.begin() + 1, medians.end()) / medians[0]);
}

template <int THREADS>
void compare_storages(const std::vector<Byte> &rows) {
  Problem problem(THREADS, rows);
  compare<THREADS, SCANS>(problem);
  compare<THREADS, 1>(problem);
}

int main() try {
  cudaDeviceProp gpu;
  check(cudaGetDeviceProperties(&gpu, 0));
  printf("%s, CUB %d, %d threads of %d bytes each\n", gpu.name, CUB_VERSION, ALL_THREADS, SCANS);
  std::vector<Byte> rows(size_t{ALL_THREADS} * SCANS);
  std::minstd_rand random;
  std::generate(rows.begin(), rows.end(), [&] { return random() >> 8; });
  compare_storages<32>(rows);
  compare_storages<128>(rows);
  compare_storages<512>(rows);
} catch (const std::exception &error) {
  fprintf(stderr, "%s\n", error.what());
  return 1;
}
