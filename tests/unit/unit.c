/* SPDX-License-Identifier: BSD-2-Clause */
#include "unit.h"

#include <CUnit/Basic.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct test {
    const char *file, *name;
    void (*run)(void);
};

static LG_VECTOR(struct test) tests;

void unit_register_test(const char *file, const char *name, void (*run)(void))
{
    LG_PUSH(&tests, (struct test){file, name, run});
}

static bool record_assertion(bool passed, char *message, const char *file, unsigned line)
{
    CU_assertImplementation(passed, line, message, file, "", CU_FALSE);
    free(message);
    return passed;
}

bool unit_check_number(uint64_t actual, uint64_t expected, const char *expression, const char *file,
                       unsigned line)
{
    return record_assertion(
        actual == expected,
        lg_format_string("%s is %" PRIu64 ", not %" PRIu64, expression, actual, expected), file,
        line);
}

bool unit_check_string(const char *actual, const char *expected, const char *expression,
                       const char *file, unsigned line)
{
    return record_assertion(
        actual && strcmp(actual, expected) == 0,
        lg_format_string("%s is\n%s\nnot\n%s", expression, actual ? actual : "NULL", expected),
        file, line);
}

bool unit_check_error(struct lg_error *error, const char *substring, const char *expression,
                      const char *file, unsigned line)
{
    LG_AUTO_FREE char *outcome =
        error ? lg_format_string("%s; %s", error->message, error->hint ? error->hint : "")
              : lg_copy_string("no error");
    bool passed = substring ? error && strstr(outcome, substring) : !error;
    lg_error_destroy(error);
    return record_assertion(passed, lg_format_string("%s returned: %s", expression, outcome), file,
                            line);
}

uint32_t unit_draw_random(uint64_t *seed, uint32_t limit)
{
    return lg_hash_pair(++*seed, limit) % limit;
}

int main(int argc, char **argv)
{
    if (CU_initialize_registry() != CUE_SUCCESS)
        return 1;
    LG_FOR_EACH (test, &tests) {
        if (argc > 1 && !strstr(test->file, argv[1]))
            continue;
        CU_pSuite suite = CU_get_suite(test->file);
        CU_add_test(suite ? suite : CU_add_suite(test->file, nullptr, nullptr), test->name,
                    test->run);
    }
    CU_basic_set_mode(CU_BRM_NORMAL);
    CU_basic_run_tests();
    bool passed = CU_get_number_of_tests_run() && !CU_get_number_of_failures();
    CU_cleanup_registry();
    return !passed;
}
