/* SPDX-License-Identifier: BSD-2-Clause */
/* A capture's life cycle, and its handling of events. */
#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <unistd.h>

#include "state.h"

/* How long a probe that was running when counting stopped may take to finish. */
static constexpr uint64_t PROBE_TIMEOUT_NS = 200 * LG_NS_PER_MS;
static constexpr uint64_t MIN_DRAIN_INTERVAL_NS = 10 * LG_NS_PER_MS;
static constexpr int NICENESS = -10;

static bool label_thread(void *context, uint32_t process_index, struct lg_thread *thread)
{
    const struct lg_capture *capture = context;
    EACH_FEATURE_WITH (feature, capture, label_thread)
        if (!feature->ops->label_thread(feature->state, process_index, thread))
            return false;
    return true;
}

static void remove_stack_key(void *context, struct lg_stack_key key)
{
    struct lg_engine *engine = ((struct lg_capture *)context)->context.engine;
    engine->ops->remove_stack_key(engine, key);
}

static void create_registry_and_collector(struct lg_capture *capture)
{
    struct lg_feature_context *context = &capture->context;
    context->registry = context->engine->registry = lg_registry_create(&(struct lg_registry_config){
        &capture->options, &capture->scope, context->profile, context->arena, context->hooks,
        get_registry_listener(capture)});
    context->collector = lg_collector_create(&(struct lg_collector_config){
        &capture->options, &capture->scope, &context->counters, context->profile, context->arena,
        context->registry, capture, label_thread, remove_stack_key});
}

static struct lg_error *create_descriptors(struct lg_capture *capture)
{
    struct lg_feature_context *context = &capture->context;
    context->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    capture->file_watch = file_watch_create(context);
    const int fds[] = {file_watch_get_fd(capture->file_watch), context->engine->event_fd};
    for (size_t i = 0; i < LG_ARRAY_SIZE(fds); i++)
        if (fds[i] < 0 || epoll_ctl(context->epoll_fd, EPOLL_CTL_ADD, fds[i],
                                    &(struct epoll_event){.events = EPOLLIN}) != 0)
            return lg_error_set_hint(lg_error_create_errno(errno, "cannot watch for events"),
                                     "raise the limits on open files and inotify instances");
    /* Each traced process takes a few links, and each object two descriptors. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    return nullptr;
}

struct lg_error *lg_capture_create(const struct lg_capture_options *options,
                                   struct lg_profile *profile, struct lg_capture **result)
{
    LG_AUTO(lg_capture) capture = allocate_capture(options, profile);
    LG_TRY(create_features(capture));
    LG_TRY(load_engine(capture));
    create_registry_and_collector(capture);
    LG_TRY(create_descriptors(capture));
    EACH_FEATURE_WITH (feature, capture, on_load)
        LG_TRY(feature->ops->on_load(feature->state));
    struct lg_engine *engine = capture->context.engine;
    if (!options->no_probes)
        LG_TRY(engine->ops->calibrate(engine, &capture->costs));
    if (options->budget_percent > 0)
        LG_TRY(budget_timer_create(&capture->context, &capture->budget));
    /* While livegrind waits for a CPU, a target over its budget stays slow. A command has been
     * forked by now, and keeps its own priority. */
    if (options->budget_percent > 0 || capture->context.needs_priority) {
        int niceness = getpriority(PRIO_PROCESS, 0);
        setpriority(PRIO_PROCESS, 0, LG_MIN(niceness, NICENESS));
    }
    struct lg_control *control = engine->arena.control;
    control->costs = capture->costs;
    control->follow_children = options->follow_children;
    control->trace_capacity = options->trace_calls;
    control->trace_keeps_last = options->trace_keeps_last;
    LG_TRY(lg_profile_select_metric(profile, options->metric));
    *result = LG_MOVE(capture);
    return nullptr;
}

