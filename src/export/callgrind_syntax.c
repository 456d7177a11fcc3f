/* SPDX-License-Identifier: BSD-2-Clause */
/* Compressed names and positions in the callgrind format. */
#include <inttypes.h>

#include "callgrind.h"

void lg_callgrind_write_name(FILE *stream, const char *key, uint32_t id, const char *name)
{
    fputs_unlocked(key, stream);
    lg_write_number(stream, "=(", id + 1);
    if (name)
        fprintf(stream, ") %s\n", *name ? name : "???");
    else
        fputs_unlocked(")\n", stream);
}

void lg_callgrind_write_path(FILE *stream, const char *key, struct lg_string_pool *written,
                             const char *path)
{
    uint32_t written_count = written->strings.count;
    const char *name = *path ? path : "???";
    uint32_t id = lg_string_pool_intern_id(written, name);
    lg_callgrind_write_name(stream, key, id, id == written_count ? name : nullptr);
}

void lg_callgrind_write_position(const struct lg_profile *profile, FILE *stream, const char *prefix,
                                 uint64_t address, uint32_t line)
{
    if (profile->block_profile.blocks.count)
        fprintf(stream, "%s0x%" PRIx64 " %" PRIu32, prefix, address, line);
    else
        lg_write_number(stream, prefix, line);
}
