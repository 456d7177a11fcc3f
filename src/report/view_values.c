/* SPDX-License-Identifier: BSD-2-Clause */
/* The values and spread views: the most frequent values, and their histogram. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "abi/profiling.h"
#include "code_view.h"
#include "views.h"

#define HISTOGRAM_BAR "########################################"

/* The values of one argument, result or call site. */
struct value_group {
    const struct lg_value *first, *end;
    uint64_t count;
    bool has_unlisted, has_unknown;
};

/* Flipping the sign bit orders signed numbers as unsigned ones. */
static uint64_t get_sort_key(const struct lg_value *value)
{
    return value->value ^ (uint64_t)value->is_signed << 63;
}

static int compare_groups(const struct lg_value *a, const struct lg_value *b)
{
    if (a->function != b->function)
        return LG_COMPARE(a->function, b->function);
    return a->source != b->source ? strcmp(a->source, b->source) : LG_COMPARE(a->site, b->site);
}

static int compare_by_value(const void *left, const void *right)
{
    const struct lg_value *a = left, *b = right;
    int order = compare_groups(a, b);
    if (order || get_sort_key(a) == get_sort_key(b))
        return order ? order : LG_COMPARE(a->target, b->target);
    return LG_COMPARE(get_sort_key(a), get_sort_key(b));
}

static int compare_by_count(const void *left, const void *right)
{
    const struct lg_value *a = left, *b = right;
    return compare_groups(a, b) || a->count == b->count ? compare_by_value(a, b)
                                                        : LG_COMPARE(b->count, a->count);
}

static void add_groups(struct lg_view_builder *builder, int (*compare)(const void *, const void *),
                       void (*add)(struct lg_view_builder *builder,
                                   const struct value_group *group))
{
    LG_VECTOR(struct lg_value) values = {};
    LG_FOR_EACH (value, &builder->profile->block_profile.values)
        LG_PUSH(&values, *value);
    LG_SORT(&values, compare);
    for (uint32_t next = 0; next < values.count;) {
        struct value_group group = {.first = &values.items[next]};
        for (; next < values.count && !compare_groups(group.first, &values.items[next]); next++) {
            group.count += values.items[next].count;
            group.has_unlisted |= values.items[next].kind == LG_VALUE_BUCKET;
            group.has_unknown |= values.items[next].kind == LG_VALUE_UNKNOWN;
        }
        group.end = values.items + next;
        add(builder, &group);
    }
    free(values.items);
}

static const char *get_missing_values_note(const struct lg_profile *profile)
{
    return profile->block_profile.values.count ? nullptr
                                               : "No values were counted: record with --values.";
}

static char *format_number(uint64_t number, bool is_signed)
{
    return is_signed ? lg_format_string("%" PRId64, (int64_t)number)
                     : lg_format_string("%" PRIu64, number);
}

static void add_value(struct lg_view_builder *builder, const struct value_group *group,
                      const struct lg_value *value)
{
    static const char *const kinds[] = {"number", "target", "others", "unknown"};
    double percent = lg_compute_percent(value->count, group->count);
    bool is_listed = value->kind == LG_VALUE_NUMBER || value->kind == LG_VALUE_TARGET;
    union lg_cell *cell =
        lg_code_view_add_row(builder, value->function,
                             is_listed && (group->has_unlisted || group->has_unknown), percent);
    if (!cell)
        return;
    (cell++)->number = value->count;
    (cell++)->real = percent;
    (cell++)->string = builder->labels[value->function];
    (cell++)->string = value->source;
    (cell++)->number = value->site;
    (cell++)->string =
        value->site ? lg_code_view_take_string(builder, lg_format_string("0x%" PRIx64, value->site))
                    : "";
    (cell++)->string = kinds[value->kind];
    (cell++)->number = value->value;
    if (value->kind == LG_VALUE_TARGET)
        cell->string = builder->labels[value->target];
    else
        cell->string = lg_code_view_take_string(
            builder, is_listed ? format_number(value->value, value->is_signed)
                               : lg_format_string("(%s)", kinds[value->kind]));
}

