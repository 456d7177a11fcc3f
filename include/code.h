/* SPDX-License-Identifier: BSD-2-Clause */
/* Machine code analysis: instruction decoding, control-flow graphs, and scans for references. It
 * reads ELF files only, and depends on no process and no engine.
 *
 * All addresses (`vaddr`) are link-time virtual addresses. An `elf_function` of integer type is an
 * index into the image's function table. The *frame address* of a call is the value of the stack
 * pointer at the first instruction of the function. */
#pragma once

#include "abi/action.h"
#include "abi/parallel.h"
#include "symbols.h"

/* Instructions */

static constexpr int LG_WORD_SIZE = 8;
static constexpr uint8_t LG_UNKNOWN_REGISTER = UINT8_MAX;

enum lg_control_kind : uint8_t {
    LG_CONTROL_NEXT,
    LG_CONTROL_BLOCKING, /* falls through after an unbounded time: a system call, a string loop */
    LG_CONTROL_CALL,
    LG_CONTROL_JUMP,
    LG_CONTROL_BRANCH, /* conditional */
    LG_CONTROL_RETURN,
    LG_CONTROL_TRAP,
};

enum lg_exclusive_access : uint8_t {
    LG_NOT_EXCLUSIVE,
    LG_EXCLUSIVE_LOAD,
    LG_EXCLUSIVE_STORE,
};

enum lg_stack_base {
    LG_BASE_UNKNOWN,
    LG_BASE_SP,
    LG_BASE_FP,
};

/* The stack pointer or the frame pointer, plus an offset. */
struct lg_stack_address {
    enum lg_stack_base base;
    int32_t offset;
};

/* The ISA-specific details from which an engine decides how it can probe an instruction. */
struct lg_encoding {
#if LG_ARM64
    uint32_t word;
    bool is_ordinary; /* arithmetic, or a plain load or store of one or two registers */
#else
    uint16_t mnemonic;  /* a ZydisMnemonic */
    uint8_t category;   /* a ZydisInstructionCategory */
    uint8_t opcode_map; /* a ZydisOpcodeMap */
    uint8_t opcode;
    bool is_legacy : 1; /* it has no REX2, VEX, EVEX or XOP prefix, and is not 3DNow! */
    bool is_far_branch : 1;
    bool has_lock_prefix : 1;
    bool has_null_segment_prefix : 1; /* cs, ds, es or ss */
    bool has_operand_size_prefix : 1;
#endif
};

struct lg_insn {
    uint64_t vaddr;
    uint64_t target;                /* of a direct call, jump or branch */
    uint64_t reference;             /* the constant address in an operand, or 0 */
    uint32_t condition;             /* under which a branch is taken */
    struct lg_operand operand;      /* the target of an indirect call or jump */
    struct lg_stack_address sp, fp; /* their new values, in terms of the old ones */
    struct lg_encoding encoding;
    uint8_t length;
    enum lg_control_kind control;
    enum lg_exclusive_access exclusive_access;
    bool is_indirect;
    bool is_padding;
    bool is_prologue; /* it saves a register, so it is not a loop header */
    bool writes_link_register;
    bool writes_arguments;    /* it may write an argument register */
    bool stores;              /* to memory that is not addressed by the stack pointer */
    bool may_restart_in_go;   /* Go executes it again after a preemption that directly follows it */
    bool suggests_jump_table; /* a table-style indirect jump, or the addition that precedes one */
};

/* Decodes the instruction at `vaddr` into `*insn`. Returns false if `vaddr` is outside the code or
 * the bytes there are not a valid instruction. */
bool lg_decode_instruction(const struct lg_image *image, uint64_t vaddr, struct lg_insn *insn);

/* Returns the operand whose value is the register `base` plus `displacement`. */
static inline struct lg_operand lg_make_operand(uint8_t base, int32_t displacement)
{
    return (struct lg_operand){.base = base, .index = LG_NO_REGISTER, .displacement = displacement};
}

/* Returns false if `operand` needs more than the general registers that a probe can read, as a
 * thread-local address does. */
static inline bool lg_is_operand_readable(struct lg_operand operand)
{
    return operand.base != LG_UNKNOWN_REGISTER;
}

/* Returns the location, at a function's first instruction, of the integer argument number
 * `argument`, from 1. `is_go` selects Go's calling convention. The base is LG_NO_REGISTER if the
 * location is unknown. */
struct lg_operand lg_get_argument_operand(uint32_t argument, bool is_go);

/* Returns the register that holds, before the instruction at `vaddr`, the value that `reg` holds
 * after it. LG_NO_REGISTER means the constant 0, and LG_UNKNOWN_REGISTER a computed value. */
