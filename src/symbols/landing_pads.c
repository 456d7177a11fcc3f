/* SPDX-License-Identifier: BSD-2-Clause */
/* Parses the call-site table of an LSDA, whose format is the same for C, C++ and Rust. */
#include <dwarf.h>

#include "fde.h"

static void read_call_sites(const struct lg_elf *elf, const struct lg_fde *fde, lg_u64_vector *pads)
{
    struct cursor data = lg_file_read_at_vaddr(elf->file, fde->lsda_vaddr);
    uint8_t encoding = CURSOR_READ(&data, uint8_t);
    uint64_t base = encoding == DW_EH_PE_omit ? fde->vaddr : lg_read_encoded_value(&data, encoding);
    if (CURSOR_READ(&data, uint8_t) != DW_EH_PE_omit)
        cursor_read_uleb128(&data); /* type table offset */
    encoding = CURSOR_READ(&data, uint8_t);
    for (struct cursor sites = cursor_consume(&data, cursor_read_uleb128(&data)); sites.size;) {
        lg_read_encoded_value(&sites, encoding); /* start */
        lg_read_encoded_value(&sites, encoding); /* length */
        uint64_t pad = lg_read_encoded_value(&sites, encoding);
        cursor_read_uleb128(&sites); /* action */
        if (pad && !sites.failed && lg_image_find_function(&elf->image, base + pad) != LG_NONE)
            LG_PUSH(pads, base + pad);
    }
}

void lg_elf_get_landing_pads(const struct lg_elf *elf, uint32_t function, lg_u64_vector *pads)
{
    const struct lg_fde_range *range = lg_find_fde_range(elf, elf->functions.items[function].vaddr);
    struct lg_fde fde = NO_FDE;
    if (!range || !lg_read_fde(elf, range->offset, &fde) || !fde.lsda_vaddr)
        return;
    uint32_t first = pads->count;
    read_call_sites(elf, &fde, pads);
    if (pads->count == first)
        return;
    lg_sort_by_address(pads->items + first, pads->count - first, sizeof(*pads->items));
    uint32_t output_count = first + 1;
    for (uint32_t i = output_count; i < pads->count; i++)
        if (pads->items[i] != pads->items[output_count - 1])
            pads->items[output_count++] = pads->items[i];
    pads->count = output_count;
}
