/* SPDX-License-Identifier: BSD-2-Clause */
#include "writer.h"

#include <stdlib.h>
#include <string.h>

/* The rows of a table. `items` is set if they are the elements of a vector in the profile. */
struct rows {
    const void *items;
    size_t size;
    uint32_t count;
};

#define ROWS(vector) {(vector).items, sizeof(*(vector).items), (vector).count}

static struct rows get_rows(const struct lg_profile *profile, enum table_id table)
{
    const struct rows rows[TABLE_COUNT] = {
        [TABLE_RUN] = {&profile->run, sizeof(profile->run), 1},
        [TABLE_OBJECTS] = ROWS(profile->objects),
        [TABLE_FUNCTIONS] = ROWS(profile->functions),
        [TABLE_SITES] = ROWS(profile->sites),
        [TABLE_THREADS] = ROWS(profile->threads),
        [TABLE_MEASURES] = ROWS(profile->measures),
        [TABLE_NODES] = {.count = profile->nodes.count},
        [TABLE_STATS] = {.count = profile->stats.count},
        [TABLE_BUCKETS] = {.count = profile->stats.count * LG_BUCKET_COUNT},
        [TABLE_SLOW_CALLS] = {.count = profile->stats.count * LG_MAX_SLOW_CALLS},
        [TABLE_TRACE] = ROWS(profile->trace),
        [TABLE_LOSSES] = ROWS(profile->losses),
        [TABLE_RANKS] = ROWS(profile->job.ranks),
        [TABLE_TRANSFERS] = ROWS(profile->job.transfers),
        [TABLE_TRAFFIC] = ROWS(profile->job.traffic),
        [TABLE_REGIONS] = ROWS(profile->job.regions),
        [TABLE_BLOCKS] = ROWS(profile->block_profile.blocks),
        [TABLE_INSTRUCTIONS] = ROWS(profile->block_profile.instructions),
        [TABLE_JUMPS] = ROWS(profile->block_profile.jumps),
        [TABLE_PATHS] = ROWS(profile->block_profile.paths),
        [TABLE_VALUES] = ROWS(profile->block_profile.values),
        [TABLE_VISITS] = ROWS(profile->block_profile.visits),
    };
    return rows[table];
}

struct writer {
    sqlite3 *database;
    const struct lg_profile *profile;
    const uint32_t *function_by_stats;
    /* The table that is being written. */
    enum table_id table;
    struct rows rows;
    struct column columns[MAX_COLUMNS];
    size_t column_count;
};

/* Returns false if a sparse table has no row `id`. */
static bool get_record(const struct writer *writer, uint32_t id, union record *record)
{
    const struct lg_profile *profile = writer->profile;
    const struct lg_stats *stats = profile->stats.items;
    const struct rows *rows = &writer->rows;
    switch (writer->table) {
    case TABLE_NODES:
        record->node_with_costs.node = profile->nodes.items[id];
        lg_profile_read_costs(profile, id, record->node_with_costs.costs);
        return true;
    case TABLE_STATS:
        record->stats = (struct stats_record){writer->function_by_stats[id],
                                              stats[id].calls,
                                              stats[id].sum_ns,
                                              stats[id].min_ns,
                                              stats[id].max_ns,
                                              stats[id].sum_of_squares};
        return true;
    case TABLE_BUCKETS:
        record->bucket =
            (struct bucket_record){writer->function_by_stats[id / LG_BUCKET_COUNT],
                                   lg_get_bucket_floor_ns(id % LG_BUCKET_COUNT),
                                   stats[id / LG_BUCKET_COUNT].buckets[id % LG_BUCKET_COUNT]};
        return record->bucket.calls;
    case TABLE_SLOW_CALLS:
        record->slow_call = (struct slow_call_record){
            writer->function_by_stats[id / LG_MAX_SLOW_CALLS],
            stats[id / LG_MAX_SLOW_CALLS].slowest[id % LG_MAX_SLOW_CALLS]};
        return record->slow_call.call.duration_ns;
    default:
        memcpy(record, (const char *)rows->items + id * rows->size, rows->size);
        return true;
    }
}

/* A string is represented by its address, which is stable because the profile interns strings. */
static uint64_t get_field_bits(const struct column *column, const union record *record)
{
    const void *field = (const char *)record + column->offset;
    uint64_t bits;
    switch (column->type) {
    case COLUMN_BOOL:
        return *(const bool *)field;
    case COLUMN_U32:
    case COLUMN_ID:
    case COLUMN_ID_OR_NULL:
        return *(const uint32_t *)field;
    case COLUMN_TEXT:
        return (uintptr_t)*(const char *const *)field;
    default:
        memcpy(&bits, field, sizeof(bits));
        return bits;
    }
}

static uint64_t compute_digest(const struct column *columns, size_t count,
                               const union record *record)
{
    uint64_t digest = 1;
    for (size_t i = 0; i < count; i++) {
        digest = (digest ^ get_field_bits(&columns[i], record)) * UINT64_C(0x9e3779b97f4a7c15);
        digest ^= digest >> 29;
    }
    return digest ? digest : 1;
}

