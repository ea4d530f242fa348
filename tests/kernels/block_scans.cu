// The example's scans in blocks of 128 threads. The words hold two blocks' bytes, then checksums.
#include "block_scans.cuh"
#include "harness.cuh"

template <int STORAGES>
__device__ void scan_in_place(Word *words) {
  auto *rows = reinterpret_cast<unsigned char *>(words);
  auto *checksums = reinterpret_cast<unsigned *>(rows + size_t{2} * SCANS * 128);
  auto &storage = *shared<ByteStorage<128>[STORAGES]>();
  scan_rows<128>(rows, rows, checksums,
                 [&](unsigned char (&bytes)[SCANS]) { return scan_bytes(bytes, storage); });
}

KERNEL separate_storage(Word *words) { scan_in_place<SCANS>(words); }
KERNEL reused_storage(Word *words) { scan_in_place<1>(words); }
