/* SPDX-License-Identifier: BSD-2-Clause */
/* The profile file: a SQLite database with a versioned schema (docs/profile-file.md). */
#pragma once

#include "profile.h"

struct lg_store;

/**
 * Creates a writer, and checks that `path` is writable. An existing file stays intact until the
 * first checkpoint succeeds.
 * @param store Receives the writer, which the caller destroys.
 */
[[nodiscard]] struct lg_error *lg_store_create(const char *path, struct lg_store **store);
/* Writes the changes since the last call in one transaction. Every call must pass the same
 * `profile`. */
[[nodiscard]] struct lg_error *lg_store_checkpoint(struct lg_store *store,
                                                   const struct lg_profile *profile);
void lg_store_destroy(struct lg_store *store);
LG_DEFINE_GUARD(lg_store)

/**
 * Loads and validates an untrusted file, which a running or killed livegrind may not have finished.
 * @param profile Receives the profile, which the caller destroys.
 */
[[nodiscard]] struct lg_error *lg_store_load(const char *path, struct lg_profile **profile);
/* Like lg_store_load, but adds the file to `merge`. After an error, `merge` may only be
 * destroyed. */
[[nodiscard]] struct lg_error *lg_store_merge(const char *path, struct lg_merge *merge);
