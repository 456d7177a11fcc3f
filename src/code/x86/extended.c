/* SPDX-License-Identifier: BSD-2-Clause */
/* Instructions that Zydis 4.0 does not support: APX, and vector instructions up to AVX10.2.
 *
 * Each is translated into a legacy instruction that has the same ModRM operands and the same effect
 * on control flow and on general registers. Zydis decodes that, and the operands are then extended
 * by the prefix bits that the translation dropped. */
#include "extended.h"

#include <string.h>

enum : uint8_t {
    PREFIX_REX = 0x40,
    PREFIX_EVEX = 0x62,
    PREFIX_OPERAND_SIZE = 0x66,
    PREFIX_VEX3 = 0xc4,
    PREFIX_REX2 = 0xd5,
    REX_B = 1,
    REX_W = 8,
    MAP_PROMOTED_LEGACY = 4,
};

/* The legacy opcodes that substitute for instructions without a one-byte counterpart. */
enum : uint8_t {
    SAME_OPCODE = 0,
    WRITES_RM = 0x09,      /* or r/m, reg */
    WRITES_REG = 0x0b,     /* or reg, r/m */
    WRITES_NEITHER = 0x39, /* cmp r/m, reg */
};

/* Sets of values of the pp field, which encodes a mandatory prefix. */
enum : uint8_t {
    PP_NONE = 1 << 0,
    PP_66 = 1 << 1,
    PP_F3 = 1 << 2,
    PP_F2 = 1 << 3,
    PP_SCALAR = PP_F3 | PP_F2,
    PP_ANY = 15,
};

struct opcode_range {
    uint8_t map, first, last, prefixes;
    uint8_t substitute;
    uint8_t immediate_size; /* beyond the substitute's own immediate */
    bool writes_vvvv;
};

/* The first match applies. Map 4 is listed in full; in the other maps, only the opcodes that write
 * a general register or have an immediate need a row of their own. */
