/* SPDX-License-Identifier: BSD-2-Clause */
#include "targets.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

static constexpr size_t BYTES_PER_PROBE = 192;
static constexpr uint32_t MAX_ESTIMATED_PROBES = 1U << 21;

bool lg_has_target(const struct lg_target_options *options)
{
    return options->pids.count || options->command || options->files.count || options->cgroup ||
           options->all_processes;
}

static char *format_description(const struct lg_target_options *options)
{
    if (options->pids.count)
        return lg_process_get_command_line(options->pids.items[0]);
    if (options->all_processes && !options->files.count)
        return lg_copy_string("all processes");
    if (!options->command)
        return lg_copy_string(options->files.count ? options->files.items[0] : options->cgroup);
    struct lg_string_stream buffer;
    FILE *stream = lg_string_stream_open(&buffer);
    for (char **argument = options->command; *argument; argument++)
        fprintf(stream, "%s%s", argument == options->command ? "" : " ", *argument);
    return lg_string_stream_close(&buffer);
}

static void set_run_info(const struct lg_targets *targets, struct lg_profile *profile)
{
    const struct lg_target_options *options = targets->options;
    LG_AUTO_FREE char *command = format_description(options);
    struct utsname system;
    uname(&system);
    profile->run.command = lg_profile_intern_string(profile, command);
    profile->run.host = lg_profile_intern_string(profile, system.nodename);
    pid_t pid = options->pids.count ? options->pids.items[0] : getpid();
    profile->run.pid = (uint32_t)(targets->launch ? lg_launch_get_pid(targets->launch) : pid);
}

/* A pattern file is read as the invoking user, since error messages can quote its lines. */
static struct lg_error *read_patterns(struct lg_targets *targets)
{
    LG_TRY(lg_user_impersonate(targets->user));
    struct lg_error *error = nullptr;
    LG_FOR_EACH (pattern, &targets->options->patterns)
        error =
            error ? error : lg_selection_add(targets->selection, pattern->text, pattern->excludes);
    LG_FOR_EACH (option, &targets->options->requests) {
        struct lg_selection *selection = lg_selection_create();
        LG_PUSH(&targets->requests,
                (struct lg_selected_profiling_request){selection, option->request});
        error = error ? error : lg_selection_add(selection, option->pattern, false);
    }
    lg_user_end_impersonation(targets->user);
    return error;
}

struct lg_error *lg_targets_create(const struct lg_target_options *options, int terminal_fd,
                                   struct lg_profile *profile, struct lg_targets **result)
{
    if (!lg_has_target(options))
        return lg_error_set_hint(lg_error_create_usage("nothing to trace"),
                                 "give -p PID, -b PATH, --cgroup PATH, or -- and a command");
    LG_AUTO(lg_targets) targets = LG_NEW(struct lg_targets, 1);
    targets->options = options;
    targets->selection = lg_selection_create();
    if (options->parallel.mpi || options->parallel.omp)
        lg_selection_disable_default(targets->selection);
    LG_TRY(lg_user_create(LG_USER_WITH_ACCOUNT, &targets->user));
    LG_TRY(read_patterns(targets));
    struct lg_launch_options launch_options = {
        options->command, options->as_root ? nullptr : targets->user, terminal_fd,
        !options->no_children && !options->no_probes};
    if (options->command)
        LG_TRY(lg_launch_create(&launch_options, &targets->launch));
    set_run_info(targets, profile);
    *result = LG_MOVE(targets);
    return nullptr;
}

static uint64_t get_file_size(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? (uint64_t)status.st_size : 0;
}

/* Returns the size of the command's executable. Its libraries are unknown before it runs. */
static uint64_t get_command_size(const char *name)
{
    const char *path = getenv("PATH");
    LG_AUTO_FREE char *directories = lg_copy_string(path && !strchr(name, '/') ? path : "");
    uint64_t size = get_file_size(name);
    for (char *rest = directories; rest && !size;) {
        LG_AUTO_FREE char *candidate = lg_format_string("%s/%s", strsep(&rest, ":"), name);
        size = get_file_size(candidate);
    }
    return size;
}

/* The BPF maps are created before any code is read, so the probe capacity for a wide selection is
 * estimated from the code size. */
