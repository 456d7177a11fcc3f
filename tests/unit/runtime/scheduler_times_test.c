/* SPDX-License-Identifier: BSD-2-Clause */
/* The division of a thread's wall time into CPU, blocked and run queue time. */
#include "abi/counters.h"
#include "unit.h"

/* The thread runs until 100 ns, sleeps, and runs again from 400 to 1000 ns. */
static void check_missed_wakeup(uint64_t queued_ns, uint64_t blocked_ns, uint64_t runqueue_ns)
{
    struct lg_scheduler_times times = {};
    lg_scheduler_times_set_state(&times, LG_BLOCKED, 100);
    lg_scheduler_times_infer_wakeup(&times, 400, queued_ns);
    lg_scheduler_times_set_state(&times, LG_RUNNING, 400);
    ASSERT_NUMBER(lg_scheduler_times_read(&times, LG_SOURCE_BLOCKED, 1000, 0), blocked_ns);
    ASSERT_NUMBER(lg_scheduler_times_read(&times, LG_SOURCE_RUNQUEUE, 1000, 0), runqueue_ns);
    ASSERT_NUMBER(lg_scheduler_times_read(&times, LG_SOURCE_CPU, 1000, 0), 700);
}

TEST(a_missed_wakeup_is_inferred_from_the_run_delay)
{
    check_missed_wakeup(0, 300, 0);
    check_missed_wakeup(40, 260, 40);
}

TEST(an_inferred_wakeup_does_not_precede_the_sleep)
{
    check_missed_wakeup(301, 0, 300);
    check_missed_wakeup(UINT64_MAX, 0, 300);
}
