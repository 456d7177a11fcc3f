/* SPDX-License-Identifier: BSD-2-Clause */
/* The counters feature: the per-call costs that -e selects, besides wall time. */
#include "counters.h"

#include <bpf/libbpf.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "energy.h"

/* A name that selects `count` consecutive measures, and as many consecutive sources. */
static const struct counter_group {
    const char *name;
    enum lg_measure_id first_measure;
    enum lg_counter_source first_source;
    uint32_t count;
} groups[] = {
    {"cpu", LG_CPU_NS, LG_SOURCE_CPU, 3},
    {"energy", LG_CPU_NS, LG_SOURCE_CPU, 3}, /* energy is attributed by CPU time */
    {"alloc", LG_ALLOCATIONS, LG_SOURCE_ALLOCATIONS, 4},
};

static struct lg_error *create_limit_error(void)
{
    return lg_error_set_hint(
        lg_error_create_usage("-e selects more than %d counters", LG_MAX_COUNTERS),
        "select fewer; cpu counts as 3, and alloc as 4");
}

static struct lg_error *add_counter(struct counters *counters, struct lg_feature_context *context,
                                    struct lg_measure measure, const struct counter_event *event)
{
    struct lg_counter_layout *layout = &context->counters.layout;
    if (lg_profile_find_metric(context->profile, measure.name) != LG_NONE)
        return nullptr;
    enum lg_metric metric = lg_profile_add_measure(context->profile, measure);
    if (layout->count == LG_MAX_COUNTERS || metric == LG_NONE)
        return create_limit_error();
    if (event->source == LG_SOURCE_ALLOCATIONS) {
        layout->tracks_allocations = context->hooks.on_allocators = true;
        layout->allocations_index = layout->count;
    }
    context->counters.metrics[layout->count] = metric;
    counters->events[layout->count] = *event;
    layout->sources[layout->count++] = event->source;
    return nullptr;
}

static struct lg_error *add_event(struct counters *counters, struct lg_feature_context *context,
                                  const char *name)
{
    struct counter_event event;
    LG_TRY(resolve_event_name(name, &event));
    LG_AUTO_FREE char *column = lg_copy_string(event.name);
    for (char *cursor = column; *cursor; cursor++)
        *cursor = *cursor == '-' ? '_' : (char)tolower(*cursor);
    LG_AUTO_FREE char *self_column = lg_format_string("self_%s", column);
    struct lg_measure measure = {column, self_column, event.name, event.name, event.unit};
    return add_counter(counters, context, measure, &event);
}

static struct lg_error *add_group_or_event(struct counters *counters,
                                           struct lg_feature_context *context, const char *name)
{
    for (const struct counter_group *group = groups; group < groups + LG_ARRAY_SIZE(groups);
         group++) {
        if (strcmp(name, group->name) != 0)
            continue;
        for (uint32_t i = 0; i < group->count; i++)
            LG_TRY(add_counter(counters, context, lg_measures[group->first_measure + i],
                               &(struct counter_event){.source = group->first_source + i}));
        return nullptr;
    }
    return add_event(counters, context, name);
}

static struct lg_error *create_counters(struct lg_feature_context *context, void **state)
{
    const struct lg_capture_options *options = context->options;
    if (!options->events)
        return nullptr;
    if (options->no_probes)
        return lg_error_set_hint(lg_error_create_usage("-e needs probes to read its counters"),
                                 "omit --no-probes");
    int cpu_count = libbpf_num_possible_cpus();
    if (cpu_count < 0)
        return lg_error_set_hint(lg_error_create_errno(-cpu_count, "cannot count the CPUs"),
                                 "mount sysfs on /sys");
    context->counters.layout.cpu_count = (uint32_t)cpu_count;
    context->counters.layout.page_size = (uint32_t)getpagesize();
    struct counters *counters = *state = LG_NEW(struct counters, 1);
    *counters = (struct counters){.context = context, .layout = &context->counters.layout};
    LG_AUTO_FREE char *names = lg_copy_string(options->events);
    for (char *rest = names, *name; (name = strsep(&rest, ","));) {
        LG_TRY(add_group_or_event(counters, context, name));
        if (strcmp(name, "energy") != 0 || counters->energy)
            continue;
        if (lg_profile_add_measure(context->profile, lg_measures[LG_ENERGY_UJ]) == LG_NONE)
            return create_limit_error();
        LG_TRY(energy_create(options->powercap_path, context->profile, &counters->energy));
    }
    return nullptr;
}

static struct lg_error *connect_counters(void *state)
{
    struct counters *counters = state;
    if (counters->energy)
        epoll_ctl(counters->context->epoll_fd, EPOLL_CTL_ADD, energy_get_timer_fd(counters->energy),
                  &(struct epoll_event){.events = EPOLLIN});
    return counters_connect_programs(counters);
}

static void prepare_plan(void *state, struct lg_plan_request *request)
{
    const struct counters *counters = state;
    request->options.has_allocator_hooks = counters->layout->tracks_allocations;
}

static void start_counters(void *state)
{
    struct counters *counters = state;
    if (counters->energy)
        energy_start(counters->energy);
}

static bool handle_events(void *state)
{
    struct counters *counters = state;
    if (counters->energy)
        energy_handle_timer(counters->energy);
    return false;
}

static void finish_drain(void *state)
{
    struct counters *counters = state;
    bool is_final = lg_collector_get_drain(counters->context->collector).is_final;
    if (counters->energy)
        energy_attribute(counters->energy, is_final);
    if (counters->layout->tracks_allocations && !is_final)
        counters_delete_heap_blocks(counters);
}

static void destroy_counters(void *state)
{
    struct counters *counters = state;
    energy_destroy(counters->energy);
    lg_cpu_monitor_clear(&counters->cpu_monitor);
    free(counters->is_allocator_checked.items);
    free(counters);
}

const struct lg_feature_ops lg_counters_feature = {
    .create = create_counters,
    .configure = counters_configure_programs,
    .on_load = connect_counters,
    .prepare_plan = prepare_plan,
    .on_process_instrumented = counters_check_allocator,
    .on_start = start_counters,
    .on_stop = counters_poll_cpus,
    .handle_events = handle_events,
    .on_process_exit = counters_handle_process_exit,
    .prepare_drain = counters_poll_cpus,
    .drain = finish_drain,
    .destroy = destroy_counters,
};
