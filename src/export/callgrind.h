/* SPDX-License-Identifier: BSD-2-Clause */
/* Internals of the callgrind exporter. */
#pragma once

#include "formats.h"

/* callgrind_syntax.c */

/* Writes "KEY=(ID) NAME". Pass `name` at the first use of `id`, and NULL afterwards. */
void lg_callgrind_write_name(FILE *stream, const char *key, uint32_t id, const char *name);
/* Writes `path` as a compressed name. `written` holds the paths that already have an id. */
void lg_callgrind_write_path(FILE *stream, const char *key, struct lg_string_pool *written,
                             const char *path);
/* Writes `prefix`, then `address` if the profile has blocks, then `line`. */
void lg_callgrind_write_position(const struct lg_profile *profile, FILE *stream, const char *prefix,
                                 uint64_t address, uint32_t line);

/* callgrind_blocks.c */

/* Returns the address of the call instruction of `site` if it is known, otherwise that of its
 * function. */
uint64_t lg_callgrind_get_call_address(const struct lg_profile *profile,
                                       const struct lg_site *site);
/* Writes the instructions and jumps of `function`, if it has any. Updates `*file`, the current
 * source file, and `files`, the paths written so far. */
void lg_callgrind_write_blocks(const struct lg_profile *profile, const struct lg_block_graph *graph,
                               uint32_t function, const char **file, struct lg_string_pool *files,
                               FILE *stream);
