/* SPDX-License-Identifier: BSD-2-Clause */
/* Parses .eh_frame, as specified by the Linux Standard Base, and DWARF's .debug_frame. */
#pragma once

#include "internal.h"

/* A common information entry (CIE), which frame description entries (FDEs) share. */
struct lg_cie {
    uint64_t offset; /* UINT64_MAX before the first is read */
    uint64_t code_alignment, data_alignment, return_column;
    uint8_t address_encoding, lsda_encoding;
    bool has_augmentation, is_signal_frame;
    struct cursor instructions;
};

struct lg_fde {
    struct lg_cie cie; /* cached between reads, as adjacent FDEs usually share it */
    uint64_t vaddr, size;
    uint64_t lsda_vaddr; /* or 0 */
    struct cursor instructions;
};

#define NO_FDE ((struct lg_fde){.cie.offset = UINT64_MAX})

/* Locates .eh_frame and .debug_frame, and indexes their FDEs by address. */
void lg_index_fdes(struct lg_elf *elf);
/* Parses the FDE at `offset` in .eh_frame. Returns false if it is invalid. */
bool lg_read_fde(const struct lg_elf *elf, uint32_t offset, struct lg_fde *fde);
/* The same for an offset in .debug_frame. One `fde` must not be reused across the two sections. */
bool lg_read_debug_fde(const struct lg_elf *elf, uint32_t offset, struct lg_fde *fde);
/* Reads a value in one of the DW_EH_PE encodings. */
uint64_t lg_read_encoded_value(struct cursor *cursor, uint8_t encoding);
/* Returns the range of the .eh_frame FDE that covers `vaddr`, or NULL. */
const struct lg_fde_range *lg_find_fde_range(const struct lg_elf *elf, uint64_t vaddr);
/* Detects a cold fragment heuristically, for code that has no symbol. */
bool lg_fde_is_cold_fragment(const struct lg_elf *elf, const struct lg_fde_range *range);