void lg_capture_destroy(struct lg_capture *capture)
{
    if (!capture)
        return;
    struct lg_feature_context *context = &capture->context;
    /* The kernel's waits for the links then overlap with the rest. */
    if (context->engine)
        lg_engine_detach(context->engine, nullptr, LG_ANY_PID);
    LG_FOR_EACH (feature, &capture->features)
        feature->ops->destroy(feature->state);
    budget_timer_destroy(capture->budget);
    file_watch_destroy(capture->file_watch);
    lg_close_guard(&context->epoll_fd);
    lg_close_guard(&capture->scope.cgroup_fd);
    lg_collector_destroy(context->collector);
    lg_registry_destroy(context->registry);
    lg_engine_destroy(context->engine);
    lg_log("detached");
    lg_error_destroy(capture->command_error);
    free(capture->features.items);
    free(capture->processes.items);
    free(capture);
}

void lg_capture_start(struct lg_capture *capture)
{
    if (capture->scope.start_ns)
        return;
    EACH_FEATURE_WITH (feature, capture, on_start)
        feature->ops->on_start(feature->state);
    capture->context.profile->run.start_unix_ns = lg_get_unix_ns();
    capture->scope.start_ns = lg_get_monotonic_ns();
    LG_SHARED(capture->context.arena->control->counting) = true;
}

int lg_capture_get_fd(const struct lg_capture *capture)
{
    return capture->context.epoll_fd;
}

static void drain_records(struct lg_capture *capture)
{
    EACH_FEATURE_WITH (feature, capture, prepare_drain)
        feature->ops->prepare_drain(feature->state);
    lg_collector_begin_drain(capture->context.collector);
    EACH_FEATURE_WITH (feature, capture, drain)
        feature->ops->drain(feature->state);
    lg_collector_end_drain(capture->context.collector);
}

/* Whether a pool is over half full, and a drain could free some records. */
static bool is_drain_urgent(const struct lg_capture *capture)
{
    const struct lg_arena *arena = capture->context.arena;
    bool is_filling = false;
    for (enum lg_pool_kind kind = 0; kind < LG_POOL_STATS; kind++)
        is_filling |=
            LG_SHARED(arena->control->pools[kind].used) > (arena->arrays[kind].capacity - 1) / 2;
    uint64_t drained_ns = capture->scope.start_ns + capture->context.profile->run.duration_ns;
    return is_filling && capture->scope.start_ns &&
           lg_get_monotonic_ns() - drained_ns > MIN_DRAIN_INTERVAL_NS;
}

static void instrument_changed_processes(struct lg_capture *capture)
{
    struct lg_registry *registry = capture->context.registry;
    lg_registry_update_processes(registry);
    LG_FOR_EACH_PROCESS (process, registry) {
        const struct lg_process_record *record =
            lg_get_process_record(capture->context.arena, process);
        if (process->awaits_exec ||
            get_instrumentation(capture, process)->seen_mapping_generation ==
                LG_SHARED(record->mapping_generation))
            continue;
        struct lg_error *error = instrument_process(capture, process);
        bool is_command = process->pid == capture->command_pid;
        if (error && is_command && error->errno_value != ESRCH && !capture->command_error)
            capture->command_error = error;
        else
            lg_record_failure(registry, nullptr, error);
        if (!is_command)
            continue;
        /* IFUNC resolvers run before the last library is ready. */
        lg_capture_start(capture);
        if (get_instrumentation(capture, process)->is_ready)
            capture->command_pid = 0;
    }
}

void lg_capture_handle_events(struct lg_capture *capture)
{
    struct lg_engine *engine = capture->context.engine;
    engine->ops->handle_events(engine);
    file_watch_handle_events(capture->file_watch);
    EACH_FEATURE_WITH (feature, capture, find_processes)
        feature->ops->find_processes(feature->state);
    instrument_changed_processes(capture);
    if (LG_SHARED(engine->arena.control->saw_untraced_process) &&
        !lg_is_system_wide(&capture->scope))
        narrow_shared_links(capture);
    bool needs_drain = false;
    EACH_FEATURE_WITH (feature, capture, handle_events)
        needs_drain |= feature->ops->handle_events(feature->state);
    budget_timer_handle_events(capture->budget);
    if (needs_drain || is_drain_urgent(capture))
        drain_records(capture);
}

