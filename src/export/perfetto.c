/* SPDX-License-Identifier: BSD-2-Clause */
/* JSON trace events for Perfetto. Each call is a complete event, so a lost call cannot unbalance
 * the nesting. A profile without a trace is exported as merged calls. */
#include <inttypes.h>

#include "formats.h"

/* Above any real thread id: the kernel's limit is 1 << 22. */
static constexpr uint32_t FIRST_SYNTHETIC_ID = 10000000;

struct track {
    uint32_t pid, tid;
};

static void write_track(FILE *stream, struct track track)
{
    lg_write_number(stream, ",\"pid\":", track.pid);
    lg_write_number(stream, ",\"tid\":", track.tid);
}

static void write_track_name(FILE *stream, struct track track, const char *kind, const char *title)
{
    fprintf(stream, ",\n{\"ph\":\"M\",\"name\":\"%s_name\"", kind);
    write_track(stream, track);
    fputs(",\"args\":{\"name\":", stream);
    lg_write_json_string(stream, title);
    fputs("}}", stream);
}

static void write_microseconds(FILE *stream, const char *key, uint64_t ns)
{
    lg_write_number(stream, key, ns / 1000);
    lg_write_number(stream, ns % 1000 < 10 ? ".00" : ns % 1000 < 100 ? ".0" : ".", ns % 1000);
}

/* Writes an event without its closing brace, so that the caller can append arguments. */
static void begin_call_event(FILE *stream, struct track track, const char *name, uint64_t start_ns,
                             uint64_t duration_ns)
{
    fputs_unlocked(",\n{\"ph\":\"X\",\"name\":", stream);
    lg_write_json_string(stream, name);
    write_track(stream, track);
    write_microseconds(stream, ",\"ts\":", start_ns);
    write_microseconds(stream, ",\"dur\":", duration_ns);
}

static void write_accuracy(FILE *stream, const char *prefix, uint32_t flags)
{
    const struct lg_accuracy_flag *accuracy = lg_find_accuracy_flag(flags);
    if (accuracy)
        fprintf(stream, "%s\"mark\":\"%s\"", prefix, accuracy->name);
}

/* A rank gets a synthetic PID: ranks on different hosts can have the same PID, and the viewer sorts
 * processes by PID. */
static uint32_t get_track_pid(const struct lg_thread *thread)
{
    return thread->is_rank ? FIRST_SYNTHETIC_ID + thread->rank : thread->pid;
}

static void write_process_name(FILE *stream, struct track track, const struct lg_thread *thread)
{
    LG_AUTO_FREE char *rank = lg_format_string("rank %u: %s", thread->rank, thread->process_name);
    write_track_name(stream, track, "process", thread->is_rank ? rank : thread->process_name);
}

/* Returns the track of `call`, and writes its names if it is new. Calls nest only within one stack,
 * so each fiber has its own track. */
static struct track intern_track(const struct lg_profile *profile,
                                 const struct lg_traced_call *call, struct lg_map *tids,
                                 FILE *stream)
{
    const struct lg_thread *thread = &profile->threads.items[call->thread];
    uint32_t *tid = lg_map_get_or_insert(tids, (uint64_t)call->thread << 32 | call->stack);
    if (*tid != LG_NONE)
        return (struct track){get_track_pid(thread), *tid};
    *tid = call->stack || !thread->tid ? FIRST_SYNTHETIC_ID + tids->entries.count : thread->tid;
    struct track track = {get_track_pid(thread), *tid};
    LG_AUTO_FREE char *fiber =
        lg_format_string("%s %u, stack %u", thread->name, thread->tid, call->stack);
    write_process_name(stream, track, thread);
    write_track_name(stream, track, "thread", call->stack ? fiber : thread->name);
    return track;
}

/* Writes the remarks as an instant event, because the viewer does not show file metadata on the
 * timeline. */
static void write_start(FILE *stream, const struct lg_remarks *remarks, struct track track)
{
    fprintf(stream,
            "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n"
            "{\"ph\":\"i\",\"s\":\"p\",\"ts\":0,\"name\":\"livegrind: %s\"",
            remarks->warning_count ? "not exact, see the remarks" : "nothing lost");
    write_track(stream, track);
    fputs(",\"args\":{\"remarks\":", stream);
    lg_write_json_remarks(stream, remarks);
    fputs("}}", stream);
}

