/* SPDX-License-Identifier: BSD-2-Clause */
/* A session that only plans probes, for `list`. */
#include <poll.h>

#include "signals.h"
#include "targets.h"

/* A launched command runs until its libraries are loaded; none of its own code executes. */
static struct lg_error *wait_for_libraries(struct lg_targets *targets, int signal_fd)
{
    while (!lg_capture_is_ready(targets->capture) && !lg_launch_has_exited(targets->launch)) {
        poll(&(struct pollfd){signal_fd, POLLIN, 0}, 1, -1);
        if (lg_is_termination_signal((int)lg_signal_fd_read(signal_fd).ssi_signo))
            return lg_error_create("interrupted");
        LG_TRY(lg_targets_handle_stops(targets));
    }
    return targets->launch ? lg_capture_check_selection(targets->capture) : nullptr;
}

struct lg_error *lg_session_plan(const struct lg_target_options *options,
                                 struct lg_profile *profile, struct lg_targets **targets)
{
    LG_AUTO(lg_targets) created = nullptr;
    LG_AUTO_CLOSE int signal_fd = -1;
    LG_TRY(lg_targets_create(options, -1, profile, &created));
    if (created->launch)
        LG_TRY(lg_signal_fd_create(&signal_fd));
    LG_TRY(lg_targets_attach(created, (struct lg_capture_options){.plan_only = true}, profile));
    LG_TRY(wait_for_libraries(created, signal_fd));
    *targets = LG_MOVE(created);
    return nullptr;
}
