/* SPDX-License-Identifier: BSD-2-Clause */
/* TEST(name) { ... } defines a CUnit test. Each file is a suite. */
#pragma once

#include <CUnit/CUnit.h>

#include "base.h"

void unit_register_test(const char *file, const char *name, void (*run)(void));

#define TEST(name)                                                                                 \
    static void test_##name(void);                                                                 \
    __attribute__((constructor)) static void register_##name(void)                                 \
    {                                                                                              \
        unit_register_test(__FILE__, #name, test_##name);                                          \
    }                                                                                              \
    static void test_##name(void)

/* On failure these print the actual and the expected value. A failed ASSERT_OK ends the test. */
#define ASSERT_NUMBER(actual, expected)                                                            \
    unit_check_number((uint64_t)(actual), (uint64_t)(expected), #actual, __FILE__, __LINE__)
#define ASSERT_STRING(actual, expected)                                                            \
    unit_check_string(actual, expected, #actual, __FILE__, __LINE__)
#define ASSERT_OK(call)                                                                            \
    do {                                                                                           \
        if (!unit_check_error(call, nullptr, #call, __FILE__, __LINE__))                           \
            return;                                                                                \
    } while (0)
/* `call` must return an error whose message or hint contains `substring`. */
#define ASSERT_FAILS(call, substring) unit_check_error(call, substring, #call, __FILE__, __LINE__)

bool unit_check_number(uint64_t actual, uint64_t expected, const char *expression, const char *file,
                       unsigned line);
bool unit_check_string(const char *actual, const char *expected, const char *expression,
                       const char *file, unsigned line);
bool unit_check_error(struct lg_error *error, const char *substring, const char *expression,
                      const char *file, unsigned line);

/* Returns a pseudo-random number below `limit`, and advances `*seed`. */
uint32_t unit_draw_random(uint64_t *seed, uint32_t limit);
