/* SPDX-License-Identifier: BSD-2-Clause */
/* Runs livegrind for a command-line command: it launches or attaches to the targets, owns the event
 * loop, signals and job control, drives the capture and the screen, and writes the output files.
 *
 * A process runs at most one session, since a session changes the signal mask. */
#pragma once

#include "capture.h"

/* Targets ------------------------------------------------------------------------------------- */

/* The value of -f, or of -x if `excludes` is set. */
struct lg_pattern_option {
    const char *text;
    bool excludes;
};

/* The value of --blocks, --paths or --values. */
struct lg_profiling_option {
    char *pattern;
    struct lg_profiling_request request;
};

/* The processes and functions to trace. The caller owns all that this points to. */
struct lg_target_options {
    lg_pids pids;
    char **command; /* the argv to launch, or NULL */
    LG_VECTOR(const char *) files;
    const char *cgroup; /* or NULL */
    bool all_processes;
    LG_VECTOR(struct lg_pattern_option) patterns;
    LG_VECTOR(struct lg_profiling_option) requests;
    bool no_children, as_root;
    bool wait;          /* a pattern may match nothing until a library is loaded */
    uint32_t sample_hz; /* 0 unless the user requested sampling */
    bool no_probes;
    double budget_percent;           /* 0 disables the budget */
    struct lg_capture_limits limits; /* if `probes` is 0, it is estimated from the code size */
    enum lg_link_kind newest_link_kind;
    struct lg_parallel_options parallel;
};

/* Returns whether `options` names a process, command, file or cgroup, or all processes. */
bool lg_has_target(const struct lg_target_options *options);

/* The launched command, if any, and the capture that traces the targets. */
struct lg_targets;

/* Returns the capture, which `targets` owns. */
const struct lg_capture *lg_targets_get_capture(const struct lg_targets *targets);
/* Detaches all probes, and kills a launched command that was never traced. Accepts NULL. */
void lg_targets_destroy(struct lg_targets *targets);
LG_DEFINE_GUARD(lg_targets)

/* Sessions ------------------------------------------------------------------------------------ */

struct lg_session_options {
    struct lg_target_options targets;
    LG_VECTOR(const char *) outputs; /* with `format`, the arguments of lg_outputs_create */
    const char *format;
    uint64_t duration_ns; /* 0 for no limit */
    uint64_t interval_ns; /* between screen updates and checkpoints */
    /* These are passed on in lg_capture_options. */
    uint32_t trace_calls;
    bool trace_keeps_last;
    char *events;
    const char *metric, *powercap_path;
    /* Prints and destroys an error that does not determine the exit status. Required. */
    void (*report_error)(struct lg_error *error);
};

/**
 * Traces the targets until they exit, the duration elapses or the user quits, and then writes the
 * outputs. If SIGINT terminated a launched command, it terminates livegrind too, after the writing.
 *
 * @param has_screen true to show the live screen, false to print status lines on standard error
 * @param status receives the exit status of a launched command; unchanged without one
 */
[[nodiscard]] struct lg_error *lg_session_run(const struct lg_session_options *options,
                                              bool has_screen, int *status);

/**
 * Plans the probes for the selected functions, and counts nothing. A launched command runs only
 * until its libraries are loaded.
 *
 * @param options, profile must outlive `*targets`
 * @param targets receives the targets, whose capture holds the plans; the caller destroys them
 */
[[nodiscard]] struct lg_error *lg_session_plan(const struct lg_target_options *options,
                                               struct lg_profile *profile,
                                               struct lg_targets **targets);

/* Shows a saved profile on the screen until the user quits. */
[[nodiscard]] struct lg_error *lg_session_browse(const struct lg_profile *profile);

/* Output files -------------------------------------------------------------------------------- */

struct lg_outputs;

/**
 * Validates every name, format and directory. Modifies no existing file.
 *
 * @param names `count` file names, which are copied; if `count` is 0, callgrind.out.%p and
 *     livegrind.%p.lgdb. %p expands to `pid`, and %% to a percent sign. %r expands to livegrind's
 *     own MPI rank if it has one; otherwise one file is written for each rank in the profile.
 * @param format the format of all files, or NULL to infer each from its name
 * @param outputs receives the result, which the caller destroys
 */
[[nodiscard]] struct lg_error *lg_outputs_create(const char *const *names, size_t count,
                                                 const char *format, uint32_t pid,
                                                 struct lg_outputs **outputs);
void lg_outputs_destroy(struct lg_outputs *outputs);
LG_DEFINE_GUARD(lg_outputs)

/* Writes or rewrites every file; a failure does not stop the remaining ones. Every call on the same
 * `outputs` must pass the same profile. */
[[nodiscard]] struct lg_error *lg_outputs_write(struct lg_outputs *outputs,
                                                const struct lg_profile *profile);
/* Returns the list of formats and their file name patterns, for --help. The caller frees it. */
LG_RETURNS_OWNED char *lg_outputs_format_help(void);

/* Progress ------------------------------------------------------------------------------------ */

/* Sets the progress line, which appears on standard error after one second if that is a terminal.
 * Call lg_progress_end before any other output. */
LG_PRINTF(1) void lg_progress_show(const char *format, ...);
/* Erases the progress line, if there is one. */
void lg_progress_end(void);
