// The thread pool. satu.h has the functions that create and destroy one.
#ifndef SATU_OS_POOL_H
#define SATU_OS_POOL_H

#include "base/status.h"

// `thread` is below satu_pool_threads, and no two tasks of one call have the same value at the same time.
typedef void satu_task_fn(const void *context, size_t task, int thread);

void satu_pool_retain(satu_pool *pool);
int satu_pool_threads(const satu_pool *pool);

// Starts the workers unless they run already. After SATU_NO_MEMORY, another call tries again.
satu_status satu_pool_start(satu_pool *pool, satu_error *err);

// Runs tasks 0 to count - 1 and returns when all are done. Each thread starts on its own contiguous share, so that
// consecutive calls keep the same rows on the same core, and then takes from the far end of the others' shares.
// It cannot fail: the caller does whatever no worker takes.
void satu_pool_run(satu_pool *pool, size_t count, satu_task_fn *task, const void *context);

// Tells the workers that no more calls are imminent, so that they go to sleep after the pool's spin time.
void satu_pool_rest(satu_pool *pool);

// A subpool is a pool without workers of its own. Threads that are idle elsewhere join in as its members from 1 on,
// each with a number of its own. Helping returns false if the member had no share. Destroy a subpool like any pool.
satu_pool *satu_subpool_create(int threads); // NULL when out of memory.
bool satu_subpool_help(satu_pool *subpool, int member);

// One turn of a polling loop, whose count starts at 0. It first spins, then yields, and in the end sleeps a little.
void satu_idle(unsigned *turns);

#endif
