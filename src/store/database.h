/* SPDX-License-Identifier: BSD-2-Clause */
/* SQLite with scope guards. */
#pragma once

#include <sqlite3.h>

#include "base.h"

static inline void close_database(sqlite3 **database)
{
    sqlite3_close(*database);
}

static inline void finalize_statement(sqlite3_stmt **statement)
{
    sqlite3_finalize(*statement);
}

static inline void free_sql(char **sql)
{
    sqlite3_free(*sql);
}

#define AUTO_DATABASE LG_CLEANUP(close_database) sqlite3 *
#define AUTO_STATEMENT LG_CLEANUP(finalize_statement) sqlite3_stmt *
#define AUTO_SQL LG_CLEANUP(free_sql) char *

/**
 * Opens an existing file. No character of `path` is interpreted as URI syntax.
 * @param flags SQLITE_OPEN_* flags.
 * @param parameters The query string of the SQLite URI.
 * @param database Receives a handle, which the caller closes even after a failure.
 * @return A SQLite result code.
 */
int lg_database_open(const char *path, int flags, const char *parameters, sqlite3 **database);
/* Executes `sql`, and returns a SQLite result code: SQLITE_NOMEM if `sql` is NULL. */
int lg_database_execute(sqlite3 *database, const char *sql);
