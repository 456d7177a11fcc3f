/* SPDX-License-Identifier: BSD-2-Clause */
/* The actions that a probe executes when it fires. The planner generates them, and the runtime
 * executes them.
 *
 * A frame's address is the stack pointer at the first instruction of its function. */
#pragma once

#include "abi/machine.h"

/* The actions of one probe are executed in this order. */
enum lg_action_kind {
    /* The probe follows a call instruction. The callee's frame was at the operand. */
    LG_ACTION_RETURNED,
    /* A call begins. The operand is its frame's address. */
    LG_ACTION_ENTER,
    /* The probe is on a call instruction. The frame at the operand ends when the callee does. */
    LG_ACTION_LAST_CALL,
    /* As ENTER, but at the instruction that calls or jumps to the function. */
    LG_ACTION_ENTER_CALLEE,
    /* The frame at the stack pointer jumps to the operand, which may have no probes. */
    LG_ACTION_TAIL_JUMP,
    /* The frame at the operand ends. */
    LG_ACTION_LEAVE,
    /* The stack pointer becomes the operand, and the old one is discarded: longjmp or an
     * exception. */
    LG_ACTION_UNWIND,
    /* The stack pointer becomes the operand, and the old one is saved: a fiber switch. */
    LG_ACTION_SWITCH,
    /* The dynamic linker has changed the list of objects. */
    LG_ACTION_LOAD,
    /* The dynamic linker may have mapped a library, and has not relocated it yet. */
    LG_ACTION_MAP,
    /* An allocator's frame, at the operand, begins or ends. */
    LG_ACTION_ENTER_ALLOCATOR,
    LG_ACTION_LEAVE_ALLOCATOR,
    /* A block or branch executes, in the frame at the operand. See abi/profiling.h for this kind
     * and the next two. */
    LG_ACTION_BLOCK_HIT,
    /* The operand is an argument or a result. */
    LG_ACTION_VALUE,
    /* The operand is the target of an indirect call. */
    LG_ACTION_TARGET,
};

enum lg_action_flag {
    LG_SINGLE_STEPPED = 1 << 0, /* the kernel single-steps the probed instruction */
    LG_GOROUTINE = 1 << 1,      /* Go code: the stack belongs to the goroutine */
    /* For ENTER and ENTER_CALLEE: */
    LG_UNTIMED = 1 << 2,        /* the call is counted, and has no duration */
    LG_AT_CALL = 1 << 3,        /* the return address has not been pushed yet */
    LG_LOOPS_TO_ENTRY = 1 << 4, /* a hit in the function's own open frame is not a call */
    LG_EXITS_UNKNOWN = 1 << 5,  /* the function may end without a probe firing */
    LG_MAKES_TAIL_CALLS = 1 << 6,
    /* For TAIL_JUMP: */
    LG_THROUGH_SLOT = 1 << 7, /* the operand points to the target, which may not be bound yet */
    /* For ENTER, under --omp: */
    LG_JOINS_TEAM = 1 << 8, /* the function is a parallel region, which a worker may enter */
    /* Bits 9 to 14 are defined in abi/profiling.h. Bits 15 to 31 are unused. */
};

/* How an allocator uses its arguments. The size is the product of the flagged arguments. */
enum lg_allocator_signature {
    LG_SIZE_IN_ARGUMENT_0 = 1 << 0,
    LG_SIZE_IN_ARGUMENT_1 = 1 << 1,
    LG_SIZE_IN_ARGUMENT_2 = 1 << 2,
    LG_SIZE_IN_ANY_ARGUMENT = LG_SIZE_IN_ARGUMENT_0 | LG_SIZE_IN_ARGUMENT_1 | LG_SIZE_IN_ARGUMENT_2,
    LG_FREES_ARGUMENT_0 = 1 << 3,
    LG_RESULT_VIA_ARGUMENT_0 = 1 << 4, /* and returns an error code */
};

/* base + (index << shift) + displacement or, with `in_memory`, the word at that address. */
struct lg_operand {
    uint8_t base, index, shift;
    bool in_memory;
    int32_t displacement;
};

enum lg_operand_kind : uint8_t {
    LG_OPERAND_UNSIGNED, /* an unsigned integer or an address */
    LG_OPERAND_SIGNED,
};

/* How to interpret the value of an operand. All zero means an unsigned 64-bit word. */
struct lg_operand_type {
    enum lg_operand_kind kind;
    uint8_t width; /* in bytes: 1, 2, 4 or 8; 0 also means 8 */
};

/* Truncates `value` to type.width bytes, and zero-extends or sign-extends it to 64 bits. */
static inline uint64_t lg_convert_operand(uint64_t value, struct lg_operand_type type)
{
    uint32_t unused_bits = (0U - 8U * type.width) % 64;
    value <<= unused_bits;
    return type.kind == LG_OPERAND_SIGNED ? (uint64_t)((int64_t)value >> unused_bits)
                                          : value >> unused_bits;
}

/* lg_evaluate_condition interprets a condition. ~condition is its negation. */
#define LG_ALWAYS UINT32_MAX

struct lg_action {
    uint8_t kind;
    uint8_t padding;
    struct lg_operand_type operand_type; /* applies to LG_ACTION_LOAD and later kinds */
    uint32_t flags;
    uint32_t condition;
    struct lg_operand operand;
    uint32_t function;
    union {
        int32_t start_offset;         /* from the probe to the function's first instruction */
        uint32_t allocator_signature; /* for ENTER_ALLOCATOR */
        uint32_t result_register;     /* for LEAVE_ALLOCATOR */
        uint32_t plan_index;          /* an edge for BLOCK_HIT; a site for VALUE and TARGET */
    };
    uint32_t reserved; /* 0; for the parameters of an action that records an argument */
};
static_assert(sizeof(struct lg_action) == 32, "no hidden padding");

static inline bool lg_is_profiling_action(const struct lg_action *action)
{
    return action->kind >= LG_ACTION_BLOCK_HIT && action->kind <= LG_ACTION_TARGET;
}

/* The most that a cookie can encode. It suffices for a call's own actions, two block hits and a
 * function's arguments. */
#define LG_MAX_ACTIONS 15

/* A probe's BPF cookie identifies its actions. Links are immutable, so a new link briefly coexists
 * with the one that it replaces. The kernel runs the newer first, and only the highest generation
 * counts a hit. Links of different plans have different actions, and each counts it. */
static inline uint64_t lg_make_cookie(uint32_t generation, uint32_t first_action, uint32_t count)
{
    return (uint64_t)generation << 32 | first_action << 4 | count;
}

static inline uint32_t lg_get_cookie_generation(uint64_t cookie)
{
    return (uint32_t)(cookie >> 32);
}

static inline uint32_t lg_get_cookie_first_action(uint64_t cookie)
{
    return (uint32_t)cookie >> 4;
}

static inline uint32_t lg_get_cookie_action_count(uint64_t cookie)
{
    return cookie & 15;
}

/* Without uprobe_multi links, many probes share one cookie, and this key maps to each probe's
 * own. */
struct lg_probe_key {
    uint64_t generation;
    uint64_t file_offset;
};
