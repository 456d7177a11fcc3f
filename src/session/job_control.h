/* SPDX-License-Identifier: BSD-2-Clause */
/* Job control for a launched command.
 *
 * The command starts in livegrind's process group, so the terminal signals both. A tracee receives
 * a signal only while its tracer runs, so livegrind takes no default action on those signals. It
 * exits after the command has exited, and stops after the command has stopped, which is what the
 * shell then observes. */
#pragma once

#include "signals.h"
#include "targets.h"

struct lg_job_control;

/* Call after the command's exec. Adds SIGQUIT and the terminal stop signals to `signal_fd`. */
struct lg_job_control *lg_job_control_create(struct lg_targets *targets, int signal_fd,
                                             bool has_screen);
/* Restores the default action of the terminal stop signals. */
void lg_job_control_destroy(struct lg_job_control *job);

enum lg_signal_action : uint8_t {
    LG_SIGNAL_CONTINUE_RUN,
    LG_SIGNAL_END_RUN,           /* the command has received SIGTERM already */
    LG_SIGNAL_TERMINATE_COMMAND, /* the signal was for livegrind alone; the run ends too */
};

/* Call for every signal. Forwards a terminal signal that did not reach the command. */
[[nodiscard]] struct lg_error *lg_job_control_handle_signal(struct lg_job_control *job,
                                                            const struct signalfd_siginfo *info,
                                                            enum lg_signal_action *action);
/* Call after every event. If the job has stopped, this stops livegrind until SIGCONT. Returns the
 * monotonic time of the next call that it requires, or UINT64_MAX. */
uint64_t lg_job_control_update(struct lg_job_control *job);
/* Whether the controlling terminal has hung up. */
bool lg_job_control_has_hung_up(const struct lg_job_control *job);
