/* SPDX-License-Identifier: BSD-2-Clause */
/* The registers and memory that an arm64 instruction accesses, by encoding group. */
#include "arm64.h"

/* For an operand in which 31 means the zero register. */
static uint32_t get_register_bit(uint32_t number)
{
    return number < SP_NUMBER ? 1U << number : 0;
}

static uint32_t get_register_or_sp_bit(uint32_t number)
{
    return 1U << number;
}

static struct effects decode_immediate_arithmetic(uint32_t word)
{
    struct effects effects = {.writes = get_register_bit(RD(word)), .is_ordinary = true};
    uint32_t group = get_bits(word, 23, 3);
    bool adds = group == 2 || group == 3, is_logical = group == 4, moves_constant = group == 5;
    if (group > 1 && !moves_constant)
        effects.reads = get_register_bit(RN(word));
    if ((adds && !get_bits(word, 29, 1)) || (is_logical && get_bits(word, 29, 2) != 3))
        effects.writes = get_register_or_sp_bit(RD(word));
    if ((word & 0xbf800000) == 0x91000000) {
        int32_t amount = (int32_t)(get_bits(word, 10, 12) << (12 * get_bits(word, 22, 1)));
        effects.is_sum = true;
        effects.sum_register = RD(word);
        effects.addend = get_bits(word, 30, 1) ? -amount : amount;
    }
    return effects;
}

static struct effects decode_register_arithmetic(uint32_t word)
{
    bool only_compares = (word & 0x1fe00000) == 0x1a400000;
    bool may_set_sp = (word & 0x3f200000) == 0x0b200000;
    uint32_t result = may_set_sp ? get_register_or_sp_bit(RD(word)) : get_register_bit(RD(word));
    return (struct effects){.reads = get_register_bit(RN(word)) | get_register_bit(RM(word)),
                            .writes = only_compares ? 0 : result,
                            .is_ordinary = true};
}

static struct effects decode_vector_arithmetic(uint32_t word)
{
    bool converts = (word & 0x5f20fc00) == 0x1e200000 || (word & 0x5f200000) == 0x1e000000;
    bool extracts = (word & 0xbfe0ec00) == 0x0e002c00;
    uint32_t opcode = get_bits(word, 16, 3);
    bool from_general = converts && (opcode == 2 || opcode == 3 || opcode == 7);
    return (struct effects){
        .reads = from_general ? get_register_bit(RN(word)) : 0,
        .writes = extracts || (converts && !from_general) ? get_register_bit(RD(word)) : 0,
        .is_ordinary = true,
    };
}

enum indexing {
    POST_INDEXED = 1,
    PRE_INDEXED = 3,
};

static struct effects make_transfer_effects(uint32_t word, uint32_t registers, bool loads,
                                            int64_t offset, uint32_t indexing)
{
    bool is_vector = get_bits(word, 26, 1);
    bool writes_back = indexing == POST_INDEXED || indexing == PRE_INDEXED;
    uint32_t loaded = loads && !is_vector ? registers : 0;
    return (struct effects){
        .reads = get_register_bit(RN(word)),
        .writes = loaded | (writes_back ? get_register_or_sp_bit(RN(word)) : 0),
        .loaded = loaded,
        .offset = indexing == POST_INDEXED ? 0 : (int32_t)offset,
        .is_sum = writes_back,
        .sum_register = RN(word),
        .addend = (int32_t)offset,
        .is_ordinary = true,
    };
}

static struct effects decode_pair_transfer(uint32_t word)
{
    uint32_t size = get_bits(word, 30, 2), scale = 2 + (get_bits(word, 26, 1) ? size : size / 2);
    bool loads = get_bits(word, 22, 1), stores_tag = size == 1 && !loads && !get_bits(word, 26, 1);
    return make_transfer_effects(
        word, get_register_bit(RD(word)) | get_register_bit(get_bits(word, 10, 5)), loads,
        get_signed_bits(word, 15, 7) * (stores_tag ? 16 : 1 << scale), get_bits(word, 23, 2));
}

static struct effects decode_single_transfer(uint32_t word)
{
    bool is_vector = get_bits(word, 26, 1), loads = get_bits(word, 22, is_vector ? 1 : 2);
    uint32_t scale = is_vector && get_bits(word, 23, 1) ? 4 : get_bits(word, 30, 2);
    uint32_t moved = get_register_bit(RD(word));
    if (get_bits(word, 24, 1))
        return make_transfer_effects(word, moved, loads, get_bits(word, 10, 12) << scale, 0);
    if (!get_bits(word, 21, 1))
        return make_transfer_effects(word, moved, loads, get_signed_bits(word, 12, 9),
                                     get_bits(word, 10, 2));
    struct effects effects = make_transfer_effects(word, moved, loads, 0, 0);
    effects.reads |= get_register_bit(RM(word));
    return effects;
}

static struct effects decode_load_or_store(uint32_t word)
{
    if ((word & 0x3a000000) == 0x28000000)
        return decode_pair_transfer(word);
    bool is_atomic = (word & 0x01200000) == 0x00200000 && get_bits(word, 10, 2) != 2;
    if ((word & 0x3a000000) == 0x38000000 && !is_atomic)
        return decode_single_transfer(word);
    /* A load of a literal. */
    if ((word & 0x3b000000) == 0x18000000)
        return (struct effects){.writes = get_bits(word, 26, 1) ? 0 : get_register_bit(RD(word))};
    if ((word & 0xbe000000) == 0x0c000000) /* a structure of vectors */
        return (struct effects){.writes =
                                    get_bits(word, 23, 1) ? get_register_or_sp_bit(RN(word)) : 0};
    uint32_t operands = get_register_bit(RD(word)) | get_register_bit(RM(word));
    if ((word & 0x3f200000) == 0x08200000) /* in pairs */
        operands |= get_register_bit(get_bits(word, 10, 5)) | get_register_bit(RM(word) + 1);
    bool may_write_back = (word & 0x3b000000) == 0x19000000 || (is_atomic && get_bits(word, 10, 1));
    return (struct effects){.reads = operands | get_register_bit(RN(word)),
                            .writes =
                                operands | (may_write_back ? get_register_or_sp_bit(RN(word)) : 0)};
}

static struct effects decode_scalable_vector(uint32_t word)
{
    bool adds_length = (word & 0xffa0f000) == 0x04205000;
    bool may_count = (word & 0xff00c000) == 0x0400c000 || (word & 0xff00c000) == 0x05008000 ||
                     (word & 0xff00c000) == 0x25008000 || (word & 0xffa0f000) == 0x04a05000;
    return (struct effects){.writes = adds_length ? get_register_or_sp_bit(RD(word))
                                      : may_count ? get_register_bit(RD(word))
                                                  : 0};
}

struct effects decode_effects(uint32_t word)
{
    if (is_load_or_store(word))
        return decode_load_or_store(word);
    if ((word & 0x1c000000) == 0x10000000)
        return decode_immediate_arithmetic(word);
    if ((word & 0x0e000000) == 0x0a000000)
        return decode_register_arithmetic(word);
    if ((word & 0x0e000000) == 0x0e000000)
        return decode_vector_arithmetic(word);
    if ((word & 0x1e000000) == 0x04000000)
        return decode_scalable_vector(word);
    bool reads_system_register = (word & 0xffe00000) == 0xd5200000;
    return (struct effects){.writes = reads_system_register ? get_register_bit(RD(word)) : 0};
}