uint8_t lg_find_source_register(const struct lg_image *image, uint64_t vaddr, uint8_t reg);

/* Returns whether the instruction at `vaddr` leaves the value of `operand` unchanged. */
bool lg_is_operand_preserved(const struct lg_image *image, uint64_t vaddr,
                             struct lg_operand operand);

struct lg_disassembly {
    char *text; /* the caller frees it */
    uint32_t size;
    bool is_call, is_return;
    uint64_t target; /* of a direct call or jump, or 0 */
};

/* Formats the instruction at `vaddr` for a listing. The result is zeroed if there is none. */
struct lg_disassembly lg_disassemble(const struct lg_image *image, uint64_t vaddr);

/* Properties of C and C++ runtime functions, by symbol name */

enum lg_symbol_trait {
    LG_TRAIT_NEVER_RETURNS = 1 << 0,
    /* Terminates the process without running any of the program's code. */
    LG_TRAIT_ABORTS = 1 << 1,
    LG_TRAIT_RETURNS_TWICE = 1 << 2,
    LG_TRAIT_DLOPEN = 1 << 3,
    LG_TRAIT_FORKS = 1 << 4,
    /* Unwinds frames without returning from them, or switches stacks. */
    LG_TRAIT_NONLOCAL_JUMP = 1 << 5,
    LG_TRAIT_LONGJMP = 1 << 6,
    LG_TRAIT_PTRACE = 1 << 7,
    LG_TRAIT_HANDLES_SIGNALS = 1 << 8,
    LG_TRAIT_EXEC = 1 << 9,
};

/* Returns the lg_symbol_trait bits of `symbol`, or 0 if it is null or unknown. */
uint32_t lg_get_symbol_traits(const char *symbol);

/* Directed graphs, with vertices numbered from 0 */

struct lg_digraph_edge {
    uint32_t from, to;
};

typedef LG_VECTOR(struct lg_digraph_edge) lg_digraph_edges;

struct lg_digraph {
    uint32_t count;  /* of vertices */
    uint32_t *first; /* by vertex: its first index in `successors`; one more marks the end */
    uint32_t *successors;
    /* By vertex: its strongly connected component. No edge leads to a higher-numbered one. */
    uint32_t *component;
    uint32_t *order; /* the vertices by ascending component, so successors come first */
    bool *in_cycle;  /* by vertex */
};

/* Builds a graph of `count` vertices, which the caller releases with lg_digraph_clear. The
 * successors of each vertex keep their order in `edges`. */
void lg_digraph_init(struct lg_digraph *graph, uint32_t count, const lg_digraph_edges *edges);
void lg_digraph_clear(struct lg_digraph *graph);

#define LG_FOR_EACH_SUCCESSOR(next, graph, vertex)                                                 \
    for (const uint32_t *next = (graph)->successors + (graph)->first[vertex];                      \
         next < (graph)->successors + (graph)->first[(vertex) + 1]; next++)

/* Control-flow graphs */

/* An object's code, with a cache that its control-flow graphs share, also across threads. */
struct lg_code {
    const struct lg_elf *elf;
    const struct lg_image *image;
    uint8_t *noreturn_cache; /* private */
};

/* The result borrows `elf`. The caller releases it with lg_code_clear. */
struct lg_code lg_code_create(const struct lg_elf *elf);
void lg_code_clear(struct lg_code *code);

/* The destination of a call or jump. It is unknown if it has neither a function nor a slot. */
struct lg_destination {
    uint32_t elf_function; /* if it is the start of a function in this object; else LG_NONE */
    uint32_t traits;       /* those of an import's name; for a function, only NEVER_RETURNS */
    uint64_t slot_vaddr;   /* if it goes through the global offset table; else 0 */
};

static constexpr int32_t LG_UNKNOWN_DEPTH = INT32_MIN;

struct lg_cfg_node {
    struct lg_insn instruction;
    struct lg_destination destination; /* of a call or a tail call */
    bool may_tail_call;                /* a jump or branch that may leave the function */
    bool is_computed_jump;             /* an indirect jump that may stay in the function */
    bool is_cold;                      /* in a fragment, such as a .cold section */
    /* No engine may probe it: it overlaps another instruction, may be restarted (rseq, Go's
     * preemption), or lies between an exclusive load and its store. */
    bool is_unprobeable;
    uint32_t predecessor_count; /* includes exception edges, and jumps from undecoded bytes */
    /* The stack and frame pointers before the instruction, minus the frame address; or
     * LG_UNKNOWN_DEPTH. */
    int32_t sp, fp;
    float frequency; /* estimated executions per call, with each loop counted once */
};