static const struct opcode_range opcode_ranges[] = {
    {1, 0x2c, 0x2d, PP_SCALAR, WRITES_REG, 0, false}, /* vcvtsd2si */
    {1, 0x70, 0x73, PP_ANY, WRITES_NEITHER, 1, false},
    {1, 0x78, 0x79, PP_SCALAR, WRITES_REG, 0, false}, /* vcvtsd2usi */
    {1, 0x7e, 0x7e, PP_66, WRITES_RM, 0, false},      /* vmovd */
    {1, 0x93, 0x93, PP_ANY, WRITES_REG, 0, false},    /* kmov */
    {1, 0xc5, 0xc5, PP_ANY, WRITES_REG, 1, false},    /* vpextrw */
    {1, 0xc2, 0xc6, PP_ANY, WRITES_NEITHER, 1, false},
    {1, 0x00, 0xff, PP_ANY, WRITES_NEITHER, 0, false},
    {2, 0xf3, 0xf3, PP_ANY, WRITES_NEITHER, 0, true}, /* blsi, blsmsk, blsr */
    {2, 0xf6, 0xf6, PP_ANY, WRITES_REG, 0, true},     /* mulx */
    {2, 0xe0, 0xf7, PP_ANY, WRITES_REG, 0, false},    /* cmpccxadd, the rest of BMI */
    {2, 0x00, 0xff, PP_ANY, WRITES_NEITHER, 0, false},
    {3, 0x14, 0x17, PP_ANY, WRITES_RM, 1, false},  /* vpextr, vextractps */
    {3, 0xf0, 0xf0, PP_ANY, WRITES_REG, 1, false}, /* rorx */
    {3, 0x00, 0xff, PP_ANY, WRITES_NEITHER, 1, false},
    {4, 0x24, 0x24, PP_ANY, WRITES_RM, 1, false}, /* shld */
    {4, 0x2c, 0x2c, PP_ANY, WRITES_RM, 1, false}, /* shrd */
    {4, 0x00, 0x3b, PP_ANY, SAME_OPCODE, 0, false},
    {4, 0x40, 0x4f, PP_F2, WRITES_RM, 0, false},          /* setcc */
    {4, 0x40, 0x4f, PP_ANY, WRITES_REG, 0, false},        /* cmovcc, cfcmovcc */
    {4, 0x60, 0x60, PP_ANY, WRITES_REG, 0, false},        /* movbe */
    {4, 0x66, 0x66, PP_66 | PP_F3, WRITES_REG, 0, false}, /* adcx, adox */
    {4, 0x61, 0x66, PP_ANY, WRITES_RM, 0, false},         /* movbe, wrss */
    {4, 0x88, 0x8b, PP_ANY, WRITES_REG, 0, false},        /* popcnt, movrs */
    {4, 0x69, 0x8f, PP_ANY, SAME_OPCODE, 0, false},
    {4, 0xa5, 0xad, PP_ANY, WRITES_RM, 0, false},  /* shld, shrd */
    {4, 0xaf, 0xaf, PP_ANY, WRITES_REG, 0, false}, /* imul */
    {4, 0xc0, 0xc1, PP_ANY, SAME_OPCODE, 0, false},
    {4, 0xd0, 0xd3, PP_ANY, SAME_OPCODE, 0, false},
    {4, 0xf0, 0xf5, PP_ANY, WRITES_REG, 0, false}, /* crc32, tzcnt, lzcnt */
    {4, 0xf8, 0xfc, PP_ANY, WRITES_RM, 0, false},  /* movdiri, aadd, urdmsr */
    {4, 0xf6, 0xff, PP_ANY, SAME_OPCODE, 0, false},
    {5, 0x2c, 0x2d, PP_F3, WRITES_REG, 0, false},     /* vcvtsh2si */
    {5, 0x6c, 0x6d, PP_SCALAR, WRITES_REG, 0, false}, /* vcvttsd2sis */
    {5, 0x78, 0x79, PP_F3, WRITES_REG, 0, false},     /* vcvtsh2usi */
    {5, 0x7e, 0x7e, PP_66, WRITES_RM, 0, false},      /* vmovw */
    {5, 0x00, 0xff, PP_ANY, WRITES_NEITHER, 0, false},
    {6, 0x00, 0xff, PP_ANY, WRITES_NEITHER, 0, false},
    {7, 0xf6, 0xf8, PP_SCALAR, WRITES_RM, 4, false}, /* rdmsr, urdmsr */
};

static const struct opcode_range *find_opcode_range(uint8_t map, uint8_t opcode, uint8_t pp)
{
    for (size_t i = 0; i < LG_ARRAY_SIZE(opcode_ranges); i++) {
        const struct opcode_range *range = &opcode_ranges[i];
        if (range->map == map && opcode >= range->first && opcode <= range->last &&
            range->prefixes >> pp & 1)
            return range;
    }
    return nullptr;
}

static void append_byte(struct x86_translation *translation, unsigned byte)
{
    translation->bytes[translation->size++] = (uint8_t)byte;
}

/* Each of the two translators appends the bytes up to the opcode, and returns the number of bytes
 * at `prefix` that those replace, or 0 if the encoding is invalid. */

static uint8_t translate_rex2(const uint8_t *prefix, struct x86_translation *translation)
{
    uint8_t payload = prefix[1], opcode = prefix[2];
    bool is_map1 = payload & 0x80;
    /* Rows of the two opcode maps, as bit sets, in which REX2 is undefined. */
    unsigned reserved_rows = is_map1 ? 1 << 3 | 1 << 8 : 1 << 4 | 1 << 7 | 1 << 10 | 1 << 14;
    translation->is_absolute_jump = !is_map1 && opcode == 0xa1 && !(payload & REX_W);
    if (reserved_rows >> (opcode >> 4) & 1 && !translation->is_absolute_jump)
        return 0;
    translation->extends_reg = payload & 0x40;
    translation->extends_index = payload & 0x20;
    translation->extends_base = payload & 0x10;
    /* Without REX.B, xchg %r16, %rax would become a nop. */
    bool exchanges = !is_map1 && opcode == 0x90 && translation->extends_base;
    append_byte(translation, PREFIX_REX | (payload & 15U) | (exchanges ? REX_B : 0));
    if (is_map1)
        append_byte(translation, 0x0f);
    translation->opcode = opcode;
    return 3;
}

