/* SPDX-License-Identifier: BSD-2-Clause */
/* Compares the blocks, branches, paths or values of two profiles by matching the rows of a view. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "diff.h"
#include "metadata.h"

static constexpr size_t MAX_KEY_COLUMNS = 4;

struct view_key {
    const char *view;
    const char *keys[MAX_KEY_COLUMNS + 1]; /* the columns that identify a row; NULL-terminated */
};

static const struct view_key view_keys[] = {
    {"blocks", {"address", "function"}},
    {"branches", {"kind", "address", "target", "function"}},
    {"paths", {"number", "function", "blocks"}},
    {"values", {"function", "source", "site", "text"}},
};

static const struct lg_column count_columns[] = {
    {"old_count", "old", LG_CELL_CALLS},
    {"new_count", "new", LG_CELL_CALLS},
    {"count_change", "change", LG_CELL_COUNT_CHANGE},
    {"count_change_percent", "%", LG_CELL_PERCENT_CHANGE},
    {"exact", nullptr, LG_CELL_BOOL},
    {"regressed", nullptr, LG_CELL_BOOL},
};

struct row_pair {
    uint32_t insertion_index;
    union lg_cell keys[MAX_KEY_COLUMNS];
    uint64_t counts[SIDE_COUNT];
    uint32_t flags[SIDE_COUNT];
};

struct diff {
    const struct view_key *view_key;
    struct lg_table *table;
    struct lg_string_pool identities;
    LG_VECTOR(struct row_pair) pairs; /* indexed by the id in `identities` */
};

static void clear_diff(struct diff *diff)
{
    lg_string_pool_clear(&diff->identities);
    free(diff->pairs.items);
}

static uint32_t find_column(const struct lg_table *table, const char *name)
{
    uint32_t column = 0;
    while (!table->columns.items[column].name ||
           strcmp(table->columns.items[column].name, name) != 0)
        column++;
    return column;
}

static void add_row(struct diff *diff, enum side side, const struct lg_table *view, uint32_t row)
{
    const union lg_cell *cells = lg_table_get_row(view, row);
    struct row_pair pair = {.insertion_index = diff->pairs.count};
    LG_AUTO_FREE char *identity = lg_copy_string("");
    for (size_t i = 0; diff->view_key->keys[i]; i++) {
        uint32_t column = find_column(view, diff->view_key->keys[i]);
        pair.keys[i] = cells[column];
        /* The table interns strings, so equal strings have equal addresses. */
        if (view->columns.items[column].type == LG_CELL_STRING)
            pair.keys[i].string = lg_table_intern(diff->table, cells[column].string);
        LG_AUTO_FREE char *prefix = identity;
        identity = lg_format_string("%s %" PRIx64, prefix, pair.keys[i].number);
    }
    uint32_t id = lg_string_pool_intern_id(&diff->identities, identity);
    if (id == diff->pairs.count)
        LG_PUSH(&diff->pairs, pair);
    diff->pairs.items[id].counts[side] += cells[find_column(view, "count")].number;
    diff->pairs.items[id].flags[side] |= view->rows.items[row].flags;
}

static struct lg_error *add_side(struct diff *diff, enum side side,
                                 const struct lg_profile *profile,
                                 const struct lg_view_options *options)
{
    LG_AUTO(lg_table) view = nullptr;
    LG_TRY(lg_report_create(diff->view_key->view, profile,
                            &(struct lg_view_options){.functions = options->functions,
                                                      .function_count = options->function_count},
                            &view));
    for (const char *const *key = diff->view_key->keys; side == OLD && *key; key++)
        LG_PUSH(&diff->table->columns,
                (struct lg_column){*key, *key, view->columns.items[find_column(view, *key)].type});
    for (uint32_t row = 0; row < view->rows.count; row++)
        add_row(diff, side, view, row);
    LG_FOR_EACH (note, &view->notes) {
        LG_AUTO_FREE char *prefixed_note =
            lg_format_string("%s: %s", side == OLD ? "old" : "new", *note);
        lg_table_add_note(diff->table, prefixed_note);
    }
    lg_add_diff_metadata(diff->table, side == OLD ? "old" : "new", profile);
    return nullptr;
}

