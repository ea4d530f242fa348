// Queues jobs on GPU arrays. A call waits only where the host must learn something from the GPU.
#include "core/segments.h"
#include "cuda/groups/waits.h"
#include "cuda/runtime/inputs.h"
#include "cuda/runtime/visit.h"

static pgc_status refuse_captured_upload(const pgc_visit *visit, pgc_error *error) {
  return pgc_refuse_capture(visit,
                            "it would upload segments, initial, where or decay from the host; "
                            "put them on the GPU first",
                            error);
}

static pgc_status refuse_captured_count(const pgc_visit *visit, pgc_error *error) {
  return pgc_refuse_capture(visit,
                            "it would wait to learn how many segments the flags or keys make; "
                            "pass num_segments or offsets, and check=False",
                            error);
}

static pgc_status judge(const pgc_job *job, uint64_t verdict, pgc_error *error) {
  const pgc_segments *segments = &job->segments;
  if (segments->counting == PGC_COUNTED) {
    return verdict == PGC_SEGMENTS_GOOD
               ? PGC_OK
               : pgc_bad_segments(segments, job->along.size, (int64_t)verdict, error);
  }
  const long long found = (long long)verdict, count = segments->count;
  const char *name = segments->form == PGC_KEYS ? "keys" : "flags";
  if (segments->counting == PGC_EXACTLY && found != count) {
    return pgc_fail(error, PGC_BAD_VALUE,
                    "out has the shape for %lld segments, but the %s make %lld", count, name,
                    found);
  }
  if (found <= count) return PGC_OK;
  return pgc_fail(error, PGC_BAD_VALUE, "num_segments is %lld, but the %s make %lld segments",
                  count, name, found);
}

static pgc_status enqueue(const pgc_job *job, const pgc_visit *visit, bool check,
                          pgc_error *error) {
  if (job->segments.form == PGC_GROUPS) return pgc_queue_groups(job, visit, check, error);
  uint64_t verdict;
  pgc_mailbox *box = NULL;
  cudaError_t code = check ? pgc_take_mailbox(&visit->launcher, &box) : cudaSuccess;
  if (code == cudaSuccess)
    code = pgc_enqueue(job, &visit->launcher, (pgc_carry){0}, box ? box->word : NULL);
  if (box) code = pgc_read_mailbox(&visit->launcher, box, code, &verdict);
  if (code != cudaSuccess || !box) return pgc_cuda_status(code, "queueing the kernels", error);
  return judge(job, verdict, error);
}

// A count that was taken from `out` is checked whatever the caller says.
static bool needs_check(const pgc_job *job, bool check) {
  const pgc_segments *segments = &job->segments;
  if (segments->counting == PGC_EXACTLY) return true;
  if (segments->counting == PGC_AT_MOST) return check && job->along.size > 0;
  const bool listed = segments->form == PGC_OFFSETS || segments->form == PGC_LENGTHS;
  const bool raw_ids = segments->form == PGC_GROUPS && !segments->sorted;
  return check && (listed || raw_ids) && segments->values.on_gpu;
}

static pgc_status copy_inputs(const pgc_job *job, uint64_t inputs, const pgc_visit *visit,
                              pgc_copies *copies, pgc_error *error) {
  return pgc_cuda_status(pgc_copy_inputs(job, inputs, &visit->launcher, copies),
                         "copying an input that is on the host or overlaps out", error);
}

static pgc_status free_copies(const pgc_copies *copies, const pgc_visit *visit, pgc_status so_far,
                              pgc_error *error) {
  const cudaError_t code = pgc_free_copies(copies, &visit->launcher);
  return so_far != PGC_OK ? so_far : pgc_cuda_status(code, "freeing scratch memory", error);
}

