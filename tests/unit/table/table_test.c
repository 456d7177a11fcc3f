/* SPDX-License-Identifier: BSD-2-Clause */
#include <math.h>
#include <stdlib.h>

#include "table.h"
#include "unit.h"

static const struct lg_column columns[] = {
    {"calls", "calls", LG_CELL_CALLS},       {"total_ns", "total", LG_CELL_TIME},
    {"growth", "%", LG_CELL_PERCENT_CHANGE}, {"remark", "remark", LG_CELL_STRING},
    {"name", "name", LG_CELL_STRING},
};

static void add_row(struct lg_table *table, struct lg_row row, uint64_t calls, double growth,
                    const char *name)
{
    union lg_cell *cells = lg_table_add_row(table, row);
    cells[0].number = calls;
    cells[1].number = lg_is_timed(row.flags) ? calls * 1000 : 0;
    cells[2].real = growth;
    cells[4].string = lg_table_intern(table, name);
}

static char *render_table(const struct lg_table *table, const char *name)
{
    const struct lg_table_format *format = nullptr;
    char *text = nullptr;
    size_t size;
    lg_error_destroy(lg_table_format_find(name, &format));
    FILE *stream = open_memstream(&text, &size);
    format->write(table, stream);
    fclose(stream);
    return text;
}

TEST(sorting_keeps_children_below_their_parent_and_text_marks_inexact_values)
{
    LG_AUTO(lg_table) table = lg_table_create(columns, LG_ARRAY_SIZE(columns));
    add_row(table, (struct lg_row){}, 1, -2.5, "a");
    add_row(table, (struct lg_row){.depth = 1, .flags = LG_FUNCTION_UNTIMED}, 2, NAN, "a1");
    add_row(table, (struct lg_row){.depth = 1}, 3, 0, "a2");
    add_row(table, (struct lg_row){.depth = 2}, 4, 0, "a21");
    add_row(table, (struct lg_row){.depth = 1, .text_only = true, .hide_zeros = true}, 9, 0,
            "rest");
    add_row(table, (struct lg_row){.flags = LG_FUNCTION_CALLS_INEXACT}, 5000, 10, "b\n");
    ASSERT_FAILS(lg_table_sort(table, "self", false), "calls total_ns growth");
    ASSERT_OK(lg_table_sort(table, "total", false));
    LG_AUTO_FREE char *text = render_table(table, "text");
    ASSERT_STRING(text,
                  "  calls      total       %  name\n"
                  ">=5,000  >=5.00 ms  +10.0%  b\\x0a\n"
                  "      1    1.00 us   -2.5%  a\n"
                  "      3    3.00 us    0.0%    a2\n"
                  "      4    4.00 us    0.0%      a21\n"
                  "      2    untimed            a1\n"
                  "      9    9.00 us            rest\n"
                  "\n"
                  ">= marks a lower bound, and ~ an estimate.\n"
                  "An untimed function has no exit probe: its time is in its caller's self.\n");
}

TEST(column_width_fits_a_smaller_value_with_a_longer_string)
{
    static const struct lg_column sent = {"sent_bytes", "sent", LG_CELL_BYTES};
    LG_AUTO(lg_table) table = lg_table_create(&sent, 1);
    lg_table_add_row(table, (struct lg_row){})->number = 100 << 20;
    lg_table_add_row(table, (struct lg_row){})->number = 1 << 20;
    LG_AUTO_FREE char *text = render_table(table, "text");
    ASSERT_STRING(text, "    sent\n 100 MiB\n1.00 MiB\n");
}

TEST(csv_shows_losses_even_without_rows)
{
    LG_AUTO(lg_table) table = lg_table_create(columns, LG_ARRAY_SIZE(columns));
    LG_PUSH(&table->losses, (struct lg_loss){"dropped", "why", 7});
    LG_AUTO_FREE char *csv = render_table(table, "csv");
    ASSERT_STRING(csv, "calls,total_ns,growth,remark,name,remarks\n,,,,,\"Loss dropped: 7.\"\n");
}

TEST(durations_are_rounded_like_printf)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    uint64_t seed = 1;
    for (int i = 0; i < 2000; i++) {
        /* A number that ends in 1 is never halfway, where printf follows the binary value. */
        uint64_t ns = ((uint64_t)unit_draw_random(&seed, 1U << 30) << 6 >> (i % 36)) * 10 + 1;
        char rounded[32], expected[32];
        snprintf(rounded, sizeof(rounded), "%.2e", (double)ns);
        double value = strtod(rounded, nullptr);
        size_t unit = 0;
        for (; value >= 1000 && unit < 3; unit++)
            value /= 1000;
        snprintf(expected, sizeof(expected), "%.*f %s", unit ? (value < 100) + (value < 10) : 0,
                 value, units[unit]);
        ASSERT_STRING(lg_format_duration(ns).chars, expected);
    }
}
