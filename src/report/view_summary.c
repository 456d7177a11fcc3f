/* SPDX-License-Identifier: BSD-2-Clause */
/* The summary view: run time by category, by --label group and by region. OpenMP worker threads run
 * concurrently with the thread that forked them, so they are excluded. */
#include <stdlib.h>
#include <string.h>

#include "function_match.h"
#include "job.h"
#include "views.h"

static const char *const category_names[LG_CATEGORY_COUNT] = {
    [LG_CATEGORY_SERIAL] = "serial",   [LG_CATEGORY_COMMUNICATION] = "communication",
    [LG_CATEGORY_BARRIER] = "barrier", [LG_CATEGORY_OPENMP] = "openmp",
    [LG_CATEGORY_IO] = "io",           [LG_CATEGORY_SETUP] = "setup",
};

struct summary {
    struct lg_view_builder *builder;
    struct lg_members members;
    uint64_t *run_ns; /* by member: the sum over its threads */
    uint64_t total_run_ns;
    /* The row that is being accumulated. */
    uint64_t *ns; /* by member */
    uint64_t calls;
    uint32_t flags;
};

/* Returns, by thread, whether it made calls and is not an OpenMP worker. A worker has an uncounted
 * copy of the fork call. It can have outermost calls too: tasks that it runs in the final barrier
 * of the region. */
static bool *classify_threads(const struct lg_profile *profile)
{
    LG_AUTO_FREE struct lg_runtime_call *calls = lg_classify_runtime_calls(profile);
    LG_AUTO_FREE bool *is_copy = LG_NEW(bool, profile->nodes.count);
    bool *is_primary = LG_NEW(bool, profile->threads.count);
    LG_FOR_EACH (node, &profile->nodes)
        is_primary[node->thread] |= node->costs[LG_CALLS] != 0;
    for (uint32_t id = 0; id < profile->nodes.count; id++) {
        const struct lg_node *node = &profile->nodes.items[id];
        is_copy[id] =
            node->kind == LG_NODE_ROOT || (is_copy[node->parent] && !node->costs[LG_CALLS]);
        if (is_copy[id] && node->kind == LG_NODE_CALL &&
            calls[node->function].signature.kind == LG_OPERATION_OMP_FORK)
            is_primary[node->thread] = false;
    }
    return is_primary;
}

/* Removes OpenMP worker threads from the members, and computes the run time of each member. */
static void exclude_workers(struct summary *summary)
{
    const struct lg_profile *profile = summary->builder->profile;
    struct lg_members *members = &summary->members;
    LG_AUTO_FREE bool *is_primary = classify_threads(profile);
    for (uint32_t thread = 0; thread < profile->threads.count; thread++) {
        uint32_t member = members->thread_members[thread] =
            is_primary[thread] ? members->thread_members[thread] : LG_NONE;
        if (member != LG_NONE)
            summary->run_ns[member] += members->all.items[member].run_ns;
    }
    for (uint32_t member = 0; member < members->all.count; member++) {
        summary->run_ns[member] =
            LG_MAX(summary->run_ns[member], members->all.items[member].run_ns);
        summary->total_run_ns += summary->run_ns[member];
    }
}

static void add_node(struct summary *summary, const struct lg_node *node, enum lg_metric metric,
                     bool include_calls)
{
    uint32_t member = summary->members.thread_members[node->thread];
    if (member == LG_NONE)
        return;
    summary->ns[member] += node->costs[metric];
    summary->calls += include_calls ? node->costs[LG_CALLS] : 0;
    summary->flags = lg_accumulate_flags(
        summary->flags, summary->builder->profile->functions.items[node->function].flags);
}

/* Adds the accumulated row and resets the accumulators. Returns the row's percentage of the run. */
static double finish_row(struct summary *summary, const char *kind, const char *name)
{
    uint32_t count = summary->members.all.count;
    struct lg_distribution distribution = {};
    for (uint32_t member = 0; member < count; member++)
        lg_distribution_add(&distribution, member, summary->ns[member]);
    union lg_cell *cell =
        lg_table_add_row(summary->builder->table, (struct lg_row){.flags = summary->flags});
    cell++->number = summary->calls;
    cell = lg_distribution_write_cells(&distribution, count, cell);
    cell++->number = count ? summary->members.all.items[distribution.max_member].id : 0;
    cell++->real = lg_compute_percent(distribution.sum, summary->total_run_ns);
    cell++->real = count * lg_compute_percent(lg_distribution_get_imbalance(&distribution, count),
                                              summary->total_run_ns);
    cell++->number = lg_is_time_exact(summary->flags);
    cell++->string = kind;
    cell->string = lg_table_intern(summary->builder->table, name);
    memset(summary->ns, 0, count * sizeof(*summary->ns));
    summary->calls = summary->flags = 0;
    return lg_compute_percent(distribution.sum, summary->total_run_ns);
}