static void write_timeline(const struct lg_profile *profile, FILE *stream)
{
    LG_AUTO(lg_names) names = lg_names_create(profile);
    LG_CLEANUP(lg_remarks_clear) struct lg_remarks remarks = lg_remarks_collect(profile, names);
    LG_PUSH(&remarks.lines, lg_copy_string("Timeline: its times still include the probes' cost"));
    uint32_t pid = get_track_pid(&profile->threads.items[profile->trace.items[0].thread]);
    write_start(stream, &remarks, (struct track){pid, pid});
    LG_CLEANUP(lg_map_clear) struct lg_map tids = {};
    LG_FOR_EACH (call, &profile->trace) {
        const struct lg_function *function = &profile->functions.items[call->function];
        begin_call_event(stream, intern_track(profile, call, &tids, stream),
                         lg_names_get(names, call->function), call->start_ns, call->duration_ns);
        fputs_unlocked(call->open ? ",\"args\":{\"open\":true" : ",\"args\":{", stream);
        write_accuracy(stream, call->open ? "," : "", function->flags);
        fputs_unlocked("}}", stream);
    }
}

static void write_merged_calls(const struct lg_profile *profile, FILE *stream)
{
    LG_CLEANUP(lg_flame_clear) struct lg_flame flame = lg_flame_build(profile, LG_TOTAL_NS);
    struct track track = {profile->run.pid, FIRST_SYNTHETIC_ID};
    write_start(stream, &flame.remarks, track);
    write_track_name(stream, track, "process", profile->run.command);
    write_track_name(stream, track, "thread",
                     "calls merged, not in time order: record with --trace");
    for (uint32_t id = LG_TREE_ROOT; (id = lg_flame_get_next(&flame, id, 1)) != LG_NONE;) {
        const struct lg_context *context = &flame.contexts[id];
        begin_call_event(stream, track, lg_names_get(flame.names, context->function),
                         flame.starts[id], flame.widths[id]);
        lg_write_number(stream, ",\"args\":{\"calls\":", context->costs[LG_CALLS]);
        write_accuracy(stream, ",", flame.flags[id]);
        fputs_unlocked("}}", stream);
    }
}

/* Writes the merged calls of each thread, grouped by rank. */
static void write_ranks(const struct lg_profile *profile, FILE *stream)
{
    LG_AUTO(lg_names) names = lg_names_create(profile);
    LG_CLEANUP(lg_remarks_clear) struct lg_remarks remarks = lg_remarks_collect(profile, names);
    uint32_t first = get_track_pid(&profile->threads.items[0]);
    write_start(stream, &remarks, (struct track){first, first});
    LG_AUTO_FREE uint64_t *widths = LG_NEW(uint64_t, profile->nodes.count);
    LG_AUTO_FREE uint64_t *next_starts = LG_NEW(uint64_t, profile->nodes.count);
    for (uint32_t id = profile->nodes.count; id--;) {
        widths[id] += profile->nodes.items[id].costs[LG_SELF_NS];
        if (profile->nodes.items[id].kind != LG_NODE_ROOT)
            widths[profile->nodes.items[id].parent] += widths[id];
    }
    for (uint32_t id = 0; id < profile->nodes.count; id++) {
        const struct lg_node *node = &profile->nodes.items[id];
        const struct lg_thread *thread = &profile->threads.items[node->thread];
        struct track track = {get_track_pid(thread),
                              FIRST_SYNTHETIC_ID + LG_MAX_RANKS + node->thread};
        if (node->kind == LG_NODE_ROOT) {
            LG_AUTO_FREE char *title =
                lg_format_string("%s %u, calls merged", thread->name, thread->tid);
            write_process_name(stream, track, thread);
            write_track_name(stream, track, "thread", title);
        } else if (widths[id]) {
            next_starts[id] = next_starts[node->parent];
            next_starts[node->parent] += widths[id];
            begin_call_event(stream, track, lg_names_get(names, node->function), next_starts[id],
                             widths[id]);
            uint64_t costs[LG_MAX_METRICS];
            lg_profile_read_costs(profile, id, costs);
            lg_write_number(stream, ",\"args\":{\"calls\":", costs[LG_CALLS]);
            for (size_t metric = LG_BASE_METRIC_COUNT; metric < profile->metrics.count; metric += 2)
                fprintf(stream, ",\"%s\":%" PRIu64, profile->metrics.items[metric].name,
                        costs[metric]);
            write_accuracy(stream, ",", profile->functions.items[node->function].flags);
            fputs_unlocked("}}", stream);
        }
    }
}

struct lg_error *lg_write_perfetto(const struct lg_profile *profile, FILE *stream)
{
    if (profile->trace.count)
        write_timeline(profile, stream);
    else if (profile->job.ranks.count && profile->threads.count)
        write_ranks(profile, stream);
    else
        write_merged_calls(profile, stream);
    fputs("\n]}\n", stream);
    return nullptr;
}
