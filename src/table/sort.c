/* SPDX-License-Identifier: BSD-2-Clause */
/* Sorts a table's rows, keeping each below its parent. */
#include "cell.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

struct sort_key {
    uint32_t parent; /* the parent's row index, or the row count for a top-level row */
    uint32_t row;
    bool sorts_last;
    union lg_cell cell;
};

struct sort_order {
    const struct lg_table *table;
    enum storage storage;
    bool reverse;
};

static const char *get_last_path_name(const struct lg_table *table, union lg_cell cell)
{
    return cell.number == LG_NONE ? "" : table->path_elements.items[cell.number].name;
}

static int compare_cells(const struct sort_order *order, union lg_cell a, union lg_cell b)
{
    switch (order->storage) {
    case STORAGE_STRING:
        return strcmp(lg_cell_get_string(a), lg_cell_get_string(b));
    case STORAGE_PATH:
        return strcmp(get_last_path_name(order->table, a), get_last_path_name(order->table, b));
    case STORAGE_REAL:
        return LG_COMPARE(b.real, a.real);
    case STORAGE_CHANGE:
        return LG_COMPARE(b.change, a.change);
    default:
        return LG_COMPARE(b.number, a.number);
    }
}

static int compare_keys(const void *left, const void *right, void *context)
{
    const struct sort_key *a = left, *b = right;
    const struct sort_order *order = context;
    if (a->parent != b->parent)
        return LG_COMPARE(a->parent, b->parent);
    if (a->sorts_last || b->sorts_last)
        return a->sorts_last != b->sorts_last ? LG_COMPARE(a->sorts_last, b->sorts_last)
                                              : LG_COMPARE(a->row, b->row);
    int result = order->reverse ? compare_cells(order, b->cell, a->cell)
                                : compare_cells(order, a->cell, b->cell);
    return result ? result : LG_COMPARE(a->row, b->row);
}

static struct sort_key *make_keys(const struct sort_order *order, uint32_t column)
{
    const struct lg_table *table = order->table;
    const struct lg_row *rows = table->rows.items;
    uint32_t top_level = table->rows.count;
    struct sort_key *keys = LG_NEW(struct sort_key, top_level);
    for (uint32_t row = 0; row < top_level; row++) {
        uint32_t parent = row ? row - 1 : top_level;
        while (parent != top_level && rows[parent].depth >= rows[row].depth)
            parent = keys[parent].parent;
        union lg_cell cell = lg_table_get_row(table, row)[column];
        bool missing = order->storage == STORAGE_REAL && !isfinite(cell.real);
        keys[row] = (struct sort_key){parent, row, rows[row].text_only || missing, cell};
    }
    return keys;
}

/* Reorders the rows depth first. In `keys`, the children of each row are contiguous and sorted. */
static void reorder_rows(struct lg_table *table, const struct sort_key *keys)
{
    uint32_t count = table->rows.count;
    LG_AUTO_FREE uint32_t *children_end = LG_NEW(uint32_t, (size_t)count + 1);
    for (uint32_t i = 0; i < count; i++)
        children_end[keys[i].parent] = i + 1;
    LG_AUTO_FREE struct lg_row *rows = LG_MOVE(table->rows.items);
    table->rows.count = table->rows.capacity = 0;
    lg_u32_vector pending = {};
    for (uint32_t row = count;;) {
        for (uint32_t i = children_end[row]; i && keys[i - 1].parent == row; i--)
            LG_PUSH(&pending, keys[i - 1].row);
        if (!pending.count)
            break;
        row = pending.items[--pending.count];
        LG_PUSH(&table->rows, rows[row]);
    }
    free(pending.items);
}

static bool matches_column_name(const char *name, const char *requested)
{
    size_t length = strlen(requested);
    return name && strncmp(name, requested, length) == 0 &&
           (!name[length] || strcmp(name + length, "_ns") == 0);
}

static struct lg_error *find_column(const struct lg_table *table, const char *requested,
                                    uint32_t *index)
{
    const struct lg_column *columns = table->columns.items;
    for (*index = 0; *index < table->columns.count; ++*index)
        if (matches_column_name(columns[*index].name, requested))
            return nullptr;
    for (*index = 0; *index < table->columns.count; ++*index)
        if (matches_column_name(columns[*index].heading, requested))
            return nullptr;
    struct lg_error *error = lg_error_set_hint(
        lg_error_create_usage("there is no column '%s' to sort by", requested), "choose from:");
    LG_FOR_EACH (column, &table->columns)
        if (column->name)
            error = lg_error_set_hint(error, "%s %s", error->hint, column->name);
    return error;
}

struct lg_error *lg_table_sort(struct lg_table *table, const char *column, bool reverse)
{
    uint32_t index;
    LG_TRY(find_column(table, column, &index));
    struct sort_order order = {table, lg_cell_get_storage(table->columns.items[index].type),
                               reverse};
    LG_AUTO_FREE struct sort_key *keys = make_keys(&order, index);
    qsort_r(keys, table->rows.count, sizeof(*keys), compare_keys, &order);
    reorder_rows(table, keys);
    return nullptr;
}
