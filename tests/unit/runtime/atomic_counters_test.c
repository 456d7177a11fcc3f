/* SPDX-License-Identifier: BSD-2-Clause */
/* The runtime with atomic counters. */
#include <pthread.h>

#define LG_ATOMIC_COUNTERS 1
#define ACTION_TEST(name) TEST(name##_with_atomic_counters)

#include "actions_tests.h"

#define CALLS_PER_THREAD 100000

static void *call_repeatedly(void *argument)
{
    struct lg_thread_record *thread = argument;
    uint64_t sp = MAIN_SP + thread->index * FRAME_SIZE;
    for (int i = 0; i < CALLS_PER_THREAD; i++) {
        enter_function(thread, LEAF, sp, 0);
        leave_function(thread, sp, 0);
    }
    return nullptr;
}

TEST(concurrent_threads_lose_no_update_of_shared_statistics)
{
    struct lg_thread_record *thread = start_test();
    pthread_t other;
    if (!ASSERT_NUMBER(pthread_create(&other, nullptr, call_repeatedly, create_thread(2)), 0))
        return;
    call_repeatedly(thread);
    pthread_join(other, nullptr);
    /* The simulated clock does not advance, so every duration is 0. */
    ASSERT_NUMBER(engine.stats[engine.functions[LEAF].stats].buckets[0], 2 * CALLS_PER_THREAD);
}
