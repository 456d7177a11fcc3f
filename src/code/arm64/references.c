/* SPDX-License-Identifier: BSD-2-Clause */
/* Scans arm64 code for references. */
#include <stdlib.h>

#include "arm64.h"

static constexpr int ADRP_PAGE_SIZE = 4096;

/* The two halves of an address can be any distance apart, and can pass through memory. Therefore
 * every page in an adrp is combined with every offset in an add. */
static void find_split_addresses(const struct lg_span *span, const struct lg_address_set *set,
                                 lg_reference_visitor *visit, void *context)
{
    uint64_t first_page = set->start / ADRP_PAGE_SIZE, page_count = set->size / ADRP_PAGE_SIZE + 2;
    LG_AUTO_FREE bool *is_page_used = LG_NEW(bool, page_count);
    bool is_offset_used[ADRP_PAGE_SIZE] = {true};
    EACH_VADDR (vaddr, span) {
        uint32_t word = read_word(span, vaddr);
        uint64_t page = get_adr_result(word, vaddr) / ADRP_PAGE_SIZE - first_page;
        if (is_adrp(word) && page < page_count)
            is_page_used[page] = true;
        else if (is_add_immediate(word) && RN(word) != SP_NUMBER)
            is_offset_used[get_bits(word, 10, 12)] = true;
    }
    for (uint64_t page = 0; page < page_count; page++) {
        for (uint32_t offset = 0; is_page_used[page] && offset < ADRP_PAGE_SIZE; offset++) {
            uint64_t target = (first_page + page) * ADRP_PAGE_SIZE + offset;
            if (is_offset_used[offset] && lg_address_set_contains(set, target))
                visit(context, LG_REFERENCE_VALUE, span->vaddr, target);
        }
    }
}

/* The large code model builds an address with movz, followed by movk for the next 16 bits. */
static uint64_t get_wide_constant(const struct lg_span *span, uint64_t vaddr)
{
    uint32_t low = read_word(span, vaddr), high = read_word(span, vaddr + INSTRUCTION_SIZE);
    if ((low & 0xffe00000) != 0xd2800000 || (high & 0xffe00000) != 0xf2a00000)
        return 0;
    return get_bits(high, 5, 16) << 16 | get_bits(low, 5, 16);
}

void lg_scan_references(const struct lg_span *span, const struct lg_address_set *set,
                        lg_reference_visitor *visit, void *context)
{
    find_split_addresses(span, set, visit, context);
    EACH_VADDR (vaddr, span) {
        uint32_t word = read_word(span, vaddr);
        uint64_t target = get_branch_target(word, vaddr);
        uint64_t value = is_adr(word)    ? get_adr_result(word, vaddr)
                         : is_adrp(word) ? get_plt_slot_in_span(span, vaddr)
                                         : get_wide_constant(span, vaddr);
        if (target && lg_address_set_contains(set, target))
            visit(context, word >> 26 == 0x25 ? LG_REFERENCE_CALL : LG_REFERENCE_BRANCH, vaddr,
                  target);
        if (value && lg_address_set_contains(set, value))
            visit(context, LG_REFERENCE_VALUE, vaddr, value);
    }
}

bool may_be_indirect_jump(const struct lg_span *span, uint64_t offset)
{
    /* br, with or without authentication */
    return offset % INSTRUCTION_SIZE == 0 &&
           (read_word(span, span->vaddr + offset) & 0xfeff0000) == 0xd61f0000;
}
