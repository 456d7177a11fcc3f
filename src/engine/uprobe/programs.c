/* SPDX-License-Identifier: BSD-2-Clause */
/* Sizes and loads the BPF programs, and maps their arrays as the arena. */
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine_bpf.h"
#include "programs.skel.h"
#include "state.h"

static constexpr uint32_t STATS_CAPACITY = 4096;
/* The capacity for fibers and goroutines, as a multiple of that for threads. */
static constexpr uint32_t STACKS_PER_THREAD = 4;

[[gnu::format(printf, 2, 0)]] static int log_libbpf_warning(enum libbpf_print_level level,
                                                            const char *format, va_list arguments)
{
    LG_AUTO_FREE char *message = nullptr;
    if (level != LIBBPF_WARN || vasprintf(&message, format, arguments) < 0)
        return 0;
    for (char *rest = message, *line; (line = strtok_r(rest, "\n", &rest));)
        lg_log("%s", line);
    return 0;
}

static struct bpf_map *get_array_map(const struct programs *programs, int kind)
{
    struct bpf_map *const maps[LG_ARRAY_COUNT] = {
        programs->maps.nodes,          programs->maps.frames,
        programs->maps.stacks,         programs->maps.threads,
        programs->maps.processes,      programs->maps.stats,
        programs->maps.free_lists,     programs->maps.actions,
        programs->maps.hits,           programs->maps.functions,
        programs->maps.trace,          programs->maps.controls,
        programs->maps.node_counters,  programs->maps.frame_counters,
        programs->maps.stack_counters, programs->maps.thread_counters,
        programs->maps.process_peaks};
    return maps[kind];
}

static void set_map_sizes(const struct uprobe_engine *engine)
{
    const struct lg_capture_options *options = engine->options;
    struct programs *programs = engine->base.programs;
    /* Without probes, a thread has only its root node. */
    struct lg_capture_limits limits = options->limits;
    if (options->no_probes)
        limits = (struct lg_capture_limits){limits.threads, 1, 1, limits.threads, 1};
    uint32_t capacities[LG_ARRAY_COUNT] = {
        [LG_ARRAY_NODES] = limits.nodes + limits.edges,
        [LG_ARRAY_FRAMES] = limits.frames,
        [LG_ARRAY_STACKS] = limits.threads * STACKS_PER_THREAD,
        [LG_ARRAY_THREADS] = limits.threads,
        [LG_ARRAY_PROCESSES] = limits.threads,
        [LG_ARRAY_STATS] = options->no_probes ? 1 : STATS_CAPACITY,
        [LG_ARRAY_ACTIONS] = limits.probes * 2,
        [LG_ARRAY_HITS] = options->budget_percent > 0 ? limits.probes * 2 : 1,
        [LG_ARRAY_FUNCTIONS] = limits.probes,
        [LG_ARRAY_TRACE] = LG_MAX(options->trace_calls, 1),
        [LG_ARRAY_CONTROL] = 1,
    };
    /* No pool allocates index 0. */
    for (int pool = 0; pool < LG_POOL_COUNT; pool++)
        capacities[LG_ARRAY_FREE_LISTS] += ++capacities[pool];
    for (int pool = 0; pool <= LG_POOL_PROCESSES; pool++)
        capacities[LG_ARRAY_NODE_COUNTERS + pool] = options->events ? capacities[pool] : 1;
    for (int kind = 0; kind < LG_ARRAY_COUNT; kind++)
        bpf_map__set_max_entries(get_array_map(programs, kind), capacities[kind]);
    bpf_map__set_max_entries(programs->maps.thread_of_task, limits.threads);
    bpf_map__set_max_entries(programs->maps.process_of_pid, limits.threads);
    bpf_map__set_max_entries(programs->maps.stack_of_key, limits.threads * STACKS_PER_THREAD);
    /* Each process has its own links, and so its own keys. */
    if (engine->link_kind == LG_LINK_EVENTS)
        bpf_map__set_max_entries(programs->maps.cookie_of_probe, options->limits.probes * 2);
}

