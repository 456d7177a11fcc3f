/* SPDX-License-Identifier: BSD-2-Clause */
/* Basic definitions for code that is compiled both for BPF and for the host. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__aarch64__) || defined(__TARGET_ARCH_arm64)
#define LG_ARM64 1
#else
#define LG_ARM64 0
#endif

/* LG_SHARED accesses a field that another CPU reads or writes concurrently. LG_BARRIER orders
 * stores with stores and loads with loads. x86-64 guarantees that, so a compiler barrier suffices
 * there. */
#if LG_ARM64 && defined(__bpf__)
#define LG_SHARED(field) (*(volatile typeof(field) *)&(field))
/* BPF has no fence, but an atomic operation that returns a value is fully ordered. */
#define LG_BARRIER()                                                                               \
    do {                                                                                           \
        volatile uint64_t fence = 0;                                                               \
        __asm__ volatile("" : : "r"(__sync_lock_test_and_set(&fence, 0)) : "memory");              \
    } while (0)
#elif LG_ARM64
#define LG_SHARED(field) (*(volatile _Atomic typeof(field) *)&(field))
#define LG_BARRIER() __atomic_thread_fence(__ATOMIC_ACQ_REL)
#else
#define LG_SHARED(field) (*(volatile typeof(field) *)&(field))
#define LG_BARRIER() __asm__ volatile("" ::: "memory")
#endif
/* Implies no memory ordering. */
#define LG_ATOMIC_ADD(field, amount) ((void)__sync_fetch_and_add(&(field), amount))
