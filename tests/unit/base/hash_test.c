/* SPDX-License-Identifier: BSD-2-Clause */
#include "unit.h"

TEST(map_matches_a_reference_array)
{
    uint32_t expected[1000] = {};
    struct lg_map map = {};
    uint64_t seed = 1;
    for (uint32_t iteration = 1; iteration < 5000; iteration++) {
        uint32_t key = unit_draw_random(&seed, LG_ARRAY_SIZE(expected));
        ASSERT_NUMBER(lg_map_get(&map, (uint64_t)key << 40), expected[key] - 1);
        *lg_map_get_or_insert(&map, (uint64_t)key << 40) = iteration;
        expected[key] = iteration + 1;
    }
    lg_map_clear(&map);
}

TEST(equal_strings_share_a_copy)
{
    struct lg_string_pool pool = {};
    char other_copy[] = "a name longer than one word";
    const char *first = lg_string_pool_intern(&pool, "a name longer than one word");
    CU_ASSERT_PTR_NOT_EQUAL(lg_string_pool_intern(&pool, "a name longer than one ward"), first);
    CU_ASSERT_PTR_EQUAL(lg_string_pool_intern(&pool, other_copy), first);
    lg_string_pool_clear(&pool);
}
