/* SPDX-License-Identifier: BSD-2-Clause */
#include "schema.h"

#include <sqlite3.h>

/* Column names are part of the file format, so they are not derived from the field names. */
#define COLUMN(column_name, field, column_type, ...)                                               \
    {.name = column_name, .offset = offsetof(union record, field), .type = column_type, __VA_ARGS__}

static_assert(sizeof(enum lg_node_kind) == sizeof(uint32_t), "a kind is stored as COLUMN_U32");
static_assert(sizeof(enum lg_unit) == sizeof(uint32_t), "a unit is stored as COLUMN_U32");

static const struct column run_columns[] = {
    COLUMN("command", run.command, COLUMN_TEXT),
    COLUMN("host", run.host, COLUMN_TEXT),
    COLUMN("pid", run.pid, COLUMN_U32),
    COLUMN("runs", run.runs, COLUMN_U32),
    COLUMN("start_unix_ns", run.start_unix_ns, COLUMN_U64),
    COLUMN("duration_ns", run.duration_ns, COLUMN_U64),
    COLUMN("overhead_ns", run.overhead_ns, COLUMN_U64),
    COLUMN("probe_hits", run.probe_hits, COLUMN_U64, .optional = true),
    COLUMN("stepped_hits", run.stepped_hits, COLUMN_U64, .optional = true),
    COLUMN("probe_samples", run.probe_samples, COLUMN_U64, .optional = true),
    COLUMN("sample_hz", run.sample_hz, COLUMN_U32, .optional = true),
    COLUMN("led_by_samples", run.samples_are_primary, COLUMN_BOOL, .optional = true),
    COLUMN("complete", run.complete, COLUMN_BOOL),
    {},
};

static const struct column object_columns[] = {
    COLUMN("path", object.path, COLUMN_TEXT),
    COLUMN("build_id", object.build_id, COLUMN_TEXT),
    {},
};

static const struct column function_columns[] = {
    COLUMN("object", function.object, COLUMN_ID, .target = TABLE_OBJECTS),
    COLUMN("address", function.address, COLUMN_ADDRESS),
    COLUMN("name", function.name, COLUMN_TEXT),
    COLUMN("symbol", function.symbol, COLUMN_TEXT),
    COLUMN("file", function.file, COLUMN_TEXT),
    COLUMN("line", function.line, COLUMN_U32),
    COLUMN("flags", function.flags, COLUMN_U32),
    COLUMN("remark", function.remark, COLUMN_TEXT),
    {},
};

static const struct column site_columns[] = {
    COLUMN("function", site.function, COLUMN_ID, .target = TABLE_FUNCTIONS),
    COLUMN("address", site.address, COLUMN_ADDRESS),
    COLUMN("file", site.file, COLUMN_TEXT),
    COLUMN("line", site.line, COLUMN_U32),
    {},
};

static const struct column thread_columns[] = {
    COLUMN("pid", thread.pid, COLUMN_U32),
    COLUMN("tid", thread.tid, COLUMN_U32),
    COLUMN("process_name", thread.process_name, COLUMN_TEXT),
    COLUMN("name", thread.name, COLUMN_TEXT),
    COLUMN("is_rank", thread.is_rank, COLUMN_BOOL, .optional = true),
    COLUMN("rank", thread.rank, COLUMN_U32, .optional = true),
    {},
};

static const struct column measure_columns[] = {
    COLUMN("name", measure.name, COLUMN_TEXT),
    COLUMN("self_name", measure.self_name, COLUMN_TEXT),
    COLUMN("heading", measure.heading, COLUMN_TEXT),
    COLUMN("summary", measure.summary, COLUMN_TEXT),
    COLUMN("unit", measure.unit, COLUMN_U32),
    {},
};

static const struct column node_columns[] = {
    COLUMN("parent", node_with_costs.node.parent, COLUMN_ID_OR_NULL, .target = TABLE_NODES),
    COLUMN("thread", node_with_costs.node.thread, COLUMN_ID, .target = TABLE_THREADS),
    COLUMN("function", node_with_costs.node.function, COLUMN_ID_OR_NULL, .target = TABLE_FUNCTIONS),
    COLUMN("site", node_with_costs.node.site, COLUMN_ID_OR_NULL, .target = TABLE_SITES),
    COLUMN("kind", node_with_costs.node.kind, COLUMN_U32),
    {},
};

