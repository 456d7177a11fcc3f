/* SPDX-License-Identifier: BSD-2-Clause */
#include "builder.h"

#include <sqlite3.h>
#include <string.h>

/* These limits are far above real use. They bound the work that a crafted file can cause. */
static constexpr uint32_t MAX_LOSSES = 1000;
static constexpr uint32_t MAX_NAME_LENGTH = 64;
static constexpr uint32_t MAX_TRACE_DEPTH = 1 << 24;

static const char *check_is_new(uint32_t added_index, uint32_t id)
{
    return added_index == id ? nullptr : "repeats an earlier one";
}

static const char *add_run(struct lg_profile *profile, uint32_t id, struct lg_run run)
{
    run.command = lg_profile_intern_string(profile, run.command);
    run.host = lg_profile_intern_string(profile, run.host);
    profile->run = run;
    return run.runs ? check_is_new(0, id) : "has a run count of 0";
}

static const char *add_thread(struct builder *builder, struct lg_thread thread)
{
    thread.name = lg_profile_intern_string(builder->profile, thread.name);
    thread.process_name = lg_profile_intern_string(builder->profile, thread.process_name);
    LG_PUSH(&builder->threads, thread);
    return nullptr;
}

/* Returns true if `name` is safe to use unquoted in SQL and XML, and is not a fixed column. */
static bool is_column_name(const char *name)
{
    size_t length = strlen(name);
    for (const struct column *column = lg_schema[TABLE_NODES].columns; column->name; column++)
        if (strcmp(name, column->name) == 0)
            return false;
    return *name >= 'a' && length <= MAX_NAME_LENGTH && strcmp(name, "id") != 0 &&
           strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_") == length &&
           !sqlite3_keyword_check(name, (int)length);
}

static const char *add_measure(struct lg_profile *profile, uint32_t id, struct lg_measure measure)
{
    if (!is_column_name(measure.name) || !is_column_name(measure.self_name) ||
        strcmp(measure.name, measure.self_name) == 0 || !*measure.heading ||
        strlen(measure.heading) > MAX_NAME_LENGTH)
        return "has a bad name";
    if (measure.unit >= LG_UNIT_COUNT)
        return "has an unknown unit";
    lg_profile_add_measure(profile, measure);
    return profile->measures.count == id + 1 ? nullptr : "repeats a name, or is one too many";
}

static const char *add_root(struct builder *builder, const struct lg_node *node)
{
    if (node->parent != LG_NONE || node->function != LG_NONE)
        return "is a root with a parent or a function";
    if (node->thread != builder->profile->threads.count)
        return "is not the root of the next thread";
    lg_profile_add_thread(builder->profile, builder->threads.items[node->thread]);
    if (builder->merge)
        lg_merge_add_root(builder->merge, &builder->threads.items[node->thread]);
    return nullptr;
}

static const char *add_node(struct builder *builder, uint32_t id, const struct node_record *record)
{
    const struct lg_node *node = &record->node;
    struct lg_profile *profile = builder->profile;
    LG_PUSH(&builder->node_summaries, (struct node_summary){node->thread, node->kind});
    if (node->kind == LG_NODE_ROOT)
        return add_root(builder, node);
    if (node->kind > LG_NODE_LINE)
        return "has an unknown kind";
    if (node->parent == LG_NONE || node->function == LG_NONE)
        return "lacks a parent or a function";
    const struct node_summary *parent = &builder->node_summaries.items[node->parent];
    if (parent->thread != node->thread)
        return "is not in its parent's thread";
    if (node->kind >= LG_NODE_INLINED && (node->site == LG_NONE || parent->kind == LG_NODE_ROOT))
        return "lacks a site or a frame";
    if (lg_is_sampled_kind(node->kind) && lg_profile_find_samples_metric(profile) == LG_NONE)
        return "is sampled, in a run without samples";
    if (parent->kind == LG_NODE_RECURSION || parent->kind == LG_NODE_LINE ||
        (parent->kind != LG_NODE_ROOT &&
         lg_is_sampled_kind(parent->kind) != lg_is_sampled_kind(node->kind)) ||
        (node->kind == LG_NODE_CONTEXT_LOST && parent->kind != LG_NODE_ROOT))
        return "has a parent of the wrong kind";
    if (builder->merge) {
        lg_merge_add_node(builder->merge, node, record->costs);
        return nullptr;
    }
    uint32_t added_index =
        lg_profile_add_node(profile, node->parent, node->function, node->site, node->kind);
    lg_profile_add_costs(profile, added_index, record->costs);
    return check_is_new(added_index, id);
}

static const char *add_stats(struct lg_profile *profile, uint32_t id,
                             const struct stats_record *record)
{
    *lg_profile_add_stats(profile, record->function) = (struct lg_stats){
        .calls = record->calls,
        .sum_ns = record->sum_ns,
        .sum_of_squares = record->sum_of_squares,
        .min_ns = record->min_ns,
        .max_ns = record->max_ns,
    };
    return check_is_new(profile->functions.items[record->function].stats, id);
}