static void add_values(struct lg_view_builder *builder, const struct value_group *group)
{
    struct lg_value others = *group->first;
    others.kind = LG_VALUE_BUCKET;
    others.value = others.count = 0;
    for (const struct lg_value *value = group->first; value < group->end; value++) {
        if (value->kind == LG_VALUE_BUCKET)
            others.count += value->count;
        else
            add_value(builder, group, value);
    }
    if (others.count)
        add_value(builder, group, &others);
}

struct lg_error *lg_build_values_view(struct lg_view_builder *builder)
{
    static const struct lg_column columns[] = {
        {"count", "count", LG_CELL_CALLS},
        {"percent", "share", LG_CELL_PERCENT},
        LABEL_COLUMN,
        {"source", "of", LG_CELL_STRING},
        {"site", nullptr, LG_CELL_ADDRESS},
        {nullptr, "site", LG_CELL_STRING},
        {"kind", nullptr, LG_CELL_STRING},
        {"value", nullptr, LG_CELL_COUNT_CHANGE},
        {"text", "value", LG_CELL_STRING},
    };
    lg_code_view_begin(builder, columns, LG_ARRAY_SIZE(columns),
                       get_missing_values_note(builder->profile));
    add_groups(builder, compare_by_count, add_values);
    return nullptr;
}

static void add_bucket(struct lg_view_builder *builder, const struct value_group *group,
                       uint64_t bucket, uint64_t count)
{
    const struct lg_value *first = group->first;
    double percent = lg_compute_percent(count, group->count);
    union lg_cell *cell =
        count ? lg_code_view_add_row(builder, first->function, group->has_unknown, percent)
              : nullptr;
    if (!cell)
        return;
    bool negative = first->is_signed && (int64_t)bucket < 0;
    uint64_t far_bound = bucket * 2 + (negative ? 1 : bucket ? UINT64_MAX : 0);
    uint64_t low = !negative     ? bucket
                   : bucket << 1 ? far_bound
                                 : bucket,
             high = negative ? bucket : far_bound;
    LG_AUTO_FREE char *from = format_number(low, first->is_signed);
    LG_AUTO_FREE char *to = format_number(high, first->is_signed);
    (cell++)->number = count;
    (cell++)->real = percent;
    (cell++)->string = builder->labels[first->function];
    (cell++)->string = first->source;
    (cell++)->number = low;
    (cell++)->number = high;
    (cell++)->string = lg_code_view_take_string(
        builder, low == high ? LG_MOVE(from) : lg_format_string("%s to %s", from, to));
    cell->string = &HISTOGRAM_BAR[(size_t)((100 - LG_MIN(percent, 100)) / 100 *
                                           (double)strlen(HISTOGRAM_BAR))];
}

static void add_buckets(struct lg_view_builder *builder, const struct value_group *group)
{
    uint64_t bucket = 0, count = 0;
    for (const struct lg_value *value = group->first; value < group->end; value++) {
        if (value->kind != LG_VALUE_NUMBER && value->kind != LG_VALUE_BUCKET)
            continue;
        if (lg_get_value_bucket(value->value, value->is_signed) != bucket) {
            add_bucket(builder, group, bucket, count);
            bucket = lg_get_value_bucket(value->value, value->is_signed);
            count = 0;
        }
        count += value->count;
    }
    add_bucket(builder, group, bucket, count);
}

struct lg_error *lg_build_spread_view(struct lg_view_builder *builder)
{
    static const struct lg_column columns[] = {
        {"count", "count", LG_CELL_CALLS},
        {"percent", "share", LG_CELL_PERCENT},
        LABEL_COLUMN,
        {"source", "of", LG_CELL_STRING},
        {"low", nullptr, LG_CELL_COUNT_CHANGE},
        {"high", nullptr, LG_CELL_COUNT_CHANGE},
        {"text", "values", LG_CELL_STRING},
        {nullptr, "histogram", LG_CELL_STRING},
    };
    lg_code_view_begin(builder, columns, LG_ARRAY_SIZE(columns),
                       get_missing_values_note(builder->profile));
    add_groups(builder, compare_by_value, add_buckets);
    return nullptr;
}