static uint64_t get_absolute_change(const struct row_pair *pair)
{
    return compute_distance(pair->counts[OLD], pair->counts[NEW]);
}

static int compare_by_change(const void *left, const void *right)
{
    const struct row_pair *a = left, *b = right;
    return get_absolute_change(a) != get_absolute_change(b)
               ? LG_COMPARE(get_absolute_change(b), get_absolute_change(a))
               : LG_COMPARE(a->insertion_index, b->insertion_index);
}

/* Adds the row of `pair`, and returns whether it is a regression. Growth from a lower bound never
 * is, and growth from 0 is measured against `old_total`. */
static bool add_pair(struct diff *diff, const struct row_pair *pair, uint64_t old_total,
                     struct lg_diff_limit limit)
{
    uint64_t old = pair->counts[OLD], new = pair->counts[NEW];
    uint32_t flags = pair->flags[OLD] | pair->flags[NEW];
    double percent = lg_compute_growth_percent(old, new);
    bool regressed = limit.metric_count && !pair->flags[OLD] &&
                     lg_exceeds_limit(old ? old : old_total, old ? new : old_total + new, limit);
    union lg_cell *cell = lg_table_add_row(diff->table, (struct lg_row){.flags = flags});
    (cell++)->number = old;
    (cell++)->number = new;
    (cell++)->change = (int64_t)(new - old);
    (cell++)->real = percent;
    (cell++)->number = !flags;
    (cell++)->number = regressed;
    for (size_t i = 0; diff->view_key->keys[i]; i++)
        cell[i] = pair->keys[i];
    return regressed;
}

struct lg_error *lg_diff_code_view(const char *view, const struct lg_profile *old,
                                   const struct lg_profile *new,
                                   const struct lg_view_options *options,
                                   struct lg_diff_limit limit, struct lg_table **table,
                                   uint32_t *regression_count)
{
    LG_AUTO(lg_table) created = lg_table_create(count_columns, LG_ARRAY_SIZE(count_columns));
    LG_CLEANUP(clear_diff) struct diff diff = {.table = created};
    for (size_t i = 0; i < LG_ARRAY_SIZE(view_keys); i++)
        if (strcmp(view, view_keys[i].view) == 0)
            diff.view_key = &view_keys[i];
    if (!diff.view_key)
        return lg_error_set_hint(lg_error_create_usage("diff has no view '%s'", view),
                                 "choose from: flat blocks branches paths values");
    for (uint32_t i = 0; i < limit.metric_count; i++)
        if (strcmp(limit.metrics[i], "calls") != 0)
            return lg_error_set_hint(
                lg_error_create_usage("the %s view has no metric '%s'", view, limit.metrics[i]),
                "this view compares only counts; omit --fail-on");
    LG_TRY(lg_check_same_builds(old, new));
    LG_TRY(add_side(&diff, OLD, old, options));
    LG_TRY(add_side(&diff, NEW, new, options));
    LG_SORT(&diff.pairs, compare_by_change);
    uint64_t total = 0, old_total = 0;
    LG_FOR_EACH (pair, &diff.pairs) {
        total += LG_MAX(pair->counts[OLD], pair->counts[NEW]);
        old_total += pair->counts[OLD];
    }
    uint32_t filtered_count = 0;
    *regression_count = 0;
    for (uint32_t i = 0, count = diff.pairs.count; i < count; i++) {
        const struct row_pair *pair =
            &diff.pairs.items[options->reverse && !options->sort ? count - 1 - i : i];
        uint64_t max_count = LG_MAX(pair->counts[OLD], pair->counts[NEW]);
        if (lg_compute_percent(max_count, total) < options->threshold_percent)
            filtered_count++;
        else if (max_count)
            *regression_count += add_pair(&diff, pair, old_total, limit);
    }
    lg_table_add_property(created, "view", LG_CELL_STRING, (union lg_cell){.string = "diff"});
    lg_table_add_property(created, "regressions", LG_CELL_COUNT,
                          (union lg_cell){*regression_count});
    LG_TRY(lg_apply_sort_and_limit(created, options, nullptr, filtered_count));
    *table = LG_MOVE(created);
    return nullptr;
}
