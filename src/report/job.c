/* SPDX-License-Identifier: BSD-2-Clause */
/* The members of a job, and the distribution of a value over them. */
#include "job.h"

#include <stdlib.h>
#include <string.h>

struct lg_runtime_call *lg_classify_runtime_calls(const struct lg_profile *profile)
{
    struct lg_runtime_call *calls = LG_NEW(struct lg_runtime_call, profile->functions.count);
    for (uint32_t id = 0; id < profile->functions.count; id++)
        calls[id] = lg_classify_runtime_call(profile->functions.items[id].symbol);
    return calls;
}

uint32_t *lg_find_outermost_mpi_calls(const struct lg_profile *profile,
                                      const struct lg_runtime_call *calls)
{
    uint32_t *outermost = LG_NEW(uint32_t, profile->nodes.count);
    for (uint32_t id = 0; id < profile->nodes.count; id++) {
        const struct lg_node *node = &profile->nodes.items[id];
        outermost[id] = node->kind == LG_NODE_ROOT ? LG_NONE : outermost[node->parent];
        if (outermost[id] == LG_NONE && node->kind != LG_NODE_ROOT &&
            calls[node->function].runtime == LG_RUNTIME_MPI)
            outermost[id] = id;
    }
    return outermost;
}

uint32_t lg_get_node_caller(const struct lg_profile *profile, const struct lg_node *call)
{
    uint32_t traced = profile->nodes.items[call->parent].function;
    return traced != LG_NONE || call->site == LG_NONE ? traced
                                                      : profile->sites.items[call->site].function;
}

void lg_note_if_no_ranks(const struct lg_view_builder *builder)
{
    if (!builder->profile->job.ranks.count)
        lg_table_add_note(builder->table, "The profile has no MPI ranks; --mpi records them.");
}

static int compare_members(const void *a, const void *b)
{
    return LG_COMPARE(((const struct lg_member *)a)->id, ((const struct lg_member *)b)->id);
}

static void list_ranks(struct lg_members *members, const struct lg_scope *scope,
                       struct lg_map *index)
{
    LG_FOR_EACH (rank, &scope->profile->job.ranks)
        if (!scope->pid && !scope->tid && (!scope->filter_by_rank || scope->rank == rank->rank))
            LG_PUSH(&members->all, (struct lg_member){rank->rank, rank->duration_ns});
    LG_SORT(&members->all, compare_members);
    for (uint32_t i = 0; i < members->all.count; i++)
        *lg_map_get_or_insert(index, members->all.items[i].id) = i;
}

struct lg_error *lg_members_init(struct lg_members *members, const struct lg_scope *scope,
                                 const char *kind, const char *default_kind)
{
    const struct lg_profile *profile = scope->profile;
    kind = kind ? kind : profile->job.ranks.count ? "rank" : default_kind;
    bool by_rank = strcmp(kind, "rank") == 0, by_thread = strcmp(kind, "thread") == 0;
    if (!by_rank && !by_thread && strcmp(kind, "process") != 0)
        return lg_error_set_hint(lg_error_create_usage("this view cannot group by '%s'", kind),
                                 "choose rank, process or thread");
    *members = (struct lg_members){kind, {}, LG_NEW(uint32_t, profile->threads.count)};
    LG_CLEANUP(lg_map_clear) struct lg_map index = {};
    if (by_rank)
        list_ranks(members, scope, &index);
    for (uint32_t id = 0; id < profile->threads.count; id++) {
        const struct lg_thread *thread = &profile->threads.items[id];
        const struct lg_rank *rank =
            thread->is_rank ? lg_profile_find_rank(profile, thread->rank) : nullptr;
        members->thread_members[id] = LG_NONE;
        if (!lg_scope_has_thread(scope, id) || (by_rank && !rank))
            continue;
        uint64_t process = (uint64_t)thread->rank << 32 | thread->pid;
        uint32_t *member = lg_map_get_or_insert(&index, by_rank     ? thread->rank
                                                        : by_thread ? id
                                                                    : process);
        if (*member == LG_NONE)
            *member = LG_PUSH(&members->all, (struct lg_member){by_rank     ? thread->rank
                                                                : by_thread ? thread->tid
                                                                            : thread->pid,
                                                                rank ? rank->duration_ns
                                                                     : profile->run.duration_ns});
        members->thread_members[id] = *member;
    }
    return nullptr;
}

void lg_members_clear(struct lg_members *members)
{
    free(members->all.items);
    free(members->thread_members);
}

void lg_distribution_add(struct lg_distribution *distribution, uint32_t member, uint64_t value)
{
    if (!distribution->count || value > distribution->max) {
        distribution->max = value;
        distribution->max_member = member;
    }
    distribution->min = distribution->count++ ? LG_MIN(distribution->min, value) : value;
    distribution->sum += value;
}

union lg_cell *lg_distribution_write_cells(const struct lg_distribution *distribution,
                                           uint32_t member_count, union lg_cell *cells)
{
    cells[0].number = distribution->max - lg_distribution_get_imbalance(distribution, member_count);
    cells[1].number = distribution->count < member_count ? 0 : distribution->min;
    cells[2].number = distribution->max;
    return cells + 3;
}

uint64_t lg_distribution_get_imbalance(const struct lg_distribution *distribution,
                                       uint32_t member_count)
{
    return member_count ? distribution->max - (distribution->sum + member_count / 2) / member_count
                        : 0;
}

bool lg_set_late_column_accuracy(const struct lg_view_builder *builder)
{
    LG_CLEANUP(lg_job_status_clear)
    struct lg_job_status status = lg_compute_job_status(builder->profile);
    bool is_exact = !status.missing.count;
    LG_FOR_EACH (loss, &builder->profile->losses)
        is_exact &= strcmp(loss->name, LG_LOSS_RANKS_RECORDED_APART) != 0;
    LG_FOR_EACH (column, &builder->table->columns)
        if (!is_exact && column->name && strcmp(column->name, "late_ns") == 0)
            column->type = LG_CELL_LOWER_BOUND;
    return is_exact;
}
