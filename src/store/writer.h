/* SPDX-License-Identifier: BSD-2-Clause */
/* Writes the rows of a profile that differ from those last written. */
#pragma once

#include "database.h"
#include "schema.h"

/* A hash of each row in the file, or 0 if it is unknown. Zero-initialize it to write all rows. */
struct row_digests {
    lg_u64_vector digests[TABLE_COUNT];
};

/* Writes the rows that differ from `written`, and updates it. Returns a SQLite result code.
 * After a failure, the caller must clear `written`. */
int lg_write_changed_rows(sqlite3 *database, const struct lg_profile *profile,
                          struct row_digests *written);
void lg_row_digests_clear(struct row_digests *written);
