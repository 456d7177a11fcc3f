/* SPDX-License-Identifier: BSD-2-Clause */
#include "fde.h"

#include <dwarf.h>

static uint64_t read_number(struct cursor *cursor, uint8_t format)
{
    switch (format) {
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return CURSOR_READ(cursor, uint64_t);
    case DW_EH_PE_uleb128:
    case DW_EH_PE_sleb128:
        return cursor_read_leb128(cursor, format == DW_EH_PE_sleb128);
    case DW_EH_PE_udata2:
        return CURSOR_READ(cursor, uint16_t);
    case DW_EH_PE_udata4:
        return CURSOR_READ(cursor, uint32_t);
    case DW_EH_PE_sdata2:
        return (uint64_t)CURSOR_READ(cursor, int16_t);
    case DW_EH_PE_sdata4:
        return (uint64_t)CURSOR_READ(cursor, int32_t);
    default:
        *cursor = FAILED_CURSOR;
        return 0;
    }
}

uint64_t lg_read_encoded_value(struct cursor *cursor, uint8_t encoding)
{
    if (encoding == DW_EH_PE_omit)
        return 0;
    uint64_t field_vaddr = cursor->vaddr, value = read_number(cursor, encoding & 0x0f);
    if ((encoding & 0x70) == DW_EH_PE_pcrel)
        return value ? field_vaddr + value : 0;
    if (encoding & 0x70)
        *cursor = FAILED_CURSOR;
    return value;
}

/* Advances past one CIE or FDE, and returns its bytes after the length field. */
static struct cursor consume_entry(struct cursor *entries)
{
    uint64_t length = CURSOR_READ(entries, uint32_t);
    if (length == UINT32_MAX)
        length = CURSOR_READ(entries, uint64_t);
    return cursor_consume(entries, length);
}

static bool read_augmentation(struct lg_cie *cie, const char *augmentation, struct cursor data)
{
    for (; *augmentation; augmentation++) {
        if (*augmentation == 'R')
            cie->address_encoding = CURSOR_READ(&data, uint8_t);
        else if (*augmentation == 'L')
            cie->lsda_encoding = CURSOR_READ(&data, uint8_t);
        else if (*augmentation == 'P')
            lg_read_encoded_value(&data, CURSOR_READ(&data, uint8_t));
        else if (*augmentation == 'S')
            cie->is_signal_frame = true;
        else if (*augmentation != 'B' &&
                 *augmentation != 'G') /* arm64: the signing key, and tagged stacks */
            return false;
    }
    return !data.failed;
}

/* The start of a CIE or an FDE. */
struct entry_header {
    struct cursor body; /* what follows the CIE ID or CIE pointer */
    bool is_cie;
    uint64_t cie_offset; /* of an FDE */
};

static struct entry_header read_entry_header(const struct lg_elf *elf, bool is_debug_frame,
                                             uint64_t offset)
{
    struct cursor section = is_debug_frame ? elf->debug_frame : elf->eh_frame;
    struct cursor entries = cursor_seek(section, offset);
    bool is_dwarf64 = is_debug_frame && CURSOR_GET_ITEM(entries, uint32_t, 0) == UINT32_MAX;
    struct cursor body = consume_entry(&entries);
    uint64_t id_offset = body.vaddr - section.vaddr;
    uint64_t id = is_dwarf64 ? CURSOR_READ(&body, uint64_t) : CURSOR_READ(&body, uint32_t);
    if (is_debug_frame)
        return (struct entry_header){body, id == (is_dwarf64 ? UINT64_MAX : UINT32_MAX), id};
    return (struct entry_header){body, id == 0, id_offset - id};
}

static bool read_cie(const struct lg_elf *elf, bool is_debug_frame, uint64_t offset,
                     struct lg_cie *cie)
{
    struct entry_header header = read_entry_header(elf, is_debug_frame, offset);
    struct cursor entry = header.body;
    *cie = (struct lg_cie){.offset = UINT64_MAX, .lsda_encoding = DW_EH_PE_omit};
    if (!header.is_cie)
        return false;
    uint8_t version = CURSOR_READ(&entry, uint8_t);
    char augmentation[8] = {};
    for (size_t i = 0; (augmentation[i] = CURSOR_READ(&entry, char)); i++)
        if (i == sizeof(augmentation) - 1)
            return false;
    /* Version 4 adds the sizes of an address and of a segment selector. */
    if (version >= 4 && CURSOR_READ(&entry, uint16_t) != sizeof(uint64_t))
        return false;
    cie->code_alignment = cursor_read_uleb128(&entry);
    cie->data_alignment = cursor_read_leb128(&entry, true);
    cie->return_column = version == 1 ? CURSOR_READ(&entry, uint8_t) : cursor_read_uleb128(&entry);
    cie->has_augmentation = augmentation[0];
    if (augmentation[0] &&
        (augmentation[0] != 'z' ||
         !read_augmentation(cie, augmentation + 1,
                            cursor_consume(&entry, cursor_read_uleb128(&entry)))))
        return false;
    if (entry.failed)
        return false;
    cie->instructions = entry;
    cie->offset = offset;
    return true;
}

