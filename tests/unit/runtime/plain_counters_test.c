/* SPDX-License-Identifier: BSD-2-Clause */
/* The runtime with non-atomic counters. */
#define LG_ATOMIC_COUNTERS 0
#define ACTION_TEST(name) TEST(name##_with_plain_counters)

#include "actions_tests.h"
