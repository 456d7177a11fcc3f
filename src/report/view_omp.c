/* SPDX-License-Identifier: BSD-2-Clause */
/* The omp view: OpenMP parallel regions by thread. The barrier at the end of a region is inside the
 * runtime, so a thread's wait there is the region's time minus the thread's time in the region
 * body. */
#include <stdlib.h>
#include <string.h>

#include "job.h"
#include "views.h"

/* One region in one process. */
struct team {
    uint32_t body, fork_caller;
    uint64_t calls, wall_ns; /* on the thread that forks the team */
    struct lg_distribution work;
};

struct thread_work {
    uint32_t team, thread;
    uint64_t calls, body_ns, barrier_ns;
    uint64_t team_ns; /* the sort key: `wall_ns` of the team */
};

/* The fork call, work item and barrier that enclose a node. */
struct node_state {
    uint32_t fork, work_item;
    bool in_barrier;
};

struct omp_totals {
    struct lg_view_builder *builder;
    struct lg_members processes;
    LG_VECTOR(struct team) teams;
    LG_VECTOR(struct thread_work) work_items;
    struct lg_map team_index, work_item_index;
};

static uint32_t add_body(struct omp_totals *totals, const struct lg_node *node,
                         const struct lg_node *fork)
{
    uint64_t process = totals->processes.thread_members[node->thread];
    uint32_t *id = lg_map_get_or_insert(&totals->team_index, process << 32 | node->function);
    if (*id == LG_NONE)
        *id = LG_PUSH(&totals->teams, (struct team){.body = node->function,
                                                    .fork_caller = lg_get_node_caller(
                                                        totals->builder->profile, fork)});
    struct team *team = &totals->teams.items[*id];
    /* A worker thread has only an uncounted copy of the fork call. */
    if (fork->costs[LG_CALLS]) {
        team->calls += node->costs[LG_CALLS];
        team->wall_ns += (uint64_t)((double)fork->costs[LG_TOTAL_NS] *
                                    (double)node->costs[LG_CALLS] / (double)fork->costs[LG_CALLS]);
    }
    uint32_t *work_item =
        lg_map_get_or_insert(&totals->work_item_index, (uint64_t)*id << 32 | node->thread);
    if (*work_item == LG_NONE)
        *work_item =
            LG_PUSH(&totals->work_items, (struct thread_work){.team = *id, .thread = node->thread});
    totals->work_items.items[*work_item].calls += node->costs[LG_CALLS];
    totals->work_items.items[*work_item].body_ns += node->costs[LG_TOTAL_NS];
    return *work_item;
}

static void add_nodes(struct omp_totals *totals)
{
    const struct lg_profile *profile = totals->builder->profile;
    LG_AUTO_FREE struct lg_runtime_call *calls = lg_classify_runtime_calls(profile);
    LG_AUTO_FREE struct node_state *states = LG_NEW(struct node_state, profile->nodes.count);
    for (uint32_t id = 0; id < profile->nodes.count; id++) {
        const struct lg_node *node = &profile->nodes.items[id];
        struct node_state *state = &states[id];
        *state = (struct node_state){LG_NONE, LG_NONE, false};
        if (node->kind != LG_NODE_CALL || totals->processes.thread_members[node->thread] == LG_NONE)
            continue;
        *state = states[node->parent];
        const struct lg_runtime_call *call = &calls[node->function];
        if (call->signature.kind == LG_OPERATION_OMP_FORK) {
            state->fork = id;
        } else if (state->fork != LG_NONE &&
                   profile->functions.items[node->function].flags & LG_FUNCTION_PARALLEL) {
            uint32_t work_item = add_body(totals, node, &profile->nodes.items[state->fork]);
            *state = (struct node_state){LG_NONE, work_item, false};
        } else if (call->runtime == LG_RUNTIME_OPENMP && call->category == LG_CATEGORY_BARRIER &&
                   state->work_item != LG_NONE && !state->in_barrier) {
            totals->work_items.items[state->work_item].barrier_ns += node->costs[LG_TOTAL_NS];
            state->in_barrier = true;
        }
    }
}

static uint64_t get_work_ns(const struct thread_work *work_item)
{
    return work_item->body_ns - LG_MIN(work_item->body_ns, work_item->barrier_ns);
}

