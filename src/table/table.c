/* SPDX-License-Identifier: BSD-2-Clause */
#include "table.h"

#include <stdlib.h>

struct lg_table *lg_table_create(const struct lg_column *columns, size_t column_count)
{
    struct lg_table *table = LG_NEW(struct lg_table, 1);
    for (size_t i = 0; i < column_count; i++)
        LG_PUSH(&table->columns, columns[i]);
    return table;
}

void lg_table_destroy(struct lg_table *table)
{
    if (!table)
        return;
    free(table->title.items);
    free(table->columns.items);
    free(table->rows.items);
    free(table->cells.items);
    free(table->path_elements.items);
    free(table->properties.items);
    free(table->notes.items);
    free(table->losses.items);
    lg_string_pool_clear(&table->strings);
    free(table);
}

union lg_cell *lg_table_add_row(struct lg_table *table, struct lg_row row)
{
    row.insertion_index = table->rows.count;
    for (uint32_t i = 0; i < table->columns.count; i++)
        LG_PUSH(&table->cells, (union lg_cell){});
    return lg_table_get_row(table, LG_PUSH(&table->rows, row));
}

const char *lg_table_intern(struct lg_table *table, const char *string)
{
    LG_AUTO_FREE char *printable = lg_escape_unprintable(string ? string : "");
    return lg_string_pool_intern(&table->strings, printable);
}

uint32_t lg_table_add_path_element(struct lg_table *table, uint32_t previous, const char *name)
{
    return LG_PUSH(&table->path_elements, (struct lg_table_path_element){previous, name});
}

void lg_table_add_note(struct lg_table *table, const char *note)
{
    LG_PUSH(&table->notes, lg_table_intern(table, note));
}

void lg_table_add_title(struct lg_table *table, const char *line)
{
    LG_PUSH(&table->title, lg_table_intern(table, line));
}

void lg_table_add_property(struct lg_table *table, const char *name, enum lg_cell_type type,
                           union lg_cell value)
{
    LG_PUSH(&table->properties, (struct lg_table_property){{name, nullptr, type}, value});
}
