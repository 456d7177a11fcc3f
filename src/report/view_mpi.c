/* SPDX-License-Identifier: BSD-2-Clause */
/* The mpi view: MPI calls by function, rank, caller or call site. Only the outermost MPI call
 * counts, so a Fortran binding and the C function that it calls are one call. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "function_match.h"
#include "job.h"
#include "views.h"

/* A row index that means more than one row. */
static constexpr uint32_t MULTIPLE_ROWS = LG_NONE - 1;

enum grouping : uint8_t {
    BY_FUNCTION,
    BY_RANK,
    BY_CALLER,
    BY_SITE,
};

struct call_key {
    uint32_t rank, name, caller, site;
};

struct call_sum {
    struct call_key key;
    const char *name;
    uint32_t flags;
    uint64_t calls, total_ns, sent_bytes, received_bytes;
    struct lg_transfer transfer;
};

/* The difference between the point-to-point messages sent to a rank and those that it received with
 * a known size. */
struct balance {
    int64_t messages, bytes;   /* sent, but not known to have been received */
    uint64_t unsized_receives; /* receives of unknown size */
    uint32_t row;              /* the row that contains the unsized receives, or MULTIPLE_ROWS */
};

struct mpi_aggregation {
    struct lg_view_builder *builder;
    enum grouping grouping;
    LG_VECTOR(struct call_sum) rows;
    struct lg_hash_index index;
    uint32_t *node_rows;
    enum lg_metric sent_metric, received_metric; /* self metrics, or LG_NONE */
    bool is_late_exact;
};

static uint32_t intern_row(struct mpi_aggregation *aggregation, const struct lg_node *node,
                           const char *name)
{
    const struct lg_profile *profile = aggregation->builder->profile;
    struct lg_string_pool *names = &aggregation->builder->table->strings;
    struct call_key key = {0, lg_string_pool_intern_id(names, name), LG_NONE, LG_NONE};
    if (aggregation->grouping >= BY_RANK)
        key.rank = profile->threads.items[node->thread].rank;
    if (aggregation->grouping >= BY_CALLER)
        key.caller = lg_get_node_caller(profile, node);
    if (aggregation->grouping == BY_SITE)
        key.site = node->site;
    uint32_t hash =
        lg_hash_pair((uint64_t)key.rank << 32 | key.name, (uint64_t)key.caller << 32 | key.site);
    struct lg_hash_lookup lookup = lg_hash_index_lookup(&aggregation->index, hash);
    for (uint32_t row; (row = lg_hash_lookup_next(&lookup)) != LG_NONE;)
        if (memcmp(&aggregation->rows.items[row].key, &key, sizeof(key)) == 0)
            return row;
    lg_hash_index_add(&aggregation->index, hash, aggregation->rows.count);
    return LG_PUSH(&aggregation->rows,
                   (struct call_sum){.key = key, .name = names->strings.items[key.name]});
}

static uint64_t get_cost_or_zero(const uint64_t *costs, enum lg_metric metric)
{
    return metric == LG_NONE ? 0 : costs[metric];
}

static void add_nodes(struct mpi_aggregation *aggregation)
{
    const struct lg_profile *profile = aggregation->builder->profile;
    LG_AUTO_FREE struct lg_runtime_call *calls = lg_classify_runtime_calls(profile);
    uint32_t *rows = aggregation->node_rows = lg_find_outermost_mpi_calls(profile, calls);
    for (uint32_t id = 0; id < profile->nodes.count; id++) {
        const struct lg_node *node = &profile->nodes.items[id];
        uint64_t costs[LG_MAX_METRICS];
        bool is_outermost = rows[id] == id;
        if (rows[id] == LG_NONE || !profile->threads.items[node->thread].is_rank ||
            !lg_scope_read_costs(&aggregation->builder->scope, id, costs)) {
            rows[id] = LG_NONE;
            continue;
        }
        rows[id] = is_outermost ? intern_row(aggregation, node, calls[node->function].name)
                                : rows[node->parent];
        struct call_sum *row = &aggregation->rows.items[rows[id]];
        row->calls += is_outermost ? costs[LG_CALLS] : 0;
        row->total_ns += is_outermost ? costs[LG_TOTAL_NS] : 0;
        row->sent_bytes += get_cost_or_zero(costs, aggregation->sent_metric);
        row->received_bytes += get_cost_or_zero(costs, aggregation->received_metric);
        /* The accuracy of a nested call affects neither the count nor the time of this row. */
        if (is_outermost)
            row->flags =
                lg_accumulate_flags(row->flags, profile->functions.items[node->function].flags);
    }
    LG_FOR_EACH (transfer, &profile->job.transfers)
        if (rows[transfer->node] != LG_NONE)
            lg_transfer_add(&aggregation->rows.items[rows[transfer->node]].transfer, transfer);
}

