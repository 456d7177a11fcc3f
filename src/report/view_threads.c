/* SPDX-License-Identifier: BSD-2-Clause */
#include "views.h"

#include <string.h>

struct thread_group {
    struct lg_costs totals;
    uint32_t thread_count, flags;
};

/* Returns, by thread, the first thread of its group: the thread itself, or with `by_process` the
 * first with the same PID and program. The caller frees the array. */
static uint32_t *find_leaders(const struct lg_profile *profile, bool by_process)
{
    uint32_t *leaders = LG_NEW(uint32_t, profile->threads.count);
    struct lg_string_pool programs = {};
    struct lg_map first = {};
    for (uint32_t id = 0; id < profile->threads.count; id++) {
        const struct lg_thread *thread = &profile->threads.items[id];
        uint64_t program = lg_string_pool_intern_id(&programs, thread->process_name);
        uint32_t *leader =
            lg_map_get_or_insert(&first, by_process ? program << 32 | thread->pid : id);
        leaders[id] = *leader = LG_MIN(*leader, id);
    }
    lg_map_clear(&first);
    lg_string_pool_clear(&programs);
    return leaders;
}

static struct thread_group *sum_thread_groups(const struct lg_scope *scope, bool by_process)
{
    const struct lg_profile *profile = scope->profile;
    LG_AUTO_FREE uint32_t *leaders = find_leaders(profile, by_process);
    LG_AUTO_FREE struct lg_costs *totals = lg_compute_thread_totals(scope);
    LG_AUTO_FREE uint32_t *flags = lg_compute_thread_flags(profile);
    struct thread_group *groups = LG_NEW(struct thread_group, profile->threads.count);
    for (uint32_t thread = 0; thread < profile->threads.count; thread++) {
        lg_add_costs(groups[leaders[thread]].totals.costs, totals[thread].costs,
                     profile->metrics.count);
        groups[leaders[thread]].thread_count += lg_scope_has_thread(scope, thread);
        groups[leaders[thread]].flags |= flags[thread];
    }
    return groups;
}

struct lg_error *lg_build_threads_view(struct lg_view_builder *builder)
{
    const char *group_by = builder->options->group ? builder->options->group : "thread";
    bool by_process = strcmp(group_by, "process") == 0;
    if (!by_process && strcmp(group_by, "thread") != 0)
        return lg_error_set_hint(
            lg_error_create_usage("the threads view cannot group by '%s'", group_by),
            "choose thread or process");
    SELECT_FIELDS(builder, FIELD_PID, by_process ? FIELD_THREADS : FIELD_TID, FIELD_COSTS,
                  FIELD_TOTAL_PERCENT, FIELD_EXACT, FIELD_TIME_EXACT, FIELD_PROCESS);
    if (!by_process)
        SELECT_FIELDS(builder, FIELD_THREAD);
    lg_builder_hide_field(builder, FIELD_COSTS + (unsigned)LG_SELF_NS);
    builder->default_sort = lg_builder_get_sort_column(builder, true);
    LG_AUTO_FREE struct thread_group *groups = sum_thread_groups(&builder->scope, by_process);
    bool has_aggregate_thread = false;
    for (uint32_t thread = 0; thread < builder->profile->threads.count; thread++) {
        const struct thread_group *group = &groups[thread];
        has_aggregate_thread |=
            !builder->profile->threads.items[thread].tid && group->totals.costs[LG_CALLS];
        if (!group->thread_count || !lg_builder_filter_by_costs(builder, group->totals.costs))
            continue;
        lg_builder_set_thread(builder, thread);
        lg_builder_set_costs(builder, group->totals.costs);
        builder->values[FIELD_THREADS].number = group->thread_count;
        lg_builder_add_row(builder, (struct lg_row){.flags = group->flags});
    }
    if (has_aggregate_thread)
        lg_table_add_note(builder->table,
                          "Threads that were added together count as one, with tid 0.");
    return nullptr;
}
