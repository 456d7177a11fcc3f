/* SPDX-License-Identifier: BSD-2-Clause */
#include "file.h"

#include <stdlib.h>

#include "machine.h"

/* Lookups scan the segments linearly. The kernel's own limit for a program is far lower. */
static constexpr uint32_t MAX_SEGMENTS = 4096;

static void read_segments(struct lg_file *file)
{
    struct cursor table = cursor_seek(file->contents, file->header.e_phoff);
    Elf64_Phdr segment;
    while (file->segments.count < LG_MIN(file->header.e_phnum, MAX_SEGMENTS) &&
           cursor_read(&table, &segment, sizeof(segment))) {
        uint64_t available_size = cursor_seek(file->contents, segment.p_offset).size;
        segment.p_filesz = LG_MIN(segment.p_filesz, available_size);
        if (segment.p_vaddr <= INT64_MAX)
            LG_PUSH(&file->segments, segment);
    }
}

static void read_sections(struct lg_file *file)
{
    const Elf64_Ehdr *header = &file->header;
    if (!header->e_shoff)
        return;
    struct cursor table = cursor_seek(file->contents, header->e_shoff);
    /* Values that overflow the ELF header's fields are stored in section header 0. */
    Elf64_Shdr section = CURSOR_GET_ITEM(table, Elf64_Shdr, 0);
    uint64_t count = header->e_shnum ? header->e_shnum : section.sh_size;
    uint32_t names_index = header->e_shstrndx == SHN_XINDEX ? section.sh_link : header->e_shstrndx;
    while (file->sections.count < count && cursor_read(&table, &section, sizeof(section)))
        LG_PUSH(&file->sections, section);
    if (names_index < file->sections.count)
        file->section_names = lg_file_get_section_data(file, &file->sections.items[names_index]);
}

struct lg_build_id lg_format_build_id(struct cursor bytes)
{
    struct lg_build_id id = {};
    for (size_t i = 0; bytes.size <= sizeof(id.hex) / 2 && i < bytes.size; i++)
        snprintf(id.hex + 2 * i, 3, "%02x", bytes.bytes[i]);
    return id;
}

static void find_build_id(struct lg_file *file, struct cursor notes)
{
    Elf64_Nhdr note;
    while (!file->build_id.hex[0] && cursor_read(&notes, &note, sizeof(note)) && note.n_namesz) {
        struct cursor owner = cursor_consume(&notes, ((uint64_t)note.n_namesz + 3) / 4 * 4);
        struct cursor value = cursor_consume(&notes, note.n_descsz);
        cursor_consume(&notes, -note.n_descsz % 4);
        if (note.n_type == NT_GNU_BUILD_ID && strcmp(cursor_get_string(owner, 0), "GNU") == 0)
            file->build_id = lg_format_build_id(value);
    }
}

static struct lg_error *read_headers(struct lg_file *file, const char *path)
{
    file->header = CURSOR_GET_ITEM(file->contents, Elf64_Ehdr, 0);
    const Elf64_Ehdr *header = &file->header;
    if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
        return lg_error_set_hint(
            lg_error_create("%s is not an ELF file", path),
            "name a compiled program or library; for a script, its interpreter");
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB ||
        header->e_machine != ELF_MACHINE)
        return lg_error_set_hint(lg_error_create("%s is not for " LG_MACHINE_NAME
                                                 ": it is 32-bit, or for another processor",
                                                 path),
                                 "use a 64-bit " LG_MACHINE_NAME " build of it");
    file->cache = LG_NEW(struct lg_section_cache, 1);
    read_segments(file);
    read_sections(file);
    find_build_id(file, lg_file_read_raw_section(file, ".note.gnu.build-id"));
    LG_FOR_EACH (segment, &file->segments)
        if (segment->p_type == PT_NOTE)
            find_build_id(file, cursor_slice(file->contents, segment->p_offset, segment->p_filesz));
    return nullptr;
}

