/* SPDX-License-Identifier: BSD-2-Clause */
/* The schema as data. It drives the CREATE statements, the writer and the reader.
 *
 * To store more, add a column or a table and mark it `optional`, so that older files still load.
 * Older releases ignore it. Increment SCHEMA_VERSION only if they would misread the file. */
#pragma once

#include "profile.h"

constexpr int APPLICATION_ID = 0x4c474442; /* "LGDB" */
constexpr int SCHEMA_VERSION = 1;
constexpr size_t MAX_COLUMNS = 16 + LG_MAX_METRICS;

/* A table refers only to itself and to those before it. */
enum table_id {
    TABLE_RUN,
    TABLE_OBJECTS,
    TABLE_FUNCTIONS,
    TABLE_SITES,
    TABLE_THREADS,
    TABLE_MEASURES,
    TABLE_NODES,
    TABLE_STATS,
    TABLE_BUCKETS,
    TABLE_SLOW_CALLS,
    TABLE_TRACE,
    TABLE_LOSSES,
    TABLE_RANKS,
    TABLE_TRANSFERS,
    TABLE_TRAFFIC,
    TABLE_REGIONS,
    TABLE_BLOCKS,
    TABLE_INSTRUCTIONS,
    TABLE_JUMPS,
    TABLE_PATHS,
    TABLE_VALUES,
    TABLE_VISITS,
    TABLE_COUNT,
};

enum column_type {
    COLUMN_BOOL,
    COLUMN_U32,
    COLUMN_U64,     /* saturates at INT64_MAX */
    COLUMN_ADDRESS, /* all 64 bits, as a signed integer */
    COLUMN_REAL,
    COLUMN_TEXT,
    COLUMN_ID,         /* of a row in `target` */
    COLUMN_ID_OR_NULL, /* NULL is LG_NONE */
};

struct column {
    const char *name;
    size_t offset; /* in union record */
    enum column_type type;
    enum table_id target;
    bool optional; /* if absent from a file, reads as 0, "" or LG_NONE */
};

struct stats_record {
    uint32_t function;
    uint64_t calls, sum_ns, min_ns, max_ns;
    double sum_of_squares;
};

struct bucket_record {
    uint32_t function;
    uint64_t floor_ns, calls;
};

struct slow_call_record {
    uint32_t function;
    struct lg_slow_call call;
};

struct node_record {
    struct lg_node node; /* without its costs */
    uint64_t costs[LG_MAX_METRICS];
};

/* One row of any table. */
union record {
    struct lg_run run;
    struct lg_object object;
    struct lg_function function;
    struct lg_site site;
    struct lg_thread thread;
    struct lg_measure measure;
    struct node_record node_with_costs;
    struct stats_record stats;
    struct bucket_record bucket;
    struct slow_call_record slow_call;
    struct lg_traced_call traced_call;
    struct lg_loss loss;
    struct lg_rank rank;
    struct lg_transfer transfer;
    struct lg_traffic traffic;
    struct lg_region region;
    struct lg_block block;
    struct lg_instruction instruction;
    struct lg_jump jump;
    struct lg_path path;
    struct lg_value value;
    struct lg_block_execution visit;
};

struct table {
    const char *name;
    const struct column *columns; /* after `id`; ends with a NULL name */
    bool has_costs;               /* one more column for each of the profile's metrics */
    bool sparse;                  /* ids may be missing */
    bool optional;
};

extern const struct table lg_schema[TABLE_COUNT];

/* Fills `columns` with those of `table`, including the cost columns of `profile`, and returns
 * their count. */
size_t lg_schema_get_columns(const struct lg_profile *profile, enum table_id table,
                             struct column columns[MAX_COLUMNS]);
/* Returns the SQL that initializes an empty file. The caller frees it with sqlite3_free. */
char *lg_schema_create_sql(const struct lg_profile *profile);