struct lg_error *lg_capture_handle_ptrace_stop(struct lg_capture *capture, struct lg_launch *launch,
                                               const struct lg_ptrace_stop *stop)
{
    lg_capture_handle_events(capture);
    LG_TRY(LG_MOVE(capture->command_error));
    const struct lg_process *process =
        lg_registry_find_process(capture->context.registry, stop->pid);
    struct instrumentation *state = process ? get_instrumentation(capture, process) : nullptr;
    /* Two requests can arrive as one signal, so `stop_requests` may count more than will ever be
     * delivered. */
    bool was_requested =
        state &&
        state->seen_stops !=
            LG_SHARED(lg_get_process_record(capture->context.arena, process)->stop_requests);
    if (was_requested && stop->reason == LG_PTRACE_STOP_REQUESTED)
        state->seen_stops++;
    if (capture->options.plan_only && lg_capture_is_ready(capture))
        return nullptr;
    if (state && state->needs_ptrace)
        lg_launch_detach(launch, stop);
    else
        lg_launch_resume(launch, stop, !was_requested);
    return nullptr;
}

bool lg_capture_is_ready(const struct lg_capture *capture)
{
    return !capture->command_pid && !is_warming_up(capture->budget);
}

bool lg_capture_has_targets(const struct lg_capture *capture)
{
    struct lg_arena *arena = capture->context.arena;
    for (uint32_t index = lg_arena_get_max_index(arena, LG_POOL_PROCESSES); index; index--) {
        const struct lg_process_record *record = lg_arena_get(arena, LG_ARRAY_PROCESSES, index);
        const struct lg_process *process =
            lg_registry_get_process(capture->context.registry, index);
        if (LG_SHARED(record->origin) && !(process && process->has_ended))
            return true;
    }
    return !capture->scope.has_processes || features_await_processes(capture);
}

void lg_capture_drain(struct lg_capture *capture)
{
    lg_record_failure(capture->context.registry, nullptr, add_cgroup_members(capture));
    lg_capture_handle_events(capture);
    recheck_unreachable_code(capture);
    drain_records(capture);
}

static void wait_for_running_probes(struct lg_arena *arena, uint64_t deadline_ns)
{
    for (uint32_t index = lg_arena_get_max_index(arena, LG_POOL_STACKS); index; index--) {
        const struct lg_stack *stack = lg_arena_get(arena, LG_ARRAY_STACKS, index);
        while (LG_SHARED(stack->sequence) % 2 && lg_get_monotonic_ns() < deadline_ns)
            usleep(100);
    }
}

void lg_capture_stop(struct lg_capture *capture)
{
    struct lg_feature_context *context = &capture->context;
    lg_capture_start(capture);
    EACH_FEATURE_WITH (feature, capture, on_stop)
        feature->ops->on_stop(feature->state);
    __atomic_store_n(&context->arena->control->counting, false, __ATOMIC_SEQ_CST);
    capture->scope.stop_ns = lg_get_monotonic_ns();
    lg_registry_update_processes(context->registry);
    recheck_unreachable_code(capture);
    lg_engine_detach(context->engine, nullptr, LG_ANY_PID);
    wait_for_running_probes(context->arena, capture->scope.stop_ns + PROBE_TIMEOUT_NS);
    drain_records(capture);
    context->profile->run.complete = true;
    lg_log("drained");
}

bool lg_capture_get_plan(const struct lg_capture *capture, size_t index,
                         struct lg_object_plan *plan)
{
    const lg_loaded_plans *plans = lg_registry_get_plans(capture->context.registry);
    if (index >= plans->count)
        return false;
    const struct lg_loaded_plan *loaded = plans->items[index];
    *plan = (struct lg_object_plan){loaded->object->path, loaded->object->elf, loaded->plan,
                                    loaded->options};
    return true;
}

const char *lg_capture_get_remark(struct lg_elf *elf, const struct lg_planned_function *function)
{
    return lg_get_plan_remark(elf, function->elf_function, function->remark);
}