struct lg_error *lg_file_open(int fd, const char *path, struct lg_file **file)
{
    LG_AUTO(lg_file) opened = LG_NEW(struct lg_file, 1);
    LG_TRY(lg_file_mapping_create(fd, path, &opened->mapping, &opened->contents));
    LG_TRY(read_headers(opened, path));
    *file = LG_MOVE(opened);
    return nullptr;
}

struct lg_file *lg_file_open_buffer(uint8_t *buffer, size_t size)
{
    LG_AUTO(lg_file) file = LG_NEW(struct lg_file, 1);
    file->buffer = buffer;
    file->contents = (struct cursor){.bytes = buffer, .size = size};
    struct lg_error *error = read_headers(file, "");
    if (!error)
        return LG_MOVE(file);
    lg_error_destroy(error);
    return nullptr;
}

static void destroy_section_cache(struct lg_section_cache *cache)
{
    if (!cache)
        return;
    LG_FOR_EACH (contents, &cache->contents)
        free((void *)contents->bytes);
    free(cache->contents.items);
    lg_map_clear(&cache->indices);
    free(cache);
}

void lg_file_destroy(struct lg_file *file)
{
    if (!file)
        return;
    lg_file_mapping_destroy(file->mapping);
    destroy_section_cache(file->cache);
    free(file->buffer);
    free(file->segments.items);
    free(file->sections.items);
    free(file);
}

const Elf64_Phdr *lg_file_find_segment_by_type(const struct lg_file *file, uint32_t type)
{
    LG_FOR_EACH (segment, &file->segments)
        if (segment->p_type == type)
            return segment;
    return nullptr;
}

const Elf64_Phdr *lg_file_find_load_segment(const struct lg_file *file, uint64_t vaddr)
{
    LG_FOR_EACH (segment, &file->segments)
        if (segment->p_type == PT_LOAD && vaddr - segment->p_vaddr < segment->p_filesz)
            return segment;
    return nullptr;
}

const Elf64_Shdr *lg_file_find_section_by_type(const struct lg_file *file, uint32_t type)
{
    LG_FOR_EACH (section, &file->sections)
        if (section->sh_type == type)
            return section;
    return nullptr;
}

struct cursor lg_file_get_section_data(const struct lg_file *file, const Elf64_Shdr *section)
{
    if (!section || section->sh_type == SHT_NOBITS)
        return FAILED_CURSOR;
    struct cursor bytes = cursor_slice(file->contents, section->sh_offset, section->sh_size);
    bytes.vaddr = section->sh_addr;
    return bytes;
}

struct cursor lg_file_read_raw_section(const struct lg_file *file, const char *name)
{
    LG_FOR_EACH (section, &file->sections)
        if (strcmp(cursor_get_string(file->section_names, section->sh_name), name) == 0)
            return lg_file_get_section_data(file, section);
    return FAILED_CURSOR;
}

const Elf64_Shdr *lg_file_find_section(const struct lg_file *file, const char *name,
                                       const Elf64_Shdr *previous)
{
    size_t first = previous ? (size_t)(previous - file->sections.items) + 1 : 0;
    for (size_t i = first; i < file->sections.count; i++) {
        const char *actual =
            cursor_get_string(file->section_names, file->sections.items[i].sh_name);
        if (strcmp(actual, name) == 0 ||
            (strncmp(actual, ".z", 2) == 0 && strcmp(actual + 2, name + 1) == 0))
            return &file->sections.items[i];
    }
    return nullptr;
}

struct cursor lg_file_read_at_vaddr(const struct lg_file *file, uint64_t vaddr)
{
    const Elf64_Phdr *segment = lg_file_find_load_segment(file, vaddr);
    if (!segment)
        return FAILED_CURSOR;
    struct cursor bytes = cursor_slice(file->contents, segment->p_offset, segment->p_filesz);
    bytes.vaddr = segment->p_vaddr;
    return cursor_seek(bytes, vaddr - segment->p_vaddr);
}

bool lg_file_has_dwarf(const struct lg_file *file)
{
    return lg_file_get_section_data(file, lg_file_find_section(file, ".debug_info", nullptr)).size;
}
