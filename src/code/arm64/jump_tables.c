/* SPDX-License-Identifier: BSD-2-Clause */
/* The compact jump tables of arm64 compilers. An entry is often one byte, so almost any data looks
 * like a table, and the instructions that use one must be matched:
 *
 *     cmp index, #last; b.hi default; ldrb entry, [table, index]; adr base, label;
 *     add target, base, entry, sxtb #2; br target */
#include "arm64.h"

/* In instructions. An address may be computed once, long before a loop that uses it. */
static constexpr int MAX_ADDRESS_DISTANCE = 2048;
static constexpr int MAX_UNBOUNDED_ENTRIES = 256;

static uint64_t find_address(const struct lg_span *span, uint64_t vaddr, uint32_t number)
{
    for (int i = 0; i < MAX_ADDRESS_DISTANCE; i++) {
        vaddr -= INSTRUCTION_SIZE;
        uint64_t address =
            RD(read_word(span, vaddr)) == number ? get_referenced_address(span, vaddr) : 0;
        if (address)
            return address;
    }
    return 0;
}

static uint32_t count_entries(const struct lg_span *span, uint64_t vaddr)
{
    const uint32_t branch_if_higher = 0x54000008;
    bool is_checked = false;
    for (int i = 0; i < MAX_LOOKBEHIND; i++) {
        vaddr -= INSTRUCTION_SIZE;
        uint32_t word = read_word(span, vaddr);
        if (is_checked && (word & 0x7fc0001f) == 0x7100001f)
            return get_bits(word, 10, 12) + 1;
        if ((word & 0xff00001f) == branch_if_higher && !is_checked)
            is_checked = true;
        else if (get_branch_target(word, vaddr))
            break;
    }
    return MAX_UNBOUNDED_ENTRIES;
}

bool find_offset_table(const struct lg_image *image, uint64_t vaddr, struct offset_table *table)
{
    const struct lg_span *span = lg_image_find_span(image, vaddr);
    uint64_t sum_vaddr = find_last_write(span, vaddr, RN(read_word(span, vaddr)));
    uint32_t sum = read_word(span, sum_vaddr);
    if ((sum & 0xffc00000) != 0x8b000000)
        return false;
    uint64_t load_vaddr = find_last_write(span, sum_vaddr, RM(sum));
    uint32_t load = read_word(span, load_vaddr);
    if ((load & 0x3f200c00) != 0x38200800 || get_bits(load, 30, 2) == 3)
        return false;
    bool extends = get_bits(sum, 21, 1);
    *table = (struct offset_table){
        .vaddr = find_address(span, load_vaddr, RN(load)),
        .base = find_address(span, sum_vaddr, RN(sum)),
        .max_entries = count_entries(span, load_vaddr),
        .width = (uint8_t)(1 << get_bits(load, 30, 2)),
        .shift = (uint8_t)get_bits(sum, 10, 3),
        .is_signed = get_bits(load, 23, 1) || (extends && get_bits(sum, 15, 1)),
    };
    return table->vaddr && table->base;
}
