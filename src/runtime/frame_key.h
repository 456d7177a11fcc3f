/* SPDX-License-Identifier: BSD-2-Clause */
/* Converts stack addresses to frame keys: see struct lg_frame. */
#pragma once

#include "common.h"

/* The key of the top of a goroutine's stack. Keys are relative to it, as Go moves stacks. */
constexpr uint64_t LG_GOROUTINE_TOP_KEY = UINT64_C(1) << 60;

/* `address` is on the thread's native stack, or on its signal stack. */
LG_ALWAYS_INLINE uint64_t lg_get_native_frame_key(const struct lg_thread_record *thread,
                                                  uint64_t address)
{
    uint64_t offset = address - thread->signal_stack_start;
    return offset < thread->signal_stack_size ? offset : address;
}

LG_ALWAYS_INLINE uint64_t lg_get_frame_key(const struct lg_thread_record *thread, uint64_t address)
{
    return thread->goroutine_top ? LG_GOROUTINE_TOP_KEY - (thread->goroutine_top - address)
                                 : lg_get_native_frame_key(thread, address);
}

LG_ALWAYS_INLINE void lg_set_event_frame(struct lg_thread_record *thread, uint64_t address)
{
    thread->event.frame_address = address;
    thread->event.frame_key = lg_get_frame_key(thread, address);
}
