/* SPDX-License-Identifier: BSD-2-Clause */
/* Utilities for every module: errors, memory, containers, strings and safe file access. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#define LG_ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define LG_MIN(a, b) ((a) < (b) ? (a) : (b))
#define LG_MAX(a, b) ((a) > (b) ? (a) : (b))
#define LG_PRINTF(format_index) __attribute__((format(printf, format_index, format_index + 1)))

/* The invalid index. */
#define LG_NONE UINT32_MAX

#define LG_NS_PER_MS UINT64_C(1000000)
#define LG_NS_PER_S UINT64_C(1000000000)

/* Errors
 *
 * A function that can fail returns NULL on success, or an error that the caller owns. Its output
 * parameters are set only on success. Only the cli module prints an error or chooses an exit
 * status, except that a failed allocation ends the program. */

enum lg_error_kind {
    LG_ERROR_FAILURE,
    LG_ERROR_USAGE,
    LG_ERROR_CANNOT_EXECUTE,
    LG_ERROR_COMMAND_NOT_FOUND,
};

struct lg_error {
    enum lg_error_kind kind;
    int errno_value; /* an errno value, or 0 */
    char *message;   /* the cause, with its values */
    char *hint;      /* what the user can do about it, or NULL */
};

#define LG_NEW_ERROR [[nodiscard, gnu::returns_nonnull]]

/* Returns a new LG_ERROR_FAILURE with the formatted message. */
LG_NEW_ERROR LG_PRINTF(1) struct lg_error *lg_error_create(const char *format, ...);
/* Returns a new LG_ERROR_USAGE with the formatted message. */
LG_NEW_ERROR LG_PRINTF(1) struct lg_error *lg_error_create_usage(const char *format, ...);
/* Like lg_error_create, and appends strerror(errno_value) to the message. */
LG_NEW_ERROR LG_PRINTF(2) struct lg_error *lg_error_create_errno(int errno_value,
                                                                 const char *format, ...);
/* Replaces the hint of `error`, and returns `error`. */
LG_NEW_ERROR LG_PRINTF(2) struct lg_error *lg_error_set_hint(struct lg_error *error,
                                                             const char *format, ...);
void lg_error_destroy(struct lg_error *error);

/* Returns from the calling function if `call` returns an error. */
#define LG_TRY(call)                                                                               \
    do {                                                                                           \
        struct lg_error *lg_try_error = (call);                                                    \
        if (lg_try_error)                                                                          \
            return lg_try_error;                                                                   \
    } while (0)

/* Logging. lg_log writes a line to standard error once lg_log_enable was called (--verbose). */

void lg_log_enable(void);
LG_PRINTF(1) void lg_log(const char *format, ...);

/* Memory
 *
 * These functions never return NULL: if allocation fails, the process exits with status 125. The
 * caller frees the result with free(). */

#define LG_RETURNS_OWNED [[nodiscard, gnu::returns_nonnull]]

[[noreturn]] void lg_exit_out_of_memory(void);
LG_RETURNS_OWNED void *lg_allocate(size_t count, size_t size); /* zeroed */
LG_RETURNS_OWNED void *lg_reallocate(void *memory, size_t count, size_t size);
LG_RETURNS_OWNED char *lg_copy_string(const char *string);
LG_RETURNS_OWNED LG_PRINTF(1) char *lg_format_string(const char *format, ...);

/* A stdio stream that writes to a growing string. */
struct lg_string_stream {
    FILE *file;
    char *string;
    size_t size;
};

/* Initializes `stream`, and returns its `file`. */
FILE *lg_string_stream_open(struct lg_string_stream *stream);
/* Closes `stream`, and returns what was written to it. */
LG_RETURNS_OWNED char *lg_string_stream_close(struct lg_string_stream *stream);

#define LG_NEW(type, count) ((type *)lg_allocate(count, sizeof(type)))

/* Scope guards release a variable when it goes out of scope. LG_MOVE transfers ownership: it
 * returns a pointer and sets its variable to NULL. */

#define LG_CLEANUP(function) __attribute__((cleanup(function)))
#define LG_AUTO_FREE LG_CLEANUP(lg_free_guard)
#define LG_AUTO_CLOSE LG_CLEANUP(lg_close_guard)
#define LG_AUTO_FCLOSE LG_CLEANUP(lg_fclose_guard)
/* LG_DEFINE_GUARD(lg_thing) lets `LG_AUTO(lg_thing) thing = NULL;` call lg_thing_destroy. */
#define LG_DEFINE_GUARD(type)                                                                      \
    static inline void type##_guard(struct type **object)                                          \
    {                                                                                              \
        type##_destroy(*object);                                                                   \
    }
