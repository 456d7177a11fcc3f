/* SPDX-License-Identifier: BSD-2-Clause */
/* The critical sections of restartable sequences (rseq), which per-CPU allocators use. By
 * convention their descriptors are in the __rseq_cs section. */
#include "internal.h"

/* The kernel's struct rseq_cs. */
struct rseq_descriptor {
    uint32_t version, flags;
    uint64_t start, size, abort;
};

void lg_read_rseq_ranges(struct lg_elf *elf)
{
    struct cursor table = lg_file_read_raw_section(elf->file, "__rseq_cs");
    for (uint64_t i = 0; i < table.size / sizeof(struct rseq_descriptor); i++) {
        struct lg_rseq_range range = {.size =
                                          CURSOR_GET_ITEM(table, struct rseq_descriptor, i).size};
        uint64_t slot = table.vaddr + i * sizeof(struct rseq_descriptor) +
                        offsetof(struct rseq_descriptor, start);
        if (range.size && lg_elf_read_pointer(elf, slot, &range.vaddr))
            LG_PUSH(&elf->rseq_ranges, range);
    }
    SORT_BY_ADDRESS(&elf->rseq_ranges);
}

bool lg_elf_is_in_rseq(const struct lg_elf *elf, uint64_t vaddr)
{
    const struct lg_rseq_range *range = FIND_FLOOR(&elf->rseq_ranges, vaddr);
    return range && vaddr - range->vaddr < range->size;
}