static const struct column stats_columns[] = {
    COLUMN("function", stats.function, COLUMN_ID, .target = TABLE_FUNCTIONS),
    COLUMN("calls", stats.calls, COLUMN_U64),
    COLUMN("sum_ns", stats.sum_ns, COLUMN_U64),
    COLUMN("sum_of_squares", stats.sum_of_squares, COLUMN_REAL),
    COLUMN("min_ns", stats.min_ns, COLUMN_U64),
    COLUMN("max_ns", stats.max_ns, COLUMN_U64),
    {},
};

static const struct column bucket_columns[] = {
    COLUMN("function", bucket.function, COLUMN_ID, .target = TABLE_FUNCTIONS),
    COLUMN("floor_ns", bucket.floor_ns, COLUMN_U64),
    COLUMN("calls", bucket.calls, COLUMN_U64),
    {},
};

static const struct column slow_call_columns[] = {
    COLUMN("function", slow_call.function, COLUMN_ID, .target = TABLE_FUNCTIONS),
    COLUMN("node", slow_call.call.node, COLUMN_ID_OR_NULL, .target = TABLE_NODES),
    COLUMN("start_ns", slow_call.call.start_ns, COLUMN_U64),
    COLUMN("duration_ns", slow_call.call.duration_ns, COLUMN_U64),
    {},
};

static const struct column trace_columns[] = {
    COLUMN("function", traced_call.function, COLUMN_ID, .target = TABLE_FUNCTIONS),
    COLUMN("thread", traced_call.thread, COLUMN_ID, .target = TABLE_THREADS),
    COLUMN("stack", traced_call.stack, COLUMN_U32),
    COLUMN("depth", traced_call.depth, COLUMN_U32),
    COLUMN("start_ns", traced_call.start_ns, COLUMN_U64),
    COLUMN("duration_ns", traced_call.duration_ns, COLUMN_U64),
    COLUMN("open", traced_call.open, COLUMN_BOOL),
    {},
};

static const struct column loss_columns[] = {
    COLUMN("name", loss.name, COLUMN_TEXT),
    COLUMN("count", loss.count, COLUMN_U64),
    COLUMN("explanation", loss.explanation, COLUMN_TEXT),
    {},
};

static const struct column rank_columns[] = {
    COLUMN("rank", rank.rank, COLUMN_U32),
    COLUMN("world_size", rank.world_size, COLUMN_U32),
    COLUMN("pid", rank.pid, COLUMN_U32),
    COLUMN("host", rank.host, COLUMN_TEXT),
    COLUMN("duration_ns", rank.duration_ns, COLUMN_U64),
    COLUMN("end_unix_ns", rank.end_unix_ns, COLUMN_U64),
    {},
};

static const struct column transfer_columns[] = {
    COLUMN("node", transfer.node, COLUMN_ID, .target = TABLE_NODES),
    COLUMN("sends", transfer.sends, COLUMN_U64),
    COLUMN("receives", transfer.receives, COLUMN_U64),
    COLUMN("unsized", transfer.unsized, COLUMN_U64),
    COLUMN("posted", transfer.posted, COLUMN_U64),
    COLUMN("settled", transfer.resolved, COLUMN_U64),
    COLUMN("late_ns", transfer.late_ns, COLUMN_U64),
    {},
};

static const struct column traffic_columns[] = {
    COLUMN("sender", traffic.sender, COLUMN_U32),
    COLUMN("receiver", traffic.receiver, COLUMN_U32),
    COLUMN("messages", traffic.messages, COLUMN_U64),
    COLUMN("bytes", traffic.bytes, COLUMN_U64),
    COLUMN("unsized", traffic.unsized, COLUMN_U64),
    {},
};

static const struct column region_columns[] = {
    COLUMN("name", region.name, COLUMN_TEXT),
    COLUMN("thread", region.thread, COLUMN_ID, .target = TABLE_THREADS),
    COLUMN("calls", region.calls, COLUMN_U64),
    COLUMN("total_ns", region.total_ns, COLUMN_U64),
    COLUMN("flags", region.flags, COLUMN_U32, .optional = true),
    {},
};

