/* SPDX-License-Identifier: BSD-2-Clause */
/* Encoding helpers shared by the arm64 files. */
#pragma once

#include <string.h>

#include "../isa.h"

static constexpr int INSTRUCTION_SIZE = 4;
/* In a register set, this bit means the stack pointer, never the zero register. */
static constexpr int SP_NUMBER = 31;

#define EACH_VADDR(vaddr, range)                                                                   \
    for (uint64_t vaddr = (range)->vaddr; (vaddr) - (range)->vaddr < (range)->size;                \
         (vaddr) += INSTRUCTION_SIZE)

static inline uint32_t get_bits(uint32_t word, int lowest, int count)
{
    return word >> lowest & ((1U << count) - 1);
}

static inline int64_t get_signed_bits(uint32_t word, int lowest, int count)
{
    return (int32_t)(word << (32 - lowest - count)) >> (32 - count);
}

/* The usual fields of the destination register and the two source registers. */
#define RD(word) get_bits(word, 0, 5)
#define RN(word) get_bits(word, 5, 5)
#define RM(word) get_bits(word, 16, 5)

static inline bool is_adr(uint32_t word)
{
    return (word & 0x9f000000) == 0x10000000;
}

static inline bool is_adrp(uint32_t word)
{
    return (word & 0x9f000000) == 0x90000000;
}

/* The 64-bit unshifted form, which completes an adrp and also moves to or from sp. */
static inline bool is_add_immediate(uint32_t word)
{
    return (word & 0xffc00000) == 0x91000000;
}

static inline bool is_load_or_store(uint32_t word)
{
    return (word & 0x0a000000) == 0x08000000;
}

/* Returns the result of the adr or adrp `word` at `vaddr`. */
static inline uint64_t get_adr_result(uint32_t word, uint64_t vaddr)
{
    uint64_t offset = (uint64_t)get_signed_bits(word, 5, 19) << 2 | get_bits(word, 29, 2);
    return is_adrp(word) ? (vaddr >> 12 << 12) + (offset << 12) : vaddr + offset;
}

/* Returns 0, which is a permanently undefined instruction, if `vaddr` is outside `span`. */
static inline uint32_t read_word(const struct lg_span *span, uint64_t vaddr)
{
    uint32_t word = 0;
    uint64_t offset = vaddr - span->vaddr;
    if (offset < span->size && span->size - offset >= sizeof(word))
        memcpy(&word, span->bytes + offset, sizeof(word));
    return word;
}

/* The effects of a non-branch instruction on the general registers and on memory. For rare
 * encodings, the register sets are supersets. */
struct effects {
    uint32_t reads, writes;
    uint32_t loaded; /* the registers that it loads from memory */
    bool is_sum;     /* it sets `sum_register` to RN + addend */
    int32_t offset, addend;
    uint32_t sum_register;
    bool is_ordinary; /* as in struct lg_encoding */
};

/* effects.c */
struct effects decode_effects(uint32_t word);

/* decode.c */

static constexpr int MAX_LOOKBEHIND = 16;

/* Returns the target of a direct call, jump or branch, or 0 for any other instruction. */
uint64_t get_branch_target(uint32_t word, uint64_t vaddr);
/* Returns the result of an adr, or of an add that completes a preceding adrp; else 0. */
uint64_t get_referenced_address(const struct lg_span *span, uint64_t vaddr);
/* Returns the address of the last instruction that writes register `number`, among the
 * MAX_LOOKBEHIND before `vaddr`; 0 if there is none. */
uint64_t find_last_write(const struct lg_span *span, uint64_t vaddr, uint32_t number);
uint64_t get_plt_slot_in_span(const struct lg_span *span, uint64_t vaddr);
