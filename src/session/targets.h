/* SPDX-License-Identifier: BSD-2-Clause */
/* The steps from lg_target_options to a capture with attached probes. */
#pragma once

#include "session.h"

struct lg_targets {
    const struct lg_target_options *options;
    struct lg_user *user;
    struct lg_selection *selection;
    LG_VECTOR(struct lg_selected_profiling_request) requests;
    struct lg_launch *launch; /* NULL without a command */
    struct lg_capture *capture;
    bool has_command_started; /* if false, lg_targets_destroy kills the command */
};

/* Reads the patterns, forks the command without executing it, and sets `profile->run`.
 * `terminal_fd` is as in lg_launch_options. `options` must outlive `*result`. */
[[nodiscard]] struct lg_error *lg_targets_create(const struct lg_target_options *options,
                                                 int terminal_fd, struct lg_profile *profile,
                                                 struct lg_targets **result);
/* Creates the capture, attaches to the running targets, and executes the command. It overwrites the
 * fields of `capture_options` that follow from lg_target_options. */
[[nodiscard]] struct lg_error *lg_targets_attach(struct lg_targets *targets,
                                                 struct lg_capture_options capture_options,
                                                 struct lg_profile *profile);
/* Passes the command's pending ptrace stops to the capture. Call on SIGCHLD. */
[[nodiscard]] struct lg_error *lg_targets_handle_stops(struct lg_targets *targets);