static const char *add_bucket(struct lg_profile *profile, const struct bucket_record *record)
{
    lg_profile_add_stats(profile, record->function)
        ->buckets[lg_get_bucket_index(record->floor_ns)] += record->calls;
    return nullptr;
}

static const char *add_slow_call(struct lg_profile *profile, uint32_t id,
                                 const struct slow_call_record *record)
{
    lg_profile_add_stats(profile, record->function)->slowest[id % LG_MAX_SLOW_CALLS] = record->call;
    return nullptr;
}

static const char *add_traced_call(struct lg_profile *profile, struct lg_traced_call call)
{
    LG_PUSH(&profile->trace, call);
    return call.depth < MAX_TRACE_DEPTH ? nullptr : "is too deep";
}

static const char *add_loss(struct lg_profile *profile, uint32_t id, struct lg_loss loss)
{
    lg_profile_add_loss(profile, loss);
    return id < MAX_LOSSES ? nullptr : "is one too many";
}

static const char *add_jump(struct lg_profile *profile, struct lg_jump jump)
{
    const struct lg_block *blocks = profile->block_profile.blocks.items;
    if (jump.kind >= LG_JUMP_KIND_COUNT)
        return "has an unknown kind";
    if (jump.to != LG_NONE && blocks[jump.to].function != blocks[jump.from].function)
        return "connects blocks of different functions";
    lg_profile_add_jump(profile, jump);
    return nullptr;
}

static const char *add_value(struct lg_profile *profile, struct lg_value value)
{
    if (value.kind >= LG_VALUE_KIND_COUNT ||
        (value.kind == LG_VALUE_TARGET) != (value.target != LG_NONE))
        return "has the wrong kind";
    lg_profile_add_value(profile, value);
    return nullptr;
}

const char *lg_builder_add_record(struct builder *builder, enum table_id table, uint32_t id,
                                  union record *record)
{
    struct lg_profile *profile = builder->profile;
    switch (table) {
    case TABLE_RUN:
        return add_run(profile, id, record->run);
    case TABLE_OBJECTS:
        return check_is_new(lg_profile_add_object(profile, record->object), id);
    case TABLE_FUNCTIONS:
        return check_is_new(lg_profile_add_function(profile, record->function), id);
    case TABLE_SITES:
        return check_is_new(lg_profile_add_site(profile, record->site), id);
    case TABLE_THREADS:
        return add_thread(builder, record->thread);
    case TABLE_MEASURES:
        return add_measure(profile, id, record->measure);
    case TABLE_NODES:
        return add_node(builder, id, &record->node_with_costs);
    case TABLE_STATS:
        return add_stats(profile, id, &record->stats);
    case TABLE_BUCKETS:
        return add_bucket(profile, &record->bucket);
    case TABLE_SLOW_CALLS:
        return add_slow_call(profile, id, &record->slow_call);
    case TABLE_TRACE:
        return add_traced_call(profile, record->traced_call);
    case TABLE_LOSSES:
        return add_loss(profile, id, record->loss);
    case TABLE_RANKS:
        lg_profile_add_rank(profile, record->rank);
        return record->rank.rank < LG_MAX_RANKS && record->rank.world_size <= LG_MAX_RANKS
                   ? check_is_new(profile->job.ranks.count - 1, id)
                   : "has a rank that is out of range";
    case TABLE_TRANSFERS:
        lg_profile_add_transfer(profile, record->transfer);
        return check_is_new(profile->job.transfers.count - 1, id);
    case TABLE_TRAFFIC:
        lg_profile_add_traffic(profile, record->traffic);
        return record->traffic.sender < LG_MAX_RANKS && record->traffic.receiver <= LG_MAX_RANKS
                   ? check_is_new(profile->job.traffic.count - 1, id)
                   : "has a rank that is out of range";
    case TABLE_REGIONS:
        lg_profile_add_region(profile, record->region);
        return check_is_new(profile->job.regions.count - 1, id);
    case TABLE_BLOCKS:
        return lg_profile_add_block(profile, record->block) ? nullptr : "is out of order";
    case TABLE_INSTRUCTIONS:
        return lg_profile_add_instruction(profile, record->instruction) ? nullptr
                                                                        : "is out of order";
    case TABLE_JUMPS:
        return add_jump(profile, record->jump);
    case TABLE_PATHS:
        lg_profile_add_path(profile, record->path);
        break;
    case TABLE_VALUES:
        return add_value(profile, record->value);
    case TABLE_VISITS:
        LG_PUSH(&profile->block_profile.visits, record->visit);
        break;
    case TABLE_COUNT:
        break;
    }
    return nullptr;
}
