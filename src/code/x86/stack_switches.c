/* SPDX-License-Identifier: BSD-2-Clause */
/* Scans x86-64 code for stack switches. A byte pattern selects the functions to decode. */
#include <string.h>

#include "../stack_switches.h"
#include "x86.h"

/* Matches a 64-bit mov or xchg into rsp, other than from rbp. `rex` may be a REX2 payload. */
static inline uint8_t may_load_sp(const uint8_t *bytes)
{
    uint8_t rex = bytes[0], opcode = bytes[1], modrm = bytes[2];
    uint8_t is_xchg = opcode == 0x87;
    uint8_t from_register = ((rex & 0xfb) == 0x48) & (is_xchg | (opcode == 0x89)) &
                            ((modrm & 0xc7) == 0xc4) & ((rex != 0x48) | is_xchg | (modrm != 0xec));
    uint8_t from_anywhere = (((rex & 0xfc) == 0x48) | (((rex & 0xcc) == 0x08) & (rex > 0x0f))) &
                            (is_xchg | (opcode == 0x8b)) & ((modrm & 0x38) == 0x20);
    return from_register | from_anywhere;
}

/* Returns the first offset from `offset` on at which may_load_sp holds, or else span->size. */
static uint64_t find_sp_load(const struct lg_span *span, uint64_t offset)
{
    for (; offset + SCAN_CHUNK_SIZE + sizeof(uint32_t) <= span->size; offset += SCAN_CHUNK_SIZE) {
        const uint8_t *bytes = span->bytes + offset;
        uint8_t match = 0;
        for (size_t i = 0; i < SCAN_CHUNK_SIZE; i++)
            match |= may_load_sp(bytes + i);
        if (match)
            break;
    }
    for (; offset + sizeof(uint32_t) <= span->size; offset++)
        if (may_load_sp(span->bytes + offset))
            return offset;
    return span->size;
}

/* The origin of a register's value, according to a linear sweep of the function. */
enum value_origin {
    ORIGIN_ARGUMENT,
    ORIGIN_EXTERNAL,
    ORIGIN_OWN_STACK,
    ORIGIN_UNWINDER, /* the frame pointer plus a variable, as in libgcc's unwinder */
};

/* The registers that probes can read, one index for all non-general registers, and r16 to r31. */
static constexpr unsigned REGISTER_INDEX_COUNT = LG_NO_REGISTER + 1 + X86_EXTENDED_REGISTER_COUNT;

static unsigned get_register_index(ZydisRegister reg)
{
    return x86_is_extended_register(reg) ? LG_NO_REGISTER + 1 + reg - X86_REGISTER_R16
                                         : x86_get_general_register(reg);
}

struct register_state {
    enum value_origin origins[REGISTER_INDEX_COUNT];
    bool saved_sp;
    bool held_sp[REGISTER_INDEX_COUNT]; /* anywhere in the function */
};

static enum value_origin get_origin(const struct register_state *state,
                                    const struct x86_insn *decoded, int operand_index)
{
    const ZydisDecodedOperand *operand = &decoded->operands[operand_index];
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
        return state->origins[get_register_index(operand->reg.value)];
    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY ||
        state->origins[get_register_index(operand->mem.base)] != ORIGIN_OWN_STACK)
        return ORIGIN_EXTERNAL;
    bool is_unwinder = operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN && operand->mem.index &&
                       operand->mem.base == ZYDIS_REGISTER_RBP;
    return is_unwinder ? ORIGIN_UNWINDER : ORIGIN_OWN_STACK;
}

static bool is_sp(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == ZYDIS_REGISTER_RSP;
}

static void check_sp_load(const struct lg_image *image, const struct register_state *state,
                          const struct x86_insn *decoded, uint64_t vaddr,
                          lg_stack_switches *switches)
{
    int from = is_sp(&decoded->operands[0]) ? 1 : 0;
    enum value_origin origin = get_origin(state, decoded, from);
    enum lg_control_kind next_control =
        find_next_control_transfer(image, vaddr + decoded->instruction.length);
    bool in_memory = decoded->operands[from].type == ZYDIS_OPERAND_TYPE_MEMORY;
    /* Code that frees a variable-length array can look external, but continues in its own frame. */
    bool may_restore =
        !in_memory && (origin != ORIGIN_ARGUMENT ||
                       state->held_sp[get_register_index(decoded->operands[from].reg.value)]);
    if (origin == ORIGIN_OWN_STACK || (may_restore && next_control != LG_CONTROL_RETURN))
        return;
    struct lg_stack_switch match = {vaddr, x86_convert_operand(decoded, &decoded->operands[from]),
                                    LG_SWITCH_UNWINDS};
    if (next_control == LG_CONTROL_CALL || next_control == LG_CONTROL_TRAP)
        match.kind = LG_SWITCH_TEMPORARY;
    else if (origin != ORIGIN_UNWINDER &&
             (state->saved_sp || decoded->instruction.mnemonic == ZYDIS_MNEMONIC_XCHG))
        match.kind = LG_SWITCH_SAVES_OLD;
    LG_PUSH(switches, match);
}