/* The class of a node, such as its category, depends on its ancestors, which are not recorded once
 * the node table is full. A caller whose context was lost takes the class of the other nodes of its
 * function. */
struct node_classes {
    uint8_t *by_node;
    uint8_t *masks_by_function; /* a bit for each class that its nodes have */
};

static struct node_classes create_node_classes(const struct lg_profile *profile)
{
    return (struct node_classes){LG_NEW(uint8_t, profile->nodes.count),
                                 LG_NEW(uint8_t, profile->functions.count)};
}

static void clear_node_classes(struct node_classes *classes)
{
    free(classes->by_node);
    free(classes->masks_by_function);
}

static void set_node_class(struct node_classes *classes, const struct summary *summary, uint32_t id,
                           unsigned class)
{
    const struct lg_node *node = &summary->builder->profile->nodes.items[id];
    uint8_t *mask = &classes->masks_by_function[node->function];
    if (node->kind == LG_NODE_CONTEXT_LOST && *mask)
        class = (unsigned)__builtin_ctz(*mask);
    else if (node->kind == LG_NODE_CALL && summary->members.thread_members[node->thread] != LG_NONE)
        *mask |= (uint8_t)(1U << class);
    classes->by_node[id] = (uint8_t)class;
}

/* Flags the row of `class` as inexact if a lost context could belong to it or to another class. */
static void mark_ambiguous_class(struct summary *summary, const struct node_classes *classes,
                                 unsigned class)
{
    LG_FOR_EACH (node, &summary->builder->profile->nodes) {
        if (node->kind != LG_NODE_CONTEXT_LOST ||
            summary->members.thread_members[node->thread] == LG_NONE)
            continue;
        unsigned mask = classes->masks_by_function[node->function];
        if (mask & 1U << class && mask != 1U << class)
            summary->flags |= LG_FUNCTION_TIME_INEXACT;
    }
}

/* The callees of an MPI or I/O call inherit its category. The self time of the OpenMP runtime in a
 * parallel region counts as barrier time: it is spent starting the team and, mostly, waiting for
 * it. */
static struct node_classes categorize_nodes(const struct summary *summary)
{
    const struct lg_profile *profile = summary->builder->profile;
    LG_AUTO_FREE struct lg_runtime_call *calls = lg_classify_runtime_calls(profile);
    struct node_classes categories = create_node_classes(profile);
    for (uint32_t id = 0; id < profile->nodes.count; id++) {
        const struct lg_node *node = &profile->nodes.items[id];
        if (node->kind == LG_NODE_ROOT)
            continue;
        const struct lg_runtime_call *call = &calls[node->function];
        enum lg_category category = categories.by_node[node->parent];
        bool can_change_category = category == LG_CATEGORY_SERIAL || category == LG_CATEGORY_OPENMP;
        if (category == LG_CATEGORY_BARRIER &&
            profile->functions.items[node->function].flags & LG_FUNCTION_PARALLEL)
            category = LG_CATEGORY_OPENMP;
        else if (can_change_category && call->category != LG_CATEGORY_SERIAL)
            category = call->signature.kind == LG_OPERATION_OMP_FORK ? LG_CATEGORY_BARRIER
                                                                     : call->category;
        set_node_class(&categories, summary, id, category);
    }
    return categories;
}

static void add_categories(struct summary *summary)
{
    const struct lg_profile *profile = summary->builder->profile;
    LG_CLEANUP(clear_node_classes) struct node_classes classes = categorize_nodes(summary);
    const uint8_t *categories = classes.by_node;
    uint64_t *remaining_ns = summary->run_ns;
    double accounted_percent = 0;
    for (enum lg_category category = 0; category < LG_CATEGORY_COUNT; category++) {
        for (uint32_t id = 0; id < profile->nodes.count; id++) {
            const struct lg_node *node = &profile->nodes.items[id];
            if (node->kind != LG_NODE_ROOT && categories[id] == category)
                add_node(summary, node, LG_SELF_NS,
                         !category || categories[node->parent] != category);
        }
        for (uint32_t member = 0; member < summary->members.all.count; member++)
            remaining_ns[member] -= LG_MIN(remaining_ns[member], summary->ns[member]);
        mark_ambiguous_class(summary, &classes, category);
        accounted_percent += finish_row(summary, "category", category_names[category]);
    }
    memcpy(summary->ns, remaining_ns, summary->members.all.count * sizeof(*remaining_ns));
    finish_row(summary, "category", "unaccounted");
    lg_table_add_property(summary->builder->table, "accounted_percent", LG_CELL_PERCENT,
                          (union lg_cell){.real = accounted_percent});
    LG_AUTO_FREE char *title = lg_format_string(
        "Traced functions account for %.1f%% of the run; times are for each %s, over %s",
        accounted_percent, summary->members.kind,
        lg_format_count(summary->members.all.count).chars);
    lg_table_add_title(summary->builder->table, title);
}

