/* SPDX-License-Identifier: BSD-2-Clause */
/* An ELF file in memory and its headers: an executable, a library or a separate debug file.
 *
 * libelf would save no code here. It provides no SIGBUS handling, header snapshot or decompression
 * limit, has no lookup by name or by virtual address, and reads zstd only from version 0.189. */
#pragma once

#include <elf.h>

#include "file_mapping.h"

struct lg_build_id {
    char hex[129];
};

/* Maximum decompressed size of the sections of one file, or of all .dwo files of a program. */
static constexpr uint64_t LG_MAX_DECOMPRESSED_BYTES = 4ULL << 30;

struct lg_section_cache {
    struct lg_map indices;             /* into `contents`, by section index */
    LG_VECTOR(struct cursor) contents; /* owned; failed if decompression failed */
    uint64_t decompressed_bytes;
};

/* The headers are copied, so a concurrent write cannot change them after validation. */
struct lg_file {
    struct lg_file_mapping *mapping;
    uint8_t *buffer; /* owned; used instead of `mapping` */
    struct cursor contents;
    Elf64_Ehdr header;
    LG_VECTOR(Elf64_Phdr) segments;
    LG_VECTOR(Elf64_Shdr) sections;
    struct cursor section_names;
    struct lg_build_id build_id;
    struct lg_section_cache *cache; /* a pointer, so that reading a const file can fill it */
};

[[nodiscard]] struct lg_error *lg_file_open(int fd, const char *path, struct lg_file **file);
/* Takes ownership of `buffer`, which must have a zero byte after its `size` bytes. Returns NULL
 * unless it is a native ELF file. */
struct lg_file *lg_file_open_buffer(uint8_t *buffer, size_t size);
void lg_file_destroy(struct lg_file *file);
LG_DEFINE_GUARD(lg_file)

/* These return NULL or a failed cursor if there is no match. */
const Elf64_Phdr *lg_file_find_segment_by_type(const struct lg_file *file, uint32_t type);
const Elf64_Phdr *lg_file_find_load_segment(const struct lg_file *file, uint64_t vaddr);
const Elf64_Shdr *lg_file_find_section_by_type(const struct lg_file *file, uint32_t type);
struct cursor lg_file_get_section_data(const struct lg_file *file, const Elf64_Shdr *section);
/* Returns the first section named exactly `name`, without decompressing it. */
struct cursor lg_file_read_raw_section(const struct lg_file *file, const char *name);
/* Returns the bytes from `vaddr` to the end of its segment. */
struct cursor lg_file_read_at_vaddr(const struct lg_file *file, uint64_t vaddr);

/* Returns the next section named `name` after `previous`, or the first if `previous` is nullptr.
 * ".debug_info" also matches ".zdebug_info". */
const Elf64_Shdr *lg_file_find_section(const struct lg_file *file, const char *name,
                                       const Elf64_Shdr *previous);
/* Returns the contents of `section`, decompressed if it uses zlib or zstd. `file` owns them. The
 * cursor is failed if `section` is nullptr, is corrupt, or exceeds the size limit. */
struct cursor lg_file_decompress_section(const struct lg_file *file, const Elf64_Shdr *section);
/* Calls lg_file_decompress_section on the first section named `name`. */
struct cursor lg_file_read_section(const struct lg_file *file, const char *name);

struct lg_build_id lg_format_build_id(struct cursor bytes);
bool lg_file_has_dwarf(const struct lg_file *file);