static int bind_field(sqlite3_stmt *statement, int position, const struct column *column,
                      const union record *record)
{
    const void *field = (const char *)record + column->offset;
    uint64_t bits = get_field_bits(column, record);
    if (column->type == COLUMN_TEXT)
        return sqlite3_bind_text(statement, position, *(const char *const *)field, -1,
                                 SQLITE_STATIC);
    if (column->type == COLUMN_REAL)
        return sqlite3_bind_double(statement, position, *(const double *)field);
    if (column->type == COLUMN_ID_OR_NULL && bits == LG_NONE)
        return sqlite3_bind_null(statement, position);
    if (column->type == COLUMN_U64)
        bits = LG_MIN(bits, (uint64_t)INT64_MAX);
    return sqlite3_bind_int64(statement, position, (int64_t)bits);
}

/* Inserting many rows with one statement is much faster than one by one. */
static constexpr uint32_t BATCH_ROW_COUNT = 32;

static int prepare_insert(const struct writer *writer, size_t row_count, sqlite3_stmt **statement)
{
    sqlite3_str *builder = sqlite3_str_new(nullptr);
    sqlite3_str_appendf(builder, "REPLACE INTO %s VALUES ", lg_schema[writer->table].name);
    for (size_t row = 0; row < row_count; row++) {
        sqlite3_str_appendall(builder, row ? ",(?" : "(?");
        for (size_t i = 0; i < writer->column_count; i++)
            sqlite3_str_appendall(builder, ",?");
        sqlite3_str_appendall(builder, ")");
    }
    AUTO_SQL sql = sqlite3_str_finish(builder);
    return sqlite3_prepare_v2(writer->database, sql, -1, statement, nullptr);
}

/* Prepares `*statement` if it is NULL. `row_count` must be the same for each use of a statement. */
static int insert_rows(const struct writer *writer, sqlite3_stmt **statement, const uint32_t *ids,
                       size_t row_count)
{
    int result = *statement ? SQLITE_OK : prepare_insert(writer, row_count, statement),
        position = 0;
    for (size_t row = 0; row < row_count && result == SQLITE_OK; row++) {
        union record record;
        get_record(writer, ids[row], &record);
        result = sqlite3_bind_int64(*statement, ++position, ids[row]);
        for (size_t i = 0; i < writer->column_count && result == SQLITE_OK; i++)
            result = bind_field(*statement, ++position, &writer->columns[i], &record);
    }
    if (result != SQLITE_OK)
        return result;
    sqlite3_step(*statement);
    return sqlite3_reset(*statement);
}

static int resize_table(sqlite3 *database, enum table_id table, lg_u64_vector *digests,
                        uint32_t row_count)
{
    while (digests->count < row_count)
        LG_PUSH(digests, 0);
    if (digests->count == row_count)
        return SQLITE_OK;
    digests->count = row_count;
    AUTO_SQL sql =
        sqlite3_mprintf("DELETE FROM %s WHERE id >= %u", lg_schema[table].name, row_count);
    return lg_database_execute(database, sql);
}

static int write_table(struct writer *writer, enum table_id table, lg_u64_vector *digests)
{
    writer->table = table;
    writer->rows = get_rows(writer->profile, table);
    writer->column_count = lg_schema_get_columns(writer->profile, table, writer->columns);
    AUTO_STATEMENT batch_statement = nullptr;
    AUTO_STATEMENT single_statement = nullptr;
    uint32_t changed[BATCH_ROW_COUNT], count = 0;
    int result = resize_table(writer->database, table, digests, writer->rows.count);
    for (uint32_t id = 0; id < digests->count && result == SQLITE_OK; id++) {
        union record record;
        if (!get_record(writer, id, &record))
            continue;
        uint64_t digest = compute_digest(writer->columns, writer->column_count, &record);
        if (digest == digests->items[id])
            continue;
        digests->items[id] = digest;
        changed[count++] = id;
        count %= BATCH_ROW_COUNT;
        if (!count)
            result = insert_rows(writer, &batch_statement, changed, BATCH_ROW_COUNT);
    }
    for (uint32_t i = 0; i < count && result == SQLITE_OK; i++)
        result = insert_rows(writer, &single_statement, &changed[i], 1);
    return result;
}

int lg_write_changed_rows(sqlite3 *database, const struct lg_profile *profile,
                          struct row_digests *written)
{
    LG_AUTO_FREE uint32_t *function_by_stats = LG_NEW(uint32_t, profile->stats.count);
    for (uint32_t function = 0; function < profile->functions.count; function++)
        if (profile->functions.items[function].stats != LG_NONE)
            function_by_stats[profile->functions.items[function].stats] = function;
    struct writer writer = {
        .database = database, .profile = profile, .function_by_stats = function_by_stats};
    int result = SQLITE_OK;
    for (enum table_id table = 0; table < TABLE_COUNT && result == SQLITE_OK; table++)
        result = write_table(&writer, table, &written->digests[table]);
    return result;
}

void lg_row_digests_clear(struct row_digests *written)
{
    for (enum table_id table = 0; table < TABLE_COUNT; table++)
        free(written->digests[table].items);
    *written = (struct row_digests){};
}