#define LG_AUTO(type) LG_CLEANUP(type##_guard) struct type *
#define LG_MOVE(pointer)                                                                           \
    ({                                                                                             \
        typeof(pointer) lg_taken = (pointer);                                                      \
        (pointer) = nullptr;                                                                       \
        lg_taken;                                                                                  \
    })

void lg_free_guard(void *pointer_to_pointer);
void lg_close_guard(const int *fd);
void lg_fclose_guard(FILE **file);

/* Vectors. A zero-initialized vector is empty. To release one, free `items` or declare the
 * vector LG_AUTO_FREE. */

#define LG_VECTOR(type)                                                                            \
    struct {                                                                                       \
        type *items;                                                                               \
        uint32_t count, capacity;                                                                  \
    }

/**
 * Grows the storage of a vector.
 * @param capacity The number of elements that `items` has space for; updated.
 * @param count The number of elements required.
 * @param size The size of an element in bytes.
 * @return The storage, which replaces `items`.
 */
LG_RETURNS_OWNED void *lg_vector_reserve(void *items, uint32_t *capacity, size_t count,
                                         size_t size);

/* Appends a value and returns its index. The value must not refer to the same vector. */
#define LG_PUSH(vector, ...)                                                                       \
    ({                                                                                             \
        __auto_type lg_pushed = (vector);                                                          \
        if (!lg_pushed->items || lg_pushed->count == lg_pushed->capacity)                          \
            lg_pushed->items =                                                                     \
                lg_vector_reserve(lg_pushed->items, &lg_pushed->capacity,                          \
                                  (size_t)lg_pushed->count + 1, sizeof(*lg_pushed->items));        \
        lg_pushed->items[lg_pushed->count] = (__VA_ARGS__);                                        \
        lg_pushed->count++;                                                                        \
    })
#define LG_FOR_EACH(item, vector)                                                                  \
    for (__auto_type item = (vector)->items; item && item < (vector)->items + (vector)->count;     \
         item++)
#define LG_SORT(vector, compare)                                                                   \
    lg_sort((vector)->items, (vector)->count, sizeof(*(vector)->items), compare)
/* Three-way comparison: -1, 0 or 1 if `a` is less than, equal to or greater than `b`. */
#define LG_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* Like qsort, but `items` may be NULL if `count` is 0. */
void lg_sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *));

typedef LG_VECTOR(uint32_t) lg_u32_vector;
typedef LG_VECTOR(uint64_t) lg_u64_vector;

/* A hash index maps hashes to indices (ids) into the caller's own array. The caller compares the
 * keys. A zero-initialized index is empty.
 *
 *     struct lg_hash_lookup lookup = lg_hash_index_lookup(&index, hash);
 *     for (uint32_t id; (id = lg_hash_lookup_next(&lookup)) != LG_NONE;)
 *         if (items[id].key == key)
 *             return id;
 *     lg_hash_index_add(&index, hash, new_id); */

struct lg_hash_slot {
    uint32_t hash;
    uint32_t id_plus_one;
};

struct lg_hash_index {
    struct lg_hash_slot *slots;
    uint32_t count, mask;
};

struct lg_hash_lookup {
    const struct lg_hash_index *index;
    uint32_t hash, position;
};

static inline struct lg_hash_lookup lg_hash_index_lookup(const struct lg_hash_index *index,
                                                         uint32_t hash)
{
    return (struct lg_hash_lookup){index, hash, hash};
}

/* Returns the next id that was added with the lookup's hash, or LG_NONE. */
static inline uint32_t lg_hash_lookup_next(struct lg_hash_lookup *lookup)
{
    while (lookup->index->slots) {
        struct lg_hash_slot slot = lookup->index->slots[lookup->position++ & lookup->index->mask];
        if (!slot.id_plus_one || slot.hash == lookup->hash)
            return slot.id_plus_one - 1;
    }
    return LG_NONE;
}

