/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads an untrusted profile file. */
#include "store.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "builder.h"
#include "database.h"

static constexpr int MAX_TEXT_BYTES = 16 << 20;
static constexpr int BUSY_TIMEOUT_MS = 5000;

struct reader {
    const char *path;
    sqlite3 *database;
    struct builder builder;
    uint32_t row_counts[TABLE_COUNT]; /* rows read so far; a valid reference is below this */
    /* The table that is being read. */
    enum table_id table;
    struct column columns[MAX_COLUMNS];
    struct lg_error *row_error;
};

static struct lg_error *create_not_a_profile_error(const char *path)
{
    return lg_error_set_hint(lg_error_create("%s is not a livegrind profile", path),
                             "pass a .lgdb file, as written by livegrind record -o NAME.lgdb");
}

static struct lg_error *create_damaged_error(const char *path, const char *reason)
{
    return lg_error_set_hint(
        lg_error_create("%s is damaged or truncated: %s", path, reason),
        "copy it again, with its -wal file if it has one, or record a new profile");
}

static struct lg_error *check_result(const struct reader *reader, int result)
{
    if (result == SQLITE_OK || result == SQLITE_ROW || result == SQLITE_DONE)
        return nullptr;
    if (result == SQLITE_NOTADB)
        return create_not_a_profile_error(reader->path);
    const char *cause = sqlite3_errmsg(reader->database);
    if (result == SQLITE_CORRUPT || result == SQLITE_ERROR || result == SQLITE_TOOBIG)
        return create_damaged_error(reader->path, cause);
    return lg_error_set_hint(
        lg_error_create("cannot read %s: %s", reader->path, cause),
        "copy it, with its -wal file if it has one, to a directory of your own");
}

static struct lg_error *prepare_statement(const struct reader *reader, const char *sql,
                                          sqlite3_stmt **statement)
{
    return check_result(reader, sqlite3_prepare_v2(reader->database, sql, -1, statement, nullptr));
}

static struct lg_error *query_integer(const struct reader *reader, const char *sql, int64_t *number)
{
    AUTO_STATEMENT statement = nullptr;
    LG_TRY(prepare_statement(reader, sql, &statement));
    LG_TRY(check_result(reader, sqlite3_step(statement)));
    *number = sqlite3_column_int64(statement, 0);
    return nullptr;
}

static bool read_field(const struct reader *reader, const struct column *column,
                       sqlite3_value *value, void *field)
{
    int type = sqlite3_value_type(value);
    if (column->type == COLUMN_TEXT) {
        *(const char **)field = (const char *)sqlite3_value_text(value);
        return type == SQLITE_TEXT || (type == SQLITE_NULL && column->optional);
    }
    if (type == SQLITE_NULL && column->type == COLUMN_ID_OR_NULL) {
        *(uint32_t *)field = LG_NONE;
        return true;
    }
    if (type == SQLITE_NULL)
        return column->optional && column->type != COLUMN_ID;
    if (column->type == COLUMN_REAL) {
        *(double *)field = sqlite3_value_double(value);
        return type == SQLITE_FLOAT || type == SQLITE_INTEGER;
    }
    if (type != SQLITE_INTEGER)
        return false;
    uint64_t number = (uint64_t)sqlite3_value_int64(value);
    if (column->type == COLUMN_U64 || column->type == COLUMN_ADDRESS) {
        *(uint64_t *)field = number;
        return number <= INT64_MAX || column->type == COLUMN_ADDRESS;
    }
    if (column->type == COLUMN_BOOL) {
        *(bool *)field = number;
        return number <= 1;
    }
    *(uint32_t *)field = (uint32_t)number;
    return column->type == COLUMN_U32 ? number <= UINT32_MAX
                                      : number < reader->row_counts[column->target];
}

static struct lg_error *create_row_error(const struct reader *reader, enum table_id table,
                                         int64_t id, const char *problem, const char *column)
{
    LG_AUTO_FREE char *reason = lg_format_string("row %lld of %s %s%s", (long long)id,
                                                 lg_schema[table].name, problem, column);
    return create_damaged_error(reader->path, reason);
}

