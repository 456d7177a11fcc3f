/* SPDX-License-Identifier: BSD-2-Clause */
#include "abi/histogram.h"
#include "unit.h"

TEST(control_characters_and_invalid_utf8_are_escaped)
{
    static const char *const cases[][2] = {
        {"plain é 😀", "plain é 😀"},        {"\033[2J\n", "\\x1b[2J\\x0a"},
        {"\xc2\x9b", "\\xc2\\x9b"},          {"\xff\xc0\x80\xe2\x82", "\\xff\\xc0\\x80\\xe2\\x82"},
        {"\xed\xa0\x80", "\\xed\\xa0\\x80"},
    };
    for (size_t i = 0; i < LG_ARRAY_SIZE(cases); i++) {
        LG_AUTO_FREE char *once = lg_escape_unprintable(cases[i][0]);
        LG_AUTO_FREE char *twice = lg_escape_unprintable(once);
        ASSERT_STRING(once, cases[i][1]);
        ASSERT_STRING(twice, once);
    }
}

TEST(durations_and_counts_are_formatted)
{
    ASSERT_STRING(lg_format_duration(999).chars, "999 ns");
    ASSERT_STRING(lg_format_duration(1250000).chars, "1.25 ms");
    ASSERT_STRING(lg_format_duration(999600).chars, "1.00 ms");
    ASSERT_STRING(lg_format_duration(7200 * LG_NS_PER_S).chars, "7200 s");
    ASSERT_STRING(lg_format_count(0).chars, "0");
    ASSERT_STRING(lg_format_count(UINT64_MAX).chars, "18,446,744,073,709,551,615");
}

TEST(histogram_buckets_are_contiguous)
{
    for (uint32_t bucket = 1; bucket < LG_BUCKET_COUNT; bucket++) {
        ASSERT_NUMBER(lg_get_bucket_index(lg_get_bucket_floor_ns(bucket)), bucket);
        ASSERT_NUMBER(lg_get_bucket_index(lg_get_bucket_floor_ns(bucket) - 1), bucket - 1);
    }
    ASSERT_NUMBER(lg_get_bucket_index(UINT64_MAX), LG_BUCKET_COUNT - 1);
}
