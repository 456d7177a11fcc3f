/* SPDX-License-Identifier: BSD-2-Clause */
/* Compressed sections: SHF_COMPRESSED with zlib or zstd, and GNU's older .zdebug format. */
#include <endian.h>
#include <inttypes.h>
#include <stdlib.h>
#include <zlib.h>
#include <zstd.h>

#include "file.h"

/* ELFCOMPRESS_ZSTD, which <elf.h> defines only from glibc 2.37. */
static constexpr uint32_t COMPRESSION_ZSTD = 2;
/* Decompressed bytes per byte of the file. This is about the maximum that zlib can reach. */
static constexpr uint64_t MAX_COMPRESSION_RATIO = 1024;

/* Reads the compression header and advances `contents` past it. ch_type is 0 if there is none. */
static Elf64_Chdr read_compression_header(const Elf64_Shdr *section, const char *name,
                                          struct cursor *contents)
{
    if (section->sh_flags & SHF_COMPRESSED) {
        Elf64_Chdr header = CURSOR_READ(contents, Elf64_Chdr);
        if (!header.ch_type)
            *contents = FAILED_CURSOR;
        return header;
    }
    if (strncmp(name, ".z", 2) != 0 || contents->size < 4 ||
        memcmp(contents->bytes, "ZLIB", 4) != 0)
        return (Elf64_Chdr){};
    cursor_consume(contents, 4);
    uint64_t big_endian_size = CURSOR_READ(contents, uint64_t);
    return (Elf64_Chdr){.ch_type = ELFCOMPRESS_ZLIB, .ch_size = be64toh(big_endian_size)};
}

/* Returns true if `input` decompresses to exactly header.ch_size bytes. */
static bool decompress_into(uint8_t *output, Elf64_Chdr header, struct cursor input)
{
    if (header.ch_type == COMPRESSION_ZSTD)
        return ZSTD_decompress(output, header.ch_size, input.bytes, input.size) == header.ch_size;
    uLongf size = header.ch_size;
    return header.ch_type == ELFCOMPRESS_ZLIB &&
           uncompress(output, &size, input.bytes, input.size) == Z_OK && size == header.ch_size;
}

static struct cursor decompress_within_limit(const struct lg_file *file, const char *name,
                                             Elf64_Chdr header, struct cursor input)
{
    uint64_t limit = LG_MIN(file->contents.size * MAX_COMPRESSION_RATIO, LG_MAX_DECOMPRESSED_BYTES);
    if (header.ch_size > limit - file->cache->decompressed_bytes) {
        lg_log("ignoring %s: its %" PRIu64
               " bytes exceed the file's decompression limit of %" PRIu64,
               name, header.ch_size, limit);
        return FAILED_CURSOR;
    }
    file->cache->decompressed_bytes += header.ch_size;
    /* Not lg_allocate, which exits on failure, because the size is untrusted. cursor_get_string
     * needs the terminating zero. */
    uint8_t *output = calloc(header.ch_size + 1, 1);
    if (output && decompress_into(output, header, input))
        return (struct cursor){.bytes = output, .size = header.ch_size};
    free(output);
    lg_log("ignoring %s: cannot decompress %" PRIu64 " bytes with ch_type %u", name, header.ch_size,
           header.ch_type);
    return FAILED_CURSOR;
}

struct cursor lg_file_decompress_section(const struct lg_file *file, const Elf64_Shdr *section)
{
    struct cursor contents = lg_file_get_section_data(file, section);
    if (!section || contents.failed)
        return FAILED_CURSOR;
    const char *name = cursor_get_string(file->section_names, section->sh_name);
    Elf64_Chdr header = read_compression_header(section, name, &contents);
    if (!header.ch_type || contents.failed)
        return contents;
    struct lg_section_cache *cache = file->cache;
    uint32_t *index =
        lg_map_get_or_insert(&cache->indices, (uint64_t)(section - file->sections.items));
    if (*index == LG_NONE)
        *index = LG_PUSH(&cache->contents, decompress_within_limit(file, name, header, contents));
    return cache->contents.items[*index];
}

struct cursor lg_file_read_section(const struct lg_file *file, const char *name)
{
    return lg_file_decompress_section(file, lg_file_find_section(file, name, nullptr));
}