static uint64_t count_unsized_receives(const struct lg_transfer *transfer)
{
    return transfer->posted - LG_MIN(transfer->posted, transfer->resolved);
}

static void subtract_receives(const struct mpi_aggregation *aggregation,
                              const struct lg_transfer *transfer, struct balance *balance)
{
    uint64_t costs[LG_MAX_METRICS];
    lg_profile_read_costs(aggregation->builder->profile, transfer->node, costs);
    balance->messages -= (int64_t)transfer->receives;
    balance->bytes -= (int64_t)get_cost_or_zero(costs, aggregation->received_metric);
    uint32_t row = aggregation->node_rows[transfer->node];
    if (count_unsized_receives(transfer))
        balance->row = !balance->unsized_receives || balance->row == row ? row : MULTIPLE_ROWS;
    balance->unsized_receives += count_unsized_receives(transfer);
}

/* In a complete job, the messages sent to a rank and not known to have been received must match its
 * receives of unknown size. If those are all in one row, the row's bytes can be inferred. */
static void infer_receive_sizes(struct mpi_aggregation *aggregation)
{
    const struct lg_profile *profile = aggregation->builder->profile;
    LG_CLEANUP(lg_job_status_clear) struct lg_job_status status = lg_compute_job_status(profile);
    if (!status.is_complete)
        return;
    LG_AUTO_FREE struct balance *balances = LG_NEW(struct balance, status.world_size);
    LG_FOR_EACH (traffic, &profile->job.traffic) {
        if (traffic->receiver >= status.world_size || traffic->unsized)
            return;
        balances[traffic->receiver].messages += (int64_t)traffic->messages;
        balances[traffic->receiver].bytes += (int64_t)traffic->bytes;
    }
    LG_FOR_EACH (transfer, &profile->job.transfers) {
        uint32_t rank = profile->threads.items[profile->nodes.items[transfer->node].thread].rank;
        if (transfer->posted && rank < status.world_size)
            subtract_receives(aggregation, transfer, &balances[rank]);
    }
    for (struct balance *balance = balances; balance < balances + status.world_size; balance++) {
        if (!balance->unsized_receives || balance->row >= MULTIPLE_ROWS || balance->bytes < 0 ||
            balance->messages != (int64_t)balance->unsized_receives)
            continue;
        struct call_sum *row = &aggregation->rows.items[balance->row];
        row->received_bytes += (uint64_t)balance->bytes;
        row->transfer.receives += balance->unsized_receives;
        row->transfer.resolved += balance->unsized_receives;
    }
}

static const struct lg_column cost_columns[] = {
    {"calls", "calls", LG_CELL_CALLS},
    {"total_ns", "time", LG_CELL_TIME},
    {"late_ns", "late", LG_CELL_ESTIMATE},
    {"sent_bytes", "sent", LG_CELL_BYTES},
    {"received_bytes", "received", LG_CELL_BYTES},
    {"sent_messages", nullptr, LG_CELL_COUNT},
    {"received_messages", nullptr, LG_CELL_COUNT},
    {"unknown_size_messages", "unsized", LG_CELL_COUNT},
    {"mean_bytes", "avg size", LG_CELL_BYTES},
    {"bytes_per_second", nullptr, LG_CELL_REAL},
    {nullptr, "MB/s", LG_CELL_REAL},
    {"exact", nullptr, LG_CELL_BOOL},
    {"time_exact", nullptr, LG_CELL_BOOL},
    {"late_exact", nullptr, LG_CELL_BOOL},
    {"function", "function", LG_CELL_STRING},
};

static const struct lg_column location_columns[] = {
    {"caller", "caller", LG_CELL_STRING},
    {"site", "site", LG_CELL_STRING},
};

/* Returns "solve (solver.c:120)", or "solve+0x3c" without line information. */
static const char *format_site(const struct lg_view_builder *builder, uint32_t id)
{
    if (id == LG_NONE)
        return "";
    const struct lg_site *site = &builder->profile->sites.items[id];
    uint64_t offset = site->address - builder->profile->functions.items[site->function].address;
    LG_AUTO_FREE char *string =
        site->line ? lg_format_string("%s (%s:%" PRIu32 ")", builder->labels[site->function],
                                      lg_get_base_name(site->file), site->line)
                   : lg_format_string("%s+%#" PRIx64, builder->labels[site->function], offset);
    return lg_table_intern(builder->table, string);
}

