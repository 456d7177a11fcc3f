/* SPDX-License-Identifier: BSD-2-Clause */
/* The counters of block, path and value profiling. One hash table holds them all, keyed by
 * action. */
#pragma once

#include "abi/types.h"

/* Flags of LG_ACTION_BLOCK_HIT. */
enum lg_block_hit_flag {
    LG_TRACKS_PATH = 1 << 9, /* paths are profiled */
    LG_STARTS_PATH = 1 << 10,
    LG_ENDS_PATH = 1 << 11,
};

/* Flags of LG_ACTION_VALUE: its signedness, and two bits n for a width of 64 >> n bits. */
#define LG_VALUE_IS_SIGNED (1 << 12)
#define LG_VALUE_WIDTH_SHIFT 13

/* Special values of lg_block_counter_key.previous. */
#define LG_NO_PREVIOUS_HIT (UINT32_MAX - 0)
#define LG_COUNTS_VALUE (UINT32_MAX - 1)
#define LG_COUNTS_BUCKET (UINT32_MAX - 2) /* values that got no counter of their own */
#define LG_COUNTS_KEYS (UINT32_MAX - 3)   /* the number of values or path hashes of the action */

#define LG_MAX_KEYS_PER_ACTION 4096

struct lg_block_counter_key {
    uint32_t action;
    uint32_t previous; /* the previous block hit in the same call */
    uint64_t value;    /* a block hit's path hash, a value, or a target's offset from the probe */
};

struct lg_block_counter {
    uint64_t count;
    /* The address and process in which a target was first seen. */
    uint64_t address;
    uint64_t process;
};

/* A path hash covers the block hits since the start of the path. It is 0 if there are none. */
#define LG_PATH_HASH_LOST 1

static inline uint64_t lg_extend_path_hash(const struct lg_block_counter_key *key)
{
    uint64_t mixed = key->value + ((uint64_t)key->previous << 32 | key->action);
    mixed = (mixed ^ mixed >> 32) * UINT64_C(0xd6e8feb86659fd93);
    mixed = (mixed ^ mixed >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    return (mixed ^ mixed >> 32) | 2;
}

/* Returns the highest power of two that is at most the magnitude of `value`, with its sign. */
static inline uint64_t lg_get_value_bucket(uint64_t value, bool is_signed)
{
    bool negative = is_signed && (int64_t)value < 0;
    uint64_t bits = negative ? -value : value;
    for (int shift = 1; shift < 64; shift *= 2)
        bits |= bits >> shift;
    bits -= bits >> 1;
    return negative ? -bits : bits;
}

/* One block hit under --trace. */
struct lg_block_hit_record {
    uint64_t raw_ns;
    uint32_t action, previous;
    uint32_t tid;
    uint32_t padding;
};

#define LG_BLOCK_TRACE_BYTES (8 << 20)