static uint32_t estimate_probe_capacity(const struct lg_target_options *options)
{
    bool is_wide = !options->patterns.count;
    LG_FOR_EACH (pattern, &options->patterns)
        is_wide |= pattern->excludes || strpbrk(pattern->text, "*?[@");
    uint64_t code_size = options->command ? get_command_size(options->command[0]) : 0;
    LG_FOR_EACH (file, &options->files)
        code_size += get_file_size(*file);
    LG_CLEANUP(lg_mappings_clear) lg_mappings mappings = {};
    if (options->pids.count)
        lg_error_destroy(lg_process_get_mappings(options->pids.items[0], &mappings));
    LG_FOR_EACH (mapping, &mappings)
        code_size += mapping->end - mapping->start;
    uint64_t estimate = is_wide && !options->no_probes
                            ? LG_MIN(code_size / BYTES_PER_PROBE, MAX_ESTIMATED_PROBES)
                            : 0;
    return (uint32_t)LG_MAX(estimate, LG_DEFAULT_LIMITS.probes);
}

struct lg_error *lg_targets_attach(struct lg_targets *targets,
                                   struct lg_capture_options capture_options,
                                   struct lg_profile *profile)
{
    const struct lg_target_options *options = targets->options;
    capture_options.selection = targets->selection;
    capture_options.budget_percent = options->budget_percent;
    capture_options.profiling_requests = targets->requests.items;
    capture_options.profiling_request_count = targets->requests.count;
    capture_options.limits = options->limits;
    if (!capture_options.limits.probes)
        capture_options.limits.probes = estimate_probe_capacity(options);
    capture_options.newest_link_kind = options->newest_link_kind;
    capture_options.parallel = options->parallel;
    capture_options.follow_children = !options->no_children;
    capture_options.sample_hz =
        options->sample_hz || capture_options.plan_only || capture_options.budget_percent <= 0
            ? options->sample_hz
            : LG_DEFAULT_SAMPLE_HZ;
    capture_options.has_sample_option = capture_options.reads_all_lines = options->sample_hz;
    capture_options.no_probes = options->no_probes;
    profile->run.sample_hz = capture_options.sample_hz;
    /* With an explicit selection and no --sample, the measured times are the primary metric. */
    profile->run.samples_are_primary =
        capture_options.sample_hz &&
        (capture_options.has_sample_option || !options->patterns.count);
    lg_progress_show("loading BPF programs");
    LG_TRY(lg_capture_create(&capture_options, profile, &targets->capture));
    struct lg_capture *capture = targets->capture;
    lg_progress_show("reading symbols");
    LG_FOR_EACH (file, &options->files)
        LG_TRY(lg_capture_add_file(capture, *file));
    LG_FOR_EACH (pid, &options->pids)
        LG_TRY(lg_capture_add_process(capture, *pid));
    if (options->cgroup)
        LG_TRY(lg_capture_add_cgroup(capture, options->cgroup));
    if (targets->launch)
        LG_TRY(lg_capture_add_command(capture, lg_launch_get_pid(targets->launch)));
    LG_TRY(lg_capture_select(capture));
    if (!targets->launch && !options->wait)
        LG_TRY(lg_capture_check_selection(capture));
    lg_progress_show("placing probes");
    LG_TRY(lg_capture_attach(capture));
    if (!targets->launch)
        return nullptr;
    LG_TRY(lg_launch_execute(targets->launch));
    return lg_targets_handle_stops(targets);
}

struct lg_error *lg_targets_handle_stops(struct lg_targets *targets)
{
    /* The deadline keeps a command that forks continuously from starving the event loop. */
    const uint64_t deadline_ns = lg_get_monotonic_ns() + 50 * LG_NS_PER_MS;
    for (struct lg_ptrace_stop stop;
         targets->launch && lg_launch_poll_stop(targets->launch, &stop);) {
        LG_TRY(lg_capture_handle_ptrace_stop(targets->capture, targets->launch, &stop));
        if (lg_get_monotonic_ns() > deadline_ns) {
            raise(SIGCHLD);
            break;
        }
    }
    return nullptr;
}

const struct lg_capture *lg_targets_get_capture(const struct lg_targets *targets)
{
    return targets->capture;
}

void lg_targets_destroy(struct lg_targets *targets)
{
    if (!targets)
        return;
    /* A command that is still in its initial ptrace stop has had no effects, and must not run
     * untraced. */
    if (targets->launch && targets->capture && !targets->has_command_started &&
        !lg_launch_has_exited(targets->launch))
        kill(lg_launch_get_pid(targets->launch), SIGKILL);
    lg_launch_destroy(targets->launch);
    lg_capture_destroy(targets->capture);
    lg_selection_destroy(targets->selection);
    LG_FOR_EACH (option, &targets->requests)
        lg_selection_destroy(option->selection);
    free(targets->requests.items);
    lg_user_destroy(targets->user);
    free(targets);
}