static inline uint32_t lg_hash_pair(uint64_t a, uint64_t b)
{
    uint64_t mixed = a * UINT64_C(0x9e3779b97f4a7c15);
    mixed = ((mixed ^ mixed >> 32) + b) * UINT64_C(0xd6e8feb86659fd93);
    return (uint32_t)((mixed ^ mixed >> 32) * UINT64_C(0xd6e8feb86659fd93) >> 32);
}

uint32_t lg_hash_string(const char *string);
void lg_hash_index_add(struct lg_hash_index *index, uint32_t hash, uint32_t id);
void lg_hash_index_clear(struct lg_hash_index *index);

/* A hash map from 64-bit keys to 32-bit values. A zero-initialized map is empty. */

struct lg_map_entry {
    uint64_t key;
    uint32_t value;
};

struct lg_map {
    struct lg_hash_index index;
    LG_VECTOR(struct lg_map_entry) entries; /* in the order of insertion */
};

/* Returns the value of `key`, or LG_NONE if it is absent. */
uint32_t lg_map_get(const struct lg_map *map, uint64_t key);
/* Returns a pointer to the value of `key`, valid until the next insertion. An absent key is
 * inserted with the value LG_NONE. */
uint32_t *lg_map_get_or_insert(struct lg_map *map, uint64_t key);
void lg_map_clear(struct lg_map *map);

/* A pool of interned strings: equal strings share one copy, which is valid until the pool is
 * cleared. A zero-initialized pool is empty. */

struct lg_string_pool {
    struct lg_hash_index index;
    LG_VECTOR(char *) strings;
};

/* Adds `string` if it is absent, and returns its index. Indices count up from 0. */
uint32_t lg_string_pool_intern_id(struct lg_string_pool *pool, const char *string);
/* Adds `string` if it is absent, and returns the pool's copy. */
const char *lg_string_pool_intern(struct lg_string_pool *pool, const char *string);
void lg_string_pool_clear(struct lg_string_pool *pool);

/* Strings and units */

/* Returns a copy of `string` that is valid UTF-8 and safe to print on a terminal: control
 * characters, bidirectional overrides and invalid bytes become \xNN. Idempotent. The caller
 * frees the result. */
LG_RETURNS_OWNED char *lg_escape_unprintable(const char *string);

/* A string that is returned by value. */
struct lg_short_string {
    char chars[32];
};

/* Formats scaled_value / 10^decimals, as in "12.50", much faster than printf. `decimals` must be
 * at most 9. */
struct lg_short_string lg_format_decimal(uint64_t scaled_value, unsigned decimals);
/* Formats three significant digits and a unit, as in "1.25 ms". */
struct lg_short_string lg_format_duration(uint64_t ns);
/* Formats with thousands separators, as in "1,250,000". */
struct lg_short_string lg_format_count(uint64_t count);

/* These read CLOCK_MONOTONIC and CLOCK_REALTIME. */
uint64_t lg_get_monotonic_ns(void);
uint64_t lg_get_unix_ns(void);

/* Input files
 *
 * For paths that another user controls. Both functions return a read-only descriptor that the
 * caller closes, or -1 with errno set. They open only regular files, never a device or a FIFO. */

/* Opens `path`, resolving it and its symbolic links as if `root_fd` were the root directory. */
int lg_open_in_root(int root_fd, const char *path);
/* Reopens `path_fd`, the result of an open() with O_PATH, and closes it. `path_fd` may be -1. */
int lg_reopen_regular_file(int path_fd);

/* Output files
 *
 * An atomic file is written as a temporary file (mode 0600) in the directory of its destination,
 * and renamed on commit. So a failed run leaves an existing file intact, and a symbolic link at
 * the destination is replaced, not followed. */

struct lg_atomic_file {
    char *path;
    char *temporary_path; /* NULL once committed */
    FILE *stream;
};

/* Creates the temporary file for the destination `path`. The caller destroys `*file`. */
[[nodiscard]] struct lg_error *lg_atomic_file_create(const char *path,
                                                     struct lg_atomic_file **file);
/* Flushes `stream` and renames the file. Fails if any earlier write did. `stream` stays open. */
[[nodiscard]] struct lg_error *lg_atomic_file_commit(struct lg_atomic_file *file);
/* Closes `stream`, and removes the temporary file unless it was committed. */
void lg_atomic_file_destroy(struct lg_atomic_file *file);
LG_DEFINE_GUARD(lg_atomic_file)
