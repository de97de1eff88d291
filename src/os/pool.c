#include "os/pool.h"

#include <stdatomic.h>

#include "base/options.h"
#include "os/clock.h"
#include "os/lock.h"
#include "os/memory.h"
#include "os/thread.h"

enum {
  POOL_DEFAULT_SPIN_US = 100,
  POOL_RUN_SPIN_NS = 2000000, // Between the steps of one run.
  POOL_IDLE_YIELDS = 256,
  POOL_POLLS_PER_CHECK = 256, // Polls between looks at the clock, or offers of the core to other threads.
};

typedef struct {
  // The unclaimed tasks: the first in the low half, the end in the high.
  _Alignas(SATU_ALIGNMENT) _Atomic uint64_t share;
  satu_pool *pool;
  satu_thread thread;
} pool_member;

struct satu_pool {
  atomic_int holders;
  int threads, started; // Both count the caller, which is member 0.
  uint64_t spin_ns;
  bool is_subpool;
  int process; // That started the workers. A forked child has none of them.
  satu_lock lock;
  satu_condition wake;
  atomic_bool busy, complete; // Complete once all its workers have started.
  _Alignas(SATU_ALIGNMENT) atomic_bool in_run, stopping;
  atomic_int sleepers;
  // A member reads these two only after it has claimed a task, which keeps the call from returning.
  _Alignas(SATU_ALIGNMENT) satu_task_fn *task;
  const void *context;
  atomic_size_t unfinished;
  pool_member members[];
};

static void pool_pause(void) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
}

static bool pool_share_empty(uint64_t share) { return (uint32_t)share >= share >> 32; }

static bool pool_claim(pool_member *from, bool own, size_t *task) {
  uint64_t share = atomic_load_explicit(&from->share, memory_order_relaxed);
  while (!pool_share_empty(share)) {
    *task = own ? (uint32_t)share : (size_t)(share >> 32) - 1;
    if (atomic_compare_exchange_weak(&from->share, &share, own ? share + 1 : share - (UINT64_C(1) << 32))) return true;
  }
  return false;
}

static void pool_work(satu_pool *pool, int thread) {
  size_t done = 0, task;
  for (int i = 0; i < pool->threads; i++)
    for (; pool_claim(&pool->members[(thread + i) % pool->threads], i == 0, &task); done++)
      pool->task(pool->context, task, thread);
  if (done > 0) atomic_fetch_sub(&pool->unfinished, done);
}

static bool pool_has_news(const pool_member *member) {
  return !pool_share_empty(atomic_load(&member->share)) || atomic_load(&member->pool->stopping);
}

static bool pool_spin(const pool_member *member) {
  const satu_pool *pool = member->pool;
  for (uint64_t idle_since = 0;;) {
    for (int i = 0; i < POOL_POLLS_PER_CHECK; i++) {
      if (pool_has_news(member)) return true;
      pool_pause();
    }
    const uint64_t now = satu_now_ns();
    if (idle_since == 0) idle_since = now;
    if (now - idle_since >= pool->spin_ns + (atomic_load(&pool->in_run) ? POOL_RUN_SPIN_NS : 0)) return false;
    satu_yield();
  }
}

// One wake-up is enough, even if the caller has taken this member's share by then: more calls are on their way.
static void pool_sleep(const pool_member *member) {
  satu_pool *pool = member->pool;
  satu_lock_take(&pool->lock);
  atomic_fetch_add(&pool->sleepers, 1);
  if (!pool_has_news(member)) satu_condition_wait(&pool->wake, &pool->lock, SATU_FOR_EVER);
  satu_lock_drop(&pool->lock);
}

static void pool_worker(void *argument) {
  const pool_member *member = argument;
  satu_pool *pool = member->pool;
  while (!atomic_load(&pool->stopping)) {
    pool_work(pool, (int)(member - pool->members));
    if (!pool_spin(member)) pool_sleep(member);
  }
}

// Starts those that are missing, and returns 0 or the system's error. The caller has made the pool busy.
static int pool_start_workers(satu_pool *pool) {
  if (pool->process != satu_process_number()) {
    pool->process = satu_process_number();
    satu_lock_init(&pool->lock);
    satu_condition_init(&pool->wake);
    atomic_store(&pool->sleepers, 0);
    pool->started = 1;
  }
  int failure = 0;
  while (pool->started < pool->threads && !failure) {
    pool_member *member = &pool->members[pool->started];
    member->thread = (satu_thread){.function = pool_worker, .argument = member};
    failure = satu_thread_start(&member->thread);
    pool->started += !failure;
  }
  atomic_store(&pool->complete, !failure);
  return failure;
}

