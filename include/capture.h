/* SPDX-License-Identifier: BSD-2-Clause */
/* A capture: it loads an engine and the features, plans and attaches probes in each traced process,
 * follows those processes as they change, and drains the arena into a profile.
 *
 *     create, add targets, select, attach, start, { handle_events, handle_ptrace_stop, drain },
 * stop, destroy
 *
 * It has no event loop of its own, and nothing that it attaches outlives livegrind's descriptors.
 */
#pragma once

#include "options.h"
#include "plan.h"
#include "profile.h"
#include "target.h"

struct lg_capture;

/**
 * Loads the BPF programs and measures the cost of a probe.
 * @param options copied; what it points to must outlive the capture
 * @param profile receives the results, and must outlive the capture
 * @param result set on success; the caller destroys it
 */
[[nodiscard]] struct lg_error *lg_capture_create(const struct lg_capture_options *options,
                                                 struct lg_profile *profile,
                                                 struct lg_capture **result);
/* Waits until every probe is gone. */
void lg_capture_destroy(struct lg_capture *capture);
LG_DEFINE_GUARD(lg_capture)

/* Targets. A file limits the selection to itself. With no process or command, files are traced in
 * every process that maps them, or in those of the cgroup. With no target at all, every process is
 * sampled. */
[[nodiscard]] struct lg_error *lg_capture_add_process(struct lg_capture *capture, pid_t pid);
/* A launched child that has not executed its command yet. */
[[nodiscard]] struct lg_error *lg_capture_add_command(struct lg_capture *capture, pid_t pid);
[[nodiscard]] struct lg_error *lg_capture_add_file(struct lg_capture *capture, const char *path);
[[nodiscard]] struct lg_error *lg_capture_add_cgroup(struct lg_capture *capture, const char *path);

/* Reads what the running targets map, and applies the selection to it. Attaches nothing. */
[[nodiscard]] struct lg_error *lg_capture_select(struct lg_capture *capture);
/* Fails if a pattern has matched nothing so far. */
[[nodiscard]] struct lg_error *lg_capture_check_selection(const struct lg_capture *capture);
[[nodiscard]] struct lg_error *lg_capture_attach(struct lg_capture *capture);
/* All probes start counting at once. For a command, that happens automatically at its exec. */
void lg_capture_start(struct lg_capture *capture);

/* Returns a descriptor, which the capture owns, that is readable when lg_capture_handle_events is
 * due. */
int lg_capture_get_fd(const struct lg_capture *capture);
/* Attaches to new processes and objects. A failure becomes a loss in the profile. */
void lg_capture_handle_events(struct lg_capture *capture);
/* Places the probes that the thread of `stop` was stopped for, and resumes it, unless `plan_only`
 * is set and the capture is ready. Fails if the command's first program cannot be traced. */
[[nodiscard]] struct lg_error *lg_capture_handle_ptrace_stop(struct lg_capture *capture,
                                                             struct lg_launch *launch,
                                                             const struct lg_ptrace_stop *stop);
/* False while a launched command's first program loads its libraries, or a budget warms up. */
bool lg_capture_is_ready(const struct lg_capture *capture);
/* False once every traced process has ended and no new one can join. */
bool lg_capture_has_targets(const struct lg_capture *capture);

enum lg_probe_change {
    LG_CHANGE_PIN, /* probe it at any cost */
    LG_CHANGE_MUTE,
    LG_CHANGE_PIN_CALLEES, /* pin the functions that it calls directly in its own object, selected
                             or not */
};

/* Applies `change` to the profile's function `function`. Adds the number of affected functions to
 * `count`. */
[[nodiscard]] struct lg_error *lg_capture_change_probes(struct lg_capture *capture,
                                                        uint32_t function,
                                                        enum lg_probe_change change,
                                                        uint32_t *count);

/* Brings the profile up to date, with the time so far of the calls that are open. */
void lg_capture_drain(struct lg_capture *capture);
/* Stops counting, begins to detach, and completes the profile. */
void lg_capture_stop(struct lg_capture *capture);

/* A plan that has been made, for `list`. The capture owns what it points to. */
struct lg_object_plan {
    const char *path;
    struct lg_elf *elf;
    const struct lg_plan *plan;
    struct lg_plan_options options;
};

/* Stores plan `index` in `plan`. Returns false past the last one. */
bool lg_capture_get_plan(const struct lg_capture *capture, size_t index,
                         struct lg_object_plan *plan);

/* Returns a static remark on the plan of `function`, or nullptr. May read DWARF. */
const char *lg_capture_get_remark(struct lg_elf *elf, const struct lg_planned_function *function);

/* One result of `doctor`. */
struct lg_check {
    const char *name;
    enum {
        LG_CHECK_PASS,
        LG_CHECK_LIMITED,
        LG_CHECK_FAIL
    } result;
    char *message;
    char *hint; /* or NULL */
};

typedef LG_VECTOR(struct lg_check) lg_checks;

/* Appends what this kernel and user can do to `checks`, which the caller clears. */
void lg_capture_check_system(lg_checks *checks);
void lg_checks_clear(lg_checks *checks);