static pgc_status run(const pgc_job *job, const pgc_visit *visit, bool check, pgc_error *error) {
  check = needs_check(job, check);
  const uint64_t on_host = pgc_inputs_on_host(job);
  const uint64_t copied = on_host | pgc_inputs_under(job, job);
  pgc_status status = on_host ? refuse_captured_upload(visit, error) : PGC_OK;
  if (status == PGC_OK && job->segments.counting == PGC_EXACTLY)
    status = refuse_captured_count(visit, error);
  if (status == PGC_OK && check)
    status = pgc_refuse_capture(
        visit, "it would wait for the check of its segments; pass check=False", error);
  if (status != PGC_OK) return status;
  if (!copied) return enqueue(job, visit, check, error);
  pgc_copies copies;
  status = copy_inputs(job, copied, visit, &copies, error);
  if (status == PGC_OK) status = enqueue(&copies.job, visit, check, error);
  return free_copies(&copies, visit, status, error);
}

static void free_heads(pgc_segments *segments, const pgc_visit *visit) {
  if (segments->heads) (void)cudaFreeAsync(segments->heads, visit->launcher.stream);
  segments->heads = NULL;
}

pgc_status pgc_gpu_run(pgc_job *job, pgc_queue queue, bool check, pgc_error *error) {
  pgc_visit visit;
  pgc_status status = pgc_enter(queue, &visit, error);
  if (status != PGC_OK) return status;
  status = run(job, &visit, check, error);
  free_heads(&job->segments, &visit);
  pgc_leave(&visit);
  return status;
}

// The slice then shares its sectors with the scan's outputs, and writing them twice is slow.
static bool interleaves_first(const pgc_job *scan) {
  return scan->along.count == 1 && scan->along.size > 1 && scan->outer.size > 1 &&
         scan->inner.size * pgc_size_of(scan->operand[PGC_OUT].type) < 128;
}

pgc_status pgc_gpu_run_with_first(pgc_job *scan, const pgc_job *first, pgc_queue queue,
                                  pgc_error *error) {
  scan->writes_first = interleaves_first(scan);
  if (scan->writes_first) return pgc_gpu_run(scan, queue, false, error);
  pgc_visit visit;
  pgc_status status = pgc_enter(queue, &visit, error);
  if (status != PGC_OK) return status;
  const uint64_t overwritten = pgc_inputs_under(first, scan);
  pgc_copies copies;
  status = copy_inputs(first, overwritten, &visit, &copies, error);
  if (status == PGC_OK) status = run(scan, &visit, false, error);
  if (status == PGC_OK) status = run(&copies.job, &visit, false, error);
  status = free_copies(&copies, &visit, status, error);
  pgc_leave(&visit);
  return status;
}

static cudaError_t count_segments(pgc_segments *segments, int64_t n, const pgc_visit *visit) {
  pgc_mailbox *box;
  cudaError_t code = pgc_take_mailbox(&visit->launcher, &box);
  if (code != cudaSuccess) return code;
  code = pgc_enqueue_count(segments, n, &visit->launcher, box->word);
  uint64_t count;
  code = pgc_read_mailbox(&visit->launcher, box, code, &count);
  if (code == cudaSuccess) segments->count = (int64_t)count;
  return code;
}

pgc_status pgc_gpu_count_segments(pgc_segments *segments, int64_t n, pgc_queue queue,
                                  pgc_error *error) {
  segments->count = 0;
  if (n == 0) return PGC_OK;
  pgc_visit visit;
  pgc_status status = pgc_enter(queue, &visit, error);
  if (status != PGC_OK) return status;
  status = refuse_captured_count(&visit, error);
  if (status == PGC_OK)
    status = pgc_cuda_status(count_segments(segments, n, &visit), "counting the segments", error);
  pgc_leave(&visit);
  return status;
}

void pgc_gpu_free_heads(pgc_segments *segments, pgc_queue queue) {
  pgc_visit visit;
  pgc_error ignored;
  if (segments->heads && pgc_enter(queue, &visit, &ignored) == PGC_OK) {
    free_heads(segments, &visit);
    pgc_leave(&visit);
  }
}
