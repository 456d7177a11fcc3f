/* SPDX-License-Identifier: BSD-2-Clause */
/* Unwinds one frame by a rule from the unwind tables. It is freestanding C, compiled for BPF and
 * for the host. The including file defines lg_read_stack_word. */
#pragma once

#include "abi/samples.h"

/* Reads the word at `address` in the sampled thread's stack. Returns false on failure. */
static bool lg_read_stack_word(struct lg_walk *walk, uint64_t address, uint64_t *word);

static inline enum lg_walk_status lg_unwind_signal_frame(struct lg_walk *walk)
{
    uint64_t *registers = walk->registers, sp = registers[LG_SP];
    walk->ip_is_return_address = false;
    bool was_read =
        lg_read_stack_word(walk, sp + LG_SAVED_FP, &registers[LG_FP]) &&
        lg_read_stack_word(walk, sp + LG_SAVED_UNWOUND, &registers[LG_UNWOUND_REGISTER]) &&
        lg_read_stack_word(walk, sp + LG_SAVED_SP, &registers[LG_SP]) &&
        lg_read_stack_word(walk, sp + LG_SAVED_IP, &registers[LG_IP]);
    return was_read ? LG_WALK_IN_PROGRESS : LG_WALK_TRUNCATED;
}

/* Returns the return address that a uretprobe replaced in `slot`, or 0. */
static inline uint64_t lg_find_original_return(const struct lg_walk *walk, uint64_t slot)
{
    for (uint32_t i = 0; i < LG_MAX_PENDING_RETURNS && i < walk->return_count; i++)
        if (walk->returns[i].slot == slot)
            return walk->returns[i].address;
    return 0;
}

/* Offsets in the Go runtime's g and m. Those past the stack bounds are needed only for Go 1.18 to
 * 1.20, whose systemstack has no frame. */
enum {
    LG_GO_STACK_LOW = 0,
    LG_GO_STACK_HIGH = 8,
    LG_GO_M = 48,
    LG_GO_SCHED_SP = 56,
    LG_GO_SCHED_BP = 104,
    LG_GO_CURRENT_G = 192,
};

/* Returns 0 if `address` cannot be read. */
static inline uint64_t lg_read_or_zero(struct lg_walk *walk, uint64_t address)
{
    uint64_t word;
    return lg_read_stack_word(walk, address, &word) ? word : 0;
}

/* Returns the stack pointer that systemstack was entered with, or 0. C code may have overwritten
 * the g register, so the saved frame pointer must confirm the goroutine. */
static inline uint64_t lg_find_goroutine_sp(struct lg_walk *walk)
{
    const uint64_t *registers = walk->registers;
    uint64_t m = lg_read_or_zero(walk, registers[LG_GOROUTINE_REGISTER] + LG_GO_M);
    uint64_t g = lg_read_or_zero(walk, m + LG_GO_CURRENT_G);
    uint64_t low = lg_read_or_zero(walk, g + LG_GO_STACK_LOW);
    uint64_t high = lg_read_or_zero(walk, g + LG_GO_STACK_HIGH);
    if (registers[LG_FP] - low >= high - low)
        return 0;
    if (registers[LG_SP] - low < high - low)
        return registers[LG_SP];
    return lg_read_or_zero(walk, g + LG_GO_SCHED_BP) == registers[LG_FP]
               ? lg_read_or_zero(walk, g + LG_GO_SCHED_SP)
               : 0;
}

/* Returns the stack pointer that asmcgocall switched from, or 0. It saves a depth, as a callback
 * can move the goroutine's stack; with a nil g, it saves the stack pointer itself. */
static inline uint64_t lg_find_cgo_caller_sp(struct lg_walk *walk, uint64_t g_slot)
{
    uint64_t g, depth;
    if (!lg_read_stack_word(walk, g_slot, &g) ||
        !lg_read_stack_word(walk, g_slot - sizeof(g), &depth))
        return 0;
    uint64_t high = lg_read_or_zero(walk, g + LG_GO_STACK_HIGH);
    return !g ? depth : high ? high - depth : 0;
}