static void choose_probe_program(struct uprobe_engine *engine)
{
    struct lg_engine *base = &engine->base;
    bool has_multi_links = engine->link_kind == LG_LINK_MULTI;
    engine->probe_program = has_multi_links ? base->programs->progs.on_uprobe_multi
                                            : base->programs->progs.on_uprobe_event;
    base->probe_attach_type = has_multi_links ? UPROBE_MULTI_ATTACH_TYPE : 0;
    base->description =
        has_multi_links ? "uprobe_multi" : "trace events: slower to attach and detach";
    base->upgrade_hint = has_multi_links ? nullptr : "Linux 6.10 and later have uprobe_multi";
    base->needs_leader = !has_multi_links;
    struct bpf_program *program;
    bpf_object__for_each_program (program, base->programs->obj)
        if (bpf_program__type(program) == BPF_PROG_TYPE_KPROBE)
            bpf_program__set_autoload(program, !engine->options->no_probes &&
                                                   program == engine->probe_program);
    bpf_program__set_expected_attach_type(engine->probe_program,
                                          (enum bpf_attach_type)base->probe_attach_type);
}

static struct lg_error *create_load_error(int code, const char *operation)
{
    struct lg_error *error = lg_error_create_errno(code, "cannot %s", operation);
    if (code == ENOMEM || code == E2BIG)
        return lg_error_set_hint(error, "lower the --max options, or --trace");
    return lg_error_set_hint(error,
                             "livegrind doctor shows what is missing, and --verbose the details");
}

struct lg_error *open_programs(const struct lg_capture_options *options, struct lg_engine **result)
{
    LG_TRY(lg_bpf_check_privileges());
    LG_TRY(lg_bpf_check_btf());
    LG_TRY(lg_bpf_check_lockdown());
    libbpf_set_print(log_libbpf_warning);
    struct programs *programs = programs__open();
    if (!programs)
        return create_load_error(errno, "open the BPF programs");
    struct uprobe_engine *engine = LG_NEW(struct uprobe_engine, 1);
    engine->base.programs = programs;
    engine->options = options;
    engine->link_kind = options->newest_link_kind == LG_LINK_MULTI && are_multi_links_supported()
                            ? LG_LINK_MULTI
                            : LG_LINK_EVENTS;
    set_map_sizes(engine);
    choose_probe_program(engine);
    *result = &engine->base;
    return nullptr;
}

static struct lg_error *map_arena(struct uprobe_engine *engine)
{
    struct lg_arena *arena = &engine->base.arena;
    for (int kind = 0; kind < LG_ARRAY_COUNT; kind++)
        LG_TRY(lg_bpf_map_array(&arena->arrays[kind], get_array_map(engine->base.programs, kind)));
    lg_arena_init_pools(arena);
    struct stat pid_namespace;
    if (stat("/proc/self/ns/pid", &pid_namespace) != 0)
        return lg_error_set_hint(lg_error_create_errno(errno, "cannot read /proc/self/ns/pid"),
                                 "mount the proc file system of this PID namespace on /proc");
    arena->control->pid_namespace = pid_namespace.st_ino;
    arena->control->livegrind_pid = (uint32_t)getpid();
    arena->control->tree_capacity = engine->options->limits.nodes;
    return nullptr;
}

/* A wakeup carries no data: what happened is in the arena. */
static int ignore_record(void *, void *, size_t)
{
    return 0;
}

struct lg_error *load_programs(struct lg_engine *base)
{
    struct uprobe_engine *engine = get_uprobe_engine(base);
    struct programs *programs = base->programs;
    if (programs__load(programs) != 0)
        return create_load_error(errno, "load the BPF programs");
    LG_TRY(map_arena(engine));
    engine->wakeup_ringbuf = ring_buffer__new(bpf_map__fd(programs->maps.wakeup_ringbuf),
                                              ignore_record, nullptr, nullptr);
    if (!engine->wakeup_ringbuf || programs__attach(programs) != 0)
        return create_load_error(errno, "attach to the scheduler's tracepoints");
    base->event_fd = ring_buffer__epoll_fd(engine->wakeup_ringbuf);
    lg_log("loaded the BPF programs");
    struct link_config config = {engine->link_kind, bpf_program__fd(engine->probe_program),
                                 bpf_map__fd(programs->maps.cookie_of_probe),
                                 engine->options->progress};
    return link_manager_create(config, &engine->link_manager);
}

void consume_wakeups(struct lg_engine *base)
{
    ring_buffer__consume(get_uprobe_engine(base)->wakeup_ringbuf);
}

void close_programs(struct lg_engine *base)
{
    struct uprobe_engine *engine = get_uprobe_engine(base);
    link_manager_destroy(engine->link_manager);
    lg_arena_clear(&base->arena);
    ring_buffer__free(engine->wakeup_ringbuf);
    programs__destroy(base->programs);
    LG_FOR_EACH (plan, &engine->plans)
        free(plan->counted_hits);
    free(engine->plans.items);
    free(engine->is_linked.items);
    free(engine);
}
