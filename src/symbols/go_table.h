/* SPDX-License-Identifier: BSD-2-Clause */
/* The Go runtime's function table (pclntab), in the layouts of Go 1.18 and later. Stripping does
 * not remove it. */
#pragma once

#include "internal.h"

/* Sets elf->image.is_go and elf->go. */
void lg_read_go_table(struct lg_elf *elf);
/* Sets the Go-specific flags of elf->functions. */
void lg_mark_go_functions(struct lg_elf *elf);

/* Fills `symbol` from the function record at `index`. Returns false if it is not Go code. */
bool lg_go_get_symbol(const struct lg_go_table *table, uint32_t index,
                      struct lg_code_symbol *symbol);
struct lg_source_location lg_go_get_source_location(const struct lg_go_table *table,
                                                    uint64_t vaddr);

/* The stack frame at one address. */
struct lg_go_frame {
    const char *function_name;
    uint64_t function_vaddr;
    int64_t size;   /* without the return address; -1 if the table lacks the address */
    uint64_t end;   /* the first address with another size */
    bool writes_sp; /* so `size` does not locate the caller */
};

struct lg_go_frame lg_get_go_frame(const struct lg_go_table *table, uint64_t vaddr);