static bool read_fde(const struct lg_elf *elf, bool is_debug_frame, uint32_t offset,
                     struct lg_fde *fde)
{
    struct entry_header header = read_entry_header(elf, is_debug_frame, offset);
    struct cursor entry = header.body;
    if (header.is_cie || header.cie_offset > UINT32_MAX)
        return false;
    if (fde->cie.offset != header.cie_offset &&
        !read_cie(elf, is_debug_frame, header.cie_offset, &fde->cie))
        return false;
    fde->vaddr = lg_read_encoded_value(&entry, fde->cie.address_encoding);
    fde->size = lg_read_encoded_value(&entry, fde->cie.address_encoding & 0x0f);
    fde->lsda_vaddr = 0;
    if (fde->cie.has_augmentation) {
        struct cursor data = cursor_consume(&entry, cursor_read_uleb128(&entry));
        fde->lsda_vaddr = lg_read_encoded_value(&data, fde->cie.lsda_encoding);
    }
    fde->instructions = entry;
    return !entry.failed;
}

bool lg_read_fde(const struct lg_elf *elf, uint32_t offset, struct lg_fde *fde)
{
    return read_fde(elf, false, offset, fde);
}

bool lg_read_debug_fde(const struct lg_elf *elf, uint32_t offset, struct lg_fde *fde)
{
    return read_fde(elf, true, offset, fde);
}

static struct cursor find_eh_frame(const struct lg_file *file)
{
    struct cursor section = lg_file_read_raw_section(file, ".eh_frame");
    const Elf64_Phdr *segment = lg_file_find_segment_by_type(file, PT_GNU_EH_FRAME);
    if (section.size || !segment)
        return section;
    struct cursor header = lg_file_read_at_vaddr(file, segment->p_vaddr);
    uint8_t encoding = CURSOR_GET_ITEM(cursor_consume(&header, 4), uint8_t, 1);
    uint64_t vaddr = lg_read_encoded_value(&header, encoding);
    return header.failed ? header : lg_file_read_at_vaddr(file, vaddr);
}

static struct cursor find_debug_frame(const struct lg_elf *elf)
{
    /* Go code is unwound by the runtime's table, and without cgo there is no other code. */
    if (!elf->eh_frame.size && lg_file_read_raw_section(elf->file, ".gopclntab").size)
        return FAILED_CURSOR;
    struct cursor section = lg_file_read_section(elf->file, ".debug_frame");
    return section.size || !elf->debug ? section : lg_file_read_section(elf->debug, ".debug_frame");
}

static void index_section(struct lg_elf *elf, bool is_debug_frame)
{
    struct cursor *section = is_debug_frame ? &elf->debug_frame : &elf->eh_frame;
    section->size = LG_MIN(section->size, UINT32_MAX);
    struct lg_fde fde = NO_FDE;
    struct lg_fde_range previous = {};
    for (struct cursor entries = *section; entries.size;) {
        uint32_t offset = (uint32_t)(section->size - entries.size);
        if (!consume_entry(&entries).size)
            break;
        if (!read_fde(elf, is_debug_frame, offset, &fde) || !fde.size || fde.size > UINT32_MAX)
            continue;
        if (!lg_image_find_code_span(&elf->image, fde.vaddr))
            continue;
        previous = (struct lg_fde_range){fde.vaddr, (uint32_t)fde.size, offset,
                                         previous.vaddr > fde.vaddr ? previous.offset : 0};
        if (is_debug_frame)
            LG_PUSH(&elf->debug_fde_ranges, previous);
        else
            LG_PUSH(&elf->fde_ranges, previous);
        elf->image.has_exception_tables |= fde.lsda_vaddr != 0;
    }
}

void lg_index_fdes(struct lg_elf *elf)
{
    elf->eh_frame = find_eh_frame(elf->file);
    index_section(elf, false);
    SORT_BY_ADDRESS(&elf->fde_ranges);
    elf->debug_frame = find_debug_frame(elf);
    index_section(elf, true);
    SORT_BY_ADDRESS(&elf->debug_fde_ranges);
}

const struct lg_fde_range *lg_find_fde_range(const struct lg_elf *elf, uint64_t vaddr)
{
    const struct lg_fde_range *range = FIND_FLOOR(&elf->fde_ranges, vaddr);
    return range && vaddr - range->vaddr < range->size ? range : nullptr;
}

/* The cold fragment of a frameless function has the same initial CFI as a function. But GCC emits
 * its FDE directly after the parent's, places it at a lower address, and makes no conditional tail
 * calls, so a conditional jump from the parent identifies it. On arm64, GCC does not split
 * functions by default. */
bool lg_fde_is_cold_fragment(const struct lg_elf *elf, const struct lg_fde_range *range)
{
    enum {
        ESCAPE = 0x0f,
        JCC_NEAR = 0x80,
        JCC_NEAR_LENGTH = 6
    };
    struct lg_fde parent = NO_FDE;
    if (LG_ARM64 || !range->previous_offset || !lg_read_fde(elf, range->previous_offset, &parent))
        return false;
    struct cursor code =
        cursor_slice(lg_file_read_at_vaddr(elf->file, parent.vaddr), 0, parent.size);
    for (; code.size >= JCC_NEAR_LENGTH; cursor_consume(&code, 1)) {
        if (code.bytes[0] != ESCAPE || (code.bytes[1] & 0xf0) != JCC_NEAR)
            continue;
        int32_t displacement = CURSOR_GET_ITEM(cursor_seek(code, 2), int32_t, 0);
        if (code.vaddr + JCC_NEAR_LENGTH + (uint64_t)displacement - range->vaddr < range->size)
            return true;
    }
    return false;
}