satu_status satu_pool_start(satu_pool *pool, satu_error *err) {
  if (pool->threads == 1 || atomic_load(&pool->complete) || atomic_exchange(&pool->busy, true)) return SATU_OK;
  const int failure = pool_start_workers(pool);
  atomic_store(&pool->busy, false);
  return failure ? satu_thread_refused(failure, err) : SATU_OK;
}

static void pool_wake_sleepers(satu_pool *pool) {
  satu_lock_take(&pool->lock);
  atomic_store(&pool->sleepers, 0);
  satu_condition_wake_all(&pool->wake);
  satu_lock_drop(&pool->lock);
}

void satu_pool_run(satu_pool *pool, size_t count, satu_task_fn *task, const void *context) {
  if (count < 2 || count > UINT32_MAX || pool->threads == 1 || atomic_exchange(&pool->busy, true)) {
    for (size_t i = 0; i < count; i++) task(context, i, 0);
    return;
  }
  if (!pool->is_subpool && !atomic_load_explicit(&pool->in_run, memory_order_relaxed)) {
    atomic_store(&pool->in_run, true);
    if (pool->process != satu_process_number())
      (void)pool_start_workers(pool); // The next satu_pool_start reports a failure.
  }
  pool->task = task;
  pool->context = context;
  atomic_store_explicit(&pool->unfinished, count, memory_order_relaxed);
  const uint64_t threads = (uint64_t)pool->threads;
  for (uint64_t i = threads; i-- > 0;)
    atomic_store(&pool->members[i].share,
                 (count * i + threads - 1) / threads | (count * (i + 1) + threads - 1) / threads << 32);
  if (atomic_load(&pool->sleepers) > 0) pool_wake_sleepers(pool);
  pool_work(pool, 0);
  for (unsigned polls = 1; atomic_load(&pool->unfinished) > 0; polls++) {
    pool_pause();
    if (polls % POOL_POLLS_PER_CHECK == 0) satu_yield();
  }
  atomic_store_explicit(&pool->busy, false, memory_order_release);
}

void satu_pool_rest(satu_pool *pool) {
  if (atomic_load_explicit(&pool->in_run, memory_order_relaxed)) atomic_store(&pool->in_run, false);
}

static satu_pool *pool_allocate(int threads) {
  satu_pool *pool = satu_allocate_zeroed(sizeof *pool + (size_t)threads * sizeof(pool_member));
  if (!pool) return NULL;
  atomic_init(&pool->holders, 1);
  pool->threads = threads;
  for (int i = 0; i < threads; i++) pool->members[i].pool = pool;
  return pool;
}

satu_pool *satu_subpool_create(int threads) {
  satu_pool *subpool = pool_allocate(threads);
  if (subpool) subpool->is_subpool = true;
  return subpool;
}

bool satu_subpool_help(satu_pool *subpool, int member) {
  if (pool_share_empty(atomic_load_explicit(&subpool->members[member].share, memory_order_relaxed))) return false;
  pool_work(subpool, member);
  return true;
}

void satu_idle(unsigned *turns) {
  if (*turns == POOL_IDLE_YIELDS * POOL_POLLS_PER_CHECK)
    satu_sleep_briefly();
  else if (++*turns % POOL_POLLS_PER_CHECK == 0)
    satu_yield();
  else
    pool_pause();
}

satu_status satu_pool_create(const satu_pool_options *given, satu_pool **result, satu_error *err) {
  *result = NULL;
  satu_pool_options options;
  SATU_TRY(satu_copy_options(&options, sizeof options, given, err));
  if (options.threads < 0)
    return satu_fail(err, SATU_INVALID_ARGUMENT, "%d is not a number of threads", options.threads);
  // More threads than cores would only take turns, and every step would wait for the one that is off its core.
  const int threads = options.threads > 1 ? (int)satu_min(options.threads, satu_usable_cores()) : 1;
  satu_pool *pool = pool_allocate(threads);
  if (!pool) return satu_no_memory(err);
  const int spin = options.spin_microseconds == 0 ? POOL_DEFAULT_SPIN_US : options.spin_microseconds;
  pool->spin_ns = (uint64_t)satu_max(spin, 0) * 1000;
  *result = pool;
  return SATU_OK;
}

void satu_pool_retain(satu_pool *pool) { atomic_fetch_add(&pool->holders, 1); }

int satu_pool_threads(const satu_pool *pool) { return pool->threads; }

void satu_pool_destroy(satu_pool *pool) {
  if (!pool || atomic_fetch_sub(&pool->holders, 1) > 1) return;
  if (pool->started > 0 && pool->process == satu_process_number()) {
    atomic_store(&pool->stopping, true);
    pool_wake_sleepers(pool);
    for (int i = 1; i < pool->started; i++) satu_thread_join(&pool->members[i].thread);
    satu_condition_destroy(&pool->wake);
  }
  satu_free(pool);
}