static void track_move(struct register_state *state, const struct x86_insn *decoded)
{
    const ZydisDecodedOperand *to = &decoded->operands[0];
    enum value_origin origin = get_origin(state, decoded, 1);
    if (to->type == ZYDIS_OPERAND_TYPE_MEMORY) {
        state->saved_sp |= origin == ORIGIN_OWN_STACK && get_origin(state, decoded, 0) != origin;
        return;
    }
    unsigned reg = get_register_index(to->reg.value);
    state->saved_sp |= is_sp(&decoded->operands[1]) && reg != LG_RBP;
    state->held_sp[reg] |= origin == ORIGIN_OWN_STACK;
    if (reg != LG_NO_REGISTER)
        state->origins[reg] = origin;
}

/* A linear pass over the instructions of a function. */
struct sweep {
    const struct lg_image *image;
    lg_stack_switches *switches; /* may be null */
    uint64_t vaddr, next_vaddr, end_vaddr;
    uint64_t resume_vaddr; /* a jump's target, and so an instruction boundary */
};

/* Continues at the next known instruction boundary, and reports a possible switch before it. */
static void skip_undecoded_bytes(struct sweep *sweep)
{
    sweep->next_vaddr = sweep->resume_vaddr > sweep->vaddr
                            ? LG_MIN(sweep->resume_vaddr, sweep->end_vaddr)
                            : sweep->end_vaddr;
    const struct lg_span *span = lg_image_find_span(sweep->image, sweep->vaddr);
    if (!span || !sweep->switches)
        return;
    struct lg_span skipped = *span;
    skipped.size = LG_MIN(span->size, sweep->next_vaddr - span->vaddr);
    uint64_t offset = find_sp_load(&skipped, sweep->vaddr - span->vaddr);
    if (offset < skipped.size)
        LG_PUSH(sweep->switches, (struct lg_stack_switch){.vaddr = span->vaddr + offset,
                                                          .operand.base = LG_UNKNOWN_REGISTER,
                                                          .kind = LG_SWITCH_UNDECODED});
}

/* Sets sweep->vaddr to the next instruction and decodes it. Returns false at the function's end. */
static bool decode_next(struct sweep *sweep, struct x86_insn *decoded)
{
    while ((sweep->vaddr = sweep->next_vaddr) < sweep->end_vaddr) {
        if (!x86_decode(sweep->image, sweep->vaddr, decoded)) {
            skip_undecoded_bytes(sweep);
            continue;
        }
        const ZydisDecodedInstruction *zydis = &decoded->instruction;
        sweep->next_vaddr += zydis->length;
        uint64_t target = sweep->next_vaddr + zydis->raw.imm[0].value.u;
        if (zydis->raw.imm[0].is_relative && target > sweep->vaddr &&
            (sweep->resume_vaddr <= sweep->vaddr || target < sweep->resume_vaddr))
            sweep->resume_vaddr = target;
        return true;
    }
    return false;
}

/* Returns the final state, which a second pass takes as `earlier`. `switches` is null in the first
 * pass. */
static struct register_state scan_function(const struct lg_image *image,
                                           const struct lg_elf_function *elf_function,
                                           const struct register_state *earlier,
                                           lg_stack_switches *switches)
{
    struct register_state state = {.origins[LG_RSP] = ORIGIN_OWN_STACK};
    memcpy(state.held_sp, earlier->held_sp, sizeof(state.held_sp));
    /* A fragment starts in the middle of a function, where registers hold no arguments. */
    for (unsigned reg = 0; reg < REGISTER_INDEX_COUNT; reg++)
        if (elf_function->flags & LG_ELF_FUNCTION_FRAGMENT && reg != LG_NO_REGISTER)
            state.origins[reg] = ORIGIN_OWN_STACK;
    struct x86_insn decoded;
    struct sweep sweep = {image, switches, .next_vaddr = elf_function->vaddr,
                          .end_vaddr = elf_function->vaddr + elf_function->size};
    while (decode_next(&sweep, &decoded)) {
        ZydisMnemonic mnemonic = decoded.instruction.mnemonic;
        bool is_xchg = mnemonic == ZYDIS_MNEMONIC_XCHG;
        if (mnemonic != ZYDIS_MNEMONIC_MOV && mnemonic != ZYDIS_MNEMONIC_LEA && !is_xchg)
            continue;
        if (!is_sp(&decoded.operands[0]) && !(is_xchg && is_sp(&decoded.operands[1])))
            track_move(&state, &decoded);
        else if (mnemonic != ZYDIS_MNEMONIC_LEA && switches)
            check_sp_load(image, &state, &decoded, sweep.vaddr, switches);
    }
    return state;
}

void lg_find_stack_switches(const struct lg_image *image, lg_stack_switches *switches)
{
    for (const struct lg_span *span = image->spans; span < image->spans + image->span_count;
         span++) {
        for (uint64_t i = 0; span->is_code && (i = find_sp_load(span, i)) < span->size; i++) {
            uint32_t index = lg_image_find_function(image, span->vaddr + i);
            if (index == LG_NONE)
                continue;
            const struct lg_elf_function *elf_function = &image->functions[index];
            if (!(elf_function->flags & LG_ELF_FUNCTION_GO)) {
                struct register_state first =
                    scan_function(image, elf_function, &(struct register_state){}, nullptr);
                scan_function(image, elf_function, &first, switches);
            }
            i = elf_function->vaddr + elf_function->size - span->vaddr - 1;
        }
    }
}