static const struct column block_columns[] = {
    COLUMN("function", block.function, COLUMN_ID, .target = TABLE_FUNCTIONS),
    COLUMN("address", block.address, COLUMN_ADDRESS),
    COLUMN("size", block.size, COLUMN_U32),
    COLUMN("count", block.count, COLUMN_U64),
    COLUMN("inexact", block.inexact, COLUMN_BOOL),
    COLUMN("symbol", block.symbol, COLUMN_TEXT),
    COLUMN("symbol_offset", block.symbol_offset, COLUMN_U32),
    COLUMN("symbol_is_local", block.symbol_is_local, COLUMN_BOOL),
    {},
};

static const struct column instruction_columns[] = {
    COLUMN("block", instruction.block, COLUMN_ID, .target = TABLE_BLOCKS),
    COLUMN("address", instruction.address, COLUMN_ADDRESS),
    COLUMN("size", instruction.size, COLUMN_U32),
    COLUMN("text", instruction.text, COLUMN_TEXT),
    COLUMN("file", instruction.file, COLUMN_TEXT),
    COLUMN("line", instruction.line, COLUMN_U32),
    COLUMN("target", instruction.target, COLUMN_ADDRESS),
    COLUMN("calls", instruction.calls, COLUMN_BOOL),
    COLUMN("returns", instruction.returns, COLUMN_BOOL),
    {},
};

static const struct column jump_columns[] = {
    COLUMN("from_block", jump.from, COLUMN_ID, .target = TABLE_BLOCKS),
    COLUMN("to_block", jump.to, COLUMN_ID_OR_NULL, .target = TABLE_BLOCKS),
    COLUMN("kind", jump.kind, COLUMN_U32),
    COLUMN("count", jump.count, COLUMN_U64),
    COLUMN("inexact", jump.inexact, COLUMN_BOOL),
    {},
};

static const struct column path_columns[] = {
    COLUMN("function", path.function, COLUMN_ID, .target = TABLE_FUNCTIONS),
    COLUMN("number", path.number, COLUMN_U64),
    COLUMN("is_numbered", path.is_numbered, COLUMN_BOOL),
    COLUMN("blocks", path.blocks, COLUMN_TEXT),
    COLUMN("count", path.count, COLUMN_U64),
    {},
};

static const struct column value_columns[] = {
    COLUMN("function", value.function, COLUMN_ID, .target = TABLE_FUNCTIONS),
    COLUMN("source", value.source, COLUMN_TEXT),
    COLUMN("site", value.site, COLUMN_ADDRESS),
    COLUMN("kind", value.kind, COLUMN_U32),
    COLUMN("value", value.value, COLUMN_ADDRESS),
    COLUMN("is_signed", value.is_signed, COLUMN_BOOL),
    COLUMN("target", value.target, COLUMN_ID_OR_NULL, .target = TABLE_FUNCTIONS),
    COLUMN("count", value.count, COLUMN_U64),
    {},
};

static const struct column visit_columns[] = {
    COLUMN("block", visit.block, COLUMN_ID, .target = TABLE_BLOCKS),
    COLUMN("tid", visit.tid, COLUMN_U32),
    COLUMN("time_ns", visit.time_ns, COLUMN_U64),
    {},
};

const struct table lg_schema[TABLE_COUNT] = {
    [TABLE_RUN] = {.name = "run", .columns = run_columns},
    [TABLE_OBJECTS] = {.name = "objects", .columns = object_columns},
    [TABLE_FUNCTIONS] = {.name = "functions", .columns = function_columns},
    [TABLE_SITES] = {.name = "sites", .columns = site_columns},
    [TABLE_THREADS] = {.name = "threads", .columns = thread_columns},
    [TABLE_MEASURES] = {.name = "measures", .columns = measure_columns, .optional = true},
    [TABLE_NODES] = {.name = "nodes", .columns = node_columns, .has_costs = true},
    [TABLE_STATS] = {.name = "stats", .columns = stats_columns},
    [TABLE_BUCKETS] = {.name = "buckets", .columns = bucket_columns, .sparse = true},
    [TABLE_SLOW_CALLS] = {.name = "slow_calls", .columns = slow_call_columns, .sparse = true},
    [TABLE_TRACE] = {.name = "trace", .columns = trace_columns},
    [TABLE_LOSSES] = {.name = "losses", .columns = loss_columns},
    [TABLE_RANKS] = {.name = "ranks", .columns = rank_columns, .optional = true},
    [TABLE_TRANSFERS] = {.name = "transfers", .columns = transfer_columns, .optional = true},
    [TABLE_TRAFFIC] = {.name = "traffic", .columns = traffic_columns, .optional = true},
    [TABLE_REGIONS] = {.name = "regions", .columns = region_columns, .optional = true},
    [TABLE_BLOCKS] = {.name = "blocks", .columns = block_columns, .optional = true},
    [TABLE_INSTRUCTIONS] = {.name = "instructions",
                            .columns = instruction_columns,
                            .optional = true},
    [TABLE_JUMPS] = {.name = "jumps", .columns = jump_columns, .optional = true},
    [TABLE_PATHS] = {.name = "paths", .columns = path_columns, .optional = true},
    [TABLE_VALUES] = {.name = "value_counts", .columns = value_columns, .optional = true},
    [TABLE_VISITS] = {.name = "visits", .columns = visit_columns, .optional = true},
};

