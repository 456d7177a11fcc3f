/* SPDX-License-Identifier: BSD-2-Clause */
/* The state of a launch. launch.c starts the command, and tracees.c handles its ptrace stops. */
#pragma once

#include <signal.h>

#include "target.h"

struct lg_tracee {
    pid_t tid, pid;
    bool is_stopped;
    bool in_group_stop; /* at its most recent stop */
};

struct lg_launch {
    pid_t pid;
    char *program;
    int socket_fd; /* connected to the child, until its exec */
    bool trace_children;
    bool has_executed, has_exited;
    int exit_status;
    int fatal_signal;           /* or 0 */
    int stop_signal;            /* of the command's group-stop while it is traced, or 0 */
    uint64_t delivery_ns[NSIG]; /* when each signal was last passed to the command */

    LG_VECTOR(struct lg_tracee) tracees;
    lg_pids detached_pids; /* processes whose threads are detached at their next stop */
    bool is_detaching_all;
    bool has_pending_exec_stop; /* lg_launch_poll_stop has not reported the first exec yet */
};

enum lg_launch_event {
    LG_LAUNCH_IDLE,
    LG_LAUNCH_HANDLED,
    LG_LAUNCH_STOPPED,
};

/* Attaches to the child with PTRACE_SEIZE. Returns false with errno set. */
bool lg_tracees_seize(struct lg_launch *launch);
/* Handles one stop or exit. Sets `*stop` if it returns LG_LAUNCH_STOPPED. */
enum lg_launch_event lg_tracees_handle_event(struct lg_launch *launch, bool should_block,
                                             struct lg_ptrace_stop *stop);
void lg_tracees_detach_all(struct lg_launch *launch);
