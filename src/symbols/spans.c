/* SPDX-License-Identifier: BSD-2-Clause */
/* Builds the spans. Segments define the address mapping, as for the dynamic linker. Sections, if
 * present, distinguish code from data in the same segment. */
#include "internal.h"

/* These tables reference every function without making it callable. */
static bool is_metadata_section(const struct lg_file *file, const Elf64_Shdr *section)
{
    static const char *const tables[] = {
        ".eh_frame", ".eh_frame_hdr", ".gcc_except_table",
        ".sframe",   ".gopclntab",    ".data.rel.ro.gopclntab",
    };
    static const uint32_t types[] = {
        SHT_DYNSYM, SHT_SYMTAB,     SHT_STRTAB,     SHT_HASH,        SHT_GNU_HASH,
        SHT_NOTE,   SHT_GNU_versym, SHT_GNU_verdef, SHT_GNU_verneed,
    };
    for (size_t i = 0; i < LG_ARRAY_SIZE(types); i++)
        if (section->sh_type == types[i])
            return true;
    for (size_t i = 0; i < LG_ARRAY_SIZE(tables); i++)
        if (strcmp(cursor_get_string(file->section_names, section->sh_name), tables[i]) == 0)
            return true;
    return false;
}

static void add_span(struct lg_elf *elf, uint64_t vaddr, uint64_t size, bool may_be_code)
{
    const Elf64_Phdr *segment = lg_file_find_load_segment(elf->file, vaddr);
    if (!segment || !size)
        return;
    struct cursor loaded = lg_file_read_at_vaddr(elf->file, vaddr);
    LG_PUSH(&elf->spans, (struct lg_span){
                             .vaddr = vaddr,
                             .size = LG_MIN(size, loaded.size),
                             .file_offset = segment->p_offset + (vaddr - segment->p_vaddr),
                             .bytes = loaded.bytes,
                             .is_code = may_be_code && segment->p_flags & PF_X,
                         });
}

static void drop_overlaps(struct lg_elf *elf)
{
    uint32_t output_count = 0;
    uint64_t end = 0;
    LG_FOR_EACH (span, &elf->spans) {
        if (span->vaddr < end)
            continue;
        end = span->vaddr + span->size;
        elf->spans.items[output_count++] = *span;
    }
    elf->spans.count = output_count;
}

void lg_read_spans(struct lg_elf *elf)
{
    const struct lg_file *file = elf->file;
    LG_FOR_EACH (section, &file->sections)
        if (section->sh_flags & SHF_ALLOC && section->sh_type != SHT_NOBITS &&
            !is_metadata_section(file, section))
            add_span(elf, section->sh_addr, section->sh_size, section->sh_flags & SHF_EXECINSTR);
    if (!elf->spans.count)
        LG_FOR_EACH (segment, &file->segments)
            if (segment->p_type == PT_LOAD)
                add_span(elf, segment->p_vaddr, segment->p_filesz, true);
    SORT_BY_ADDRESS(&elf->spans);
    drop_overlaps(elf);
    elf->image.spans = elf->spans.items;
    elf->image.span_count = elf->spans.count;
}