/* Adds the row for `label`, which has the form NAME=GLOB[,GLOB]. */
static struct lg_error *add_group(struct summary *summary, const char *label)
{
    const struct lg_profile *profile = summary->builder->profile;
    LG_AUTO_FREE char *name = lg_copy_string(label);
    char *patterns = name;
    if (!*strsep(&patterns, "=") || !patterns)
        return lg_error_set_hint(
            lg_error_create_usage("--label %s is not of the form NAME=GLOB[,GLOB]", label),
            "for example: --label halo=pack_*,MPI_Wait*");
    LG_AUTO_FREE bool *is_in_group = LG_NEW(bool, profile->functions.count);
    for (const char *pattern; (pattern = strsep(&patterns, ","));) {
        bool has_match = false;
        for (uint32_t id = 0; id < profile->functions.count; id++)
            if (lg_function_matches(&profile->functions.items[id], pattern))
                has_match = is_in_group[id] = true;
        if (!has_match)
            return lg_create_unmatched_pattern_error(pattern);
    }
    LG_CLEANUP(clear_node_classes) struct node_classes is_inside = create_node_classes(profile);
    for (uint32_t id = 0; id < profile->nodes.count; id++) {
        const struct lg_node *node = &profile->nodes.items[id];
        if (node->kind != LG_NODE_ROOT)
            set_node_class(&is_inside, summary, id,
                           is_inside.by_node[node->parent] || is_in_group[node->function]);
        if (is_inside.by_node[id])
            add_node(summary, node, LG_SELF_NS, is_in_group[node->function]);
    }
    mark_ambiguous_class(summary, &is_inside, true);
    finish_row(summary, "group", name);
    return nullptr;
}

static int compare_regions(const void *a, const void *b)
{
    return strcmp(((const struct lg_region *)a)->name, ((const struct lg_region *)b)->name);
}

static void add_regions(struct summary *summary)
{
    LG_VECTOR(struct lg_region) regions = {};
    LG_FOR_EACH (region, &summary->builder->profile->job.regions)
        if (summary->members.thread_members[region->thread] != LG_NONE)
            LG_PUSH(&regions, *region);
    LG_SORT(&regions, compare_regions);
    LG_FOR_EACH (region, &regions) {
        summary->ns[summary->members.thread_members[region->thread]] += region->total_ns;
        summary->calls += region->calls;
        summary->flags = lg_accumulate_flags(summary->flags, region->flags);
        if (region + 1 == regions.items + regions.count || region[1].name != region->name)
            finish_row(summary, "region", region->name);
    }
    free(regions.items);
}

struct lg_error *lg_build_summary_view(struct lg_view_builder *builder)
{
    LG_CLEANUP(lg_members_clear) struct lg_members members = {};
    LG_TRY(lg_members_init(&members, &builder->scope, nullptr, "process"));
    LG_AUTO_FREE uint64_t *run_ns = LG_NEW(uint64_t, members.all.count);
    LG_AUTO_FREE uint64_t *ns = LG_NEW(uint64_t, members.all.count);
    LG_AUTO_FREE char *slowest = lg_format_string("slowest_%s", members.kind);
    const struct lg_column columns[] = {
        {"calls", "calls", LG_CELL_CALLS},
        {"mean_ns", "avg", LG_CELL_TIME},
        {"min_ns", "min", LG_CELL_TIME},
        {"max_ns", "max", LG_CELL_TIME},
        {lg_table_intern(builder->table, slowest), "slowest", LG_CELL_ID},
        {"run_percent", "run%", LG_CELL_TIME_PERCENT},
        {"imbalance_percent", "imbalance", LG_CELL_TIME_PERCENT},
        {"time_exact", nullptr, LG_CELL_BOOL},
        {"kind", "kind", LG_CELL_STRING},
        {"name", "name", LG_CELL_STRING},
    };
    lg_builder_add_columns(builder, columns, LG_ARRAY_SIZE(columns));
    struct summary summary = {.builder = builder, .members = members, .run_ns = run_ns, .ns = ns};
    exclude_workers(&summary);
    add_categories(&summary);
    for (uint32_t i = 0; i < builder->options->label_count; i++)
        LG_TRY(add_group(&summary, builder->options->labels[i]));
    add_regions(&summary);
    return nullptr;
}