/* The control-flow graph of one function and the fragments that it jumps to, with one node for
 * each instruction. Only reachable code is decoded: a probe in the middle of an instruction, or in
 * data embedded in the code, would corrupt the program. */
struct lg_cfg {
    struct lg_code *code;
    const struct lg_elf_function *elf_function;
    LG_VECTOR(struct lg_cfg_node) nodes;   /* node 0 is the entry */
    LG_VECTOR(struct lg_cfg_range) ranges; /* private */
    lg_digraph_edges edges;
    struct lg_digraph graph;
    /* The branch node of Go's stack check, or LG_NONE. A failed check restarts the function, so
     * the call begins when the check passes. */
    uint32_t stack_check;
    bool is_incomplete;       /* some code or some exit was not found */
    bool has_unresolved_jump; /* incomplete, as the targets of an indirect jump are unknown */
    bool has_undecoded_code;  /* control reaches bytes that were not decoded */
};

/**
 * Builds the control-flow graph of `elf_function`.
 * @param cfg receives the graph; the caller releases it with lg_cfg_clear, also after a failure
 * @param code must outlive `cfg`
 * @return false if the first instruction cannot be decoded
 */
bool lg_cfg_init(struct lg_cfg *cfg, struct lg_code *code, uint32_t elf_function);
void lg_cfg_clear(struct lg_cfg *cfg);

/* Scans of an object's code */

/* A bitmap of the addresses in one range. */
struct lg_address_set {
    uint64_t start, size;
    uint8_t *bits;
};

/* Returns an empty set for the range [start, end). Release it with lg_address_set_clear. */
struct lg_address_set lg_address_set_create(uint64_t start, uint64_t end);
void lg_address_set_clear(struct lg_address_set *set);

/* `address` must be in the range of `set`. */
static inline void lg_address_set_add(struct lg_address_set *set, uint64_t address)
{
    uint64_t offset = address - set->start;
    set->bits[offset / 8] |= (uint8_t)(1 << offset % 8);
}

static inline bool lg_address_set_contains(const struct lg_address_set *set, uint64_t address)
{
    uint64_t offset = address - set->start;
    return offset < set->size && set->bits[offset / 8] >> offset % 8 & 1;
}

enum lg_reference_kind {
    LG_REFERENCE_CALL,
    LG_REFERENCE_BRANCH,
    LG_REFERENCE_SHORT_BRANCH, /* has many false positives */
    LG_REFERENCE_VALUE,
};

/* Receives bytes at `vaddr` that look like a reference to `target`. Only decoding confirms it. */
typedef void lg_reference_visitor(void *context, enum lg_reference_kind kind, uint64_t vaddr,
                                  uint64_t target);

/* Calls `visit`, in address order, for each candidate reference from the code in `span` to an
 * address in `set`. */
void lg_scan_references(const struct lg_span *span, const struct lg_address_set *set,
                        lg_reference_visitor *visit, void *context);

/* An instruction that sets the stack pointer to a value from outside its function's frame. */
struct lg_stack_switch {
    uint64_t vaddr;
    struct lg_operand operand; /* the new stack pointer */
    enum {
        LG_SWITCH_UNWINDS,   /* longjmp or an exception */
        LG_SWITCH_SAVES_OLD, /* a fiber switch */
        LG_SWITCH_TEMPORARY, /* makes a call on the other stack and switches back */
        LG_SWITCH_UNDECODED, /* bytes that look like a switch, in code that cannot be decoded */
    } kind;
};

typedef LG_VECTOR(struct lg_stack_switch) lg_stack_switches;

/* Appends the stack switches in `image` to `switches`. */
void lg_find_stack_switches(const struct lg_image *image, lg_stack_switches *switches);

/* Queries */

/* Appends to `callees` the functions that `elf_function` calls or jumps to directly. */
void lg_find_direct_callees(const struct lg_elf *elf, uint32_t elf_function,
                            lg_u32_vector *callees);

/**
 * Checks whether a return address that is intact on the stack proves that its call is still open.
 * @param return_vaddr the return address
 * @param is_caller_traced whether probes detect the exit of the function that makes the call
 */
bool lg_is_return_slot_reliable(const struct lg_elf *elf, uint64_t return_vaddr,
                                bool is_caller_traced);

/* Returns the field offsets and link-time addresses of the MPI library `elf`, which must define
 * PMPI_Init. The result is zeroed if the library is not recognized. */
struct lg_mpi_layout lg_detect_mpi_layout(const struct lg_elf *elf);

/* Appends the functions that start an OpenMP parallel region to `parents`, and the outlined
 * functions that hold a region's code to `bodies`. */
void lg_find_parallel_regions(const struct lg_elf *elf, lg_u32_vector *parents,
                              lg_u32_vector *bodies);