static void add_row(const struct mpi_aggregation *aggregation, const struct call_sum *row)
{
    const struct lg_view_builder *builder = aggregation->builder;
    uint64_t bytes = row->sent_bytes + row->received_bytes;
    uint64_t messages = row->transfer.sends + row->transfer.receives;
    double rate = bytes ? (double)bytes * LG_NS_PER_S / (double)row->total_ns : NAN;
    union lg_cell *cell = lg_table_add_row(builder->table, (struct lg_row){.flags = row->flags});
    if (aggregation->grouping >= BY_RANK)
        cell++->number = row->key.rank;
    cell++->number = row->calls;
    cell++->number = row->total_ns;
    cell++->number = LG_MIN(row->transfer.late_ns, row->total_ns);
    cell++->number = row->sent_bytes;
    cell++->number = row->received_bytes;
    cell++->number = row->transfer.sends;
    cell++->number = row->transfer.receives;
    cell++->number = row->transfer.unsized + count_unsized_receives(&row->transfer);
    cell++->number = messages ? (bytes + messages / 2) / messages : 0;
    cell++->real = rate;
    cell++->real = rate / 1e6;
    cell++->number = lg_is_count_exact(row->flags);
    cell++->number = lg_is_time_exact(row->flags);
    cell++->number = aggregation->is_late_exact && lg_is_time_exact(row->flags);
    cell++->string = row->name;
    if (aggregation->grouping >= BY_CALLER)
        cell++->string =
            row->key.caller == LG_NONE ? LG_ROOT_NAME : builder->labels[row->key.caller];
    if (aggregation->grouping == BY_SITE)
        cell->string = format_site(builder, row->key.site);
}

static int compare_rows(const void *left, const void *right)
{
    const struct call_sum *a = left, *b = right;
    return a->key.rank != b->key.rank ? LG_COMPARE(a->key.rank, b->key.rank)
                                      : LG_COMPARE(b->total_ns, a->total_ns);
}

static void add_rows(struct mpi_aggregation *aggregation)
{
    struct lg_view_builder *builder = aggregation->builder;
    if (aggregation->grouping >= BY_RANK)
        LG_PUSH(&builder->table->columns, (struct lg_column){"rank", "rank", LG_CELL_ID});
    lg_builder_add_columns(builder, cost_columns, LG_ARRAY_SIZE(cost_columns));
    lg_builder_add_columns(builder, location_columns,
                           aggregation->grouping - LG_MIN(aggregation->grouping, BY_RANK));
    aggregation->is_late_exact = lg_set_late_column_accuracy(builder);
    LG_SORT(&aggregation->rows, compare_rows);
    uint64_t unsized = 0;
    LG_FOR_EACH (row, &aggregation->rows) {
        unsized += row->transfer.unsized + count_unsized_receives(&row->transfer);
        struct lg_function named = {.name = row->name, .symbol = row->name};
        bool is_selected = !builder->options->function_count;
        for (uint32_t i = 0; i < builder->options->function_count; i++)
            is_selected |= lg_function_matches(&named, builder->options->functions[i]);
        if (row->calls && is_selected && lg_builder_filter_by_time(builder, row->total_ns))
            add_row(aggregation, row);
    }
    if (unsized)
        LG_PUSH(&builder->table->losses,
                (struct lg_loss){"unknown_size_messages",
                                 "their bytes are in no sum; the traffic view has what their "
                                 "senders knew",
                                 unsized});
}

struct lg_error *lg_build_mpi_view(struct lg_view_builder *builder)
{
    static const char *const groupings[] = {"function", "rank", "caller", "site"};
    const char *group = builder->options->group ? builder->options->group : "rank";
    struct mpi_aggregation aggregation = {
        .builder = builder,
        .sent_metric =
            lg_profile_find_metric(builder->profile, lg_measures[LG_SENT_BYTES].self_name),
        .received_metric =
            lg_profile_find_metric(builder->profile, lg_measures[LG_RECEIVED_BYTES].self_name),
    };
    while (strcmp(group, groupings[aggregation.grouping]) != 0)
        if (++aggregation.grouping == LG_ARRAY_SIZE(groupings))
            return lg_error_set_hint(
                lg_error_create_usage("the mpi view cannot group by '%s'", group),
                "choose rank, function, caller or site");
    lg_note_if_no_ranks(builder);
    aggregation.rows.items =
        lg_vector_reserve(nullptr, &aggregation.rows.capacity, 1, sizeof(struct call_sum));
    add_nodes(&aggregation);
    infer_receive_sizes(&aggregation);
    add_rows(&aggregation);
    free(aggregation.rows.items);
    free(aggregation.node_rows);
    lg_hash_index_clear(&aggregation.index);
    return nullptr;
}
