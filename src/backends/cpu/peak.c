#include "backends/cpu/cpu.h"
#include "os/clock.h"

enum { PEAK_ROUNDS = 100000, PEAK_NS_PER_UNIT = 100000000 };

static void peak_task(const void *context, size_t task, int thread) {
  uint64_t (*const *peak_loop)(size_t) = context;
  (*peak_loop)(PEAK_ROUNDS);
}

// The best of many short trials, since other work can only slow one down.
static double peak_measure(satu_pool *pool, uint64_t (*peak_loop)(size_t)) {
  const size_t threads = (size_t)satu_pool_threads(pool);
  const double work = (double)peak_loop(PEAK_ROUNDS) * (double)threads;
  uint64_t best = UINT64_MAX;
  for (uint64_t begin = satu_now_ns(), start = begin; start - begin < PEAK_NS_PER_UNIT; start = satu_now_ns()) {
    satu_pool_run(pool, threads, peak_task, (const void *)&peak_loop);
    const uint64_t elapsed = satu_now_ns() - start;
    if (elapsed < best) best = elapsed;
  }
  return work * 1e9 / (double)best;
}

satu_status satu_cpu_peak(unsigned features, int threads, double peak[SATU_UNIT_COUNT], satu_error *err) {
  satu_kernels kernels;
  satu_choose_kernels(features, &kernels);
  satu_pool *pool;
  SATU_TRY(satu_pool_create(&(satu_pool_options){.size = sizeof(satu_pool_options), .threads = threads}, &pool, err));
  const satu_status status = satu_pool_start(pool, err);
  for (int unit = 0; unit < SATU_UNIT_COUNT && status == SATU_OK; unit++)
    peak[unit] = kernels.peak_loop[unit] ? peak_measure(pool, kernels.peak_loop[unit]) : 0;
  satu_pool_destroy(pool);
  return status;
}
