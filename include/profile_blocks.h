/* SPDX-License-Identifier: BSD-2-Clause */
/* The block, path and value profiles of functions (docs/blocks.md). Counts are totals over all
 * threads and the whole run. A count is exact only if its function's call count is too. */
#pragma once

#include "base.h"

/* A basic block. It ends at a jump or a call, or before a jump target. A profile has all blocks
 * of a function or none; they are contiguous and sorted by address. */
struct lg_block {
    uint32_t function;
    uint32_t size;
    uint64_t address; /* virtual address in the ELF file */
    uint64_t count;
    bool inexact; /* `count` is a lower bound */
    /* The symbol that contains the block, which may be that of a .cold fragment. */
    bool symbol_is_local;
    const char *symbol;
    uint32_t symbol_offset;
    uint32_t first_instruction, instruction_count; /* set by lg_profile_add_instruction */
};

struct lg_instruction {
    uint32_t block;
    uint32_t size;
    uint64_t address;
    uint64_t target;  /* of a direct call or jump, or 0 */
    const char *text; /* disassembly */
    const char *file;
    uint32_t line;
    bool calls, returns;
};

/* The numbers are stored in files. */
enum lg_jump_kind {
    LG_JUMP_FALLTHROUGH, /* to the next block, without a jump or after a call */
    LG_JUMP_UNCONDITIONAL,
    LG_JUMP_TAKEN,
    LG_JUMP_NOT_TAKEN,
    LG_JUMP_TABLE, /* recorded only if it was executed */
    LG_JUMP_KIND_COUNT,
};

/* An edge between two blocks. Key: from, to and kind. */
struct lg_jump {
    uint32_t from;
    uint32_t to; /* LG_NONE if it leaves the function */
    enum lg_jump_kind kind;
    bool inexact;
    uint64_t count;
};

/* An acyclic path that was executed to its end. Key: function, number and blocks. */
struct lg_path {
    uint32_t function;
    bool is_numbered;
    uint64_t number; /* Ball-Larus path number */
    /* Block addresses in hexadecimal, separated by spaces. Empty for the total of the paths that
     * overflowed the path table. */
    const char *blocks;
    uint64_t count;
};

/* The numbers are stored in files. */
enum lg_value_kind {
    LG_VALUE_NUMBER,
    LG_VALUE_TARGET,
    LG_VALUE_BUCKET,  /* numbers that overflowed the table; `value` is their bucket */
    LG_VALUE_UNKNOWN, /* a tail call's result, or a target that is unnamed or overflowed */
    LG_VALUE_KIND_COUNT,
};

/* How often a value was observed. Key: function, source, site, kind, value and target. */
struct lg_value {
    uint32_t function;
    const char *source; /* "arg1", "arg2.i32", "ret" or "targets" */
    uint64_t site;      /* the address of an indirect call, else 0 */
    enum lg_value_kind kind;
    bool is_signed;
    uint64_t value;
    uint32_t target; /* a function, or LG_NONE */
    uint64_t count;
};

/* One execution of a block, recorded by --trace. */
struct lg_block_execution {
    uint32_t block;
    uint32_t tid;
    uint64_t time_ns; /* since the run's start, at the probe hit that implied it */
};

struct lg_block_profile {
    LG_VECTOR(struct lg_block) blocks;
    LG_VECTOR(struct lg_instruction) instructions; /* by block and address */
    LG_VECTOR(struct lg_jump) jumps;
    LG_VECTOR(struct lg_path) paths;
    LG_VECTOR(struct lg_value) values;
    LG_VECTOR(struct lg_block_execution) visits;

    /* Private. */
    struct lg_map first_blocks; /* by function */
    struct lg_hash_index jump_index, path_index, value_index;
};

struct lg_profile;

/* The half-open range of block indices [first, end). */
struct lg_block_range {
    uint32_t first, end;
};

/* Returns the blocks of `function`, or {0, 0} if it has none. */
struct lg_block_range lg_profile_get_blocks(const struct lg_profile *profile, uint32_t function);
/* Returns the block in `range` that contains `address`, or LG_NONE. */
uint32_t lg_profile_find_block(const struct lg_profile *profile, struct lg_block_range range,
                               uint64_t address);
/* Returns true if both ranges have the same blocks and instructions at the same addresses. */
bool lg_is_same_code(const struct lg_profile *a, struct lg_block_range range_a,
                     const struct lg_profile *b, struct lg_block_range range_b);
/* Fails if the profiles have blocks, paths or call targets from different builds of one file. */
[[nodiscard]] struct lg_error *lg_check_same_builds(const struct lg_profile *a,
                                                    const struct lg_profile *b);

/* These append the item. They return false, and add nothing, if it is out of order. */
bool lg_profile_add_block(struct lg_profile *profile, struct lg_block block);
bool lg_profile_add_instruction(struct lg_profile *profile, struct lg_instruction instruction);
/* These add the item, or accumulate `count` and `inexact` into the item with the same key. They
 * return its index. */
uint32_t lg_profile_add_jump(struct lg_profile *profile, struct lg_jump jump);
uint32_t lg_profile_add_path(struct lg_profile *profile, struct lg_path path);
uint32_t lg_profile_add_value(struct lg_profile *profile, struct lg_value value);
