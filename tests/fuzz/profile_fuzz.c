/* SPDX-License-Identifier: BSD-2-Clause */
/* Fuzzes the profile reader and all code that consumes its result. The input is a list of mutations
 * to the cells of the profile at FUZZ_PROFILE, because mutating the file's bytes would test only
 * SQLite. */
#include <string.h>

#include "export.h"
#include "fuzz.h"
#include "report.h"
#include "store.h"
#include "store/database.h"

struct mutation {
    uint8_t column, row, kind, value;
};

struct cell_name {
    char *table, *column;
};

static LG_VECTOR(struct cell_name) columns;
static sqlite3 *original;
static char *path;

static int add_column(void *unused, int count, char **values, char **headings)
{
    (void)unused, (void)count, (void)headings;
    LG_PUSH(&columns, (struct cell_name){lg_copy_string(values[0]), lg_copy_string(values[1])});
    return 0;
}

static void open_original(void)
{
    const char *name = getenv("FUZZ_PROFILE");
    REQUIRE(name && sqlite3_open_v2(name, &original, SQLITE_OPEN_READONLY, nullptr) == SQLITE_OK);
    sqlite3_exec(original,
                 "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c",
                 add_column, nullptr, nullptr);
    REQUIRE(columns.count);
    path = lg_format_string("%s.changed", name);
}

static void apply_mutation(sqlite3 *database, struct mutation mutation)
{
    /* SQL expressions, as the prefix and suffix of a number from 0 to 255. */
    static const char *const values[][2] = {
        {"", " % 16"},
        {"", ""},
        {"1 << (", " % 64)"},
        {"(1 << (", " % 63)) - 1"},
        {"NULL + ", ""},
        {"9223372036854775807 - ", ""},
        {"1e308 * -", ""},
        {"char(", ")"},
        {"printf('%.*c', 9 * ", ", '<')"},
    };
    const struct cell_name *cell = &columns.items[mutation.column % columns.count];
    const char *const *value = values[mutation.kind % LG_ARRAY_SIZE(values)];
    const uint8_t first_delete_kind = 250, first_all_rows_value = 240;
    LG_AUTO_FREE char *action =
        mutation.kind >= first_delete_kind
            ? lg_format_string("DELETE FROM %s", cell->table)
            : lg_format_string("UPDATE %s SET %s = %s%u%s", cell->table, cell->column, value[0],
                               mutation.value, value[1]);
    LG_AUTO_FREE char *sql =
        lg_format_string("%s WHERE %d OR id = %u %% (SELECT max(id) + 1 FROM %s)", action,
                         mutation.row >= first_all_rows_value, mutation.row, cell->table);
    lg_database_execute(database, sql);
}

static void write_mutated_profile(const uint8_t *data, size_t size)
{
    AUTO_DATABASE copy = nullptr;
    sqlite3_int64 length = 0;
    uint8_t *bytes = sqlite3_serialize(original, "main", &length, 0);
    sqlite3_open(":memory:", &copy);
    sqlite3_deserialize(copy, "main", bytes, length, length,
                        SQLITE_DESERIALIZE_FREEONCLOSE | SQLITE_DESERIALIZE_RESIZEABLE);
    for (; size >= sizeof(struct mutation);
         size -= sizeof(struct mutation), data += sizeof(struct mutation))
        apply_mutation(copy, (struct mutation){data[0], data[1], data[2], data[3]});
    bytes = sqlite3_serialize(copy, "main", &length, SQLITE_SERIALIZE_NOCOPY);
    LG_AUTO_FCLOSE FILE *file = fopen(path, "we");
    REQUIRE(file && fwrite(bytes, (size_t)length, 1, file) == 1);
}

static void write_reports(const struct lg_profile *profile, const char *format_name, FILE *sink)
{
    const struct lg_table_format *format = nullptr;
    REQUIRE(fuzz_check_success(lg_table_format_find(format_name, &format)));
    struct lg_view_options options = {.is_text_format = strcmp(format_name, "text") == 0};
    for (const struct lg_report_view *view = lg_report_views; view->name; view++) {
        LG_AUTO(lg_table) table = nullptr;
        if (fuzz_check_success(lg_report_create(view->name, profile, &options, &table)))
            format->write(table, sink);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const formats[] = {"text", "json", "csv", "xml"};
    if (!original)
        open_original();
    write_mutated_profile(data, size);
    LG_AUTO(lg_profile) profile = nullptr;
    if (!fuzz_check_success(lg_store_load(path, &profile)))
        return 0;
    LG_AUTO_FCLOSE FILE *sink = fopen("/dev/null", "we");
    write_reports(profile, formats[size % LG_ARRAY_SIZE(formats)], sink);
    for (const struct lg_export_format *format = lg_export_formats; format->name; format++)
        fuzz_check_success(format->write(profile, sink));

    LG_AUTO(lg_merge) merge = lg_merge_create(size % 2);
    for (int run = 0; run < 2; run++)
        REQUIRE(fuzz_check_success(lg_store_merge(path, merge)));
    LG_AUTO(lg_table) table = nullptr;
    uint32_t regression_count = 0;
    fuzz_check_success(
        lg_diff_create(profile, lg_merge_finish(merge, size % 3), &(struct lg_view_options){},
                       (struct lg_diff_limit){1, (const char *[]){"calls", "time"}, 2}, &table,
                       &regression_count));
    return 0;
}
