/* SPDX-License-Identifier: BSD-2-Clause */
/* The waits view: the time of each rank in barriers, collectives and point-to-point calls. */
#include <string.h>

#include "job.h"
#include "views.h"

enum wait_kind : uint8_t {
    WAIT_BARRIER,
    WAIT_COLLECTIVE,
    WAIT_MESSAGE,
    WAIT_LATE,
    WAIT_KIND_COUNT,
};

struct wait_times {
    uint64_t ns[WAIT_KIND_COUNT];
    uint32_t flags;
};

static enum wait_kind get_wait_kind(const struct lg_runtime_call *call)
{
    if (call->category == LG_CATEGORY_BARRIER)
        return WAIT_BARRIER;
    if (call->category != LG_CATEGORY_COMMUNICATION)
        return WAIT_KIND_COUNT;
    return call->signature.kind >= LG_OPERATION_BARRIER ? WAIT_COLLECTIVE : WAIT_MESSAGE;
}

static struct wait_times *sum_waits(const struct lg_profile *profile,
                                    const struct lg_members *members)
{
    struct wait_times *waits = LG_NEW(struct wait_times, members->all.count);
    LG_AUTO_FREE struct lg_runtime_call *calls = lg_classify_runtime_calls(profile);
    LG_AUTO_FREE uint32_t *outermost = lg_find_outermost_mpi_calls(profile, calls);
    for (uint32_t id = 0; id < profile->nodes.count; id++) {
        const struct lg_node *node = &profile->nodes.items[id];
        uint32_t member = members->thread_members[node->thread];
        enum wait_kind kind =
            outermost[id] == id ? get_wait_kind(&calls[node->function]) : WAIT_KIND_COUNT;
        if (member == LG_NONE || kind == WAIT_KIND_COUNT)
            continue;
        waits[member].ns[kind] += node->costs[LG_TOTAL_NS];
        waits[member].flags = lg_accumulate_flags(waits[member].flags,
                                                  profile->functions.items[node->function].flags);
    }
    LG_FOR_EACH (transfer, &profile->job.transfers) {
        uint32_t member = members->thread_members[profile->nodes.items[transfer->node].thread];
        if (member != LG_NONE)
            waits[member].ns[WAIT_LATE] += transfer->late_ns;
    }
    return waits;
}

struct lg_error *lg_build_waits_view(struct lg_view_builder *builder)
{
    static const struct lg_column columns[] = {
        {"rank", "rank", LG_CELL_ID},
        {"run_ns", "run", LG_CELL_DURATION},
        {"barrier_ns", "barriers", LG_CELL_TIME},
        {"collective_ns", "collectives", LG_CELL_TIME},
        {"late_ns", "of both, late", LG_CELL_ESTIMATE},
        {"point_to_point_ns", "other calls", LG_CELL_TIME},
        {"run_percent", "run%", LG_CELL_TIME_PERCENT},
        {"time_exact", nullptr, LG_CELL_BOOL},
        {"late_exact", nullptr, LG_CELL_BOOL},
        {"pid", "pid", LG_CELL_ID},
        {"host", "host", LG_CELL_STRING},
    };
    LG_CLEANUP(lg_members_clear) struct lg_members members = {};
    LG_TRY(lg_members_init(&members, &builder->scope, "rank", nullptr));
    lg_note_if_no_ranks(builder);
    lg_builder_add_columns(builder, columns, LG_ARRAY_SIZE(columns));
    bool is_late_exact = lg_set_late_column_accuracy(builder);
    LG_AUTO_FREE struct wait_times *waits = sum_waits(builder->profile, &members);
    for (uint32_t i = 0; i < members.all.count; i++) {
        const struct lg_rank *rank =
            lg_profile_find_rank(builder->profile, members.all.items[i].id);
        const uint64_t *ns = waits[i].ns,
                       synchronization_ns = ns[WAIT_BARRIER] + ns[WAIT_COLLECTIVE];
        const union lg_cell cells[] = {
            {rank->rank},
            {rank->duration_ns},
            {ns[WAIT_BARRIER]},
            {ns[WAIT_COLLECTIVE]},
            {LG_MIN(ns[WAIT_LATE], synchronization_ns)},
            {ns[WAIT_MESSAGE]},
            {.real = lg_compute_percent(synchronization_ns + ns[WAIT_MESSAGE], rank->duration_ns)},
            {lg_is_time_exact(waits[i].flags)},
            {is_late_exact && lg_is_time_exact(waits[i].flags)},
            {rank->pid},
            {.string = rank->host},
        };
        memcpy(lg_table_add_row(builder->table, (struct lg_row){.flags = waits[i].flags}), cells,
               sizeof(cells));
    }
    lg_table_add_note(builder->table,
                      "Late is the time until the last rank arrived, of those that were recorded "
                      "together. In a collective with a root, it is an estimate.");
    return nullptr;
}
