/* SPDX-License-Identifier: BSD-2-Clause */
#include "dwarf_handle.h"

#include <stdlib.h>

#include "machine.h"

static constexpr size_t SECTION_NAME_BYTES = 24;
/* Section 0 is reserved, and section 1 holds the names. */
static constexpr size_t FIRST_DWARF_INDEX = 2;

/* An ELF file that has only headers. Each section's Elf_Data is redirected to its contents. */
struct lg_elf_stub {
    Elf64_Ehdr header;
    Elf64_Shdr sections[FIRST_DWARF_INDEX + LG_DWARF_SECTION_COUNT];
    char names[FIRST_DWARF_INDEX + LG_DWARF_SECTION_COUNT][SECTION_NAME_BYTES];
};

const char *lg_get_dwarf_section_name(enum lg_dwarf_section id, bool is_split)
{
    static const char *const names[][2] = {
        [LG_DWARF_INFO] = {".debug_info", ".debug_info.dwo"},
        [LG_DWARF_ABBREV] = {".debug_abbrev", ".debug_abbrev.dwo"},
        [LG_DWARF_STR] = {".debug_str", ".debug_str.dwo"},
        [LG_DWARF_STR_OFFSETS] = {".debug_str_offsets", ".debug_str_offsets.dwo"},
        [LG_DWARF_ADDR] = {".debug_addr", ".debug_addr.dwo"},
        [LG_DWARF_RANGES] = {".debug_ranges", ".debug_ranges.dwo"},
        [LG_DWARF_RNGLISTS] = {".debug_rnglists", ".debug_rnglists.dwo"},
        [LG_DWARF_LINE] = {".debug_line", ".debug_line.dwo"},
        [LG_DWARF_LINE_STR] = {".debug_line_str", ".debug_line_str.dwo"},
    };
    return names[id][is_split];
}

static struct lg_elf_stub *create_stub(bool is_split)
{
    struct lg_elf_stub *stub = LG_NEW(struct lg_elf_stub, 1);
    stub->header = (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_DYN,
        .e_machine = ELF_MACHINE,
        .e_version = EV_CURRENT,
        .e_shoff = offsetof(struct lg_elf_stub, sections),
        .e_ehsize = sizeof(Elf64_Ehdr),
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = LG_ARRAY_SIZE(stub->sections),
        .e_shstrndx = 1,
    };
    stub->sections[1] = (Elf64_Shdr){.sh_type = SHT_STRTAB,
                                     .sh_offset = offsetof(struct lg_elf_stub, names),
                                     .sh_size = sizeof(stub->names)};
    for (enum lg_dwarf_section id = 0; id < LG_DWARF_SECTION_COUNT; id++) {
        size_t index = FIRST_DWARF_INDEX + id;
        snprintf(stub->names[index], SECTION_NAME_BYTES, "%s",
                 lg_get_dwarf_section_name(id, is_split));
        stub->sections[index] = (Elf64_Shdr){.sh_name = (uint32_t)(index * SECTION_NAME_BYTES),
                                             .sh_type = SHT_PROGBITS,
                                             .sh_size = 1};
    }
    return stub;
}

static void redirect_data(Elf_Data *data, struct cursor contents)
{
    if (!data)
        return;
    data->d_buf = (void *)contents.bytes;
    data->d_size = contents.size;
}

struct lg_dwarf_handle lg_dwarf_handle_open(const struct lg_dwarf_sections *sections, bool is_split)
{
    elf_version(EV_CURRENT);
    struct lg_dwarf_handle handle = {.stub = create_stub(is_split)};
    handle.elf = elf_memory((char *)handle.stub, sizeof(*handle.stub));
    for (size_t id = 0; id < LG_DWARF_SECTION_COUNT; id++) {
        Elf_Scn *section = elf_getscn(handle.elf, FIRST_DWARF_INDEX + id);
        /* Which of the two libdw reads depends on its version. */
        redirect_data(elf_getdata(section, nullptr), sections->contents[id]);
        redirect_data(elf_rawdata(section, nullptr), sections->contents[id]);
    }
    handle.dwarf = handle.elf ? dwarf_begin_elf(handle.elf, DWARF_C_READ, nullptr) : nullptr;
    return handle;
}

void lg_dwarf_handle_close(struct lg_dwarf_handle handle)
{
    dwarf_end(handle.dwarf);
    elf_end(handle.elf);
    free(handle.stub);
}