static struct lg_error *read_row(struct reader *reader, sqlite3_value **values, size_t count)
{
    enum table_id table = reader->table;
    const struct column *columns = reader->columns;
    int64_t id = sqlite3_value_int64(values[0]);
    if (id < reader->row_counts[table] || id >= LG_NONE ||
        (id > reader->row_counts[table] && !lg_schema[table].sparse))
        return create_row_error(reader, table, id, "is out of sequence", "");
    union record record;
    memset(&record, 0, table == TABLE_NODES ? sizeof(struct lg_node) : sizeof(record));
    for (size_t i = 0; i < count; i++)
        if (!read_field(reader, &columns[i], values[i + 1], (char *)&record + columns[i].offset))
            return create_row_error(reader, table, id, "has a bad ", columns[i].name);
    const char *problem = lg_builder_add_record(&reader->builder, table, (uint32_t)id, &record);
    if (problem)
        return create_row_error(reader, table, id, problem, "");
    reader->row_counts[table] = (uint32_t)id + 1;
    return nullptr;
}

/* Receives each row as the arguments of an SQL aggregate function, which is much faster than
 * sqlite3_step and one call per column. */
static void handle_row(sqlite3_context *context, int count, sqlite3_value **values)
{
    struct reader *reader = sqlite3_user_data(context);
    reader->row_error = read_row(reader, values, (size_t)count - 1);
    if (reader->row_error)
        sqlite3_result_error_code(context, SQLITE_ERROR);
}

/* If `column` is NULL, tests whether the table exists. */
static bool has_column(const struct reader *reader, enum table_id table, const char *column)
{
    return sqlite3_table_column_metadata(reader->database, nullptr, lg_schema[table].name, column,
                                         nullptr, nullptr, nullptr, nullptr, nullptr) == SQLITE_OK;
}

static struct lg_error *read_table(struct reader *reader, enum table_id table)
{
    if (lg_schema[table].optional && !has_column(reader, table, nullptr))
        return nullptr;
    reader->table = table;
    struct column *columns = reader->columns;
    size_t count = lg_schema_get_columns(reader->builder.profile, table, columns);
    sqlite3_str *builder = sqlite3_str_new(nullptr);
    sqlite3_str_appendall(builder, "SELECT read_row(id");
    for (size_t i = 0; i < count; i++) {
        bool is_absent = columns[i].optional && !has_column(reader, table, columns[i].name);
        sqlite3_str_appendf(builder, ", %s", is_absent ? "NULL" : columns[i].name);
    }
    sqlite3_str_appendf(builder, ") FROM %s NOT INDEXED", lg_schema[table].name);
    AUTO_SQL sql = sqlite3_str_finish(builder);
    int result = lg_database_execute(reader->database, sql);
    return reader->row_error ? LG_MOVE(reader->row_error) : check_result(reader, result);
}

static struct lg_error *read_tables(struct reader *reader)
{
    const struct builder *builder = &reader->builder;
    LG_TRY(check_result(reader, sqlite3_create_function(reader->database, "read_row", -1,
                                                        SQLITE_UTF8 | SQLITE_DIRECTONLY, reader,
                                                        nullptr, handle_row, sqlite3_result_null)));
    for (enum table_id table = 0; table < TABLE_COUNT; table++) {
        if (table == TABLE_NODES && builder->merge)
            lg_merge_begin_run(builder->merge, builder->profile);
        LG_TRY(read_table(reader, table));
        if (table == TABLE_NODES && builder->profile->threads.count != builder->threads.count)
            return create_damaged_error(reader->path, "a thread has no root");
    }
    LG_FOR_EACH (block, &builder->profile->block_profile.blocks)
        if (!block->instruction_count)
            return create_damaged_error(reader->path, "a block has no instructions");
    return reader->row_counts[TABLE_RUN]
               ? nullptr
               : create_damaged_error(reader->path, "it has no run record");
}