/* Returns 0 if the CFA cannot be found. */
static inline uint64_t lg_find_cfa(struct lg_walk *walk, const struct lg_unwind_rule *rule)
{
    uint64_t base = rule->base, addend = (uint64_t)(int64_t)rule->addend;
    if (rule->kind == LG_RULE_UNKNOWN || base >= LG_REGISTER_COUNT)
        return 0;
    uint64_t cfa = walk->registers[base] + (uint64_t)(int64_t)rule->offset;
    if (rule->kind == LG_RULE_INDIRECT)
        cfa = lg_read_or_zero(walk, cfa);
    else if (rule->kind == LG_RULE_GO_SYSTEM_STACK)
        cfa = lg_find_goroutine_sp(walk);
    else if (rule->kind == LG_RULE_GO_CGO_CALL)
        cfa = lg_find_cgo_caller_sp(walk, cfa);
    return cfa ? cfa + addend : 0;
}

static inline enum lg_walk_status lg_apply_unwind_rule(struct lg_walk *walk,
                                                       const struct lg_unwind_rule *rule)
{
    uint64_t *registers = walk->registers;
    if (rule->kind == LG_RULE_OUTERMOST || (rule->kind == LG_RULE_GO && !registers[LG_FP]))
        return LG_WALK_COMPLETE;
    if (rule->kind == LG_RULE_SIGNAL)
        return lg_unwind_signal_frame(walk);
    uint64_t cfa = lg_find_cfa(walk, rule);
    bool switches_stack = rule->kind == LG_RULE_GO || rule->kind >= LG_RULE_GO_SYSTEM_STACK;
    bool is_in_register = rule->kind == LG_RULE_REGISTER;
    bool is_in_link = is_in_register || (LG_ARM64 && !rule->unwound_offset);
    if (!cfa || (cfa + is_in_link <= registers[LG_SP] && !switches_stack))
        return LG_WALK_TRUNCATED;
    /* Only the first frame has all of its registers. */
    if ((is_in_link && walk->ip_is_return_address) || (is_in_register && walk->depth > 1))
        return LG_WALK_TRUNCATED;

    /* In an epilogue, the tables still name slots that have been popped. */
    uint64_t fp_slot =
        rule->fp_points_to_saved ? registers[LG_FP] : cfa + (uint64_t)(int64_t)rule->fp_offset;
    uint64_t unwound_slot = cfa + (uint64_t)(int64_t)rule->unwound_offset,
             slot = cfa - LG_CALL_PUSHES;
    uint64_t lowest = switches_stack ? 0 : registers[LG_SP] - LG_RED_ZONE;
    if ((rule->fp_offset || rule->fp_points_to_saved) && fp_slot >= lowest)
        lg_read_stack_word(walk, fp_slot, &registers[LG_FP]);
    if (rule->unwound_offset && unwound_slot >= lowest)
        lg_read_stack_word(walk, unwound_slot, &registers[LG_UNWOUND_REGISTER]);
    uint64_t return_register = rule->return_register;
    if (is_in_register && return_register < LG_REGISTER_COUNT)
        registers[LG_IP] = registers[return_register] & LG_CODE_ADDRESS_MASK;
    else if (LG_ARM64)
        registers[LG_IP] = registers[LG_UNWOUND_REGISTER] & LG_CODE_ADDRESS_MASK;
    else if (!lg_read_stack_word(walk, slot, &registers[LG_IP]))
        return LG_WALK_TRUNCATED;
    if (registers[LG_IP] == (walk->trampoline & LG_CODE_ADDRESS_MASK))
        registers[LG_IP] = lg_find_original_return(walk, slot);
    registers[LG_SP] = cfa;
    walk->ip_is_return_address = rule->kind != LG_RULE_INTERRUPTED;
    return registers[LG_IP] ? LG_WALK_IN_PROGRESS : LG_WALK_TRUNCATED;
}

/* Records the frame at lg_walk_get_address, which is in `code_page`, and unwinds it by `rule`. */
static inline void lg_walk_add_frame(struct lg_walk *walk, uint32_t code_page,
                                     const struct lg_unwind_rule *rule)
{
    uint64_t depth = walk->depth;
    if (depth >= LG_MAX_USER_FRAMES) {
        walk->status = LG_WALK_TRUNCATED;
        return;
    }
    uint32_t offset = lg_walk_get_address(walk) % LG_PAGE_SIZE;
    walk->user_frames[depth] = code_page ? code_page * LG_PAGE_SIZE + offset : LG_LOCATION_UNKNOWN;
    walk->depth++;
    walk->status = lg_apply_unwind_rule(walk, rule);
}