/* In map 4, the ND bit adds a destination in vvvv, except where it only zeroes the upper bits. */
static void apply_map4_bits(const uint8_t *prefix, struct x86_translation *translation)
{
    uint8_t opcode = prefix[4];
    bool nd = prefix[3] & 0x10, nf = prefix[3] & 0x04;
    bool is_conditional = opcode >> 4 == 4, is_setcc = is_conditional && (prefix[2] & 3) == 3;
    translation->is_pair = opcode == 0x8f || (opcode == 0xff && (prefix[5] >> 3 & 7) == 6);
    translation->replaces_destination =
        nd && !translation->is_pair && !is_setcc && opcode != 0x69 && opcode != 0x6b;
    translation->writes_vvvv = translation->replaces_destination || opcode == 0x8f;
    if (is_conditional && nf && !nd) /* the store form of cfcmovcc */
        translation->opcode = WRITES_RM;
    if ((prefix[2] & 3) == 1)
        append_byte(translation, PREFIX_OPERAND_SIZE);
}

static uint8_t translate_vex_or_evex(const uint8_t *prefix, struct x86_translation *translation)
{
    bool is_evex = prefix[0] == PREFIX_EVEX;
    uint8_t prefix_size = is_evex ? 4 : 3, map = prefix[1] & (is_evex ? 7 : 31);
    uint8_t opcode = prefix[prefix_size];
    const struct opcode_range *range = find_opcode_range(map, opcode, prefix[2] & 3);
    if (!range || (!is_evex && (map == 1 || map == MAP_PROMOTED_LEGACY)))
        return 0;
    translation->opcode = range->substitute == SAME_OPCODE ? opcode : range->substitute;
    translation->immediate_size = range->immediate_size;
    translation->writes_vvvv = range->writes_vvvv;
    translation->may_store = map != MAP_PROMOTED_LEGACY;
    translation->needs_modrm = true;
    /* All of the register bits but B4 are stored inverted. */
    translation->vvvv = (uint8_t)((~prefix[2] >> 3 & 15) | (is_evex && !(prefix[3] & 8) ? 16 : 0));
    translation->extends_reg = is_evex && !(prefix[1] & 0x10);
    translation->extends_index = is_evex && !(prefix[2] & 0x04);
    translation->extends_base = is_evex && prefix[1] & 0x08;
    if (map == MAP_PROMOTED_LEGACY)
        apply_map4_bits(prefix, translation);
    append_byte(translation, PREFIX_REX | (prefix[2] >> 4 & REX_W) | (~prefix[1] >> 5 & 7));
    return prefix_size + 1;
}

static bool is_legacy_prefix(uint8_t byte)
{
    return (byte & 0xe7) == 0x26 || (byte & 0xfc) == 0x64 || byte == 0xf0 || (byte & 0xfe) == 0xf2;
}

bool x86_translate(const uint8_t *bytes, uint64_t size, struct x86_translation *translation)
{
    /* Zero padding makes every read below safe. x86_extend checks the final length. */
    uint8_t padded[2 * ZYDIS_MAX_INSTRUCTION_LENGTH] = {};
    *translation =
        (struct x86_translation){.max_length = (uint8_t)LG_MIN(size, ZYDIS_MAX_INSTRUCTION_LENGTH)};
    memcpy(padded, bytes, translation->max_length);
    const uint8_t *prefix = padded;
    while (is_legacy_prefix(*prefix))
        append_byte(translation, *prefix++);
    uint8_t replaced_size = 0;
    if (*prefix == PREFIX_REX2)
        replaced_size = translate_rex2(prefix, translation);
    else if (*prefix == PREFIX_EVEX || *prefix == PREFIX_VEX3)
        replaced_size = translate_vex_or_evex(prefix, translation);
    if (!replaced_size)
        return false;
    append_byte(translation, translation->opcode);
    const uint8_t *operands = prefix + replaced_size;
    translation->length_difference = (int)(operands - padded) - translation->size;
    while (operands < padded + translation->max_length)
        append_byte(translation, *operands++);
    return true;
}