/* Disables views and virtual tables, with which a crafted file could make a query run forever. */
static struct lg_error *restrict_connection(const struct reader *reader)
{
    sqlite3 *database = reader->database;
    sqlite3_db_config(database, SQLITE_DBCONFIG_DEFENSIVE, 1, nullptr);
    sqlite3_db_config(database, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, nullptr);
    sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, nullptr);
    sqlite3_drop_modules(database, nullptr);
    sqlite3_limit(database, SQLITE_LIMIT_LENGTH, MAX_TEXT_BYTES);
    sqlite3_busy_timeout(database, BUSY_TIMEOUT_MS);
    /* Each page is read once, so a larger cache would only cost page faults. */
    return check_result(
        reader,
        lg_database_execute(database, "PRAGMA cell_size_check = ON; PRAGMA cache_size = 8; BEGIN"));
}

/* `final_size` is the size of the file in bytes, or 0 if it may still be written. */
static struct lg_error *check_header(const struct reader *reader, off_t final_size)
{
    int64_t application = 0, version = 0, page_size = 0;
    LG_TRY(query_integer(reader, "PRAGMA application_id", &application));
    LG_TRY(query_integer(reader, "PRAGMA user_version", &version));
    LG_TRY(query_integer(reader, "PRAGMA page_size", &page_size));
    if (application != APPLICATION_ID || version < 1)
        return create_not_a_profile_error(reader->path);
    if (version > SCHEMA_VERSION)
        return lg_error_set_hint(
            lg_error_create("%s was written by a newer livegrind: it has schema version %lld, "
                            "and this one reads up to %d",
                            reader->path, (long long)version, SCHEMA_VERSION),
            "upgrade livegrind");
    /* SQLite detects missing pages, but pads a partial one with zeros. */
    if (final_size % LG_MAX(page_size, 1))
        return create_damaged_error(reader->path, "its size is not a multiple of the page size");
    return nullptr;
}

static bool has_sidecar_file(const char *real_path, const char *suffix)
{
    LG_AUTO_FREE char *sidecar_path = lg_format_string("%s%s", real_path, suffix);
    return access(sidecar_path, F_OK) == 0;
}

static struct lg_error *read_file(struct reader *reader)
{
    struct stat status;
    if (stat(reader->path, &status) == 0 && !S_ISREG(status.st_mode))
        return create_not_a_profile_error(reader->path);
    LG_AUTO_FREE char *real_path = realpath(reader->path, nullptr);
    if (!real_path || eaccess(real_path, R_OK) != 0 || stat(real_path, &status) != 0)
        return lg_error_set_hint(
            lg_error_create_errno(errno, "cannot read %s", reader->path),
            "pass a .lgdb file that you may read; a profile is private to its owner");
    /* Without a WAL or journal there is no writer. immutable=1 keeps SQLite from creating a WAL,
     * which fails in a read-only directory. */
    bool is_final =
        !has_sidecar_file(real_path, "-wal") && !has_sidecar_file(real_path, "-journal");
    LG_TRY(
        check_result(reader, lg_database_open(real_path, SQLITE_OPEN_READONLY,
                                              is_final ? "immutable=1" : "", &reader->database)));
    LG_TRY(restrict_connection(reader));
    LG_TRY(check_header(reader, is_final ? status.st_size : 0));
    return read_tables(reader);
}

static struct lg_error *load_file(const char *path, struct lg_profile *profile,
                                  struct lg_merge *merge)
{
    struct reader reader = {.path = path, .builder = {.profile = profile, .merge = merge}};
    struct lg_error *error = read_file(&reader);
    sqlite3_close(reader.database);
    free(reader.builder.threads.items);
    free(reader.builder.node_summaries.items);
    return error;
}

struct lg_error *lg_store_load(const char *path, struct lg_profile **profile)
{
    LG_AUTO(lg_profile) loaded = lg_profile_create();
    LG_TRY(load_file(path, loaded, nullptr));
    *profile = LG_MOVE(loaded);
    return nullptr;
}

struct lg_error *lg_store_merge(const char *path, struct lg_merge *merge)
{
    LG_AUTO(lg_profile) metadata = lg_profile_create();
    LG_TRY(load_file(path, metadata, merge));
    lg_merge_end_run(merge, metadata);
    return lg_merge_add_block_profile(merge, metadata);
}
