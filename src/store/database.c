/* SPDX-License-Identifier: BSD-2-Clause */
#include "database.h"

int lg_database_open(const char *path, int flags, const char *parameters, sqlite3 **database)
{
    sqlite3_str *builder = sqlite3_str_new(nullptr);
    sqlite3_str_appendall(builder, *path == '/' ? "file:" : "file:./");
    for (; *path; path++)
        sqlite3_str_appendf(builder, "%%%02x", (unsigned char)*path);
    sqlite3_str_appendf(builder, "?%s", parameters);
    AUTO_SQL uri = sqlite3_str_finish(builder);
    *database = nullptr;
    if (!uri)
        return SQLITE_NOMEM;
    return sqlite3_open_v2(uri, database, flags | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, nullptr);
}

int lg_database_execute(sqlite3 *database, const char *sql)
{
    return sql ? sqlite3_exec(database, sql, nullptr, nullptr, nullptr) : SQLITE_NOMEM;
}