static ZydisRegister get_register_by_number(unsigned number)
{
    return number < 16 ? ZYDIS_REGISTER_RAX + number : X86_REGISTER_R16 + number - 16;
}

/* Adds 16 to the number of a general register. Other registers ignore the extension bits. */
static void extend_register(ZydisRegister *reg)
{
    if (*reg >= ZYDIS_REGISTER_AL && *reg <= ZYDIS_REGISTER_R15)
        *reg = X86_REGISTER_R16 - ZYDIS_REGISTER_RAX +
               ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, *reg);
}

static void extend_operand(const struct x86_translation *translation,
                           const ZydisDecodedInstruction *zydis, ZydisDecodedOperand *operand)
{
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
        if (translation->extends_base)
            extend_register(&operand->mem.base);
        /* The index field of rsp means no index, but that of r20 is valid. */
        if (translation->extends_index && zydis->attributes & ZYDIS_ATTRIB_HAS_SIB)
            operand->mem.index =
                get_register_by_number(16U + zydis->raw.rex.X * 8U + zydis->raw.sib.index);
    } else if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
        bool in_reg = operand->encoding == ZYDIS_OPERAND_ENCODING_MODRM_REG;
        bool in_rm = operand->encoding == ZYDIS_OPERAND_ENCODING_MODRM_RM ||
                     operand->encoding == ZYDIS_OPERAND_ENCODING_OPCODE;
        if ((in_reg && translation->extends_reg) || (in_rm && translation->extends_base))
            extend_register(&operand->reg.value);
    }
}

static void insert_destination(const struct x86_translation *translation, struct x86_insn *decoded)
{
    ZydisDecodedOperand *operands = decoded->operands;
    memmove(operands + 1, operands, decoded->instruction.operand_count * sizeof(*operands));
    decoded->instruction.operand_count++;
    decoded->instruction.operand_count_visible++;
    operands[0].type = ZYDIS_OPERAND_TYPE_REGISTER;
    operands[0].actions = ZYDIS_OPERAND_ACTION_WRITE;
    operands[0].reg.value = get_register_by_number(translation->vvvv);
    if (translation->replaces_destination)
        operands[1].actions = ZYDIS_OPERAND_ACTION_READ;
}

/* The translation is mov with a 64-bit address, which is the target of jmpabs. */
static void make_absolute_jump(struct x86_insn *decoded)
{
    ZydisDecodedInstruction *zydis = &decoded->instruction;
    zydis->mnemonic = ZYDIS_MNEMONIC_JMP;
    zydis->meta.category = ZYDIS_CATEGORY_UNCOND_BR;
    zydis->operand_count = zydis->operand_count_visible = 1;
    decoded->operands[0] = (ZydisDecodedOperand){.type = ZYDIS_OPERAND_TYPE_IMMEDIATE,
                                                 .imm.value.s = zydis->raw.disp.value};
}

bool x86_extend(const struct x86_translation *translation, struct x86_insn *decoded)
{
    ZydisDecodedInstruction *zydis = &decoded->instruction;
    int length = zydis->length + translation->length_difference + translation->immediate_size;
    /* A prefix or an escape byte in the opcode's position loses the REX prefix or the opcode. */
    if (length > translation->max_length || zydis->opcode != translation->opcode ||
        !(zydis->attributes & ZYDIS_ATTRIB_HAS_REX) || zydis->opcode_map > ZYDIS_OPCODE_MAP_0F ||
        (translation->needs_modrm && (!(zydis->attributes & ZYDIS_ATTRIB_HAS_MODRM) ||
                                      zydis->meta.branch_type != ZYDIS_BRANCH_TYPE_NONE)))
        return false;
    zydis->length = (uint8_t)length;
    for (uint8_t i = 0; i < zydis->operand_count_visible; i++)
        extend_operand(translation, zydis, &decoded->operands[i]);
    if (translation->writes_vvvv)
        insert_destination(translation, decoded);
    if (translation->is_pair)
        zydis->operand_width = 128;
    if (translation->is_absolute_jump)
        make_absolute_jump(decoded);
    decoded->is_translated = true;
    decoded->may_store = translation->may_store;
    return true;
}
