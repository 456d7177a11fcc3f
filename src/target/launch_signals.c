/* SPDX-License-Identifier: BSD-2-Clause */
/* The signal state of a launched command, for job control. */
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launch.h"
#include "proc.h"

static constexpr uint64_t RECENT_DELIVERY_NS = 200 * LG_NS_PER_MS;

bool lg_launch_was_killed_by(const struct lg_launch *launch, int number)
{
    return launch->fatal_signal == number;
}

bool lg_launch_is_signal_pending(const struct lg_launch *launch, int number)
{
    static const char key[] = "\nShdPnd:";
    LG_AUTO_FREE char *status = lg_proc_read(launch->pid, "status", nullptr);
    const char *line = status ? strstr(status, key) : nullptr;
    return line && strtoull(line + strlen(key), nullptr, 16) >> (number - 1) & 1;
}

bool lg_launch_was_signal_just_delivered(const struct lg_launch *launch, int number)
{
    return lg_get_monotonic_ns() - launch->delivery_ns[number] < RECENT_DELIVERY_NS;
}

int lg_launch_get_stop_signal(const struct lg_launch *launch)
{
    if (launch->has_exited)
        return 0;
    /* A command that was released reports its stop as an ordinary child does. */
    siginfo_t info = {};
    waitid(P_PID, (id_t)launch->pid, &info, WSTOPPED | WNOHANG | WNOWAIT);
    return info.si_code == CLD_STOPPED ? info.si_status : launch->stop_signal;
}

void lg_launch_clear_stop_signal(struct lg_launch *launch)
{
    launch->stop_signal = 0;
}

bool lg_launch_are_all_stopped(const struct lg_launch *launch)
{
    pid_t group = getpgid(launch->pid);
    LG_FOR_EACH (tracee, &launch->tracees)
        if (!tracee->in_group_stop && getpgid(tracee->pid) == group)
            return false;
    return true;
}
