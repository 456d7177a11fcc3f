/* SPDX-License-Identifier: BSD-2-Clause */
#include <string.h>

#include "profile/simulation.h"
#include "report.h"
#include "unit.h"

#define SEEDS 40

static union lg_cell get_cell(const struct lg_table *table, uint32_t row, const char *name)
{
    uint32_t column = 0;
    while (!table->columns.items[column].name ||
           strcmp(table->columns.items[column].name, name) != 0)
        column++;
    return lg_table_get_row(table, row)[column];
}

TEST(an_object_total_equals_its_time_on_the_stack_or_is_a_lower_bound)
{
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        LG_AUTO(simulation) run = simulation_create(seed, seed % 2);
        simulation_run(run, 10);
        LG_AUTO(lg_table) table = nullptr;
        ASSERT_OK(lg_report_create("flat", run->profile,
                                   &(struct lg_view_options){.group = "object", .sort = "object"},
                                   &table));
        ASSERT_NUMBER(table->rows.count, 2);
        for (uint32_t object = 0; object < 2; object++) {
            uint64_t total_ns = get_cell(table, object, "total_ns").number;
            bool exact = get_cell(table, object, "time_exact").number;
            CU_ASSERT(exact || run->recursive);
            CU_ASSERT(exact ? total_ns == run->object_ns[object]
                            : total_ns <= run->object_ns[object]);
        }
    }
}
