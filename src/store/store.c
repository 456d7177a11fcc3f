/* SPDX-License-Identifier: BSD-2-Clause */
/* Writes a profile file, one checkpoint at a time.
 *
 * The first checkpoint writes a temporary file and renames it. Later ones use the write-ahead
 * log (WAL): unlike with a rollback journal, a reader cannot block the writer, and the file of a
 * killed process is readable without recovery. The last checkpoint merges the WAL into the file.
 * There is no fsync, since the page cache outlives a killed process. */
#include "store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "writer.h"

struct lg_store {
    char *path;
    sqlite3 *database;      /* NULL if the next checkpoint must replace the file */
    uint32_t measure_count; /* measures that the file has columns for */
    struct row_digests written;
};

static struct lg_error *check_result(int result, sqlite3 *database, const char *path)
{
    if (result == SQLITE_OK)
        return nullptr;
    int errno_value = result == SQLITE_FULL ? ENOSPC : 0;
    if (result == SQLITE_IOERR || result == SQLITE_CANTOPEN)
        errno_value = sqlite3_system_errno(database);
    struct lg_error *error =
        errno_value ? lg_error_create_errno(errno_value, "cannot write %s", path)
                    : lg_error_create("cannot write %s: %s", path, sqlite3_errstr(result));
    return lg_error_set_hint(error, result == SQLITE_BUSY
                                        ? "close the other program that is writing to it"
                                        : "free some space, or choose another path with -o");
}

static struct lg_error *execute_sql(sqlite3 *database, const char *sql, const char *path)
{
    return check_result(lg_database_execute(database, sql), database, path);
}

/* SQLite opens by path and follows symbolic links. Anyone who can write to the directory could
 * have replaced the file with one, so links are resolved only in the path of the directory. */
static int open_without_following(const char *path, sqlite3 **database)
{
    const char *name = basename(path);
    LG_AUTO_FREE char *parent_path = lg_format_string("%.*s.", (int)(name - path), path);
    LG_AUTO_FREE char *directory = realpath(parent_path, nullptr);
    LG_AUTO_FREE char *resolved =
        lg_format_string("%s/%s", directory ? directory : parent_path, name);
    return lg_database_open(resolved, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOFOLLOW, "", database);
}

static void close_wal_database(struct lg_store *store)
{
    /* This fails if a reader has the file open. The WAL then remains, as after a kill. */
    lg_database_execute(store->database, "PRAGMA journal_mode = OFF");
    sqlite3_close(LG_MOVE(store->database));
}

static struct lg_error *write_temporary_file(struct lg_store *store, const char *temporary_path,
                                             const struct lg_profile *profile)
{
    AUTO_DATABASE database = nullptr;
    AUTO_SQL schema = lg_schema_create_sql(profile);
    int result = open_without_following(temporary_path, &database);
    LG_TRY(check_result(result, database, store->path));
    LG_TRY(execute_sql(database, "PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF; BEGIN",
                       store->path));
    LG_TRY(execute_sql(database, schema, store->path));
    lg_row_digests_clear(&store->written);
    LG_TRY(check_result(lg_write_changed_rows(database, profile, &store->written), database,
                        store->path));
    return execute_sql(database,
                       profile->run.complete ? "COMMIT" : "COMMIT; PRAGMA journal_mode = WAL",
                       store->path);
}

/* SQLite would apply the WAL or journal of an earlier, killed run to the new file. */
static struct lg_error *remove_sidecar_files(const char *path)
{
    static const char *const suffixes[] = {"-wal", "-shm", "-journal"};
    for (size_t i = 0; i < LG_ARRAY_SIZE(suffixes); i++) {
        LG_AUTO_FREE char *sidecar_path = lg_format_string("%s%s", path, suffixes[i]);
        if (unlink(sidecar_path) != 0 && errno != ENOENT && errno != ENAMETOOLONG)
            return lg_error_set_hint(lg_error_create_errno(errno, "cannot remove %s", sidecar_path),
                                     "remove it, or choose another name with -o");
    }
    return nullptr;
}

/* The WAL must exist before the rename: without it, a reader treats the file as final and takes
 * no locks. */
static struct lg_error *create_wal(const char *path)
{
    LG_AUTO_FREE char *wal_path = lg_format_string("%s-wal", path);
    LG_AUTO_CLOSE int fd = open(wal_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd >= 0 ? nullptr
                   : lg_error_set_hint(lg_error_create_errno(errno, "cannot create %s", wal_path),
                                       "choose another name with -o");
}

static struct lg_error *replace_file(struct lg_store *store, const struct lg_profile *profile)
{
    LG_AUTO(lg_atomic_file) file = nullptr;
    LG_TRY(lg_atomic_file_create(store->path, &file));
    LG_TRY(write_temporary_file(store, file->temporary_path, profile));
    LG_TRY(remove_sidecar_files(store->path));
    if (!profile->run.complete)
        LG_TRY(create_wal(store->path));
    LG_TRY(lg_atomic_file_commit(file));
    /* Closing any descriptor of a file releases the POSIX locks of the process, so close this
     * one before SQLite opens the file. */
    lg_atomic_file_destroy(LG_MOVE(file));
    if (profile->run.complete)
        return nullptr;
    AUTO_DATABASE database = nullptr;
    int result = open_without_following(store->path, &database);
    LG_TRY(check_result(result, database, store->path));
    /* A WAL checkpoint after each commit keeps the main file current without the WAL. */
    LG_TRY(execute_sql(
        database, "PRAGMA synchronous = OFF; PRAGMA wal_autocheckpoint = 1; SELECT id FROM run",
        store->path));
    store->database = LG_MOVE(database);
    store->measure_count = profile->measures.count;
    return nullptr;
}

static struct lg_error *commit_changes(struct lg_store *store, const struct lg_profile *profile)
{
    sqlite3 *database = store->database;
    LG_TRY(execute_sql(database, "BEGIN IMMEDIATE", store->path));
    LG_TRY(check_result(lg_write_changed_rows(database, profile, &store->written), database,
                        store->path));
    return execute_sql(database, "COMMIT", store->path);
}

static void close_if_moved(struct lg_store *store)
{
    int moved = 0;
    if (store->database)
        sqlite3_file_control(store->database, "main", SQLITE_FCNTL_HAS_MOVED, &moved);
    if (moved)
        sqlite3_close(LG_MOVE(store->database));
}

struct lg_error *lg_store_create(const char *path, struct lg_store **store)
{
    LG_AUTO(lg_atomic_file) test_file = nullptr;
    LG_TRY(lg_atomic_file_create(path, &test_file));
    *store = LG_NEW(struct lg_store, 1);
    (*store)->path = lg_copy_string(path);
    return nullptr;
}

struct lg_error *lg_store_checkpoint(struct lg_store *store, const struct lg_profile *profile)
{
    close_if_moved(store);
    /* A new measure needs new columns. */
    if (store->database && profile->measures.count != store->measure_count)
        close_wal_database(store);
    if (!store->database)
        return replace_file(store, profile);
    struct lg_error *error = commit_changes(store, profile);
    if (error) {
        lg_database_execute(store->database, "ROLLBACK");
        lg_row_digests_clear(&store->written);
    } else if (profile->run.complete) {
        close_wal_database(store);
    }
    return error;
}

void lg_store_destroy(struct lg_store *store)
{
    if (!store)
        return;
    /* Keep the WAL of an unfinished file: the caller may be root again, and must not remove
     * anything by a path that the user controls. */
    if (store->database)
        sqlite3_db_config(store->database, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
    sqlite3_close(store->database);
    lg_row_digests_clear(&store->written);
    free(store->path);
    free(store);
}