size_t lg_schema_get_columns(const struct lg_profile *profile, enum table_id table,
                             struct column columns[MAX_COLUMNS])
{
    size_t count = 0;
    for (const struct column *column = lg_schema[table].columns; column->name; column++)
        columns[count++] = *column;
    for (size_t metric = 0; lg_schema[table].has_costs && metric < profile->metrics.count; metric++)
        columns[count++] = (struct column){
            .name = profile->metrics.items[metric].name,
            .offset = offsetof(union record, node_with_costs.costs) + metric * sizeof(uint64_t),
            .type = COLUMN_U64,
        };
    return count;
}

static void append_table(sqlite3_str *sql, const struct lg_profile *profile, enum table_id table)
{
    struct column columns[MAX_COLUMNS];
    size_t count = lg_schema_get_columns(profile, table, columns);
    sqlite3_str_appendf(sql, "CREATE TABLE %s (\n  id INTEGER PRIMARY KEY", lg_schema[table].name);
    for (const struct column *column = columns; column < columns + count; column++) {
        const char *type = column->type == COLUMN_TEXT   ? "TEXT"
                           : column->type == COLUMN_REAL ? "REAL"
                                                         : "INTEGER";
        sqlite3_str_appendf(sql, ",\n  %s %s", column->name, type);
        if (column->type == COLUMN_ID || column->type == COLUMN_ID_OR_NULL)
            sqlite3_str_appendf(sql, " REFERENCES %s", lg_schema[column->target].name);
    }
    sqlite3_str_appendall(sql, "\n);\n");
}

static void append_view(sqlite3_str *sql, const struct lg_profile *profile, const char *prefix,
                        const char *suffix)
{
    sqlite3_str_appendall(sql, prefix);
    for (size_t metric = 0; metric < profile->metrics.count; metric++)
        sqlite3_str_appendf(sql, ",\n  sum(n.%s) AS %s", profile->metrics.items[metric].name,
                            profile->metrics.items[metric].name);
    sqlite3_str_appendall(sql, suffix);
}

char *lg_schema_create_sql(const struct lg_profile *profile)
{
    sqlite3_str *sql = sqlite3_str_new(nullptr);
    sqlite3_str_appendf(sql, "PRAGMA application_id = %d; PRAGMA user_version = %d;\n",
                        APPLICATION_ID, SCHEMA_VERSION);
    for (enum table_id table = 0; table < TABLE_COUNT; table++)
        append_table(sql, profile, table);
    append_view(sql, profile,
                "CREATE VIEW flat AS SELECT f.id, f.name AS function, o.path AS object",
                "\nFROM nodes n JOIN functions f ON f.id = n.function"
                "\nJOIN objects o ON o.id = f.object GROUP BY f.id;\n");
    append_view(sql, profile,
                "CREATE VIEW edges AS SELECT coalesce(a.name, '[root]') AS caller,"
                " b.name AS callee",
                "\nFROM nodes n JOIN nodes p ON p.id = n.parent"
                "\nJOIN functions b ON b.id = n.function LEFT JOIN sites s ON s.id = n.site"
                "\nLEFT JOIN functions a ON a.id = coalesce(p.function, s.function)"
                "\nWHERE n.kind NOT IN (3, 6) GROUP BY a.id, b.id;\n");
    return sqlite3_str_finish(sql);
}
