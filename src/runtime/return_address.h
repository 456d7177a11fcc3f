/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads return addresses: that of the call which the event opens, and that of the outer call whose
 * frame is now at `address`. */
#pragma once

#include "common.h"

#if LG_ARM64
#define LG_MAX_FRAME_RECORDS 16

static inline uint64_t lg_read_entry_return_address(const struct lg_thread_record *thread)
{
    return thread->registers[LG_LR] & LG_CODE_ADDRESS_MASK;
}

/* A return address has no fixed slot, but the frame pointer chain leads to the outermost frame
 * record below `address`. Returns the return address in that record, or `fallback` if the chain is
 * inconclusive. */
static inline uint64_t lg_read_saved_return_address(const struct lg_thread_record *thread,
                                                    uint64_t address, uint64_t fallback)
{
    uint64_t record = thread->registers[LG_FP], slot = 0;
    for (int i = 0; i < LG_MAX_FRAME_RECORDS; i++) {
        if (record + sizeof(uint64_t) >= address) {
            uint64_t saved = slot >= thread->event.frame_address ? lg_read_word(slot) : fallback;
            return saved == LG_UNREADABLE ? saved : saved & LG_CODE_ADDRESS_MASK;
        }
        slot = record + sizeof(uint64_t);
        record = lg_read_word(record);
        if (record == LG_UNREADABLE)
            return record;
        if (record < slot)
            break;
    }
    return fallback;
}
#else
static inline uint64_t lg_read_entry_return_address(const struct lg_thread_record *thread)
{
    return lg_read_word(thread->event.frame_address);
}

#define lg_read_saved_return_address(thread, address, fallback) lg_read_word(address)
#endif

enum lg_slot_state {
    LG_SLOT_INTACT,
    LG_SLOT_REUSED,
    LG_SLOT_UNREADABLE,
};

/* Tests whether a slot that holds `slot_value` still belongs to the call with `return_address`. */
static inline enum lg_slot_state lg_get_slot_state(const struct lg_thread_record *thread,
                                                   uint64_t return_address, uint64_t slot_value)
{
    if (slot_value == LG_UNREADABLE || return_address == LG_UNREADABLE)
        return LG_SLOT_UNREADABLE;
    return slot_value == return_address || slot_value == thread->trampoline ? LG_SLOT_INTACT
                                                                            : LG_SLOT_REUSED;
}