static const struct lg_column columns[] = {
    {"pid", "pid", LG_CELL_ID},
    {"tid", "tid", LG_CELL_ID},
    {"calls", "calls", LG_CELL_CALLS},
    {"work_ns", "work", LG_CELL_TIME},
    {"wait_ns", "barrier wait", LG_CELL_ESTIMATE},
    {"excess_ns", "over the mean", LG_CELL_DURATION_CHANGE},
    {"region_ns", "region", LG_CELL_TIME},
    {"imbalance_ns", nullptr, LG_CELL_TIME},
    {"imbalance_percent", "imbalance", LG_CELL_TIME_PERCENT},
    {"exact", nullptr, LG_CELL_BOOL},
    {"opener", "opened by", LG_CELL_STRING},
    {"function", "function", LG_CELL_STRING},
};

static void add_row(const struct omp_totals *totals, const struct thread_work *work_item)
{
    const struct lg_view_builder *builder = totals->builder;
    const struct team *team = &totals->teams.items[work_item->team];
    const struct lg_thread *thread = &builder->profile->threads.items[work_item->thread];
    uint32_t flags = builder->profile->functions.items[team->body].flags;
    uint64_t participation_ns = (uint64_t)((double)team->wall_ns * (double)work_item->calls /
                                           (double)LG_MAX(team->calls, 1));
    uint64_t imbalance_ns = lg_distribution_get_imbalance(&team->work, team->work.count);
    const union lg_cell cells[] = {
        {thread->pid},
        {thread->tid},
        {work_item->calls},
        {get_work_ns(work_item)},
        {LG_MAX(participation_ns, work_item->body_ns) - get_work_ns(work_item)},
        {.change = (int64_t)(get_work_ns(work_item) - (team->work.max - imbalance_ns))},
        {team->wall_ns},
        {imbalance_ns},
        {.real = lg_compute_percent(imbalance_ns, team->wall_ns)},
        {lg_is_count_exact(flags)},
        {.string =
             team->fork_caller == LG_NONE ? LG_ROOT_NAME : builder->labels[team->fork_caller]},
        {.string = builder->labels[team->body]},
    };
    union lg_cell *row = lg_table_add_row(builder->table, (struct lg_row){.flags = flags});
    if (builder->profile->job.ranks.count)
        row++->number = thread->rank;
    memcpy(row, cells, sizeof(cells));
}

static int compare_work_items(const void *left, const void *right)
{
    const struct thread_work *a = left, *b = right;
    if (a->team_ns != b->team_ns)
        return LG_COMPARE(b->team_ns, a->team_ns);
    return a->team != b->team ? LG_COMPARE(a->team, b->team) : LG_COMPARE(a->thread, b->thread);
}

struct lg_error *lg_build_omp_view(struct lg_view_builder *builder)
{
    struct omp_totals totals = {.builder = builder};
    LG_TRY(lg_members_init(&totals.processes, &builder->scope, "process", nullptr));
    add_nodes(&totals);
    LG_FOR_EACH (work_item, &totals.work_items) {
        lg_distribution_add(&totals.teams.items[work_item->team].work, work_item->thread,
                            get_work_ns(work_item));
        work_item->team_ns = totals.teams.items[work_item->team].wall_ns;
    }
    LG_SORT(&totals.work_items, compare_work_items);
    if (builder->profile->job.ranks.count)
        LG_PUSH(&builder->table->columns, (struct lg_column){"rank", "rank", LG_CELL_ID});
    lg_builder_add_columns(builder, columns, LG_ARRAY_SIZE(columns));
    LG_FOR_EACH (work_item, &totals.work_items) {
        const struct team *team = &totals.teams.items[work_item->team];
        bool selected = builder->selected[team->body] ||
                        (team->fork_caller != LG_NONE && builder->selected[team->fork_caller]);
        if (selected && lg_builder_filter_by_time(builder, team->work.sum))
            add_row(&totals, work_item);
    }
    if (!totals.work_items.count)
        lg_table_add_note(builder->table, "No parallel region was recorded; --omp selects them.");
    lg_members_clear(&totals.processes);
    lg_map_clear(&totals.team_index);
    lg_map_clear(&totals.work_item_index);
    free(totals.teams.items);
    free(totals.work_items.items);
    return nullptr;
}
